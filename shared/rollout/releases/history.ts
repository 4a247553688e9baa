import type { BundleState } from "../../model/bundle-state.ts";
import { assignmentsIn } from "../../model/releases.ts";
import type { Revision } from "../../model/revision.ts";
import { releasedTo } from "./assignments.ts";
import { manualRollbacks } from "./manual-rollbacks.ts";
import { contentId, hasPassed, stableRevision } from "./revisions.ts";
import { fallbackRevision } from "./rollback.ts";
import { namedWavesOf } from "./waves.ts";

// Which revisions the history keeps.

/** Beyond `revisionHistoryLimit`. Each takes a few hundred bytes of the Bundle's row. */
const MAX_REVISIONS_IN_USE = 200;

/** What a wave has, would be rolled back to or could be promoted to, and what a rollback in force has rejected. */
function revisionsInUse(bundle: BundleState): (revision: Revision) => boolean {
  const waves = namedWavesOf(bundle);
  const released = waves.map((wave) => releasedTo(bundle, wave));
  const fallbacks = waves.map((wave, at) => released[at] && fallbackRevision(bundle, wave, released[at]));
  const rejected = manualRollbacks(bundle)
    .filter(({ restored, wave, spoke }) => (wave ?? spoke) !== undefined || restored.number === bundle.lastRevision)
    .map((rollback) => rollback.rejected);
  const kept = [stableRevision(bundle), ...assignmentsIn(bundle), ...fallbacks, ...rejected];
  const numbers = new Set(kept.map((revision) => revision?.number));
  const isPromotable = (revision: Revision): boolean => {
    const passedCount = waves.findIndex((wave) => !hasPassed(revision, wave));
    const reachable = passedCount === 0 ? [] : released.slice(0, passedCount < 0 ? undefined : passedCount + 1);
    return reachable.some((current) => (current?.number ?? 0) < revision.number);
  };
  return (revision) => numbers.has(revision.number) || isPromotable(revision);
}

/** A hub that is restored to content older than this many revisions is no longer recognised by its content. */
const MAX_TRIMMED_CONTENTS = 100;

export function withHistoryTrimmed(bundle: BundleState): BundleState {
  const { history, policy } = bundle;
  const limit = policy?.revisionHistoryLimit ?? history.length;
  if (history.length <= limit) return bundle;
  const older = history.slice(limit);
  // The oldest are kept first, since those are the ones that waves still have.
  const kept = older.filter(revisionsInUse(bundle)).slice(-MAX_REVISIONS_IN_USE);
  const trimmed = older.filter((revision) => !kept.includes(revision)).map(contentId);
  return {
    ...bundle,
    history: [...history.slice(0, limit), ...kept.map((revision) => ({ ...revision, changes: undefined }))],
    trimmedContents: [...new Set([...trimmed, ...bundle.trimmedContents])].slice(0, MAX_TRIMMED_CONTENTS),
  };
}
