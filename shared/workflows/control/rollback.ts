import { errorMessage } from "../../api/error-message.ts";
import type { RequestFor } from "../../api/requests.ts";
import type { Signature } from "../../model/revision.ts";
import { previewRollback } from "../../report/rollback-preview.ts";
import { readBundleView } from "../../report/view.ts";
import { withEntry } from "../../rollout/releases/entries.ts";
import { planRollback, withPlannedRollback } from "../../rollout/rollback-plan.ts";
import type { Ports } from "../ports.ts";
import { type CommandResult, changeBundle, RefusedError, requireBundle } from "./command.ts";

export async function rollBack(
  ports: Ports,
  request: RequestFor<"rollback">,
  signature: Signature,
): Promise<CommandResult> {
  const bundle = await requireBundle(ports, { namespace: request.namespace, name: request.bundle });
  const { name } = bundle;
  const view = await readBundleView(ports, bundle, ports.now);
  const plan = planRollback(view.decision, request);
  if ("refusal" in plan) throw new RefusedError(plan.refusal);

  const { to, scope } = plan;
  const isThere = !scope && to.hash === bundle.history[0]?.hash;
  if (scope && request.pin) throw new RefusedError("only a rollback of the whole fleet can be pinned");
  if (!(await ports.store.bucket.list(to.key)).includes(to.key)) {
    throw new RefusedError(`the content of revision ${to.number} is missing from the bucket. Name another with --to`);
  }

  // A failed preview must not prevent the rollback.
  const preview = await previewRollback(ports, view, plan).catch((error: unknown) => {
    ports.log("warn", "the rollback could not be previewed", { error: errorMessage(error) });
    return undefined;
  });
  await changeBundle(ports, bundle, (current) => {
    const rolledBack = withPlannedRollback(current, plan, { ...signature, reason: request.reason });
    if (!request.pin) return rolledBack;
    const message = `Pinned to the content of revision ${to.number}`;
    return withEntry(
      { ...rolledBack, pin: signature },
      { kind: "Pause", ...signature, reason: request.reason, message },
    );
  });

  if (scope) {
    const where = scope.spoke ? `spoke ${scope.spoke}` : `wave ${scope.wave.name}`;
    const message = `${where} of ${name} goes back to revision ${to.number}, until a promotion or a later push reaches it`;
    return { revision: to.number, message, preview };
  }
  const revision = bundle.lastRevision + Number(!isThere);
  const until = request.pin || bundle.pin ? "`hashgate resume`" : "its inputs next change";
  return {
    revision,
    message: `revision ${revision} of ${name} restores revision ${to.number}, until ${until}`,
    preview,
  };
}
