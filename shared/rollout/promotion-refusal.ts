import type { Revision } from "../model/revision.ts";
import type { Decision } from "./decide.ts";
import { promotedTo, releasedTo } from "./releases/assignments.ts";
import { whyNotPromotable } from "./releases/promotions.ts";
import { awaitsApproval } from "./releases/revisions.ts";
import type { Wave } from "./releases/waves.ts";

/** Why the wave needs no promotion of this revision, if it does not. */
function whyNeedless({ bundle, selected, rollout }: Decision, { number }: Revision, wave: Wave): string | undefined {
  const promoted = promotedTo(bundle, wave);
  if (promoted?.number === number) return `is being promoted to wave ${wave.name} already`;
  if (selected.some((spoke) => spoke.wave === wave && spoke.admission.state === "RolledBack")) return undefined;
  if (releasedTo(bundle, wave)?.number === number) return `is in wave ${wave.name} already`;
  const isRolling = rollout?.wave === wave && rollout.state !== "AwaitingApproval" && rollout.state !== "RolledBack";
  if (!isRolling || promoted) return undefined;
  if (number === bundle.lastRevision) return `has reached wave ${wave.name} already`;
  const [newest] = bundle.history;
  if (newest && awaitsApproval(newest, wave)) return undefined;
  return `is older than revision ${bundle.lastRevision}, whose rollout has reached wave ${wave.name}`;
}

/** What `promote` would answer now, if it would refuse. */
export function promotionRefusal(decision: Decision, revision: Revision, wave: Wave): string | undefined {
  const refusal = whyNotPromotable(decision.bundle, revision, wave);
  if (refusal) return refusal;
  const needless = whyNeedless(decision, revision, wave);
  return needless && `revision ${revision.number} of ${decision.bundle.name} ${needless}`;
}
