import type { Wave } from "../api/bundle-policy.ts";
import { type BundleState, isGone } from "../model/bundle-state.ts";
import type { Promotion, ScopedRollback } from "../model/operations.ts";
import type { Assignment, Revision } from "../model/revision.ts";
import { holdingRollback, isRollback, promotionTo, releasedRevision } from "./assignments.ts";
import { withOperationOutcome } from "./operations.ts";
import { withoutPromotion } from "./promotion.ts";
import { withRelease, withStable } from "./releases.ts";
import { awaitsApproval, withOutcome } from "./revisions.ts";
import { isStanding, type Snapshot } from "./snapshot.ts";
import type { SpokeProgress } from "./spoke-progress.ts";
import {
  haltOverBudget,
  judgeWave,
  nextSoakSinceMs,
  type OpenWave,
  type Passage,
  type WaveFacts,
  type WaveState,
} from "./wave-state.ts";
import { allWaves, waveFlag } from "./waves.ts";

// Moves each promotion through its wave, and the newest revision through all of them in order.

export interface Advance {
  /** The Bundle's state with this step's releases, soaks and outcomes. */
  bundle: BundleState;
  waveState: WaveState;
  promotionStates: OpenWave[];
}

type Common = Pick<WaveFacts, "rollout" | "nowMs"> & { spokes: SpokeProgress[] };

const membersOf = (spokes: SpokeProgress[], { name }: Wave): SpokeProgress[] =>
  spokes.filter(({ wave }) => wave === name);

/** The last wave, for spokes that no other selects, is often empty. Nobody should have to promote to it. */
function withPromotionPassed(
  before: BundleState,
  wave: Wave,
  revision: Assignment,
  spokes: SpokeProgress[],
): BundleState {
  const bundle = withRelease(withoutPromotion(before, wave.name, "Succeeded"), wave, revision);
  const waves = allWaves(bundle);
  const next = waves[waves.findIndex(({ name }) => name === wave.name) + 1];
  const isFormality = next && !next.spokeSelector && !next.approval && membersOf(spokes, next).length === 0;
  const isBehind = isFormality && (releasedRevision(bundle, next)?.number ?? 0) < revision.number;
  return isBehind ? withRelease(bundle, next, revision) : bundle;
}

function advancePromotion(
  bundle: BundleState,
  promotion: Promotion,
  { spokes, ...common }: Common,
): { bundle: BundleState; state?: OpenWave } {
  const waves = allWaves(bundle);
  const position = waves.findIndex(({ name }) => name === promotion.wave);
  const wave = waves[position];
  const { revision, atMs, isHalted: wasHalted, soakSinceMs } = promotion;
  if (!wave || (releasedRevision(bundle, wave)?.number ?? 0) > revision.number) {
    return { bundle: withoutPromotion(bundle, promotion.wave, "Superseded") };
  }
  const members = membersOf(spokes, wave);
  const hasLaterSpokes = waves.slice(position + 1).some((later) => membersOf(spokes, later).length > 0);
  const passage = { atMs, wasHalted, soakSinceMs, isApproved: true, isRollback: isRollback(bundle, revision) };
  const state = judgeWave({ ...common, bundle, passage, wave, members, exposed: members, hasLaterSpokes });
  if (state.state === "Passed") return { bundle: withPromotionPassed(bundle, wave, revision, spokes) };
  const isHalted = state.state === "Halted";
  const next = { ...promotion, isHalted, soakSinceMs: nextSoakSinceMs(soakSinceMs, state) };
  const noted = withOperationOutcome(
    bundle,
    { kind: "Promotion", wave: wave.name },
    isHalted ? "Halted" : "InProgress",
  );
  return {
    bundle: { ...noted, promotions: bundle.promotions?.map((each) => (each.wave === wave.name ? next : each)) },
    state,
  };
}

function heldByRollback({ name }: BundleState, wave: Wave, { revision, by, failure }: ScopedRollback): OpenWave {
  const cause = failure ? `after ${failure}` : `by ${by}`;
  const until = `until a push or \`hashgate promote ${name} --revision N ${waveFlag(wave)}\``;
  const message = `it was rolled back from revision ${revision.rolledBackFrom} to ${revision.number} ${cause}. That holds ${until}`;
  return { state: "Held", wave: wave.name, reason: "RolledBack", message };
}

/** Goes through the waves in order, and stops at the first that the newest revision has not passed. */
function walkWaves(start: Advance, newest: Revision, { spokes, ...common }: Common): Advance {
  let { bundle } = start;
  const stopAt = (waveState: WaveState): Advance => ({ ...start, bundle, waveState });
  const reached = new Set<string>();
  for (const wave of allWaves(bundle)) {
    reached.add(wave.name);
    if (releasedRevision(bundle, wave)?.number === newest.number) continue;
    const promoted = start.promotionStates.find((state) => state.wave === wave.name);
    if (promoted && promotionTo(bundle, wave)?.revision.number === newest.number) return stopAt(promoted);
    const rollback = holdingRollback(bundle, wave);
    if (rollback) return stopAt(heldByRollback(bundle, wave, rollback));
    const passage: Passage = {
      atMs: newest.atMs,
      isApproved: !awaitsApproval(newest, wave),
      isRollback: newest.rollback !== undefined,
      wasHalted: newest.outcome === "Halted",
      soakSinceMs: bundle.soak?.wave === wave.name ? bundle.soak.sinceMs : undefined,
    };
    // Those of the waves so far, and any that were relabelled out of them.
    const exposed = spokes.filter((progress) => reached.has(progress.wave) || progress.isAheadOfWave);
    const hasLaterSpokes = spokes.some((progress) => !reached.has(progress.wave));
    const facts = { ...common, bundle, passage, wave, members: membersOf(spokes, wave), exposed, hasLaterSpokes };
    if (promoted) {
      // The wave's spokes were judged by the promoted revision, so they tell nothing of this one.
      const halt = haltOverBudget({
        ...facts,
        members: [],
        exposed: exposed.filter((each) => each.wave !== wave.name),
      });
      if (halt || !passage.isApproved) return stopAt(halt ?? { state: "AwaitingApproval", wave: wave.name });
      bundle = withoutPromotion(bundle, wave.name, "Superseded");
      return stopAt({ state: "Rolling", wave: wave.name, toAdmit: [], toCheck: [] });
    }
    const state = judgeWave(facts);
    if (state.state !== "Passed") return stopAt(state);
    bundle = withRelease(bundle, wave, newest);
  }
  return stopAt({ state: "Done" });
}

function withRolloutOutcome({ bundle, waveState }: Advance, spokes: SpokeProgress[]): BundleState {
  const [newest] = bundle.history;
  const isRejected = newest?.outcome === "RolledBack" && allWaves(bundle).some((wave) => holdingRollback(bundle, wave));
  if (!newest || newest.outcome === "Succeeded" || isRejected) return bundle;
  const isUnfinished = ({ state, hold, isRolledBack }: SpokeProgress): boolean =>
    state !== "ready" && state !== "unreachable" && hold !== "Paused" && !isRolledBack;
  const hasSucceeded =
    bundle.policy?.rollout && !newest.rollback
      ? allWaves(bundle).every((wave) => releasedRevision(bundle, wave)?.number === newest.number)
      : waveState.state === "Done" && spokes.some(({ state }) => state === "ready") && !spokes.some(isUnfinished);
  if (hasSucceeded) return withStable(withOutcome(bundle, "Succeeded"), newest);
  return withOutcome(bundle, waveState.state === "Halted" ? "Halted" : "InProgress");
}

function nextSoak({ bundle: { soak }, waveState }: Advance): BundleState["soak"] {
  if (waveState.state === "Done") return undefined;
  const sinceMs = nextSoakSinceMs(soak?.wave === waveState.wave ? soak.sinceMs : undefined, waveState);
  return sinceMs === undefined ? undefined : { wave: waveState.wave, sinceMs };
}

export function advance(snapshot: Snapshot): Advance {
  const { bundle, selected: spokes, nowMs } = snapshot;
  const [[newest], rollout] = [bundle.history, bundle.policy?.rollout];
  let result: Advance = { bundle, waveState: { state: "Done" }, promotionStates: [] };
  if (isStanding(snapshot) || isGone(bundle)) return result;
  for (const promotion of bundle.promotions ?? []) {
    const next = rollout
      ? advancePromotion(result.bundle, promotion, { rollout, spokes, nowMs })
      : { bundle: withoutPromotion(result.bundle, promotion.wave, "Superseded") };
    result = { ...result, bundle: next.bundle, promotionStates: result.promotionStates.concat(next.state ?? []) };
  }
  // The spokes of an ended promotion's wave have to be judged anew, by the newest revision.
  if (hasPromotionEnded(bundle, result.bundle)) return result;
  if (newest && rollout && spokes.length > 0) result = walkWaves(result, newest, { rollout, spokes, nowMs });
  return { ...result, bundle: { ...withRolloutOutcome(result, spokes), soak: nextSoak(result) } };
}

export function hasPromotionEnded(before: BundleState, after: BundleState): boolean {
  return (after.promotions?.length ?? 0) < (before.promotions?.length ?? 0);
}
