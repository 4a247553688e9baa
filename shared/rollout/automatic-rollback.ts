import type { BundleState } from "../model/bundle-state.ts";
import type { Assignment } from "../model/revision.ts";
import type { Decision } from "./decide.ts";
import { isRollback } from "./releases/assignments.ts";
import { fallbackRevision, lastGoodRevision, withRollback } from "./releases/rollback.ts";
import { withScopedRollback } from "./releases/scoped-rollback.ts";
import { type Wave, wavesOf } from "./releases/waves.ts";
import { highestRevisionIn } from "./rollback-plan.ts";
import { hasJustReadAlarms } from "./scheduler/alarms.ts";
import type { HaltedChange } from "./scheduler/budgets.ts";
import type { WaveStatus } from "./scheduler/schedule.ts";
import type { Snapshot } from "./snapshot.ts";
import type { Assessment } from "./spokes/assess.ts";
import { isRevisionChange } from "./spokes/causes.ts";

// `onFailure: Rollback`.

/** A revision that has failed, and how. */
interface Blame {
  revision: Assignment;
  failure: string;
  /** It failed in a person's promotion to this wave, which says nothing against it in the others. */
  onlyIn?: Wave;
}

/** Waiting for another Bundle's object or for a deletion is not the revision's fault. Nor is the failure of another change. */
function isRevisionsFault({ progress: { reason }, change }: Assessment): boolean {
  const isOtherChange = change && !isRevisionChange(change.cause) && change.cause !== "Recheck";
  return reason !== "Conflict" && reason !== "AwaitingRemoval" && !isOtherChange;
}

const failureOn = ({ spoke, progress }: Assessment): string => `${spoke.name}: ${progress.detail}`;

function blameForHalt({ bundle, selected }: Decision, status: WaveStatus): Blame | undefined {
  if (status.state !== "Halted") return undefined;
  const { wave, revision } = status;
  const onlyIn = revision.via === "Promotion" ? wave : undefined;
  const isAfterIt = (spoke: Assessment): boolean => spoke.next.revision.serial === revision.serial;
  if (status.reason === "TooManyFailures") {
    const blamed = status.spokes.find((spoke) => isAfterIt(spoke) && isRevisionsFault(spoke));
    return blamed && { revision, failure: failureOn(blamed), onlyIn };
  }
  if (status.reason !== "AlarmFiring" || !hasJustReadAlarms(bundle)) return undefined;
  // An alarm that fires before any spoke has the revision is about something else.
  const isDelivered = selected.some(
    (spoke) => isAfterIt(spoke) && spoke.delivery?.admitted?.number === revision.number,
  );
  return isDelivered
    ? { revision, failure: `wave ${wave.name}: the alarm ${status.alarm.name} is in ALARM`, onlyIn }
    : undefined;
}

/** Spokes that were paused or away can fail a revision after their wave has passed. */
function blameForCatchUp({ failed }: HaltedChange): Blame | undefined {
  const blamed = failed.find((spoke) => isRevisionsFault(spoke) && !spoke.isAheadOfWave);
  return blamed?.target && { revision: blamed.target.revision, failure: failureOn(blamed) };
}

/** Each wave that has the revision goes back to what it had before. If that is the same everywhere, one revision restores it. */
function rolledBack(
  decision: Decision,
  { revision: from, failure, onlyIn }: Blame,
  nowMs: number,
): BundleState | undefined {
  const { bundle } = decision;
  const signature = { by: "onFailure", atMs: nowMs };
  const moves = wavesOf(bundle).map((wave) => {
    const current = highestRevisionIn(decision, { wave });
    const hasRevision = current?.number === from.number && (onlyIn ?? wave) === wave;
    return { wave, hasRevision, to: hasRevision ? fallbackRevision(bundle, wave, from) : current };
  });
  const good = from.number === bundle.lastRevision && !onlyIn ? lastGoodRevision(bundle) : undefined;
  if (good && moves.every(({ to = good }) => to.hash === good.hash))
    return withRollback(bundle, good, signature, failure);

  let next = bundle;
  for (const { wave, hasRevision, to } of moves) {
    if (hasRevision && to) next = withScopedRollback(next, { wave, from, to }, signature, failure);
  }
  return next === bundle ? undefined : next;
}

/** The Bundle's row after an automatic rollback, if one is called for. A rollback is never rolled back. */
export function automaticRollback({ hashes, nowMs }: Snapshot, decision: Decision): BundleState | undefined {
  const { bundle, rollout, promotions, halts, pause, dependencyCycle } = decision;
  if (bundle.policy?.rollout?.onFailure !== "Rollback" || pause || dependencyCycle || hashes.unrendered > 0)
    return undefined;
  const ofWaves = [...promotions, ...(rollout ? [rollout] : [])].map((status) => blameForHalt(decision, status));
  for (const blame of [...ofWaves, ...halts.map(blameForCatchUp)]) {
    const next = blame && !isRollback(bundle, blame.revision) && rolledBack(decision, blame, nowMs);
    if (next) return next;
  }
  return undefined;
}
