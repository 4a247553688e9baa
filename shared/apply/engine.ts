import { objectId } from "../manifest/identity.ts";
import type { InventoryEntry } from "../model/inventory.ts";
import { Attempt } from "./attempt/attempt.ts";
import { interruptionError } from "./attempt/errors.ts";
import { describeDeferral, sortedById } from "./attempt/inventory.ts";
import type { ApplyRequest, ApplyResult } from "./attempt/request.ts";
import { deleteHookSteps, runDeleteHooks, startRemoval } from "./phases/delete-hooks.ts";
import { runSequence } from "./phases/sequence.ts";
import type { Step } from "./phases/steps.ts";
import { pruneConflicting } from "./prune/conflicting.ts";
import { pruneObjects } from "./prune/prune.ts";

/** Applies hooks and phases to one cluster and then prunes, as far as it can without waiting. Errors are returned. */
export async function applyDelivery(request: ApplyRequest): Promise<ApplyResult> {
  const attempt = new Attempt(request);
  try {
    const deleteHooks = deleteHookSteps(request);
    await (deleteHooks.length > 0 ? removeWithHooks(attempt, request, deleteHooks) : applyAndPrune(attempt, request));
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

async function applyAndPrune(attempt: Attempt, request: ApplyRequest): Promise<void> {
  await runSequence(attempt, request);
  if (!attempt.isStopped) await pruneObjects(attempt, request.objects);
  else if (attempt.rejections.length > 0) await pruneConflicting(attempt, request.objects);
}

async function removeWithHooks(attempt: Attempt, request: ApplyRequest, steps: Step[]): Promise<void> {
  await startRemoval(attempt, request);
  await runDeleteHooks(attempt, steps, "before");
  // Hooks run "before" or "after" the deletion, which is their `moment`. Pruning would delete after-hooks that have begun.
  if (!attempt.isStopped && attempt.sequence?.step?.moment !== "after") await pruneObjects(attempt, []);
  waitForDeferred(attempt);
  if (!steps.some(({ moment }) => moment === "after")) return;
  await runDeleteHooks(attempt, steps, "after");
  if (!attempt.isStopped) await pruneObjects(attempt, []);
}

/**
 * An inventory entry is pending while the outcome of a write is not known. An earlier attempt's late write could still
 * undo what this one wrote, so the entries that were pending stay pending.
 */
function keepPending({ inventory }: Attempt, recorded: InventoryEntry[]): void {
  for (const id of recorded.filter(({ isPending }) => isPending).map(objectId)) {
    const entry = inventory.get(id);
    if (entry) inventory.set(id, { ...entry, isPending: true });
  }
}

/**
 * An object's deletion is deferred while it is not known whether another Bundle wants it. Removing a Bundle from a
 * cluster deletes its inventory, so the removal has to wait for that.
 */
function waitForDeferred(attempt: Attempt): void {
  const deferred = [...attempt.inventory.values()].find(({ state }) => state === "Deferred");
  if (!deferred || attempt.isStopped) return;
  attempt.wait = { reason: "AwaitingRemoval", step: "claims", message: describeDeferral(deferred), isFailed: false };
}
