import type { BundleState } from "../model/bundle-state.ts";
import type { Operation } from "../model/operations.ts";
import { hasOpenOperation, isOpen, withOperation, withOperationOutcome, withRotationBegun } from "./operations.ts";
import type { Snapshot } from "./snapshot.ts";
import type { SpokeProgress } from "./spoke-progress.ts";
import { someNames } from "./waves.ts";

// The outcome of what changes spokes without a revision. It is Succeeded only once every spoke concerned has it.

const isUnfinished = ({ change, state }: SpokeProgress): boolean =>
  change !== undefined && change.cause !== "Recheck" && state !== "ready";

/** The spokes that may still hold the followed values from before the last rotation. */
export function spokesLackingRotation(bundle: BundleState, selected: SpokeProgress[]): SpokeProgress[] {
  return selected.filter((progress) => {
    const { target, change, delivery } = progress;
    // Nothing can be sent to a spoke that has no revision, and after a lost table it may hold an earlier one.
    if (!target) return true;
    const wasWritten = delivery?.followedKey === bundle.followed?.key && delivery?.contents.state === "Applied";
    return isUnfinished(progress) && (change?.cause === "Rotation" || !wasWritten);
  });
}

function withRotationOutcome(bundle: BundleState, { selected, haltedChanges, nowMs }: Snapshot): BundleState {
  const subject = { kind: "Rotation" } as const;
  // The planner records a rotation only if the hub's content uses the value. An older revision may use others.
  const isRotating = selected.some((progress) => progress.change?.cause === "Rotation" && isUnfinished(progress));
  const opened = isRotating && !hasOpenOperation(bundle, subject) ? withRotationBegun(bundle, nowMs) : bundle;
  if (haltedChanges.some(({ cause }) => cause === "Rotation")) return withOperationOutcome(opened, subject, "Halted");
  const isDone = spokesLackingRotation(bundle, selected).length === 0;
  return withOperationOutcome(opened, subject, isDone ? "Succeeded" : "InProgress");
}

/** An edit to Spokes enters the history when it first has something to change on a spoke. */
function withSpokeEditOutcome(bundle: BundleState, { selected, haltedChanges, nowMs }: Snapshot): BundleState {
  const subject = { kind: "SpokeEdit" } as const;
  const edited = selected.filter((progress) => progress.change?.cause === "SpokeEdit" && isUnfinished(progress));
  const cause = `An edit to the ${edited.length > 1 ? "Spokes" : "Spoke"} ${someNames(edited)}`;
  const isNew = edited.length > 0 && !hasOpenOperation(bundle, subject);
  const opened = isNew ? withOperation(bundle, { ...subject, atMs: nowMs, cause }) : bundle;
  if (haltedChanges.some(({ cause }) => cause === "SpokeEdit")) return withOperationOutcome(opened, subject, "Halted");
  if (edited.length > 0) return withOperationOutcome(opened, subject, "InProgress");
  // A later change has taken the edit over, and shows for itself whether it arrives.
  const isOvertaken = selected.some(
    (progress) => progress.delivery?.change?.cause === "SpokeEdit" && isUnfinished(progress),
  );
  return withOperationOutcome(opened, subject, isOvertaken ? "Superseded" : "Succeeded");
}

/** For an operation that gives one revision to a wave or a spoke. */
function assignmentOutcome({ wave, spoke, revision = 0 }: Operation, selected: SpokeProgress[]): Operation["outcome"] {
  const members = selected.filter((each) => (spoke ? each.spoke.name === spoke : each.wave === wave));
  if (members.some(({ target }) => (target?.number ?? 0) > revision)) return "Superseded";
  return members.some(isUnfinished) ? "InProgress" : "Succeeded";
}

export function withChangesInHistory(before: BundleState, snapshot: Snapshot): BundleState {
  // While the Bundle is absent or being deleted it selects no spoke, which says nothing of what they hold.
  if (before.lifecycle !== "Live") return before;
  const bundle = withSpokeEditOutcome(withRotationOutcome(before, snapshot), snapshot);
  // With a rollout, a promotion's wave says how it ends.
  const isJudgedHere = ({ kind }: Operation): boolean =>
    kind === "Rollback" || (kind === "Promotion" && !bundle.policy?.rollout);
  const operations = bundle.operations?.map((operation) =>
    isOpen(operation) && isJudgedHere(operation)
      ? { ...operation, outcome: assignmentOutcome(operation, snapshot.selected) }
      : operation,
  );
  return { ...bundle, operations };
}
