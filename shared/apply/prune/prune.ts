import { exceedsMaxPrune } from "../../api/bundle-policy.ts";
import { HASH_ANNOTATION } from "../../api/names.ts";
import { hasStatus } from "../../kubernetes/resources.ts";
import { type ObjectRef, objectId } from "../../manifest/identity.ts";
import type { RenderedObject } from "../../render/object.ts";
import { type Attempt, inParallel } from "../attempt/attempt.ts";
import { objectError } from "../attempt/errors.ts";
import { isNamespaceOrCrd } from "../attempt/order.ts";
import { isWorkload } from "../attempt/references.ts";
import type { RejectedObject } from "../attempt/rejection.ts";
import { findRunningHooks, isStartedHook } from "../phases/live-hook.ts";
import { LeftoverJudge } from "./leftover-judge.ts";
import { forget, inRemovalOrder, type Leftover, leftoverEntries, observeLeftovers } from "./leftovers.ts";
import { NeededLeftovers } from "./needed-leftovers.ts";
import { needsFinalizing } from "./prune-verdict.ts";
import { isRbac } from "./rbac.ts";
import { findStillNamed, mayBeNamedByPods } from "./still-named.ts";

const MAX_CONFLICTS = 5;

/** Deletes what is in the inventory and no longer wanted. A stuck object keeps only the objects it could need. */
export async function pruneObjects(attempt: Attempt, objects: RenderedObject[]): Promise<void> {
  const entries = leftoverEntries(attempt, objects);
  if (entries.length === 0) return;
  if (!attempt.claims.areCurrent) {
    return wait(attempt, "siblings", "nothing is pruned until the namespace's other edits have been planned");
  }
  const workloadIds = [...attempt.inventory.values()].filter(isWorkload).map(objectId);
  const { observed, unread } = await observeLeftovers(attempt, entries);
  const started = observed.filter(({ entry, live }) => live && isStartedHook(entry));
  const runningHooks = await findRunningHooks(attempt, started);
  const leftovers = observed.filter((leftover) => !runningHooks.includes(leftover));
  const judge = await LeftoverJudge.read(attempt, leftovers, objects);
  const leaving = await judge.sortOut(leftovers);
  const toDelete = leaving.filter(({ live }) => !live?.deletionTimestamp);
  // What could not be read counts too, or a large prune could pass the limit in parts.
  if (toDelete.length > 0 && needsApproval(attempt, toDelete.length + unread.length)) return;
  for (const leftover of leaving) attempt.inventory.set(objectId(leftover), { ...leftover.entry, state: "Leaving" });
  if (toDelete.length > 0 && !(await isHealthyEnough(attempt, objects, toDelete))) return;

  const needed = new NeededLeftovers(attempt, observed);
  /** The leftovers that are not deleted yet and that nothing blocks so far. */
  const free = new Set(toDelete);
  const holdBehind = async (blockers: ObjectRef[], why: "Stuck" | "InUse"): Promise<void> => {
    for (const leftover of await needed.find(blockers, why, [...free])) free.delete(leftover);
  };
  await holdBehind(unread, "Stuck");
  await holdBehind(runningHooks, "InUse");

  const inUse = new Map(runningHooks.map((hook) => [objectId(hook), "it has ended"]));
  const finalizing: Leftover[] = [];
  const groups = inRemovalOrder(leaving);
  const firstHeldByPods = groups.find((group) => group.some(isHeldByPods));
  for (const group of groups) {
    // Check for pods only now, so that the terminating pods of workloads deleted earlier in this prune are seen.
    if (group === firstHeldByPods) {
      for (const [id, until] of await findStillNamed(attempt, toDelete, objects, workloadIds)) inUse.set(id, until);
      const named = toDelete.filter((leftover) => inUse.has(objectId(leftover)));
      for (const leftover of named) free.delete(leftover);
      await holdBehind(named, "InUse");
    }
    const due = group.filter((leftover) => free.has(leftover) || leftover.live?.deletionTimestamp);
    for (const leftover of due) free.delete(leftover);
    const remaining = await deleteGroup(attempt, due, judge);
    finalizing.push(...remaining.finalizing);
    await holdBehind([...remaining.finalizing, ...remaining.refused], "Stuck");
  }

  const staying = [...runningHooks, ...leaving].filter((leftover) => attempt.inventory.has(objectId(leftover)));
  const [firstInUse] = inUse;
  if (finalizing[0]) wait(attempt, "finalizers", describeFinalizing(finalizing[0], staying));
  else if (firstInUse) wait(attempt, "pods", describeInUse(firstInUse, staying));
}

/** Deletes leftovers out of order, because they keep a wanted object from being applied. */
export async function pruneAtOnce(attempt: Attempt, leftovers: Leftover[], objects: RenderedObject[]): Promise<void> {
  if (!attempt.claims.areCurrent) return;
  const judge = await LeftoverJudge.read(attempt, leftovers, objects);
  await deleteGroup(attempt, await judge.sortOut(leftovers), judge);
}

function wait(attempt: Attempt, step: string, message: string, isFailed = false): void {
  attempt.wait = { reason: "AwaitingRemoval", step, message, isFailed };
}

async function isHealthyEnough(attempt: Attempt, objects: RenderedObject[], toDelete: Leftover[]): Promise<boolean> {
  if (!attempt.options.prunesWhenHealthy) return true;
  const { state, message } = await attempt.health(attempt.entriesOf(objects));
  if (state === "Healthy") return true;
  const [first = ""] = toDelete.map(objectId).sort();
  wait(attempt, "health", `${message}, so ${first}${toDelete.length > 1 ? " and others are" : " is"} not pruned yet`);
  return false;
}

const isHeldByPods = (ref: ObjectRef): boolean => mayBeNamedByPods(ref) || isRbac(ref) || isNamespaceOrCrd(ref);

function describeInUse([id, until]: [string, string], staying: Leftover[]): string {
  const more = staying.length > 1 ? ` (and ${staying.length - 1} more objects)` : "";
  return `${id} left the sources, and stays until ${until}${more}`;
}

function describeFinalizing(leftover: Leftover, staying: Leftover[]): string {
  const others = staying.filter((other) => other !== leftover && !other.live?.deletionTimestamp);
  const [next] = inRemovalOrder(others).flat();
  const behind = next
    ? `, and ${objectId(next)}${others.length > 1 ? ` and ${others.length - 1} more stay` : " stays"} until it is gone`
    : "";
  return `${objectId(leftover)} waits for its finalizers (${leftover.live?.finalizers?.slice(0, 3).join(", ")})${behind}`;
}

/** Returns those that are not gone yet: a controller has to finalize them, or their deletion was refused. */
async function deleteGroup(
  attempt: Attempt,
  group: Leftover[],
  judge: LeftoverJudge,
): Promise<{ finalizing: Leftover[]; refused: Leftover[] }> {
  const fresh = group.filter(({ live }) => !live?.deletionTimestamp);
  for (const leftover of fresh) {
    attempt.inventory.set(objectId(leftover), { ...leftover.entry, state: "Leaving", isPending: true });
  }
  if (fresh.length > 0) await attempt.saveProgress();
  const finalizing = group.filter(({ live }) => live?.deletionTimestamp);
  const refused: Leftover[] = [];
  await inParallel(fresh, async (leftover) => {
    try {
      finalizing.push(...(await deleteObject(attempt, leftover, judge)));
    } catch (error) {
      attempt.errors.push(objectError(objectId(leftover), error, asRejectedObject(leftover)));
      refused.push(leftover);
    }
  });
  return { finalizing: finalizing.sort((a, b) => (objectId(a) < objectId(b) ? -1 : 1)), refused };
}

/** Deletes one object with UID and version preconditions. After a 409 it is read and checked again. */
async function deleteObject(
  attempt: Attempt,
  leftover: Leftover,
  judge: LeftoverJudge,
  conflicts = 0,
): Promise<Leftover[]> {
  const { cluster } = attempt;
  const { live } = leftover;
  if ((await judge.sortOut([leftover])).length === 0 || !live) return [];
  if (live.deletionTimestamp) return [leftover];
  try {
    await attempt.write(() => cluster.remove(leftover, live));
    attempt.writes.push({ id: objectId(leftover), action: "deleted" });
  } catch (error) {
    if (!hasStatus(error, 409) || conflicts === MAX_CONFLICTS) throw error;
    const current = (await cluster.read(leftover, true))?.metadata;
    return deleteObject(attempt, { ...leftover, live: current }, judge, conflicts + 1);
  }
  if (needsFinalizing(leftover, live)) return [leftover];
  forget(attempt, leftover.entry);
  return [];
}

/** A webhook that denies a deletion may quote the object. Only secret objects lack the hash annotation. */
function asRejectedObject({ entry, live }: Leftover): RejectedObject {
  return { ref: entry, manifest: {}, isSecret: !live?.annotations?.[HASH_ANNOTATION] };
}

/** Adds the error that asks for the approval, if one is needed. */
function needsApproval({ options: { pruneLimit }, errors }: Attempt, count: number): boolean {
  const total = Math.max(pruneLimit?.objectCount ?? 0, count);
  if (!pruneLimit || !exceedsMaxPrune(pruneLimit.maxPrune, count, total)) return false;
  const message = `deleting ${count} of ${total} objects is more than maxPrune (${pruneLimit.maxPrune})`;
  errors.push({ kind: "Waiting", reason: "AwaitingApproval", message });
  return true;
}
