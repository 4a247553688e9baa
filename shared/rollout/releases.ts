import type { Wave } from "../api/bundle-policy.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { type Assignment, assignmentOf, type Revision, type RevisionRef, serialOf } from "../model/revision.ts";
import { releasedRevision } from "./assignments.ts";
import { manualRollbacks } from "./manual-rollbacks.ts";
import { contentId, findRevision, laterRevision, withRevisionEdited } from "./revisions.ts";
import { allWaves } from "./waves.ts";

// What is recorded when a wave passes, and what may then be forgotten.

/** Beyond `revisionHistoryLimit`. Each takes a few hundred bytes of the Bundle's row. */
const MAX_REVISIONS_IN_USE = 200;

export function hasPassed(bundle: BundleState, revision: RevisionRef, wave: Wave): boolean {
  const entry = findRevision(bundle, revision.number);
  // Without waves, a revision is released before it has been tried anywhere.
  if (bundle.policy?.rollout && releasedRevision(bundle, wave)?.number === revision.number) return true;
  if (!entry) return bundle.stable?.number === revision.number;
  return entry.outcome === "Succeeded" || (entry.passedWaves?.includes(wave.name) ?? false);
}

/** Writes down which waves a revision has passed, for when the releases no longer show it. */
export function withPassedWaves(bundle: BundleState, revision: RevisionRef | undefined): BundleState {
  if (!revision) return bundle;
  const passed = allWaves(bundle).filter((wave) => hasPassed(bundle, revision, wave));
  return withRevisionEdited(bundle, revision.number, () => ({ passedWaves: passed.map(({ name }) => name) }));
}

/** Makes the revision the stable one, and drops the releases that this covers. */
export function withStable(bundle: BundleState, revision: Assignment): BundleState {
  const stable = assignmentOf(laterRevision(revision, bundle.stable) ?? revision);
  const released = bundle.released.filter(
    (release) => release.revision.number > stable.number || serialOf(release.revision) > serialOf(stable),
  );
  return { ...bundle, stable, released };
}

/** Releases a revision to a wave that has passed with it. Once every wave has, it is the stable revision. */
export function withRelease(before: BundleState, wave: Wave, revision: Assignment): BundleState {
  const waves = allWaves(before);
  const noted = withPassedWaves(before, before.released.find((release) => release.wave === wave.name)?.revision);
  const others = before.released.filter(({ wave: name }) => name !== wave.name && waves.some((w) => w.name === name));
  const released = [...others, { wave: wave.name, revision: assignmentOf(revision) }];
  const bundle = withPassedWaves({ ...noted, released }, revision);
  const entry = findRevision(bundle, revision.number);
  if (!entry || !waves.every((each) => hasPassed(bundle, revision, each))) return bundle;
  // The history's serial, and not a promotion's: that would end the rollbacks of other waves.
  const succeeded = withRevisionEdited(bundle, entry.number, () => ({ outcome: "Succeeded", passedWaves: undefined }));
  return withStable(succeeded, entry);
}

/** Where a wave goes back to from a revision: the last other content that passed it, and was not rejected since. */
export function fallbackRevision(bundle: BundleState, wave: Wave, from: RevisionRef): RevisionRef | undefined {
  const released = releasedRevision(bundle, wave);
  const isRejected = ({ hash, number }: RevisionRef): boolean =>
    number !== released?.number &&
    bundle.history.some((other) => other.outcome === "RolledBack" && other.hash === hash && other.number >= number);
  return [...bundle.history, bundle.stable, released]
    .filter((revision) => revision !== undefined)
    .filter(({ number, hash }) => number < from.number && hash !== from.hash)
    .filter((revision) => hasPassed(bundle, revision, wave) && !isRejected(revision))
    .reduce(laterRevision, undefined);
}

/** What a wave holds, would be rolled back to or could be promoted to, and what a rollback in force has rejected. */
function revisionsInUse(bundle: BundleState): (revision: Revision) => boolean {
  const waves = bundle.policy?.rollout?.waves.length ? allWaves(bundle) : [];
  const released = waves.map((wave) => releasedRevision(bundle, wave));
  const fallbacks = waves.map((wave, at) => released[at] && fallbackRevision(bundle, wave, released[at]));
  const assigned = [...(bundle.promotions ?? []), ...(bundle.rollbacks ?? [])].map(({ revision }) => revision);
  const inForce = manualRollbacks(bundle).filter(
    ({ restored, wave, spoke }) => (wave ?? spoke) || restored === bundle.history[0],
  );
  const rejected = inForce.map((rollback) => rollback.rejected);
  const numbers = new Set([...released, ...fallbacks, ...assigned, ...rejected].map((revision) => revision?.number));
  const isPromotable = (revision: Revision): boolean => {
    const passedCount = waves.findIndex((wave) => !hasPassed(bundle, revision, wave));
    const reachable = passedCount === 0 ? [] : released.slice(0, passedCount < 0 ? undefined : passedCount + 1);
    return reachable.some((held) => (held?.number ?? 0) < revision.number);
  };
  return (revision) => numbers.has(revision.number) || isPromotable(revision);
}

/** A backup that is older than this many revisions is not known for one by its content alone. */
const MAX_TRIMMED_CONTENTS = 100;

export function withHistoryTrimmed(bundle: BundleState): BundleState {
  const { history, policy } = bundle;
  const limit = policy?.revisionHistoryLimit ?? history.length;
  if (history.length <= limit) return bundle;
  const older = history.slice(limit);
  // The oldest are those that waves hold.
  const kept = older.filter(revisionsInUse(bundle)).slice(-MAX_REVISIONS_IN_USE);
  const trimmed = older.filter((revision) => !kept.includes(revision)).map(contentId);
  return {
    ...bundle,
    history: [...history.slice(0, limit), ...kept.map((revision) => ({ ...revision, changes: undefined }))],
    trimmedContents: [...new Set([...trimmed, ...bundle.trimmedContents])].slice(0, MAX_TRIMMED_CONTENTS),
  };
}
