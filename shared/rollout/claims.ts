import { hashJson } from "../json/hash.ts";
import { type BundleState, whyUndecided } from "../model/bundle-state.ts";
import type { Assignment } from "../model/revision.ts";
import type { SpokeState } from "../model/spoke.ts";
import { promotionTo, targetRevision } from "./assignments.ts";
import { planHash } from "./revisions.ts";
import { waveFor } from "./waves.ts";

/** A Bundle claims the objects of its newest revision, and of the one that a promotion or a rollback has put before it. */
export function olderClaimedRevision(bundle: BundleState, spoke: SpokeState): Assignment | undefined {
  const promoted = promotionTo(bundle, waveFor(bundle, spoke.labels))?.revision;
  const target = targetRevision(bundle, spoke, promoted);
  return target?.serial !== undefined && target.key !== bundle.history[0]?.key ? target : undefined;
}

/** Changes whenever the set of objects that a Bundle wants on a spoke may have changed. */
export function claimHash(bundle: BundleState | undefined, spoke: SpokeState): string {
  const older = bundle && olderClaimedRevision(bundle, spoke);
  // What is absent is left out, so that the handovers of format 1 keep their hashes.
  const extras = [older?.key, spoke.capabilities, bundle && whyUndecided(bundle)].filter((part) => part !== undefined);
  return hashJson([bundle ? planHash(bundle) : null, spoke.labels, spoke.values, ...extras]);
}
