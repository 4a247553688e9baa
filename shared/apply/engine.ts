import { objectId } from "../manifest/identity.ts";
import type { InventoryEntry } from "../model/inventory.ts";
import { Attempt } from "./attempt/attempt.ts";
import { interruptionError } from "./attempt/errors.ts";
import { describeDeferral, sortedById } from "./attempt/inventory.ts";
import type { ApplyRequest, ApplyResult } from "./attempt/request.ts";
import { runSequence } from "./phases/sequence.ts";
import { pruneConflicting } from "./prune/conflicting.ts";
import { pruneObjects } from "./prune/prune.ts";

/** Applies hooks and phases to one cluster and then prunes, as far as it can without waiting. Errors are returned. */
export async function applyDelivery(request: ApplyRequest): Promise<ApplyResult> {
  const attempt = new Attempt(request);
  try {
    await runSequence(attempt, request);
    if (!attempt.isStopped) await pruneObjects(attempt, request.objects);
    else if (attempt.rejections.length > 0) await pruneConflicting(attempt, request.objects);
  } catch (error) {
    attempt.errors.unshift(interruptionError(error));
  }
  if (request.objects.length === 0) waitForDeferred(attempt);
  if (attempt.mayHaveLateWrite) keepPending(attempt, request.inventory);
  const { writes, errors, skippedCount, hasUnansweredWrite, sequence, jobOutcomes, wait } = attempt;
  const handovers = [...attempt.handovers.values()];
  return {
    inventory: sortedById(attempt.inventory.values()),
    writes,
    errors,
    sequence,
    jobOutcomes,
    wait: errors.length === 0 ? wait : undefined,
    handovers,
    skippedCount,
    hasUnansweredWrite,
  };
}

/** An unanswered write could still land and undo this attempt's work, so entries that were pending stay pending. */
function keepPending({ inventory }: Attempt, recorded: InventoryEntry[]): void {
  for (const id of recorded.filter(({ isPending }) => isPending).map(objectId)) {
    const entry = inventory.get(id);
    if (entry) inventory.set(id, { ...entry, isPending: true });
  }
}

/** Removing a Bundle from a cluster deletes its inventory, so the removal must wait while any deletion is deferred. */
function waitForDeferred(attempt: Attempt): void {
  const deferred = [...attempt.inventory.values()].find(({ state }) => state === "Deferred");
  if (!deferred || attempt.isStopped) return;
  attempt.wait = { reason: "AwaitingRemoval", step: "claims", message: describeDeferral(deferred), isFailed: false };
}
