import { combineErrors } from "../../apply/attempt/errors.ts";
import type { ApplyResult } from "../../apply/attempt/request.ts";
import type { Sent } from "../../model/sent.ts";
import { withFormerClusters } from "../../rollout/spokes/former-clusters.ts";
import type { Lease } from "../lease.ts";
import type { Ports } from "../ports.ts";
import { forgetOwnRenders } from "./own-renders.ts";
import { prepareVisit, type VisitRequest } from "./prepare.ts";
import { describeCause, recordProgress, recordVisit, type StoredInventory } from "./record.ts";
import { withSent } from "./sent.ts";
import {
  isApplied,
  isSameCluster,
  type SaveProgress,
  type VisitProgress,
  type VisitReport,
  visitSpoke,
} from "./visit.ts";
import type { WorkOrder } from "./work-order.ts";

/** Carries out a work item that is still wanted, the `order`: prepare, visit, record. It ends by releasing the lease. */
export async function deliverToSpoke(ports: Ports, lease: Lease, order: WorkOrder): Promise<void> {
  const { store } = ports;
  const { bundle } = order;
  const before = lease.delivery;
  const request = await prepareVisit(ports, order, before);

  async function storeInventory(progress: VisitProgress, outcome: Sent["outcome"]): Promise<StoredInventory> {
    // `sent` says which manifests each object was last written from. Earlier ones say nothing about a new cluster.
    const earlier = isSameCluster(before, progress.clusterUID)
      ? request
      : { inventory: [], sent: request.sent.slice(0, 1).map((each): Sent => ({ ...each, outcome: "Partial" })) };
    const { inventory, sent } = withSent(earlier, progress.inventory, { wanted: request.rendering.objects, outcome });
    return { key: await store.putInventory(bundle, bundle.lastRevision, inventory, before.recheck?.id), sent };
  }

  const saveProgress: SaveProgress = async (progress) => {
    const stored = await storeInventory(progress, "Unknown");
    await lease.update((current) => recordProgress(current, request, progress, stored));
  };
  const report = await visitSpoke(ports, request, saveProgress);

  const result = report.applied?.result;
  // The delivery is about to forget a cluster that keeps its objects, so the Bundle's row records their revision.
  const leavesCluster =
    report.otherCluster !== undefined || (order.task === "remove" && Boolean(result?.inventory.length));
  if (leavesCluster && bundle.lifecycle === "Live" && withFormerClusters(bundle, [before])) {
    await store.bundle(bundle).update((current) => current && withFormerClusters(current, [before]));
  }
  if (order.task === "remove" && result && result.errors.length === 0 && !result.wait)
    await forgetOwnRenders(ports, order);
  const { applied } = report;
  const stored =
    applied &&
    (await storeInventory({ ...applied.result, clusterUID: applied.clusterUID }, outcomeOf(request, applied.result)));
  logVisit(ports, request, report);
  await lease.release((current) => recordVisit(current, request, report, { stored, nowMs: ports.now() }));
}

function outcomeOf({ order }: VisitRequest, result: ApplyResult): Sent["outcome"] {
  if (result.hasUnansweredWrite) return "Unknown";
  return order.task === "apply" && isApplied(result) ? "Complete" : "Partial";
}

function logVisit(ports: Ports, request: VisitRequest, { applied, errors }: VisitReport): void {
  const { bundle, spoke, revision } = request.order;
  const where = { bundle: bundle.name, spoke: spoke.name };
  if (applied) {
    const { writes, skippedCount } = applied.result;
    const fields = { ...where, revision: revision.number, cause: describeCause(request, applied.clusterUID) };
    ports.count("DroppedAtGate4", skippedCount);
    ports.count("SpokeWrites", writes.length);
    for (const { id, action, cleared } of writes)
      ports.log("info", action, { ...fields, id, cleared: cleared?.join() });
  }
  const error = combineErrors(errors);
  if (!error || error.kind === "Waiting") return;
  ports.count("DeliveryFailures", 1);
  ports.log("warn", "a delivery failed", { ...where, reason: error.reason, error: error.message });
}
