import type { BundleStatus } from "../api/bundle.ts";
import { type BundleState, isUnreadable } from "../model/bundle-state.ts";
import { appliedRevision, type Delivery, inventoryRef, isLeased } from "../model/delivery.ts";
import type { InventorySummary } from "../model/inventory.ts";
import type { Operation } from "../model/operations.ts";
import type { SpokeReason } from "../model/reasons.ts";
import type { Approval, Revision } from "../model/revision.ts";
import { describeDeadPlanner, describePlanning } from "../rollout/planning/planning.ts";
import { promotedTo, releasedTo } from "../rollout/releases/assignments.ts";
import { namedWavesOf } from "../rollout/releases/waves.ts";
import type { BundleContext } from "../rollout/spokes/context.ts";
import type { ProgressState } from "../rollout/spokes/delivery-progress.ts";
import { describeDegradation, describeDrift } from "./bundle-status.ts";
import { BEING_PLANNED, type Headline, statusHeadline } from "./headline.ts";
import { spokeNotes } from "./notes.ts";
import type { ShownDelivery } from "./spoke-summary.ts";
import type { BundleView } from "./view.ts";
import { partlyWrittenRevision, writtenRevision } from "./written-revision.ts";

// What the commands print with `-o json`, and make their text from. These shapes are promised; the stored ones are not.

export interface BundleSummary extends Omit<BundleStatus, "conditions">, Headline {
  name: string;
  namespace: string;
}

export interface SpokeReport {
  name: string;
  wave: string;
  state: ProgressState;
  reason: SpokeReason;
  message: string;
  /** The revision that it is to have now. */
  targetRevision?: number;
  /** The revision that it was last given in full. Later ones that changed nothing for it do not count. */
  appliedRevision?: number;
  /** The same, or a later revision that gives it the same manifests. */
  heldRevision?: number;
  /** A revision of which only some objects have been written. */
  partlyWrittenRevision?: number;
  attempts?: number;
  nextTryAt?: string;
  /** When an audit last covered all its Bundles. */
  verifiedAt?: string;
  lastWrite?: Omit<NonNullable<Delivery["lastWrite"]>, "atMs"> & { at: string };
  drift: string[];
  /** What the last audit found unhealthy, under `health.monitor`. */
  degraded?: string;
  notes: string[];
}

/** A spoke that has left the selector and keeps the Bundle's objects. They are no longer updated or audited. */
export type OrphanReport = Pick<SpokeReport, "name" | "heldRevision" | "partlyWrittenRevision">;

export interface WaveReport {
  name: string;
  ready: number;
  total: number;
  /** What was released to it, or what it was rolled back to. */
  revision?: number;
  /** A revision that is being promoted to it. */
  promoting?: number;
}

export interface BundleReport extends BundleSummary {
  waves: WaveReport[];
  deliveries: SpokeReport[];
  orphaned: OrphanReport[];
  /** A worker is on a spoke, or is about to be. */
  isBusy: boolean;
}

export interface RevisionReport extends Pick<Revision, "outcome" | "cause" | "sourceRef" | "commits" | "changes"> {
  /** Only for a revision that has passed some waves, and not all. */
  passedWaves?: string[];
  revision: number;
  at: string;
  /** `wave` is absent for a large prune, "(leaving)" for spokes that left the selector, and "(content)" for withheld content. */
  approvals: { by: string; at: string; wave?: string }[];
}

export type OperationReport = Omit<Operation, "atMs"> & { at: string };

export const isoTime = (ms: number): string => new Date(ms).toISOString();

/** From the status that the last step stored, unless another is given. It is never Ready while planning is behind. */
export function bundleSummary(
  bundle: BundleState,
  { siblings, nowMs }: Pick<BundleContext, "siblings" | "nowMs">,
  status = bundle.status,
): BundleSummary {
  const { conditions: _conditions, ...fields } = status;
  const stored: Headline =
    bundle.stall && isUnreadable(bundle) ? { state: "Stalled", ...bundle.stall } : statusHeadline(status);
  const message = describePlanning(bundle, nowMs) ?? describeDeadPlanner(siblings, nowMs);
  const headline = message && stored.state === "Ready" ? { ...BEING_PLANNED, message } : stored;
  return { name: bundle.name, namespace: bundle.namespace, ...headline, ...fields };
}

function driftLines(summary: InventorySummary | undefined): string[] {
  const { driftCount = 0, firstDrifts = [] } = summary ?? {};
  const more = driftCount > firstDrifts.length ? [`${driftCount - firstDrifts.length} more objects drifted`] : [];
  return [...firstDrifts.map(describeDrift), ...more];
}

function lastWriteReport({ atMs, ...write }: NonNullable<Delivery["lastWrite"]>): SpokeReport["lastWrite"] {
  return { at: isoTime(atMs), ...write };
}

function spokeReport(bundle: BundleState, progress: ShownDelivery): SpokeReport {
  const { spoke, wave, state, reason, message, target, delivery, dueMs } = progress;
  const summary = inventoryRef(delivery)?.summary;
  return {
    name: spoke.name,
    wave: wave?.name ?? "",
    state,
    reason,
    message,
    targetRevision: target?.revision.number,
    appliedRevision: appliedRevision(delivery),
    heldRevision: writtenRevision(progress),
    partlyWrittenRevision: partlyWrittenRevision(progress),
    attempts: delivery?.lastError?.attempts,
    verifiedAt: spoke.auditedMs === undefined ? undefined : isoTime(spoke.auditedMs),
    nextTryAt: dueMs === undefined || state === "ready" ? undefined : isoTime(dueMs),
    lastWrite: delivery?.lastWrite && lastWriteReport(delivery.lastWrite),
    drift: bundle.policy?.drift === "Ignore" ? [] : driftLines(summary),
    degraded: describeDegradation(bundle, progress),
    notes: spokeNotes(progress),
  };
}

/** One lost connection can halt a small wave, and a retry within the next 15 seconds usually lifts that halt. */
function isInFirstRetries(delivery: Delivery | undefined): boolean {
  return delivery?.lastError?.kind === "Unreachable" && delivery.lastError.attempts < 4;
}

/** `siblings` are all the namespace's Bundles, since a planner that died on any of them may have left this one's edit. */
export function bundleReport(
  { snapshot, decision, selected, everyone, status }: BundleView,
  siblings: BundleState[],
): BundleReport {
  const { bundle, nowMs } = snapshot;
  const byWave = Map.groupBy(selected, ({ wave }) => wave.name);
  const waves = namedWavesOf(bundle).map((wave): WaveReport => {
    const members = byWave.get(wave.name) ?? [];
    return {
      name: wave.name,
      ready: members.filter(({ state }) => state === "ready").length,
      total: members.length,
      revision: releasedTo(decision.bundle, wave)?.number,
      promoting: promotedTo(decision.bundle, wave)?.number,
    };
  });
  return {
    ...bundleSummary(bundle, { siblings, nowMs }, status),
    waves: waves.filter(({ total }) => total > 0),
    deliveries: everyone.map((progress) => spokeReport(bundle, progress)),
    orphaned: decision.orphaned.map((orphan) => ({
      name: orphan.spoke.name,
      heldRevision: writtenRevision(orphan),
      partlyWrittenRevision: partlyWrittenRevision(orphan),
    })),
    isBusy:
      decision.work.length > 0 ||
      everyone.some(({ delivery }) => isLeased(delivery, nowMs) || isInFirstRetries(delivery)),
  };
}

function approvedWave(approval: Approval): string | undefined {
  if (approval.subject === "Wave") return approval.wave;
  if (approval.subject === "EmptyWave") return `${approval.wave} (empty)`;
  if (approval.subject === "Content") return "(content)";
  return approval.subject === "LeavingSpokes" ? "(leaving)" : undefined;
}

export function revisionReport({
  number,
  atMs,
  outcome,
  cause,
  sourceRef,
  commits,
  changes,
  approvals,
  passed,
}: Revision): RevisionReport {
  const passedWaves = passed === "All" || passed.length === 0 ? undefined : passed;
  const signed = approvals.map((approval) => ({
    by: approval.by,
    at: isoTime(approval.atMs),
    wave: approvedWave(approval),
  }));
  return {
    revision: number,
    at: isoTime(atMs),
    outcome,
    cause,
    sourceRef,
    commits,
    changes,
    approvals: signed,
    passedWaves,
  };
}

export function operationReport({ atMs, ...operation }: Operation): OperationReport {
  return { ...operation, at: isoTime(atMs) };
}

export function isFine({ state, spokes }: BundleSummary): boolean {
  return state === "Ready" && !spokes?.drifted && !spokes?.degraded;
}
