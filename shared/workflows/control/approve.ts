import type { RequestFor } from "../../api/requests.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { Approval, Signature } from "../../model/revision.ts";
import { describeWithheld } from "../../report/headline.ts";
import { pendingForRevisions, revisionsPruning } from "../../report/pending-approval.ts";
import { readBundleView } from "../../report/view.ts";
import { planHash, withheldRevision } from "../../rollout/revisions.ts";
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
  const view = await readBundleView(ports.store, bundle, ports.now);
  const isNewest = revision === bundle.lastRevision;
  // Of an older revision, which a wave was promoted or rolled back to, only a large prune can be waiting.
  if (!isNewest && !revisionsPruning(view).includes(revision)) {
    throw new RefusedError(`revision ${revision} is not the newest of ${bundle.name}, which is ${bundle.lastRevision}`);
  }
  const pending = isNewest ? pendingForRevisions(view) : { subject: "Prune" as const };
  if (!pending) {
    const { waveState } = view.decision;
    const isRolledBack = waveState.state === "Held" && waveState.reason === "RolledBack";
    const hint = isRolledBack ? `. In wave ${waveState.wave}, ${waveState.message}` : "";
    throw new RefusedError(`nothing of ${bundle.name} is waiting for approval${hint}`);
  }
  const what = pending.subject === "Wave" ? `wave ${pending.wave}` : "the deletions";
  if (request.wave !== undefined && (pending.subject !== "Wave" || pending.wave !== request.wave))
    throw new RefusedError(`${bundle.name} waits for approval of ${what}, and not of wave ${request.wave}`);
  const approval: Approval =
    pending.subject === "Wave"
      ? { ...signature, subject: "Wave", wave: pending.wave }
      : { ...signature, subject: pending.subject };
  const revisions = isNewest && pending.subject === "Prune" ? revisionsPruning(view) : [revision];
  const leavingApproval = { planHash: planHash(bundle), spokes: view.snapshot.leaving.length };
  await changeBundle(ports, bundle, (current) => ({
    ...current,
    ...(approval.subject === "LeavingSpokes" && { leavingApproval }),
    history: current.history.map((entry) =>
      revisions.includes(entry.number) ? { ...entry, approvals: [...entry.approvals, approval] } : entry,
    ),
  }));
  return { revision, message: `approved ${what} of ${bundle.name}, revision ${revision}` };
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
