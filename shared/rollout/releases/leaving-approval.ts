import { exceedsMaxPrune } from "../../api/bundle-policy.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { Approval } from "../../model/revision.ts";
import { withRevisionEdited } from "./revisions.ts";

// Deleting from many spokes that leave the selector at once needs an approval, as a large prune does.

/** Whether the approval allows deleting from this many spokes now. */
function covers(approval: Approval, { planId }: BundleState, leavingCount: number): boolean {
  return approval.subject === "LeavingSpokes" && approval.planId === planId && leavingCount <= approval.spokes;
}

export function needsApprovalToLeave(bundle: BundleState, leavingCount: number, stayingCount: number): boolean {
  const { lifecycle, policy, history } = bundle;
  if (lifecycle !== "Live" || history[0]?.approvals.some((approval) => covers(approval, bundle, leavingCount)))
    return false;
  return exceedsMaxPrune(policy?.maxPrune ?? 0, leavingCount, leavingCount + stayingCount);
}

/** An approval shrinks as spokes are emptied, and ends if more leave than it covers. */
export function withLeavingApprovalUsed(bundle: BundleState, leavingCount: number): BundleState {
  const used = (approval: Approval): Approval =>
    approval.subject === "LeavingSpokes"
      ? { ...approval, spokes: covers(approval, bundle, leavingCount) ? leavingCount : 0 }
      : approval;
  return withRevisionEdited(bundle, bundle.lastRevision, ({ approvals }) => ({ approvals: approvals.map(used) }));
}
