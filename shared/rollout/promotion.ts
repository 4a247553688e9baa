import type { Wave } from "../api/bundle-policy.ts";
import type { BundleState } from "../model/bundle-state.ts";
import type { Operation } from "../model/operations.ts";
import { type Revision, revisionRef, type Signature } from "../model/revision.ts";
import { promotionTo, releasedRevision } from "./assignments.ts";
import { withOperation, withOperationOutcome } from "./operations.ts";
import { hasPassed } from "./releases.ts";
import { lastSerial, laterRevision, withRevisionEdited } from "./revisions.ts";
import { allWaves, waveFlag } from "./waves.ts";

/** Why the revision may not be sent to the wave, if it may not. */
export function whyNotPromotable(bundle: BundleState, revision: Revision, wave: Wave): string | undefined {
  const waves = allWaves(bundle);
  const position = waves.findIndex(({ name }) => name === wave.name);
  const unpassed = waves.slice(0, position).find((earlier) => !hasPassed(bundle, revision, earlier));
  if (unpassed)
    return `revision ${revision.number} has not passed wave ${unpassed.name}, which comes before ${wave.name}`;
  const held = laterRevision(promotionTo(bundle, wave)?.revision, releasedRevision(bundle, wave));
  if (!held || held.number <= revision.number) return undefined;
  const rollback = `hashgate rollback ${bundle.name} ${waveFlag(wave)} --to ${revision.number}`;
  return `wave ${wave.name} has revision ${held.number}, and a promotion never lowers a wave. To go back: \`${rollback}\``;
}

export function withoutPromotion(bundle: BundleState, wave: string, outcome: Operation["outcome"]): BundleState {
  const promotions = bundle.promotions?.filter((promotion) => promotion.wave !== wave);
  const ended = withOperationOutcome(bundle, { kind: "Promotion", wave }, outcome);
  return { ...ended, promotions: promotions?.length ? promotions : undefined };
}

export function withPromotion(
  before: BundleState,
  revision: Revision,
  wave: Wave,
  { by, atMs }: Signature,
): BundleState {
  const serial = lastSerial(before) + 1;
  const cause = `Promotion of revision ${revision.number} to wave ${wave.name} by ${by}`;
  const bundle = withOperation(
    { ...withoutPromotion(before, wave.name, "Superseded"), lastSerial: serial },
    { kind: "Promotion", atMs, cause, revision: revision.number, wave: wave.name },
  );
  // Without a rollout every spoke is to hold the newest revision anyway. The new serial ends the spokes' rollbacks.
  if (!bundle.policy?.rollout) {
    return withRevisionEdited(bundle, revision.number, () => ({ serial }));
  }
  const promotion = { wave: wave.name, revision: { ...revisionRef(revision), serial }, atMs, isHalted: false };
  return { ...bundle, promotions: [...(bundle.promotions ?? []), promotion] };
}
