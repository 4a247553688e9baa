import { errorMessage } from "../../api/error-message.ts";
import type { RequestFor } from "../../api/requests.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { RevisionRef, Signature } from "../../model/revision.ts";
import { previewRollback } from "../../report/rollback-preview.ts";
import { readSnapshot } from "../../report/snapshot.ts";
import { withRollback } from "../../rollout/rollback.ts";
import { planRollback } from "../../rollout/rollback-plan.ts";
import { withScopedRollback } from "../../rollout/scoped-rollback.ts";
import type { Ports } from "../ports.ts";
import { type CommandResult, changeBundle, RefusedError, requireBundle } from "./command.ts";

async function rollBackFleet(
  ports: Ports,
  bundle: BundleState,
  to: RevisionRef,
  { pin, signature }: { pin: boolean; signature: Signature },
): Promise<CommandResult> {
  const { name } = bundle;
  const isThere = to.hash === bundle.history[0]?.hash;
  if (isThere && !pin) throw new RefusedError(`${name} is at the content of revision ${to.number} already`);
  await changeBundle(ports, bundle, (current) => ({
    ...(isThere ? current : withRollback(current, to, signature)),
    pin: pin ? signature : current.pin,
  }));
  const revision = bundle.lastRevision + Number(!isThere);
  const until = pin || bundle.pin ? "`hashgate resume`" : "its inputs next change";
  return { revision, message: `revision ${revision} of ${name} restores revision ${to.number}, until ${until}` };
}

export async function rollBack(
  ports: Ports,
  request: RequestFor<"rollback" | "rollbackPart">,
  signature: Signature,
): Promise<CommandResult> {
  const bundle = await requireBundle(ports, { namespace: request.namespace, name: request.bundle });
  if (request.action === "rollbackPart" && !request.wave === !request.spoke) {
    throw new RefusedError("name either a wave or a spoke");
  }
  const snapshot = await readSnapshot(ports.store, bundle, ports.now);
  const plan = planRollback(snapshot, request);
  if ("refusal" in plan) throw new RefusedError(plan.refusal);
  const { to, scope } = plan;
  if (!(await ports.store.bucket.list(to.key)).includes(to.key)) {
    throw new RefusedError(`the content of revision ${to.number} is missing from the bucket. Name another with --to`);
  }
  // The way out of a revision must not depend on being able to describe it.
  const preview = await previewRollback(ports.store, snapshot, to, scope).catch((error: unknown) => {
    ports.log("warn", "the rollback could not be previewed", { error: errorMessage(error) });
    return undefined;
  });
  if (!scope)
    return {
      ...(await rollBackFleet(ports, bundle, to, { pin: "pin" in request && request.pin, signature })),
      preview,
    };
  await changeBundle(ports, bundle, (current) => withScopedRollback(current, { ...scope, to }, signature));
  const where = scope.spoke ? `spoke ${scope.spoke}` : `wave ${scope.wave.name}`;
  const message = `${where} of ${bundle.name} goes back to revision ${to.number}, until a promotion or a later push reaches it`;
  return { revision: to.number, message, preview };
}
