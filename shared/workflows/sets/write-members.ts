import pMap from "p-map";
import type { SetProblem } from "../../api/sets.ts";
import type { JsonObject } from "../../json/json.ts";
import { deleteFromHub, writeToHub } from "../../kubernetes/hub.ts";
import { hasStatus, type LiveObject } from "../../kubernetes/resources.ts";
import type { Member } from "../../model/sets.ts";
import type { MemberRecord, Step } from "../../sets/bundle-set-plan.ts";
import { idOf } from "../../sets/definitions.ts";
import { hashOnHub, type Origin, stalledObject } from "../../sets/member-objects.ts";
import type { Ports } from "../ports.ts";
import { hubRefusal } from "./set-row.ts";

const PARALLEL_WRITES = 8;

export interface Written {
  members: Record<string, Member>;
  problems: SetProblem[];
}

/** A freeze must be in place before the Bundles that come with it, and a Bundle's new home before its old one goes. */
const STAGES: ((step: Step) => boolean)[] = [
  ({ action, kind }) => action !== "Delete" && kind === "DeliveryWindow",
  ({ action, kind }) => action !== "Delete" && kind === "Bundle",
  ({ action }) => action === "Delete",
];

const NOT_FOR_TEAMS = "In a team's namespace, only the hub's administrators write DeliveryWindows.";

/** Carries out a BundleSet's plan. An object that the hub refuses stops no other. */
export async function writeMembers(
  { hub }: Ports,
  origin: Origin,
  steps: Step[],
  checkLease: () => void,
): Promise<Written> {
  const { namespace } = origin.set;
  const written: Written = { members: {}, problems: [] };
  const remember = (step: Step, live: LiveObject | undefined, record: MemberRecord): void => {
    if (live)
      written.members[idOf(step)] = { ...record, onHub: hashOnHub(live), generation: live.metadata.generation ?? 0 };
  };

  async function carryOut(step: Step): Promise<void> {
    if (step.action === "Keep") return remember(step, step.live, step.record);
    checkLease();
    const { kind, name, file, live } = step;
    try {
      if (step.action === "Delete") await deleteFromHub(hub, kind, namespace, step.live);
      else remember(step, await writeToHub(hub, kind, { namespace, name }, step.object), step.record);
    } catch (error) {
      const refusal = hubRefusal(error);
      if (!refusal) throw error;
      const isForbiddenWindow = kind === "DeliveryWindow" && hasStatus(error, 403);
      const message = `${file}: ${idOf(step)}: ${refusal}${isForbiddenWindow ? `. ${NOT_FOR_TEAMS}` : ""}`;
      written.problems.push({ subject: file, message });
      const stalled =
        kind === "Bundle" && step.action === "Write" ? stalledObject(origin, { name, file, message }, live) : undefined;
      remember(step, stalled ? await writeUnlessRefused(name, stalled, live) : live, {});
    }
  }

  function writeUnlessRefused(
    name: string,
    object: JsonObject,
    live: LiveObject | undefined,
  ): Promise<LiveObject | undefined> {
    return writeToHub(hub, "Bundle", { namespace, name }, object).catch((error: unknown) => {
      if (!hubRefusal(error)) throw error;
      return live;
    });
  }

  for (const isInStage of STAGES)
    await pMap(steps.filter(isInStage), carryOut, { concurrency: PARALLEL_WRITES, stopOnError: false });
  written.problems.sort((a, b) => (a.message < b.message ? -1 : 1));
  return written;
}
