import type { BundleState } from "../model/bundle-state.ts";
import { assignmentOf, type Revision, type RevisionRef, revisionRef, type Signature } from "../model/revision.ts";
import { withoutPromotion } from "./promotion.ts";
import { findRevision, laterRevision, withOutcome, withRevision } from "./revisions.ts";

/** Where a rollback goes by default: the last content that reached the whole fleet and was not rejected since. */
export function lastGoodRevision({ history, stable, policy }: BundleState): RevisionRef | undefined {
  const rejected = history.filter(({ outcome }, index) => index === 0 || outcome === "RolledBack");
  const isCandidate = (revision: RevisionRef): boolean =>
    !rejected.some(({ hash, number }) => hash === revision.hash && number >= revision.number);
  const succeeded = [...(stable ? [stable] : []), ...history.filter(({ outcome }) => outcome === "Succeeded")];
  const good = succeeded.filter(isCandidate).reduce(laterRevision, undefined);
  // Without waves, every later revision went to the whole fleet too, and may have failed on just one spoke.
  // Going back past it would take working content away, so the user has to name a revision.
  const skipsDeliveredContent =
    !policy?.rollout && history.some((other) => isCandidate(other) && other.number > (good?.number ?? 0));
  return skipsDeliveredContent ? undefined : good;
}

/** The rollback that keeps spokes from the hub's content, if there is one. Reverting the hub too ends it. */
export function activeRollback({ history: [newest], hubContentHash, isDormant }: BundleState): Revision["rollback"] {
  return hubContentHash === newest?.hash || isDormant ? undefined : newest?.rollback;
}

/** Adds a revision with the content of `to`. Content that once passed every wave is released to all of them at once. */
export function withRollback(
  bundle: BundleState,
  to: RevisionRef,
  { by, atMs }: Signature,
  failure?: string,
): BundleState {
  const revision = { ...revisionRef(to), number: bundle.lastRevision + 1 };
  const hasPassedBefore =
    bundle.stable?.hash === to.hash ||
    bundle.history.some(({ hash, outcome }) => hash === to.hash && outcome === "Succeeded");
  const unpromoted = (bundle.promotions ?? []).reduce(
    (rest, { wave }) => withoutPromotion(rest, wave, "RolledBack"),
    bundle,
  );
  const next = withRevision(withOutcome(unpromoted, "RolledBack"), {
    ...revision,
    atMs,
    cause: `Rollback to revision ${to.number} by ${by}${failure ? `, after ${failure}` : ""}`,
    sourceRef: findRevision(bundle, to.number)?.sourceRef,
    secretVersions: findRevision(bundle, to.number)?.secretVersions,
    rollback: { to: to.number, by, failure },
    approvals: [],
  });
  const stable = assignmentOf({ ...revision, serial: next.lastSerial });
  return { ...next, isDormant: false, ...(hasPassedBefore && { stable, released: [] }) };
}
