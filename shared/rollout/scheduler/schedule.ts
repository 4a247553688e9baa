import type { BundleState } from "../../model/bundle-state.ts";
import { type Assignment, type Revision, rolloutOf } from "../../model/revision.ts";
import type { SpokeState } from "../../model/spoke.ts";
import {
  hasNewest,
  nextRevisionFor,
  promotedTo,
  recordOf,
  releasedTo,
  rollbackAgainstNewest,
  withRecord,
} from "../releases/assignments.ts";
import { withAutomaticPromotion, withoutPromotion, withRelease } from "../releases/promotions.ts";
import { awaitsApproval } from "../releases/revisions.ts";
import { isSelected, type Wave, wavesOf } from "../releases/waves.ts";
import type { Snapshot } from "../snapshot.ts";
import { type Assessment, type AssessmentInputs, assessSelected, isAdmitted } from "../spokes/assess.ts";
import { changeKey, failuresOverBudget, findHaltedChanges, type HaltedChange } from "./budgets.ts";
import { type Gate, judgeWave, promotionAfter } from "./gates.ts";
import { needsTurn, type SpokePlan, takeTurns } from "./turns.ts";
import { ROLLOUT, WaveOrder } from "./wave-order.ts";

// The scheduler. It goes through the waves once, in order. For each it first moves the wave's promotion on, which says
// which revision the wave's spokes may have, and then gives out the turns.

/** Where one revision stands in one wave. */
export type WaveStatus = Gate & { wave: Wave; revision: Assignment };

export interface Schedule {
  /** The Bundle's row with the promotions, soaks and releases of this pass. */
  bundle: BundleState;
  /** The spokes that the Bundle selects, sorted by name. */
  selected: SpokePlan[];
  /** The first wave that the newest revision has not passed, if there is one. */
  rollout?: WaveStatus;
  /** The promotions that people have asked for. */
  promotions: WaveStatus[];
  halts: HaltedChange[];
}

/** With `isSuspended`, no promotion moves. */
export function schedule(
  snapshot: Snapshot,
  inputs: AssessmentInputs,
  { isSuspended }: { isSuspended: boolean },
): Schedule {
  return new Scheduler(snapshot, inputs).run(isSuspended);
}

class Scheduler {
  readonly #snapshot: Snapshot;
  readonly #inputs: AssessmentInputs;
  readonly #waves: Wave[];
  readonly #members: Map<Wave, Assessment[]>;
  readonly #halts: Map<string, HaltedChange>;
  readonly #order = new WaveOrder();
  #bundle: BundleState;
  #rollout: WaveStatus | undefined;

  constructor(snapshot: Snapshot, inputs: AssessmentInputs) {
    const { bundle, spokes } = snapshot;
    this.#snapshot = snapshot;
    this.#inputs = inputs;
    this.#bundle = bundle;
    this.#waves = wavesOf(bundle);
    const assessed = this.#assess(
      spokes.filter(({ labels }) => bundle.history.length > 0 && isSelected(bundle, labels)),
    );
    this.#members = Map.groupBy(assessed, ({ wave }) => wave);
    this.#halts = findHaltedChanges(this.#waves, assessed);
  }

  run(isSuspended: boolean): Schedule {
    const { nowMs } = this.#snapshot;
    const selected: SpokePlan[][] = [];
    const promotions: WaveStatus[] = [];
    for (const wave of this.#waves) {
      const gate = isSuspended ? undefined : this.#advance(wave);
      if (gate?.revision.via === "Promotion") promotions.push(gate);
      selected.push(
        takeTurns({ wave, members: this.#membersOf([wave]), gate, halts: this.#halts, order: this.#order, nowMs }),
      );
    }
    return {
      bundle: this.#bundle,
      selected: selected.flat().sort((a, b) => (a.spoke.name < b.spoke.name ? -1 : 1)),
      rollout: this.#rollout,
      promotions,
      halts: [...this.#halts.values()],
    };
  }

  /** Moves the wave's promotion on, and returns where that stands if it has not passed. */
  #advance(wave: Wave): WaveStatus | undefined {
    const promoted = promotedTo(this.#bundle, wave);
    const isOvertaken = promoted && promoted.number < (releasedTo(this.#bundle, wave)?.number ?? 0);
    if (isOvertaken) this.#edit(wave, withoutPromotion(this.#bundle, wave, "Superseded"));
    const manual = promotedTo(this.#bundle, wave) && this.#judge(wave);

    const [newest] = this.#bundle.history;
    const hasRolloutArrived = newest && this.#members.size > 0 && !this.#order.waveAhead(ROLLOUT, wave);
    if (!hasRolloutArrived || hasNewest(this.#bundle, wave)) {
      if (!manual) this.#bundle = withoutPromotion(this.#bundle, wave, "Superseded");
      return manual;
    }

    const barred = this.#whyNotPromoted(wave, newest, manual);
    if (!barred) this.#edit(wave, withAutomaticPromotion(this.#bundle, newest, wave));
    const status = barred ?? this.#judge(wave);
    if (status) {
      this.#rollout = status;
      this.#order.markUnfinished(ROLLOUT, wave);
    }
    return barred ? manual : status;
  }

  /** What keeps the rollout from promoting the newest revision to a wave that it has reached. */
  #whyNotPromoted(wave: Wave, newest: Revision, manual: WaveStatus | undefined): WaveStatus | undefined {
    if (manual?.revision.number === newest.number) return manual;
    const about = { wave, revision: rolloutOf(newest) };
    const rollback = rollbackAgainstNewest(this.#bundle, wave);
    if (rollback) return { ...about, state: "RolledBack", rollback };
    if (!manual) return undefined;
    // The rollout replaces a person's promotion unless the rollout is halted or waits for approval. Failures in this
    // wave do not count, since they are the promoted revision's.
    const others = this.#reachedByRollout(wave).filter((spoke) => spoke.wave !== wave);
    const failed = failuresOverBudget(others, isAdmitted);
    if (failed) return { ...about, state: "Halted", reason: "TooManyFailures", spokes: failed };
    return awaitsApproval(newest, wave) ? { ...about, state: "AwaitingApproval" } : undefined;
  }

  /** Judges the wave's promotion and records the verdict. Undefined if it has passed, and has been released. */
  #judge(wave: Wave): WaveStatus | undefined {
    const promotion = recordOf(this.#bundle, wave).incoming;
    if (!promotion) return undefined;
    const { revision } = promotion;
    const members = this.#membersOf([wave]);
    const verdict = judgeWave({
      ...{ bundle: this.#bundle, wave, promotion, members, nowMs: this.#snapshot.nowMs },
      counted: revision.via === "Rollout" ? this.#reachedByRollout(wave) : members,
      isBehindHalt: (member) => needsTurn(member) && this.#halts.has(changeKey(member) ?? ""),
      hasLaterSpokes: this.#membersOf(this.#wavesAfter(wave)).length > 0,
    });
    if (verdict.state !== "Passed") {
      this.#bundle = withRecord(this.#bundle, wave, { incoming: promotionAfter(promotion, verdict) });
      return { ...verdict, wave, revision };
    }
    this.#edit(wave, withRelease(this.#bundle, wave, revision));
    if (revision.via === "Promotion") this.#releaseToEmptyWaves(wave, revision);
    return undefined;
  }

  /** The last wave, for spokes that no other selects, is often empty, and so is an optional one. Nobody should have to promote to them. */
  #releaseToEmptyWaves(passed: Wave, revision: Assignment): void {
    for (const next of this.#wavesAfter(passed)) {
      const mayBeEmpty = next.optional || !(next.spokeSelector || next.approval);
      if (!mayBeEmpty || this.#members.has(next)) return;
      if ((releasedTo(this.#bundle, next)?.number ?? 0) < revision.number)
        this.#bundle = withRelease(this.#bundle, next, revision);
    }
  }

  /** Takes an edit to the wave's record, and assesses its spokes again if that changes what they may have or get next. */
  #edit(wave: Wave, edited: BundleState): void {
    const serials = (bundle: BundleState): string =>
      `${releasedTo(bundle, wave)?.serial} ${nextRevisionFor(bundle, wave)?.serial}`;
    const [members, hasChanged] = [this.#members.get(wave), serials(edited) !== serials(this.#bundle)];
    this.#bundle = edited;
    if (members && hasChanged) this.#members.set(wave, this.#assess(members.map(({ spoke }) => spoke)));
  }

  #assess(spokes: SpokeState[]): Assessment[] {
    const inputs = { ...this.#inputs, context: { ...this.#inputs.context, bundle: this.#bundle } };
    return spokes.map((spoke) => assessSelected(inputs, spoke, this.#snapshot.deliveries.get(spoke.name)));
  }

  /** The spokes of the waves up to this one, and any that got the revision there and were then relabelled to a later wave. */
  #reachedByRollout(wave: Wave): Assessment[] {
    const soFar = this.#waves.slice(0, this.#waves.indexOf(wave) + 1);
    const movedOn = this.#membersOf(this.#wavesAfter(wave)).filter(({ isAheadOfWave }) => isAheadOfWave);
    return [...this.#membersOf(soFar), ...movedOn];
  }

  #wavesAfter(wave: Wave): Wave[] {
    return this.#waves.slice(this.#waves.indexOf(wave) + 1);
  }

  #membersOf(waves: Wave[]): Assessment[] {
    return waves.flatMap((wave) => this.#members.get(wave) ?? []);
  }
}
