import type { Policy } from "../../api/bundle-policy.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { WaveRecord } from "../../model/releases.ts";
import { type Assignment, type Revision, revisionRef, rolloutOf, type Signature } from "../../model/revision.ts";
import { highest, promotedTo, recordOf, releasedTo, withRecord } from "./assignments.ts";
import { withEntry } from "./entries.ts";
import { withOperation, withOperationOutcome } from "./operations.ts";
import { hasPassed, stableRevision, withRevisionEdited } from "./revisions.ts";
import { type Wave, waveFlag, wavesOf } from "./waves.ts";

// A revision enters a wave by a promotion, and is released to it when the wave has passed. The rollout promotes the
// newest revision from wave to wave, and a person may promote another.

/** Why the revision may not be sent to the wave, if it may not. */
export function whyNotPromotable(bundle: BundleState, revision: Revision, wave: Wave): string | undefined {
  const waves = wavesOf(bundle);
  const unpassed = waves.slice(0, waves.indexOf(wave)).find((earlier) => !hasPassed(revision, earlier));
  if (unpassed) {
    return `revision ${revision.number} has not passed wave ${unpassed.name}, which comes before ${wave.name}`;
  }
  const current = highest([promotedTo(bundle, wave), releasedTo(bundle, wave)]);
  if (!current || current.number <= revision.number) return undefined;
  const rollback = `hashgate rollback ${bundle.name} ${waveFlag(wave)} --to ${revision.number}`;
  return `wave ${wave.name} has revision ${current.number}, and a promotion never lowers a wave. To go back: \`${rollback}\``;
}

/** Ends the promotion that is on its way through the wave, if there is one, without a release. */
export function withoutPromotion(
  bundle: BundleState,
  wave: Pick<Wave, "name">,
  outcome: "Superseded" | "RolledBack",
): BundleState {
  if (!recordOf(bundle, wave).incoming) return bundle;
  const ended = promotedTo(bundle, wave)
    ? withOperationOutcome(bundle, { kind: "Promotion", wave: wave.name }, outcome)
    : bundle;
  return withRecord(ended, wave, { incoming: undefined });
}

export function withManualPromotion(
  before: BundleState,
  revision: Revision,
  wave: Wave,
  { by, atMs }: Signature,
): BundleState {
  const subject = { kind: "Promotion", wave: wave.name } as const;
  const cause = `Promotion of revision ${revision.number} to wave ${wave.name} by ${by}`;
  const message = `Promoted revision ${revision.number} to wave ${wave.name}`;
  const entered = withEntry(before, { ...subject, atMs, by, revision: revision.number, message });
  const superseded = withOperationOutcome(entered, subject, "Superseded");
  const recorded = withOperation(superseded, { ...subject, atMs, cause, revision: revision.number });
  // The new serial ends the rollbacks of the wave and of its spokes.
  const serial = before.lastSerial + 1;
  const assignment: Assignment = { ...revisionRef(revision), serial, via: "Promotion" };
  return withRecord({ ...recorded, lastSerial: serial }, wave, {
    incoming: { revision: assignment, sinceMs: atMs, isHalted: false },
  });
}

/** Promotes the newest revision to the wave, unless the rollout has done so already. */
export function withAutomaticPromotion(bundle: BundleState, newest: Revision, wave: Wave): BundleState {
  if (recordOf(bundle, wave).incoming?.revision.serial === newest.serial) return bundle;
  return withRecord(withoutPromotion(bundle, wave, "Superseded"), wave, {
    incoming: { revision: rolloutOf(newest), sinceMs: newest.atMs, isHalted: false },
  });
}

/** Releases a revision to a wave that has passed with it. */
export function withRelease(before: BundleState, wave: Wave, revision: Assignment): BundleState {
  const bundle = withRecord(before, wave, { released: revision, incoming: undefined });
  return withRevisionEdited(bundle, revision.number, (entry) => {
    if (!wave.isGated || hasPassed(entry, wave)) return {};
    const passed = wavesOf(bundle).filter((each) => each === wave || hasPassed(entry, each));
    if (passed.length === wavesOf(bundle).length) return { passed: "All", outcome: "Succeeded" };
    return { passed: passed.map(({ name }) => name) };
  });
}

/** After an edit to the policy, drops the records of waves that are gone, and starts new waves at the stable revision. */
export function withWavesOfPolicy(before: BundleState, policy: Policy): BundleState {
  const isIn =
    (waves: Wave[]) =>
    (wave: Wave): boolean =>
      waves.some(({ name, isGated }) => name === wave.name && isGated === wave.isGated);
  const [oldWaves, newWaves] = [wavesOf(before), wavesOf({ policy })];
  const removed = oldWaves.filter((wave) => !isIn(newWaves)(wave));
  const bundle = removed.reduce((rest, wave) => withoutPromotion(rest, wave, "Superseded"), before);
  const stable = stableRevision(bundle);
  const recordFor = (wave: Wave): WaveRecord => {
    if (isIn(oldWaves)(wave)) return recordOf(bundle, wave);
    return wave.isGated && stable ? { released: rolloutOf(stable) } : {};
  };
  return { ...bundle, policy, waves: Object.fromEntries(newWaves.map((wave) => [wave.name, recordFor(wave)])) };
}
