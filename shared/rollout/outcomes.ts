import { someNames } from "../api/some-names.ts";
import type { BundleState } from "../model/bundle-state.ts";
import type { Operation } from "../model/operations.ts";
import { hasNewest, recordOf, rollbackAgainstNewest } from "./releases/assignments.ts";
import { hasOpenOperation, isOpen, withOperation, withRotationBegun } from "./releases/operations.ts";
import { withRevisionEdited } from "./releases/revisions.ts";
import { wavesOf } from "./releases/waves.ts";
import type { Schedule } from "./scheduler/schedule.ts";
import type { SpokePlan } from "./scheduler/turns.ts";
import { isAdmitted } from "./spokes/assess.ts";
import { waveEffect } from "./spokes/hold.ts";

// The outcome of each open entry of a Bundle's history.

type Outcome = Operation["outcome"];

/** The spoke has a change that it is not yet healthy with. */
function isUnfinished({ change, progress }: SpokePlan): boolean {
  return change !== undefined && change.cause !== "Recheck" && progress.state !== "ready";
}

/** The newest revision's outcome. */
function withRevisionOutcome(bundle: BundleState, { selected, rollout }: Schedule): BundleState {
  const [newest] = bundle.history;
  const waves = wavesOf(bundle);
  const isRejected = newest?.outcome === "RolledBack" && waves.some((wave) => rollbackAgainstNewest(bundle, wave));
  if (!newest || newest.outcome === "Succeeded" || isRejected) return bundle;

  // A revision that was released without passing any gate has succeeded only once the spokes have it.
  const hasPassedGates = !newest.rollback && waves.every(({ isGated }) => isGated);
  const isReady = (spoke: SpokePlan): boolean => isAdmitted(spoke) && spoke.progress.state === "ready";
  const isExcused = ({ progress, hold, admission }: SpokePlan): boolean =>
    progress.state === "unreachable" || waveEffect(hold) === "PassesWithout" || admission.state === "RolledBack";
  const isOnSpokes = selected.some(isReady) && selected.every((spoke) => isReady(spoke) || isExcused(spoke));
  const hasSucceeded = waves.every((wave) => hasNewest(bundle, wave)) && (hasPassedGates || isOnSpokes);

  return withRevisionEdited(bundle, newest.number, () =>
    hasSucceeded
      ? { outcome: "Succeeded", passed: "All" }
      : { outcome: rollout?.state === "Halted" ? "Halted" : "InProgress" },
  );
}

/** The spokes that may still have the followed values from before the last rotation. */
export function spokesLackingRotation<T extends SpokePlan>(bundle: BundleState, selected: T[]): T[] {
  return selected.filter((spoke) => {
    const { target, change, delivery } = spoke;
    // Nothing can be sent to a spoke that has no revision, and after a lost table it may have an earlier one.
    if (!target) return true;
    const wasWritten = delivery?.followedKey === bundle.followed?.key && delivery?.contents.state === "Applied";
    return isUnfinished(spoke) && (change?.cause === "Rotation" || !wasWritten);
  });
}

/** For an operation that gives one revision to a wave or a spoke. */
function assignmentOutcome(
  { kind, wave, spoke, revision = 0 }: Operation,
  bundle: BundleState,
  selected: SpokePlan[],
): Outcome {
  const incoming = kind === "Promotion" && wave ? recordOf(bundle, { name: wave }).incoming : undefined;
  if (incoming?.revision.via === "Promotion") return incoming.isHalted ? "Halted" : "InProgress";
  const members = selected.filter((each) => (spoke ? each.spoke.name === spoke : each.wave.name === wave));
  const isOvertaken = ({ target }: SpokePlan): boolean => (target?.revision.number ?? 0) > revision;
  // A promotion never lowers a spoke, so it does not wait for one that is ahead.
  if (kind === "Rollback" ? members.some(isOvertaken) : members.length > 0 && members.every(isOvertaken))
    return "Superseded";
  return members.some((member) => isUnfinished(member) && !isOvertaken(member)) ? "InProgress" : "Succeeded";
}

/** An operation is Succeeded only once every spoke that it concerns has it. */
function operationOutcome(operation: Operation, bundle: BundleState, { selected, halts }: Schedule): Outcome {
  const { kind } = operation;
  if (kind === "Promotion" || kind === "Rollback") return assignmentOutcome(operation, bundle, selected);
  if (halts.some(({ cause }) => cause === kind)) return "Halted";
  if (kind === "Rotation") return spokesLackingRotation(bundle, selected).length > 0 ? "InProgress" : "Succeeded";
  const unfinished = selected.filter(isUnfinished);
  if (unfinished.some(({ change }) => change?.cause === kind)) return "InProgress";
  // A later change now carries the edit, and has its own entry in the history.
  return unfinished.some(({ delivery }) => delivery?.change?.cause === kind) ? "Superseded" : "Succeeded";
}

/** An edit to Spokes enters the history when it first has something to change on a spoke. */
function withOperationsBegun(before: BundleState, selected: SpokePlan[], atMs: number): BundleState {
  const spokesOfNew = (kind: "Rotation" | "SpokeEdit"): SpokePlan[] =>
    hasOpenOperation(before, { kind })
      ? []
      : selected.filter((spoke) => spoke.change?.cause === kind && isUnfinished(spoke));
  // The planner records a rotation only if the hub's content uses the value. An older revision may use others.
  const bundle = spokesOfNew("Rotation").length > 0 ? withRotationBegun(before, atMs) : before;
  const edited = spokesOfNew("SpokeEdit");
  if (edited.length === 0) return bundle;
  const cause = `An edit to the ${edited.length > 1 ? "Spokes" : "Spoke"} ${someNames(edited)}`;
  return withOperation(bundle, { kind: "SpokeEdit", atMs, cause });
}

export function withOutcomes(
  scheduled: Schedule,
  { isSuspended, nowMs }: { isSuspended: boolean; nowMs: number },
): BundleState {
  // While the Bundle is absent or being deleted it selects no spoke, which says nothing of what they have.
  if (scheduled.bundle.lifecycle !== "Live") return scheduled.bundle;
  const begun = withOperationsBegun(scheduled.bundle, scheduled.selected, nowMs);
  const bundle = isSuspended ? begun : withRevisionOutcome(begun, scheduled);
  const operations = bundle.operations.map((operation) =>
    isOpen(operation) ? { ...operation, outcome: operationOutcome(operation, bundle, scheduled) } : operation,
  );
  return { ...bundle, operations };
}
