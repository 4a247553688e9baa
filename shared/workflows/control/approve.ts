import type { RequestFor } from "../../api/requests.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { Approval, Signature } from "../../model/revision.ts";
import { describeWithheld } from "../../report/headline.ts";
import { readBundleView } from "../../report/view.ts";
import { describeStop } from "../../report/wave-summary.ts";
import { type PendingApproval, pendingForRevisions, revisionsPruning } from "../../rollout/pending-approval.ts";
import { withheldRevision } from "../../rollout/releases/revisions.ts";
import type { Ports } from "../ports.ts";
import { type CommandResult, changeBundle, planNow, RefusedError, requireBundle } from "./command.ts";

/** Approves only what is waiting now, so that nobody approves a wave or a deletion that they have not been shown. */
export async function approve(
  ports: Ports,
  request: RequestFor<"approve">,
  signature: Signature,
): Promise<CommandResult> {
  const bundle = await requireBundle(ports, { namespace: request.namespace, name: request.bundle });
  const withheld = withheldRevision(bundle);
  if (withheld !== undefined && request.wave === undefined && (request.revision ?? withheld) === withheld) {
    return approveWithheld(ports, bundle, withheld, signature);
  }
  const { revision = bundle.lastRevision } = request;
  const { decision } = await readBundleView(ports, bundle, ports.now);
  const isNewest = revision === bundle.lastRevision;
  // Of an older revision, which a wave was promoted or rolled back to, only a large prune can be waiting.
  if (!isNewest && !revisionsPruning(decision).includes(revision)) {
    throw new RefusedError(`revision ${revision} is not the newest of ${bundle.name}, which is ${bundle.lastRevision}`);
  }
  const { rollout } = decision;
  // Only by name, since a wave is more often empty by mistake.
  if (isNewest && rollout?.state === "Halted" && rollout.reason === "EmptyWave" && rollout.wave.name === request.wave) {
    await addApproval(ports, bundle, [revision], { ...signature, subject: "EmptyWave", wave: request.wave });
    return {
      revision,
      message: `approved passing over the empty wave ${request.wave} of ${bundle.name}, revision ${revision}`,
    };
  }
  const pending = isNewest ? pendingForRevisions(decision) : { subject: "Prune" as const, revision, spokes: [] };
  if (!pending) {
    const isRolledBack =
      rollout?.state === "RolledBack" || (rollout?.state === "Held" && rollout.reason === "RolledBack");
    const hint = isRolledBack ? `. In wave ${rollout.wave.name}, ${describeStop(bundle.name, rollout)}` : "";
    throw new RefusedError(`nothing of ${bundle.name} is waiting for approval${hint}`);
  }
  const what = pending.subject === "Wave" ? `wave ${pending.wave}` : "the deletions";
  if (request.wave !== undefined && (pending.subject !== "Wave" || pending.wave !== request.wave))
    throw new RefusedError(`${bundle.name} waits for approval of ${what}, and not of wave ${request.wave}`);
  const approval = approvalOf(pending, bundle, signature);
  const revisions = isNewest && pending.subject === "Prune" ? revisionsPruning(decision) : [revision];
  await addApproval(ports, bundle, revisions, approval);
  return { revision, message: `approved ${what} of ${bundle.name}, revision ${revision}` };
}

function addApproval(ports: Ports, bundle: BundleState, revisions: number[], approval: Approval): Promise<void> {
  return changeBundle(ports, bundle, (current) => ({
    ...current,
    history: current.history.map((entry) =>
      revisions.includes(entry.number) ? { ...entry, approvals: [...entry.approvals, approval] } : entry,
    ),
  }));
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

/** The planner makes the revision, provided that the hub still holds what was withheld. */
async function approveWithheld(
  ports: Ports,
  seen: BundleState,
  revision: number,
  approval: Signature,
): Promise<CommandResult> {
  await changeBundle(ports, seen, (current) => {
    const { withheld } = current;
    if (!withheld || withheld.fingerprint !== seen.withheld?.fingerprint) {
      throw new RefusedError(`${seen.name} was edited meanwhile. Look at it, and ask again.`);
    }
    return { ...current, withheld: { ...withheld, approval }, fingerprint: undefined };
  });
  const planned = await planNow(ports, seen);
  if (!planned)
    return { revision, message: `approved what the hub held for ${seen.name}. It goes out once the hub can be read` };
  const stillWithheld = describeWithheld(planned);
  if (stillWithheld) throw new RefusedError(`${seen.name} was edited meanwhile, and ${stillWithheld}`);
  return { revision: planned.lastRevision, message: `approved what the hub holds for ${seen.name}` };
}
