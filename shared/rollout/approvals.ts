import type { BundleState } from "../model/bundle-state.ts";
import type { Approval, Signature } from "../model/revision.ts";
import type { Decision } from "./decide.ts";
import { type PendingApproval, pendingForRevisions, revisionsPruning } from "./pending-approval.ts";
import { withEntry } from "./releases/entries.ts";
import type { Refusal } from "./rollback-plan.ts";

/** What a person asks of `hashgate approve`. */
export interface ApprovalRequest {
  revision?: number;
  wave?: string;
}

export interface ApprovalPlan {
  /** Such as "wave prod" or "the deletions". */
  what: string;
  revision: number;
  /** The revisions that get the approval. */
  revisions: number[];
  approval: Approval;
}

function approvalOf(
  { subject, wave, spokes }: PendingApproval,
  { planId }: BundleState,
  signature: Signature,
): Approval {
  if (subject === "Wave") return { ...signature, subject, wave };
  return subject === "LeavingSpokes"
    ? { ...signature, subject, planId, spokes: spokes.length }
    : { ...signature, subject };
}

/**
 * Approves only what is waiting now, so that nobody approves a wave or a deletion that they have not been shown.
 * Undefined if nothing is waiting.
 */
export function planApproval(
  decision: Decision,
  request: ApprovalRequest,
  signature: Signature,
): ApprovalPlan | Refusal | undefined {
  const { bundle, rollout } = decision;
  const { revision = bundle.lastRevision, wave } = request;
  const isNewest = revision === bundle.lastRevision;
  // Of an older revision, which a wave was promoted or rolled back to, only a large prune can be waiting.
  if (!isNewest && !revisionsPruning(decision).includes(revision))
    return { refusal: `revision ${revision} is not the newest of ${bundle.name}, which is ${bundle.lastRevision}` };
  // Only by name, since a wave is more often empty by mistake.
  if (isNewest && rollout?.state === "Halted" && rollout.reason === "EmptyWave" && rollout.wave.name === wave) {
    const approval: Approval = { ...signature, subject: "EmptyWave", wave };
    return { what: `passing over the empty wave ${wave}`, revision, revisions: [revision], approval };
  }
  const pending = isNewest ? pendingForRevisions(decision) : { subject: "Prune" as const, revision, spokes: [] };
  if (!pending) return undefined;
  const what = pending.subject === "Wave" ? `wave ${pending.wave}` : "the deletions";
  if (wave !== undefined && (pending.subject !== "Wave" || pending.wave !== wave))
    return { refusal: `${bundle.name} waits for approval of ${what}, and not of wave ${wave}` };
  const revisions = isNewest && pending.subject === "Prune" ? revisionsPruning(decision) : [revision];
  return { what, revision, revisions, approval: approvalOf(pending, bundle, signature) };
}

/** The Bundle's row once the plan is carried out. A command commits it, and a forecast only schedules it. */
export function withApproval(bundle: BundleState, { what, revision, revisions, approval }: ApprovalPlan): BundleState {
  const history = bundle.history.map((entry) =>
    revisions.includes(entry.number) ? { ...entry, approvals: [...entry.approvals, approval] } : entry,
  );
  const { by, atMs } = approval;
  const wave = "wave" in approval ? approval.wave : undefined;
  const message = `Approved ${what} of revision ${revision}`;
  return withEntry({ ...bundle, history }, { kind: "Approval", atMs, by, revision, wave, message });
}
