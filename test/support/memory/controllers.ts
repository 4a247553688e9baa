import { SECOND_MS } from "../../../shared/api/units.ts";
import type { World } from "../../simulation/world.ts";
import type { Place } from "./cluster.ts";

const STARTING = { replicas: 1, updatedReplicas: 1 };

export const DEPLOYMENT_STATUS = {
  starting: STARTING,
  ready: { ...STARTING, readyReplicas: 1, availableReplicas: 1, conditions: [{ type: "Available", status: "True" }] },
  failed: { ...STARTING, conditions: [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }] },
};

export const JOB_STATUS = {
  complete: { conditions: [{ type: "Complete", status: "True" }] },
  failed: { conditions: [{ type: "Failed", status: "True" }] },
};

function statusOf(live) {
  const { image } = live.spec.template.spec.containers[0];
  if (live.kind === "Job")
    return image.includes("slow") ? {} : JOB_STATUS[image.includes("bad") ? "failed" : "complete"];
  const observedGeneration = live.metadata.generation;
  if (image.includes("broken")) return { observedGeneration, ...DEPLOYMENT_STATUS.failed };
  return { observedGeneration, ...DEPLOYMENT_STATUS[/bad|slow/.test(image) ? "starting" : "ready"] };
}

/** Gives a Deployment or a Job that was just written its status, a few seconds later. */
export function runControllers(world: World, spoke: string, place: Place): void {
  if (place.kind !== "Deployment" && place.kind !== "Job") return;
  world.later(3 * SECOND_MS, () => {
    const live = world.cluster(spoke).get(place);
    if (live) world.cluster(spoke).put(place, { status: statusOf(live) });
  });
}
