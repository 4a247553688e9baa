import { earliest, MINUTE_MS } from "../api/units.ts";
import { isGone } from "../model/bundle-state.ts";
import { bundlesSharingObjects, inventoryRef, isLeased } from "../model/delivery.ts";
import type { WorkItem } from "../model/round.ts";
import { bundlePause, type PauseInForce } from "./holds/pauses.ts";
import { withOutcomes } from "./outcomes.ts";
import { withHistoryTrimmed } from "./releases/history.ts";
import { needsApprovalToLeave, withLeavingApprovalUsed } from "./releases/leaving-approval.ts";
import { withoutEndedRollbacks } from "./releases/scoped-rollback.ts";
import { type Schedule, schedule } from "./scheduler/schedule.ts";
import { removalTurn, type Turn } from "./scheduler/turns.ts";
import type { Snapshot } from "./snapshot.ts";
import { assessLeaving, type DeliveryFacts, holdOn } from "./spokes/assess.ts";
import { bundleContext } from "./spokes/context.ts";
import { findDependencyCycle } from "./spokes/dependencies.ts";
import { formerClustersStillNeeded } from "./spokes/former-clusters.ts";
import { holdCheck } from "./spokes/hold.ts";
import { findUnselected, type Unselected } from "./spokes/unselected.ts";

/** What a Bundle does next, and why each spoke stands where it does. These are facts: shared/report puts them into words. */
export interface Decision extends Schedule, Omit<Unselected, "toEmpty"> {
  /** The spokes whose objects are to be deleted. */
  leaving: (DeliveryFacts & Turn)[];
  /** So many spokes left the selector at once that deleting from them needs an approval. */
  needsLeavingApproval: boolean;
  /** What pauses the whole Bundle. */
  pause?: PauseInForce;
  dependencyCycle?: string[];
  work: WorkItem[];
  /** All of the work repeats attempts that failed. */
  isRetry: boolean;
  /** When to decide again, even if nothing changes. */
  dueMs?: number;
  /** A soak, a window or a pause ends at a set time, so an execution waits for it. The sweep would come too late. */
  isTimed: boolean;
  /** A dependency requeues this Bundle when it becomes healthy. In case that is lost, the sweep does so from this time. */
  sweepMs?: number;
}

/** A pure function of the snapshot. A reconcile commits the result, and the commands and previews only read it. */
export function decide(snapshot: Snapshot): Decision {
  const { bundle, siblings, deliveries, holds, hashes, nowMs } = snapshot;
  const context = bundleContext(snapshot, nowMs);
  const inputs = { context, hashes, findHold: holdCheck(snapshot) };
  const pause = bundlePause(bundle, holds, nowMs);
  const dependencyCycle = bundle.lifecycle === "Live" ? findDependencyCycle(bundle, siblings) : undefined;
  const isSuspended = isGone(bundle) || hashes.unrendered > 0 || pause !== undefined || dependencyCycle !== undefined;

  const scheduled = schedule(snapshot, inputs, { isSuspended });
  const { selected, rollout, promotions } = scheduled;
  const { toEmpty, ...unselected } = findUnselected(snapshot);
  const leaving = toEmpty
    .map(({ spoke, delivery }) => assessLeaving(inputs, spoke, delivery))
    .map((facts) => ({ ...facts, ...removalTurn(facts) }));
  const needsLeavingApproval = needsApprovalToLeave(bundle, leaving.length, selected.length);
  const facts = { ...scheduled, ...unselected, leaving, needsLeavingApproval, pause, dependencyCycle };
  if (hashes.unrendered > 0) return { ...facts, work: [], isRetry: false, dueMs: nowMs, isTimed: false };

  // A new Spoke may stand for the cluster of a deleted one, so it waits until that one's last worker has finished.
  const awaitsFormerSpoke = unselected.toForget.some((delivery) => isLeased(delivery, nowMs));
  const work = [...selected, ...(needsLeavingApproval ? [] : leaving)]
    .filter(({ delivery }) => !awaitsFormerSpoke || inventoryRef(delivery))
    .flatMap((plan) => plan.work ?? []);

  const everyone = [...selected, ...leaving];
  const gates = [...promotions, ...(rollout ? [rollout] : [])];
  // The end of a pause is due even when every spoke is ready: the status speaks of it, and a soak goes on after it.
  const timedMs = [
    pause?.untilMs,
    ...gates.filter(({ state }) => state !== "Halted").map(({ dueMs }) => dueMs),
    ...everyone.filter(({ hold }) => hold).map(({ dueMs }) => dueMs),
  ];
  const withOutcome = withOutcomes(scheduled, { isSuspended, nowMs });
  return {
    ...facts,
    bundle: {
      ...withHistoryTrimmed(withoutEndedRollbacks(withLeavingApprovalUsed(withOutcome, leaving.length))),
      watchedBundles: [...new Set(everyone.flatMap(({ delivery }) => bundlesSharingObjects(delivery)))].sort(),
      formerClusters: formerClustersStillNeeded(withOutcome),
    },
    work,
    isRetry: work.length > 0 && work.every(({ spoke }) => deliveries.get(spoke)?.lastError),
    dueMs: earliest([...timedMs, ...[...everyone, ...gates].map(({ dueMs }) => dueMs)]),
    isTimed: earliest(timedMs) !== undefined,
    sweepMs: selected.some((spoke) => holdOn(spoke)?.reason === "DependencyNotReady") ? nowMs + MINUTE_MS : undefined,
  };
}
