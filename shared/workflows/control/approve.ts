import type { RequestFor } from "../../api/requests.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { Signature } from "../../model/revision.ts";
import { describeWithheld } from "../../report/headline.ts";
import { readBundleView } from "../../report/view.ts";
import { describeStop } from "../../report/wave-summary.ts";
import { planApproval, withApproval } from "../../rollout/approvals.ts";
import { withEntry } from "../../rollout/releases/entries.ts";
import { withheldRevision } from "../../rollout/releases/revisions.ts";
import type { Ports } from "../ports.ts";
import { type CommandResult, changeBundle, planNow, RefusedError, requireBundle } from "./command.ts";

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
  const { decision } = await readBundleView(ports, bundle, ports.now);
  const plan = planApproval(decision, request, signature);
  if (!plan) {
    const { rollout } = decision;
    const isRolledBack =
      rollout?.state === "RolledBack" || (rollout?.state === "Held" && rollout.reason === "RolledBack");
    const hint = isRolledBack ? `. In wave ${rollout.wave.name}, ${describeStop(bundle.name, rollout)}` : "";
    throw new RefusedError(`nothing of ${bundle.name} is waiting for approval${hint}`);
  }
  if ("refusal" in plan) throw new RefusedError(plan.refusal);
  await changeBundle(ports, bundle, (current) => withApproval(current, plan));
  return { revision: plan.revision, message: `approved ${plan.what} of ${bundle.name}, revision ${plan.revision}` };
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
    const message = `Approved what the hub held, which waited since ${withheld.message}`;
    return withEntry(
      { ...current, withheld: { ...withheld, approval }, fingerprint: undefined },
      { kind: "Approval", ...approval, message },
    );
  });
  const planned = await planNow(ports, seen);
  if (!planned)
    return { revision, message: `approved what the hub held for ${seen.name}. It goes out once the hub can be read` };
  const stillWithheld = describeWithheld(planned);
  if (stillWithheld) throw new RefusedError(`${seen.name} was edited meanwhile, and ${stillWithheld}`);
  return { revision: planned.lastRevision, message: `approved what the hub holds for ${seen.name}` };
}
