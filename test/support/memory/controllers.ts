import { SECOND_MS } from "../../../shared/api/units.ts";
import type { World } from "../../simulation/world.ts";
import type { Place } from "./cluster.ts";

const READY = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };

function statusOf(live) {
  const isBad = live.spec.template.spec.containers[0].image.includes("bad");
  if (live.kind === "Job") return { conditions: [{ type: isBad ? "Failed" : "Complete", status: "True" }] };
  const observedGeneration = live.metadata.generation;
  if (isBad) return { observedGeneration, replicas: 1, updatedReplicas: 1 };
  return { observedGeneration, ...READY, conditions: [{ type: "Available", status: "True" }] };
}

/** Gives a Deployment or a Job that was just written its status, a few seconds later. */
export function runControllers(world: World, spoke: string, place: Place): void {
  if (place.kind !== "Deployment" && place.kind !== "Job") return;
  world.later(3 * SECOND_MS, () => {
    const live = world.cluster(spoke).get(place);
    if (live) world.cluster(spoke).put(place, { status: statusOf(live) });
  });
}
