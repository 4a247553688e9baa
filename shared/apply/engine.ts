import { objectId } from "../manifest/identity.ts";
import type { InventoryEntry } from "../model/inventory.ts";
import { Attempt } from "./attempt/attempt.ts";
import { interruptionError } from "./attempt/errors.ts";
import { describeDeferral, sortedById } from "./attempt/inventory.ts";
import type { ApplyRequest, ApplyResult } from "./attempt/request.ts";
import { runSequence } from "./phases/sequence.ts";
import { pruneObstacles } from "./prune/obstacles.ts";
import { pruneObjects } from "./prune/prune.ts";

/**
 * Takes one delivery on one cluster as far as it can go without waiting: through its hooks and phases, and then the
 * prune. It returns errors and does not throw them.
 */
export async function applyDelivery(request: ApplyRequest): Promise<ApplyResult> {
  const attempt = new Attempt(request);
  try {
    await runSequence(attempt, request);
    if (!attempt.isStopped) await pruneObjects(attempt, request.objects);
    else if (attempt.rejections.length > 0) await pruneObstacles(attempt, request.objects);
  } catch (error) {
    attempt.errors.unshift(interruptionError(error));
  }
  if (request.objects.length === 0) waitForDeferred(attempt);
  if (attempt.mayHaveLateWrite) keepPending(attempt, request.inventory);
  const { writes, errors, skippedCount, hasUnansweredWrite, sequence, failedJobs, wait } = attempt;
  const handovers = [...attempt.handovers.values()];
  return {
    inventory: sortedById(attempt.inventory.values()),
    writes,
    errors,
    sequence,
    failedJobs,
    wait: errors.length === 0 ? wait : undefined,
    handovers,
    skippedCount,
    hasUnansweredWrite,
  };
}

/** A write that lands late would undo what this attempt saw or did, so what was pending before stays pending. */
function keepPending({ inventory }: Attempt, recorded: InventoryEntry[]): void {
  for (const id of recorded.filter(({ isPending }) => isPending).map(objectId)) {
    const entry = inventory.get(id);
    if (entry) inventory.set(id, { ...entry, isPending: true });
  }
}

/** A Bundle that leaves a cluster gives up its record of it, so it cannot finish while a deletion is deferred. */
function waitForDeferred(attempt: Attempt): void {
  const deferred = [...attempt.inventory.values()].find(({ state }) => state === "Deferred");
  if (!deferred || attempt.isStopped) return;
  attempt.wait = { reason: "AwaitingRemoval", step: "claims", message: describeDeferral(deferred), isFailed: false };
}
