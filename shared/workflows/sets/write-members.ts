import pMap from "p-map";
import { dependenciesOf, policy } from "../../api/bundle-policy.ts";
import type { SetProblem } from "../../api/sets.ts";
import type { JsonObject } from "../../json/json.ts";
import { deleteFromHub, writeToHub } from "../../kubernetes/hub.ts";
import { hasStatus, type LiveObject } from "../../kubernetes/resources.ts";
import type { Member } from "../../model/sets.ts";
import type { MemberRecord, Step } from "../../sets/bundle-set-plan.ts";
import { idOf } from "../../sets/definitions.ts";
import { hashOnHub, type Origin, setOf, stalledObject } from "../../sets/member-objects.ts";
import type { Ports } from "../ports.ts";
import { hubRefusal } from "./set-row.ts";

const PARALLEL_WRITES = 8;

export interface Written {
  members: Record<string, Member>;
  problems: SetProblem[];
}

/**
 * If the planner dies half way, what has been written must be safe by itself. So a freeze comes before the Bundles, a
 * Bundle after those that it waits for, and an object's new home before the deletion of its old one.
 */
function inStages(steps: Step[]): Step[][] {
  const kept = steps.filter(({ action }) => action !== "Delete");
  const stages = [kept.filter(({ kind }) => kind === "DeliveryWindow")];
  const awaitedBy = (step: Step): string[] =>
    step.action === "Write" ? dependenciesOf(policy.safeParse(step.object.spec).data) : [];
  for (
    let left = kept.filter(({ kind }) => kind === "Bundle").map((step) => ({ step, awaited: awaitedBy(step) }));
    left.length > 0;
  ) {
    const names = new Set(left.map(({ step }) => step.name));
    const waiting = left.filter(({ awaited }) => awaited.some((name) => names.has(name)));
    // A cycle has no order, and stalls its Bundles anyway.
    const later = new Set(waiting.length < left.length ? waiting : []);
    stages.push(left.filter((each) => !later.has(each)).map(({ step }) => step));
    left = [...later];
  }
  return [...stages, steps.filter(({ action }) => action === "Delete")];
}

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
  let isWindowRefused = false;
  const remember = (step: Step, live: LiveObject | undefined, record: MemberRecord): void => {
    if (live)
      written.members[idOf(step)] = { ...record, onHub: hashOnHub(live), generation: live.metadata.generation ?? 0 };
  };

  async function carryOut(step: Step): Promise<void> {
    if (step.action === "Keep") return remember(step, step.live, step.record);
    const { kind, name, file, live } = step;
    // The window that the hub has refused may have been meant to replace this one.
    if (step.action === "Delete" && kind === "DeliveryWindow" && isWindowRefused) return remember(step, live, {});
    checkLease();
    try {
      if (step.action === "Delete") await deleteFromHub(hub, kind, namespace, step.live);
      else remember(step, await writeToHub(hub, kind, { namespace, name }, step.object), step.record);
    } catch (error) {
      const refusal = hubRefusal(error, step.action === "Write" ? step.object : undefined);
      if (!refusal) throw error;
      isWindowRefused ||= kind === "DeliveryWindow" && step.action === "Write";
      const isForbiddenWindow = kind === "DeliveryWindow" && hasStatus(error, 403);
      const message = `${file}: ${idOf(step)}: ${refusal}${isForbiddenWindow ? `. ${NOT_FOR_TEAMS}` : ""}`;
      written.problems.push({ subject: file, message });
      const stalled =
        kind === "Bundle" && step.action === "Write" ? stalledObject(origin, { name, file, message }, live) : undefined;
      const left = stalled ? await writeUnlessRefused(name, stalled, live) : live;
      // An object that the set was not allowed to take over is not its to delete.
      if (left && setOf(left) === origin.set.name) remember(step, left, {});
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

  for (const stage of inStages(steps))
    await pMap(stage, carryOut, { concurrency: PARALLEL_WRITES, stopOnError: false });
  written.problems.sort((a, b) => (a.message < b.message ? -1 : 1));
  return written;
}
