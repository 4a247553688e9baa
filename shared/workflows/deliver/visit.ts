import { interruptionError } from "../../apply/attempt/errors.ts";
import type { ApplyResult } from "../../apply/attempt/request.ts";
import { applyDelivery } from "../../apply/engine.ts";
import { checkHealth } from "../../health/check.ts";
import { SignInThrottled } from "../../kubernetes/api.ts";
import { ManifestError } from "../../manifest/error.ts";
import {
  appliedHash,
  appliedRevision,
  type Delivery,
  type DeliveryError,
  type HealthResult,
  type Intent,
  inventoryRef,
  waitFor,
} from "../../model/delivery.ts";
import type { Assignment } from "../../model/revision.ts";
import { targetRevision } from "../../rollout/releases/assignments.ts";
import { isPruneApproved } from "../../rollout/releases/revisions.ts";
import { formerRevision, withFormerClusters } from "../../rollout/spokes/former-clusters.ts";
import { mustBeHealthy } from "../../rollout/spokes/must-be-healthy.ts";
import { type Connection, withCluster } from "../contact.ts";
import type { Ports } from "../ports.ts";
import { claimsFromTable } from "./claims.ts";
import type { VisitRequest } from "./prepare.ts";
import { withSpokesOwnValues } from "./private-values.ts";
import { noteBroughtApis, rereadApis } from "./served-apis.ts";

/** What the engine has recorded so far on one cluster. */
export type VisitProgress = Pick<ApplyResult, "inventory" | "sequence"> & { clusterUID: string };

/** Called before each group of writes, so that a crash cannot leave an object unrecorded or repeat a hook. */
export type SaveProgress = (progress: VisitProgress) => Promise<void>;

/** What happened on the spoke. */
export interface VisitReport {
  errors: DeliveryError[];
  /** Absent if the engine did not run. */
  applied?: { clusterUID: string; result: ApplyResult };
  /** Absent if health was not read. */
  checked?: Pick<Delivery, "health" | "jobOutcomes">;
  /** The Spoke leads to another cluster than the row says, and the next round has to start from that. */
  otherCluster?: { admitted?: Assignment };
}

/** Connects to the spoke, applies and prunes, and reads health. It does not write the delivery's row itself. */
export async function visitSpoke(
  ports: Ports,
  request: VisitRequest,
  saveProgress: SaveProgress,
): Promise<VisitReport> {
  const { order, delivery, error } = request;
  const { spoke, task } = order;
  if (error) return { errors: [error] };
  if (task === "remove" && delivery.contents.state === "Untouched") return { errors: [] };
  if (spoke.conflict) return { errors: [{ kind: "Persistent", reason: "Conflict", message: spoke.conflict }] };
  try {
    return await withCluster(ports, spoke, async (connection): Promise<VisitReport> => {
      if ("error" in connection) return { errors: [{ kind: "Unreachable", ...connection.error }] };
      if (task === "checkHealth") return finishVisit(ports, request, connection, { errors: [] });
      const otherCluster = findOtherCluster(request, connection.clusterUID);
      if (otherCluster) return { errors: [], otherCluster };
      // A chart may ask which kinds the cluster serves, so the kinds that this visit's CRDs will add are recorded first.
      await noteBroughtApis(ports, request);
      const result = await apply(ports, request, connection, saveProgress);
      const applied = { clusterUID: connection.clusterUID, result };
      return finishVisit(ports, request, connection, { errors: result.errors, applied });
    });
  } catch (cause) {
    // Our own throttling is not the spoke's failure. With nothing recorded, the next round takes the spoke again.
    if (cause instanceof SignInThrottled) throw cause;
    if (!(cause instanceof ManifestError)) return { errors: [interruptionError(cause)] };
    return { errors: [{ kind: "Persistent", reason: "RenderFailed", message: cause.message }] };
  }
}

async function finishVisit(
  ports: Ports,
  request: VisitRequest,
  connection: Connection,
  given: VisitReport,
): Promise<VisitReport> {
  const report = await withHealth(ports, request, connection, given);
  const [writes, isHealthy] = [report.applied?.result.writes ?? [], report.checked?.health?.state === "Healthy"];
  await rereadApis(ports, request, connection, { writes, isHealthy });
  return report;
}

export const isSameCluster = (delivery: Delivery, clusterUID: string): boolean =>
  inventoryRef(delivery)?.clusterUID === clusterUID;

/**
 * A Spoke can come to lead to another cluster than its delivery says. This visit then writes nothing in three cases:
 * the manifests were rendered for the old cluster, the new cluster once had a higher revision than this one, or the
 * Bundle's row does not yet record which revision the old cluster keeps.
 */
function findOtherCluster(
  { order, delivery, renderedFor }: VisitRequest,
  clusterUID: string,
): VisitReport["otherCluster"] {
  const { bundle, spoke, revision, task } = order;
  if (renderedFor !== undefined && renderedFor !== clusterUID) return {};
  if (isSameCluster(delivery, clusterUID)) return undefined;
  const admitted = targetRevision(bundle, spoke, revision, formerRevision(bundle, clusterUID));
  if (task === "apply" && admitted && admitted.number > revision.number) return { admitted };
  return bundle.lifecycle === "Live" && withFormerClusters(bundle, [delivery]) ? {} : undefined;
}

export function intentOf({ order, rendering }: VisitRequest): Intent {
  return order.task === "remove" ? { action: "remove" } : { action: "apply", hash: rendering.hash };
}

/** How many objects the last complete delivery had. */
export const objectCountOf = ({ delivery, rendering }: VisitRequest): number =>
  inventoryRef(delivery)?.objectCount ?? rendering.objects.length;

async function apply(
  ports: Ports,
  request: VisitRequest,
  { cluster, clusterUID }: Connection,
  saveProgress: SaveProgress,
): Promise<ApplyResult> {
  const { order, delivery } = request;
  const { bundle, policy, spoke, revision, task } = order;
  const { hash, objects } = await withSpokesOwnValues(ports, request, cluster);
  const earlier = isSameCluster(delivery, clusterUID)
    ? { inventory: request.inventory, sequence: delivery.sequence, cause: request.cause }
    : { inventory: [], cause: "Change" as const };
  const isPruneLimited = task !== "remove" && !isPruneApproved(bundle, revision.number);
  const handedOverTo = delivery.handovers.map((handover) => handover.bundle);
  return applyDelivery({
    ...{ cluster, bundle, objects, hash, ...earlier },
    lastObjects: request.lastObjects,
    jobOutcomes: delivery.jobOutcomes,
    waitingSinceMs: waitFor(delivery, intentOf(request))?.sinceMs,
    options: {
      adopt: policy.adopt,
      prune: policy.prune,
      pruneLimit: isPruneLimited ? { maxPrune: policy.maxPrune, objectCount: objectCountOf(request) } : undefined,
      keptIds: bundle.keptIds,
      foreignAnnotations: policy.foreignAnnotations,
      // Whether hook and phase annotations count.
      hasRoles: request.hasRoles,
      health: policy.health,
      prunesWhenHealthy: waitsForHealth(request, clusterUID),
      backfillId: delivery.recheck?.backfillId,
      isForced: delivery.recheck?.isForced ?? false,
      isRedelivery: appliedRevision(delivery) === revision.number,
      mayHaveLateWrite: request.mayHaveLateWrite,
    },
    claims: claimsFromTable(ports, bundle, spoke, clusterUID, handedOverTo),
    clock: ports,
    saveProgress: (inventory, sequence) => saveProgress({ inventory, sequence, clusterUID }),
  });
}

/** Every wanted object is written. Only deletions may still be waiting. */
export function isApplied({ errors, wait }: ApplyResult): boolean {
  return errors.length === 0 && (!wait || wait.reason === "AwaitingRemoval");
}

/** The last health result, if it is about these manifests on this cluster. */
export function healthSoFar({ delivery, rendering }: VisitRequest, clusterUID: string): HealthResult | undefined {
  return isSameCluster(delivery, clusterUID) && delivery.health?.hash === rendering.hash ? delivery.health : undefined;
}

function waitsForHealth(request: VisitRequest, clusterUID: string): boolean {
  const { order, delivery, rendering } = request;
  const onThisCluster = { ...delivery, health: healthSoFar(request, clusterUID) };
  return order.task !== "remove" && mustBeHealthy(order.policy.health, onThisCluster, rendering.hash);
}

/** Reads health only if it is checked, and this very cluster has all the manifests. */
async function withHealth(
  ports: Ports,
  request: VisitRequest,
  { cluster, clusterUID }: Connection,
  report: VisitReport,
): Promise<VisitReport> {
  const { order, delivery } = request;
  const { hash } = request.rendering;
  const result = report.applied?.result;
  const hasAll = result ? isApplied(result) : isSameCluster(delivery, clusterUID) && appliedHash(delivery) === hash;
  // A delivery that finished while health was turned off is checked only if the scheduler asks for that.
  const isWanted = order.task === "checkHealth" ? order.policy.health.enabled : waitsForHealth(request, clusterUID);
  if (!isWanted || !hasAll) return report;
  try {
    const checked = await checkHealth({
      ...{ cluster, hash, bundle: order.bundle, policy: order.policy.health, nowMs: ports.now(), mayWrite: true },
      inventory: result?.inventory ?? request.inventory,
      before: { health: healthSoFar(request, clusterUID), jobOutcomes: result?.jobOutcomes ?? delivery.jobOutcomes },
    });
    return { ...report, checked };
  } catch (error) {
    return { ...report, errors: [...report.errors, interruptionError(error)] };
  }
}
