import { hashJson } from "../../json/hash.ts";
import { type Outline, whyUndecided } from "../../model/outline.ts";
import type { Assignment } from "../../model/revision.ts";
import { type SpokeState, spokeHash } from "../../model/spoke.ts";
import { promotedTo, targetRevision } from "../releases/assignments.ts";
import { waveFor } from "../releases/waves.ts";

/** A Bundle claims the objects of its newest revision, and of an older one that a promotion or a rollback gives the spoke. */
export function olderClaimedRevision(bundle: Outline, spoke: SpokeState): Assignment | undefined {
  const target = targetRevision(bundle, spoke, promotedTo(bundle, waveFor(bundle, spoke.labels)));
  return target && target.via !== "Rollout" && target.key !== bundle.history[0]?.key ? target : undefined;
}

/** Changes whenever the set of objects that a Bundle wants on a spoke may have changed. */
export function claimHash(bundle: Outline | undefined, spoke: SpokeState): string {
  return hashJson({
    planId: bundle?.planId,
    older: bundle && olderClaimedRevision(bundle, spoke)?.key,
    undecided: bundle && whyUndecided(bundle),
    awaitsSiblings: bundle?.awaitsSiblings || undefined,
    spoke: spokeHash(spoke),
  });
}
