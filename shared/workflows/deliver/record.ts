import type { RecordKind } from "../../api/record.ts";
import { firstNames } from "../../api/some-names.ts";
import { combineErrors } from "../../apply/attempt/errors.ts";
import { summarizeInventory } from "../../apply/attempt/inventory.ts";
import type { ApplyResult } from "../../apply/attempt/request.ts";
import { objectId } from "../../manifest/identity.ts";
import {
  appliedHash,
  appliedRevision,
  type Contents,
  type Delivery,
  type InventoryRef,
  inventoryRef,
  type Wait,
  type Write,
  waitFor,
} from "../../model/delivery.ts";
import { type RecordEntry, withEntries } from "../../model/record.ts";
import { scopedRollbacks } from "../../rollout/releases/assignments.ts";
import { findRevision } from "../../rollout/releases/revisions.ts";
import { timedWait, waitTimeout, withBackoff } from "../../rollout/spokes/backoff.ts";
import { attemptSettingsHash } from "../../rollout/spokes/delivery-progress.ts";
import { withHeld } from "../../rollout/spokes/held-before.ts";
import { mustBeHealthy } from "../../rollout/spokes/must-be-healthy.ts";
import { LATE_WRITE_MS } from "../lease.ts";
import type { VisitRequest } from "./prepare.ts";
import {
  healthSoFar,
  intentOf,
  isApplied,
  isSameCluster,
  objectCountOf,
  type VisitProgress,
  type VisitReport,
} from "./visit.ts";

// What a delivery's row keeps of a visit, for the next reconcile to go by. These functions are pure.

const WRITES_SHOWN = 3;

/**
 * Recorded before the first write. A removal does not record `admitted`: the spoke could otherwise rejoin with a
 * revision that its wave was never given.
 */
function withChange(delivery: Delivery, { order, rendering: { hash } }: VisitRequest, isBegun: boolean): Delivery {
  const { task, revision, cause, bundle } = order;
  if (task === "remove") return { ...delivery, change: undefined };
  if (task === "checkHealth") return delivery;
  const wasBegun = delivery.change?.hash === hash && delivery.change.isBegun;
  const hasBegunJoin = delivery.change?.cause === "Join" && delivery.change.isBegun;
  return {
    ...delivery,
    admitted: revision,
    change: { hash, cause, isBegun: isBegun || wasBegun },
    joinedMs: cause === "Join" && isBegun && !hasBegunJoin ? delivery.lease?.sinceMs : delivery.joinedMs,
    followedKey: isBegun ? bundle.followed?.key : delivery.followedKey,
  };
}

/** Forgets the change once the spoke has all of it, and is healthy with it. */
function withChangeSettled(delivery: Delivery, { order, rendering: { hash } }: VisitRequest): Delivery {
  const { change, health, lastError, wait } = delivery;
  if (appliedHash(delivery) !== hash) return delivery;
  const isGated = mustBeHealthy(order.policy.health, delivery, hash);
  const isHealthy = !isGated || (health?.state === "Healthy" && health.hash === hash && !wait);
  const isSettled = isHealthy && !lastError && change?.hash === hash && change.isBegun;
  return { ...withHeld(delivery, order.revision, hash), change: isSettled ? undefined : change };
}

/** Where an inventory is in the bucket, and the manifests that its objects were written from. */
export type StoredInventory = Pick<InventoryRef, "key" | "sent">;

function inventoryRefOf(
  request: VisitRequest,
  { inventory, sequence, clusterUID }: VisitProgress,
  stored: StoredInventory,
): InventoryRef {
  const { order, delivery, rendering } = request;
  // While it waits for a hook of the change before, the spoke has been given nothing of this revision.
  const unchanged = sequence && sequence.hash !== rendering.hash ? inventoryRef(delivery) : undefined;
  const revision = unchanged?.revision ?? order.revision.number;
  return {
    ...stored,
    clusterUID,
    revision,
    objectCount: objectCountOf(request),
    summary: summarizeInventory(inventory),
  };
}

function entryFor(
  { order: { bundle, spoke } }: VisitRequest,
  kind: RecordKind,
  atMs: number,
  message: string,
): RecordEntry {
  return { kind, atMs, message, bundle: bundle.name, reach: { spoke: spoke.name, labels: spoke.labels } };
}

function corrections(request: VisitRequest, { applied }: VisitReport, nowMs: number): RecordEntry[] {
  const due = new Set(request.inventory.filter(({ isCorrectionDue }) => isCorrectionDue).map(objectId));
  const ids = (applied?.result.writes ?? [])
    .flatMap(({ id, action }) => (due.has(id) && action !== "deleted" ? id : []))
    .sort();
  return ids.length > 0
    ? [entryFor(request, "Correction", nowMs, `Drift was corrected by writing ${firstNames(ids)}`)]
    : [];
}

/** The row while writes are under way. */
export function recordProgress(
  current: Delivery,
  request: VisitRequest,
  progress: VisitProgress,
  stored: StoredInventory,
): Delivery {
  const inventory = inventoryRefOf(request, progress, stored);
  const beginsRemoval = request.order.task === "remove" && !["Removing", "Removed"].includes(current.contents.state);
  const removal = beginsRemoval
    ? [entryFor(request, "Deletion", current.lease?.sinceMs ?? 0, "The deletion of its objects began")]
    : [];
  return {
    ...withEntries(withChange(current, request, true), ...removal),
    contents: { state: request.order.task === "remove" ? "Removing" : "Applying", inventory },
    sequence: progress.sequence,
    wait: waitFor(request.delivery, intentOf(request)),
    health: healthSoFar(request, progress.clusterUID),
  };
}

export interface RecordFacts {
  /** The inventory that the engine returned. Absent if the engine did not run. */
  stored?: StoredInventory;
  nowMs: number;
}

/** The row after the visit. Null if the Bundle has left the spoke, and the row is to be deleted. */
export function recordVisit(
  current: Delivery,
  request: VisitRequest,
  report: VisitReport,
  facts: RecordFacts,
): Delivery | null {
  const { order, delivery: before } = request;
  const { bundle, spoke, revision, task } = order;
  if (report.otherCluster) return { ...current, admitted: report.otherCluster.admitted ?? current.admitted };

  const error = combineErrors(report.errors);
  const settingsHash = attemptSettingsHash(bundle, spoke, before, revision.number);
  const lastError =
    error && withBackoff(error, before, { intent: intentOf(request), settingsHash, nowMs: facts.nowMs });
  const next: Delivery = {
    ...withEntries(
      withChange(current, request, error?.kind !== "Unreachable"),
      ...corrections(request, report, facts.nowMs),
    ),
    ...(report.applied && facts.stored && resultFields(request, report.applied, facts.stored, facts.nowMs)),
    ...report.checked,
  };
  if (task === "checkHealth") return withChangeSettled({ ...next, lastError: lastError ?? current.lastError }, request);
  if (task === "remove" && !lastError && !next.lateWriteUntilMs && !waitFor(next, { action: "remove" })) return null;
  // A recheck that was requested during this visit still needs a visit of its own.
  const isRecheckDone = !lastError && current.recheck?.id === before.recheck?.id;
  return withChangeSettled(
    { ...next, lastError, isOrphaned: false, recheck: isRecheckDone ? undefined : current.recheck },
    request,
  );
}

function resultFields(
  request: VisitRequest,
  { result, clusterUID }: NonNullable<VisitReport["applied"]>,
  stored: StoredInventory,
  nowMs: number,
): Partial<Delivery> {
  const { order, delivery } = request;
  const { sequence, jobOutcomes, handovers, writes } = result;
  const earlierLateWriteMs = request.mayHaveLateWrite ? delivery.lateWriteUntilMs : undefined;
  const cause = describeCause(request, clusterUID);
  const lastWrite = {
    atMs: nowMs,
    revision: order.revision.number,
    cause,
    count: writes.length,
    first: firstWrites(writes),
  };
  return {
    ...{ sequence, jobOutcomes, handovers },
    contents: contentsAfter(request, result, inventoryRefOf(request, { ...result, clusterUID }, stored), nowMs),
    wait: waitAfter(request, result, nowMs),
    health: healthSoFar(request, clusterUID),
    lastWrite: writes.length > 0 ? lastWrite : delivery.lastWrite,
    lateWriteUntilMs: result.hasUnansweredWrite ? nowMs + LATE_WRITE_MS : earlierLateWriteMs,
  };
}

function contentsAfter(
  { order, rendering }: VisitRequest,
  result: ApplyResult,
  stored: InventoryRef,
  nowMs: number,
): Contents {
  const isPruned = isApplied(result) && !result.wait;
  const inventory = isPruned ? { ...stored, objectCount: rendering.objects.length } : stored;
  if (order.task === "remove") return { state: isPruned ? "Removed" : "Removing", inventory };
  return isApplied(result)
    ? { state: "Applied", inventory, hash: rendering.hash, atMs: nowMs }
    : { state: "Applying", inventory };
}

function waitAfter(request: VisitRequest, { wait, errors }: ApplyResult, nowMs: number): Wait | undefined {
  const { order, delivery } = request;
  const intent = intentOf(request);
  // A visit that was interrupted has not found out whether the wait is over, so its clock runs on.
  const isInterrupted = errors.length > 0 && !errors.some(({ kind }) => kind === "Persistent");
  if (!wait) return isInterrupted ? waitFor(delivery, intent) : undefined;
  const timeout = waitTimeout(wait.reason, intent, order.policy.health, delivery);
  return timedWait(wait, delivery, { intent, timeout, nowMs });
}

/** The writes that `hashgate why` names. Those that took fields off an object come first. */
function firstWrites(writes: Write[]): Write[] {
  return writes
    .toSorted((a, b) => Number(!a.cleared) - Number(!b.cleared) || (a.id < b.id ? -1 : 1))
    .slice(0, WRITES_SHOWN);
}

export function describeCause({ order, delivery }: VisitRequest, clusterUID: string): string {
  const { bundle, revision, task, cause } = order;
  if (task === "remove") return "the Bundle left the spoke";
  if (delivery.recheck) return delivery.recheck.cause;
  if (delivery.contents.state === "Untouched") return "the first delivery to this spoke";
  if (!isSameCluster(delivery, clusterUID)) return "the cluster was rebuilt";
  if (cause === "Rotation") return `the rotation of ${bundle.followed?.changed.join(", ")}`;
  const rollback = scopedRollbacks(bundle).find((each) => each.revision.serial === revision.serial);
  if (rollback && cause === "Rollback") return `the rollback from revision ${rollback.from}`;
  if (appliedRevision(delivery) === revision.number) return "a change to the Spoke";
  return findRevision(bundle, revision.number)?.cause ?? `revision ${revision.number}`;
}
