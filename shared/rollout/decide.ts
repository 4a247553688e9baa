import { exceedsMaxPrune } from "../api/bundle-policy.ts";
import { bundlesAtStake, inventoryRef, isLeased } from "../model/delivery.ts";
import type { WorkItem } from "../model/round.ts";
import type { SpokeState } from "../model/spoke.ts";
import { type Advance, advance } from "./advance.ts";
import { isRollback, promotionTo } from "./assignments.ts";
import { withChangesInHistory } from "./change-history.ts";
import { clustersStillAhead } from "./former-clusters.ts";
import { bundlePause } from "./pauses.ts";
import { withHistoryTrimmed } from "./releases.ts";
import { planHash } from "./revisions.ts";
import { rollbacksStillNeeded } from "./scoped-rollback.ts";
import type { Snapshot } from "./snapshot.ts";
import { spokeHash } from "./spoke-change.ts";
import type { SpokeProgress } from "./spoke-progress.ts";
import type { WaveState } from "./wave-state.ts";

/** What a Bundle does next. */
export interface Decision extends Advance {
  work: WorkItem[];
  /** All of the work repeats attempts that failed. */
  isRetry: boolean;
  /** So many spokes left the selector at once that deleting from them needs an approval. */
  needsLeavingApproval: boolean;
  /** When to decide again, even if nothing changes. */
  dueMs?: number;
  /** A soak, a window or a pause ends at a set time, which is too exact to leave to the sweep. */
  isTimed: boolean;
}

function workItems({ bundle, selected, nowMs }: Snapshot, waves: WaveState[], removals: SpokeProgress[]): WorkItem[] {
  const bySpoke = new Map<string, WorkItem>();
  const add = (spoke: SpokeState, item: Omit<WorkItem, "spoke">): unknown => {
    // An edit to the Spoke since this step would be a change of its own, with its own turn and window.
    const isPaced = item.task === "apply" && (bundle.policy?.rollout || item.passesWindows);
    return bySpoke.set(spoke.name, { spoke: spoke.name, ...item, ...(isPaced && { spokeHash: spokeHash(spoke) }) });
  };
  for (const { spoke, task, change, targetHash: hash, passesWindows } of [...selected, ...removals]) {
    if (task) add(spoke, { task, hash, cause: change?.cause, ...(passesWindows && { passesWindows }) });
  }
  for (const state of waves) {
    for (const { spoke, task, targetHash: hash } of "toCheck" in state ? state.toCheck : [])
      if (!task) add(spoke, { task: "checkHealth", hash });
    if (state.state !== "Rolling") continue;
    for (const { spoke, delivery, incoming, incomingHash, isReturningOnAdmission } of state.toAdmit) {
      if (!incoming || isLeased(delivery, nowMs)) continue;
      add(spoke, {
        task: "apply",
        hash: incomingHash,
        admitInWave: state.wave,
        promotion: promotionTo(bundle, { name: state.wave })?.revision.serial,
        cause: isRollback(bundle, incoming) ? "Rollback" : "Rollout",
        ...(isReturningOnAdmission && { passesWindows: true }),
      });
    }
  }
  return [...bySpoke.values()];
}

/** A new Spoke may stand for the cluster of a deleted one, so it waits until that one's last worker has finished. */
function withoutSuccessors({ toForget, deliveries, nowMs }: Snapshot, work: WorkItem[]): WorkItem[] {
  if (!toForget.some((delivery) => isLeased(delivery, nowMs))) return work;
  return work.filter(({ spoke }) => inventoryRef(deliveries.get(spoke)));
}

function bundlesToWatch(spokes: SpokeProgress[]): string[] {
  return [...new Set(spokes.flatMap(({ delivery }) => bundlesAtStake(delivery)))].sort();
}

function earliestDueMs(waiting: { dueMs?: number }[]): number | undefined {
  const earliest = waiting.reduce((first, { dueMs = first }) => Math.min(first, dueMs), Number.POSITIVE_INFINITY);
  return Number.isFinite(earliest) ? earliest : undefined;
}

export function decide(snapshot: Snapshot): Decision {
  const { selected, leaving, holds, nowMs } = snapshot;
  if (snapshot.unrendered > 0) {
    return {
      ...advance(snapshot),
      work: [],
      isRetry: false,
      needsLeavingApproval: false,
      dueMs: nowMs,
      isTimed: false,
    };
  }
  const { lifecycle, policy, leavingApproval } = snapshot.bundle;
  const everyone = [...selected, ...leaving];
  const { bundle: advanced, waveState, promotionStates } = advance(snapshot);
  const bundle = withChangesInHistory(advanced, snapshot);
  const waves = [waveState, ...promotionStates];
  const isLeavingApproved = leavingApproval?.planHash === planHash(bundle) && leaving.length <= leavingApproval.spokes;
  const needsLeavingApproval =
    lifecycle === "Live" &&
    !isLeavingApproved &&
    exceedsMaxPrune(policy?.maxPrune ?? 0, leaving.length, everyone.length);
  const work = withoutSuccessors(snapshot, workItems(snapshot, waves, needsLeavingApproval ? [] : leaving));
  const withErrors = new Set(everyone.filter(({ delivery }) => delivery?.lastError).map(({ spoke }) => spoke.name));
  // Also when every spoke is ready: the status speaks of the pause, and a soak goes on after it.
  const pause = { dueMs: bundlePause(bundle, holds, nowMs)?.untilMs };
  return {
    bundle: {
      ...withHistoryTrimmed(bundle),
      rollbacks: rollbacksStillNeeded(bundle),
      // The approval shrinks as spokes are emptied, so it cannot cover others that leave later.
      leavingApproval:
        isLeavingApproved && leaving.length > 0 ? { ...leavingApproval, spokes: leaving.length } : undefined,
      watchedBundles: bundlesToWatch(everyone),
      formerClusters: clustersStillAhead(bundle),
    },
    waveState,
    promotionStates,
    work,
    isRetry: work.every(({ spoke }) => withErrors.has(spoke)),
    needsLeavingApproval,
    dueMs: earliestDueMs([...everyone, ...waves, pause]),
    isTimed:
      pause.dueMs !== undefined ||
      waves.some(({ state, dueMs }) => state !== "Halted" && dueMs !== undefined) ||
      everyone.some(({ heldUntilMs }) => heldUntilMs !== undefined),
  };
}
