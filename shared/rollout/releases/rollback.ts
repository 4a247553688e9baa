import type { BundleState } from "../../model/bundle-state.ts";
import {
  type Revision,
  type RevisionRef,
  revisionRef,
  rolloutOf,
  type SignatureWithReason,
} from "../../model/revision.ts";
import { releasedTo, withRecord } from "./assignments.ts";
import { withEntry } from "./entries.ts";
import { withoutPromotion } from "./promotions.ts";
import { hasPassed, withRevision, withRevisionEdited } from "./revisions.ts";
import { type Wave, wavesOf } from "./waves.ts";

// A rollback of the whole fleet. It is a new revision with the content of an earlier one.

/** Whether this content was rolled back after the revision was made. */
function wasRejectedSince({ history }: BundleState, { hash, number }: RevisionRef): boolean {
  return history.some((other) => other.outcome === "RolledBack" && other.hash === hash && other.number >= number);
}

/** Where a rollback goes by default: the last other content that passed every wave, and was not rejected since. */
export function lastGoodRevision(bundle: BundleState): Revision | undefined {
  const candidates = bundle.history.filter(
    (revision) => revision.hash !== bundle.history[0]?.hash && !wasRejectedSince(bundle, revision),
  );
  // Without gates every revision went to the whole fleet, and may have failed on just one spoke. Going back past such a
  // revision would take working content away, so the user has to name one.
  const isGated = wavesOf(bundle).some((wave) => wave.isGated);
  return (isGated ? candidates : candidates.slice(0, 1)).find(({ passed }) => passed === "All");
}

/** Where a wave goes back to from a revision: the last other content that passed it, and was not rejected since. */
export function fallbackRevision(bundle: BundleState, wave: Wave, from: RevisionRef): Revision | undefined {
  const released = wave.isGated ? releasedTo(bundle, wave) : undefined;
  const isGood = (revision: Revision): boolean =>
    revision.number === released?.number || (hasPassed(revision, wave) && !wasRejectedSince(bundle, revision));
  return bundle.history.find(
    (revision) => revision.number < from.number && revision.hash !== from.hash && isGood(revision),
  );
}

/** The rollback that keeps spokes from the hub's content, if there is one. Reverting the hub too ends it. */
export function activeRollback({ history: [newest], hubContentHash, isDormant }: BundleState): Revision["rollback"] {
  return hubContentHash === newest?.hash || isDormant ? undefined : newest?.rollback;
}

/** Adds a revision with the content of `to`. Content that once passed every wave is released to all of them at once. */
export function withRollback(
  before: BundleState,
  to: Revision,
  { by, atMs, reason }: SignatureWithReason,
  failure?: string,
): BundleState {
  const unpromoted = wavesOf(before).reduce((rest, wave) => withoutPromotion(rest, wave, "RolledBack"), before);
  const rejected = withRevisionEdited(unpromoted, before.lastRevision, ({ passed }) => ({
    outcome: "RolledBack",
    passed: passed === "All" ? [] : passed,
  }));
  const revised = withRevision(
    { ...rejected, isDormant: false },
    {
      ...revisionRef(to),
      number: before.lastRevision + 1,
      atMs,
      cause: `Rollback to revision ${to.number} by ${by}${failure ? `, after ${failure}` : ""}${reason ? ` (${reason})` : ""}`,
      sourceRef: to.sourceRef,
      secretVersions: to.secretVersions,
      rollback: { to: to.number, by, failure },
      approvals: [],
    },
  );
  const bundle = withEntry(revised, {
    ...{ kind: "Rollback", atMs, revision: to.number, by: failure ? undefined : by, reason: failure ?? reason },
    message: `Rolled back from revision ${before.lastRevision} to ${to.number}, as revision ${revised.lastRevision}`,
  });
  if (!before.history.some(({ hash, passed }) => hash === to.hash && passed === "All")) return bundle;
  const proven = withRevisionEdited(bundle, bundle.lastRevision, () => ({ passed: "All" }));
  const released = rolloutOf(proven.history[0] as Revision);
  return wavesOf(proven).reduce((rest, wave) => (wave.isGated ? withRecord(rest, wave, { released }) : rest), proven);
}
