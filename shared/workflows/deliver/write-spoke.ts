import { DEFAULT_HEALTH } from "../../api/bundle-policy.ts";
import { summarizeInventory } from "../../apply/attempt/inventory.ts";
import type { ApplyOptions, ApplyResult } from "../../apply/attempt/request.ts";
import { applyDelivery } from "../../apply/engine.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import {
  appliedRevision,
  type Contents,
  type Delivery,
  type DeliveryError,
  type Intent,
  type InventoryRef,
  inventoryRef,
  type Wait,
  type Write,
  waitFor,
} from "../../model/delivery.ts";
import type { Rendering } from "../../render/renderer.ts";
import { targetRevision } from "../../rollout/assignments.ts";
import { timedWait, waitTimeout } from "../../rollout/backoff.ts";
import { formerRevision, withFormerClusters } from "../../rollout/former-clusters.ts";
import { findRevision, isPruneApproved } from "../../rollout/revisions.ts";
import type { Connection } from "../contact.ts";
import { LATE_WRITE_MS, type Lease } from "../lease.ts";
import type { Ports } from "../ports.ts";
import { changeCause } from "./change-cause.ts";
import { claimsFromTable } from "./claims.ts";
import { readInventory } from "./read-inventory.ts";
import { withAttemptBegun } from "./record-change.ts";
import type { WorkOrder } from "./work-order.ts";

const WRITES_SHOWN = 3;

/** What an attempt has to record in the delivery's row. */
export interface Outcome {
  changes: Partial<Delivery>;
  errors: DeliveryError[];
}

/** Joins the apply engine to the table: gives it the stored inventory, and stores what it returns. */
export async function writeToSpoke(
  ports: Ports,
  lease: Lease,
  order: WorkOrder,
  { hash, objects }: Rendering,
  { cluster, clusterUID }: Connection,
): Promise<Outcome> {
  const { bundle, spoke, revision, task } = order;
  const before = lease.delivery;
  const isSameCluster = inventoryRef(before)?.clusterUID === clusterUID;
  if (!isSameCluster) {
    await rememberCluster(ports, bundle, before);
    const admitted = targetRevision(bundle, spoke, revision, formerRevision(bundle, clusterUID));
    // The next round gives the cluster the revision that it held under its former Spoke.
    if (task === "apply" && admitted && admitted.number > revision.number) return { changes: { admitted }, errors: [] };
  }
  const health = isSameCluster && before.health?.hash === hash ? before.health : undefined;
  const intent: Intent = task === "remove" ? { action: "remove" } : { action: "apply", hash };
  const wait = waitFor(before, intent);
  const objectCount = inventoryRef(before)?.objectCount ?? objects.length;
  const hasRoles = task === "apply" && (await ports.store.content(revision)).hasRoles === true;
  const options = { ...applyOptions(order, before, objectCount, ports.now()), hasRoles };

  async function storeContents(
    { inventory: entries, sequence }: Pick<ApplyResult, "inventory" | "sequence">,
    isComplete: boolean,
    isPruned = isComplete,
  ): Promise<Contents> {
    // While it waits for a hook of the change before, the spoke has been given nothing of this revision.
    const unchanged = sequence && sequence.hash !== hash ? inventoryRef(before) : undefined;
    const inventory: InventoryRef = {
      key: await ports.store.putInventory(bundle, bundle.lastRevision, entries, before.recheck?.id),
      clusterUID,
      revision: unchanged?.revision ?? revision.number,
      objectCount: isPruned ? objects.length : objectCount,
      summary: summarizeInventory(entries),
    };
    if (task === "remove") return { state: isPruned ? "Removed" : "Removing", inventory };
    return isComplete ? { state: "Applied", inventory, hash, atMs: ports.now() } : { state: "Applying", inventory };
  }

  const result = await applyDelivery({
    cluster,
    bundle,
    objects,
    hash,
    sequence: isSameCluster ? before.sequence : undefined,
    failedJobs: before.failedJobs,
    waitingSinceMs: wait?.sinceMs,
    cause: isSameCluster ? await changeCause(ports, order, before, hash) : "Change",
    inventory: isSameCluster ? await readInventory(ports, order, before, objects) : [],
    options,
    claims: claimsFromTable(ports, bundle, spoke, clusterUID),
    clock: ports,
    async saveProgress(inventory, sequence) {
      const contents = await storeContents({ inventory, sequence }, false);
      await lease.update((current) => withAttemptBegun({ ...current, contents, sequence, wait, health }, order, hash));
    },
  });
  ports.count("DroppedAtGate4", result.skippedCount);
  // The row is about to go, and what was kept stays on the cluster at this revision.
  if (task === "remove" && result.inventory.length > 0) await rememberCluster(ports, bundle, before);
  const earlierLateWriteMs = options.mayHaveLateWrite ? before.lateWriteUntilMs : undefined;
  const isApplied = result.errors.length === 0 && (!result.wait || result.wait.reason === "AwaitingRemoval");
  const changes = {
    sequence: result.sequence,
    failedJobs: result.failedJobs,
    wait: nextWait(order, before, intent, result, ports.now()),
    lastWrite: reportWrites(ports, order, result.writes, describeCause(order, before, clusterUID)) ?? before.lastWrite,
    contents: await storeContents(result, isApplied, isApplied && !result.wait),
    health,
    lateWriteUntilMs: result.hasUnansweredWrite ? ports.now() + LATE_WRITE_MS : earlierLateWriteMs,
    handovers: result.handovers,
  };
  return { changes, errors: result.errors };
}

async function rememberCluster({ store }: Ports, bundle: BundleState, delivery: Delivery): Promise<void> {
  if (bundle.lifecycle !== "Live" || !withFormerClusters(bundle, [delivery])) return;
  await store.bundle(bundle).update((current) => current && withFormerClusters(current, [delivery]));
}

/** An attempt that ends in an error has not found out whether the wait is over, so its clock runs on. */
function nextWait(
  order: WorkOrder,
  delivery: Delivery,
  intent: Intent,
  result: ApplyResult,
  nowMs: number,
): Wait | undefined {
  const isInterrupted = result.errors.length > 0 && !result.errors.some(({ kind }) => kind === "Persistent");
  if (!result.wait) return isInterrupted ? waitFor(delivery, intent) : undefined;
  const health = order.isHealthChecked ? (order.policy.health ?? DEFAULT_HEALTH) : undefined;
  return timedWait(result.wait, delivery, { intent, timeout: waitTimeout(result.wait.reason, intent, health), nowMs });
}

function applyOptions(
  order: WorkOrder,
  delivery: Delivery,
  objectCount: number,
  nowMs: number,
): Omit<ApplyOptions, "hasRoles"> {
  const { bundle, policy, revision, task } = order;
  const isLimited = task !== "remove" && !isPruneApproved(bundle, revision.number);
  return {
    adopt: policy.adopt,
    prune: policy.prune,
    pruneLimit: isLimited ? { maxPrune: policy.maxPrune, objectCount } : undefined,
    keptIds: bundle.keptIds,
    foreignAnnotations: policy.foreignAnnotations ?? "Honor",
    health: policy.health ?? DEFAULT_HEALTH,
    prunesWhenHealthy: order.isHealthChecked && task !== "remove",
    backfillId: delivery.recheck?.backfillId,
    isForced: delivery.recheck?.isForced ?? false,
    isRedelivery: appliedRevision(delivery) === revision.number,
    mayHaveLateWrite: (delivery.lateWriteUntilMs ?? 0) > nowMs,
  };
}

function describeCause({ bundle, revision, task, cause }: WorkOrder, delivery: Delivery, clusterUID: string): string {
  if (task === "remove") return "the Bundle left the spoke";
  if (delivery.recheck) return delivery.recheck.cause;
  if (delivery.contents.state === "Untouched") return "the first delivery to this spoke";
  if (delivery.contents.inventory.clusterUID !== clusterUID) return "the cluster was rebuilt";
  if (cause === "Rotation") return `the rotation of ${bundle.followed?.changed.join(", ")}`;
  if (revision.rolledBackFrom && cause === "Rollback") return `the rollback from revision ${revision.rolledBackFrom}`;
  if (appliedRevision(delivery) === revision.number) return "a change to the Spoke";
  return findRevision(bundle, revision.number)?.cause ?? `revision ${revision.number}`;
}

/** Logs and counts the writes, and returns what `hashgate why` shows of them. */
function reportWrites(ports: Ports, order: WorkOrder, writes: Write[], cause: string): Delivery["lastWrite"] {
  const fields = { bundle: order.bundle.name, spoke: order.spoke.name, revision: order.revision.number, cause };
  ports.count("SpokeWrites", writes.length);
  for (const { id, action, cleared } of writes) ports.log("info", action, { ...fields, id, cleared: cleared?.join() });
  if (writes.length === 0) return undefined;
  const sorted = writes.toSorted((a, b) => Number(!a.cleared) - Number(!b.cleared) || (a.id < b.id ? -1 : 1));
  const first = sorted.slice(0, WRITES_SHOWN);
  return { atMs: ports.now(), revision: order.revision.number, cause, count: writes.length, first };
}
