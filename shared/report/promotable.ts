import type { Wave } from "../api/bundle-policy.ts";
import type { Revision } from "../model/revision.ts";
import { holdingRollback, promotionTo, releasedRevision } from "../rollout/assignments.ts";
import { whyNotPromotable } from "../rollout/promotion.ts";
import { awaitsApproval } from "../rollout/revisions.ts";
import type { BundleView } from "./view.ts";

/** Why the wave needs no promotion of this revision, if it does not. */
function whyNeedless({ snapshot, decision }: BundleView, { number }: Revision, wave: Wave): string | undefined {
  const { bundle, selected } = snapshot;
  if (promotionTo(bundle, wave)?.revision.number === number) return `is being promoted to wave ${wave.name} already`;
  if (selected.some((progress) => progress.wave === wave.name && progress.isRolledBack)) return undefined;
  if (releasedRevision(bundle, wave)?.number === number) return `is in wave ${wave.name} already`;
  const { waveState } = decision;
  const isRolling =
    waveState.state !== "Done" && waveState.wave === wave.name && waveState.state !== "AwaitingApproval";
  if (!isRolling || holdingRollback(bundle, wave) || promotionTo(bundle, wave)) return undefined;
  if (number === bundle.lastRevision) return `has reached wave ${wave.name} already`;
  const isBarred = bundle.history.slice(0, 1).some((newest) => awaitsApproval(newest, wave));
  return isBarred
    ? undefined
    : `is older than revision ${bundle.lastRevision}, whose rollout has reached wave ${wave.name}`;
}

/** What `promote` would answer now, if it would refuse. */
export function promotionRefusal(view: BundleView, revision: Revision, wave: Wave): string | undefined {
  const { bundle } = view.snapshot;
  const refusal = whyNotPromotable(bundle, revision, wave);
  if (refusal) return refusal;
  const needless = whyNeedless(view, revision, wave);
  return needless && `revision ${revision.number} of ${bundle.name} ${needless}`;
}
