import type { RequestFor } from "../../api/requests.ts";
import type { Signature } from "../../model/revision.ts";
import { readBundleView } from "../../report/view.ts";
import { promotionRefusal } from "../../rollout/promotion-refusal.ts";
import { withManualPromotion } from "../../rollout/releases/promotions.ts";
import { findRevision } from "../../rollout/releases/revisions.ts";
import { findWave } from "../../rollout/rollback-plan.ts";
import type { Ports } from "../ports.ts";
import { type CommandResult, changeBundle, RefusedError, requireBundle } from "./command.ts";

export async function promote(
  ports: Ports,
  request: Omit<RequestFor<"promote">, "action">,
  signature: Signature,
): Promise<CommandResult> {
  const bundle = await requireBundle(ports, { namespace: request.namespace, name: request.bundle });
  const { name } = bundle;
  const wave = findWave(bundle, request.wave);
  if ("refusal" in wave) throw new RefusedError(wave.refusal);
  const revision = findRevision(bundle, request.revision);
  if (!revision) {
    throw new RefusedError(
      `${name} has no revision ${request.revision}. \`hashgate history ${name}\` lists those that are kept.`,
    );
  }
  const { decision } = await readBundleView(ports, bundle, ports.now);
  const refusal = promotionRefusal(decision, revision, wave);
  if (refusal) throw new RefusedError(refusal);
  await changeBundle(ports, bundle, (current) => withManualPromotion(current, revision, wave, signature));
  return {
    revision: revision.number,
    message: `revision ${revision.number} of ${name} is on its way to wave ${wave.name}`,
  };
}
