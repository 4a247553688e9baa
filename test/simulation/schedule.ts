import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../shared/api/units.ts";
import { ChurnSchedule } from "./churn-schedule.ts";
import { divergence } from "./convergence.ts";
import { type Disaster, loseTable, restoreHub, strikeAfterRollback } from "./disasters.ts";
import { FUNCTIONS } from "./functions.ts";
import { BUNDLES, describe, SPOKES } from "./intent.ts";
import { COMMANDS, EDITS, MISHAPS, poison, randomLabels, relabel, rescue } from "./moves.ts";
import { Operator, onHub } from "./operator.ts";
import { BrokenPromise } from "./referee.ts";
import { tellRelease } from "./release-schedule.ts";
import { RingSchedule } from "./ring-schedule.ts";
import { checkTruth } from "./truth.ts";
import { unblock } from "./unblock.ts";
import { FAIR, type Weather, World } from "./world.ts";

const END_OF_STEP = /^step\S* table put bundles/;
const TARGETS = [
  /table put deliveries/,
  /table put bundles/,
  /table getMany/,
  / s\d (PATCH|DELETE)/,
  / s\d GET/,
  / hub /,
  / (bucket|start) /,
  END_OF_STEP,
  END_OF_STEP,
];

/** The sweeps that a stormy schedule is given, with the waits before them. The longest back-off is six hours. */
const RECOVERY_WAITS_MS = [5 * MINUTE_MS, 5 * MINUTE_MS, 20 * MINUTE_MS, HOUR_MS, 7 * HOUR_MS, 25 * HOUR_MS];
const MAX_STEPS = 100_000;

export interface Outcome {
  steps: number;
  failure?: unknown;
  story: string[];
}

/**
 * One seeded story. In a calm one calls and events are only slow, repeated and out of order, and no sweep runs: the
 * events alone must be enough. A stormy one adds every fault, and then the sweep and the audit must mend it.
 */
class Schedule {
  readonly #world: World;
  readonly #operator: Operator;
  readonly #isStormy: boolean;

  constructor(world: World) {
    this.#world = world;
    this.#operator = new Operator(world);
    this.#isStormy = world.dice.chance(0.6);
  }

  async tell(): Promise<void> {
    const world = this.#world;
    const { dice } = world;
    world.trace(`WORLD is ${this.#isStormy ? "stormy" : "calm"}`);
    const isFoundedInPeace = dice.chance(0.7);
    this.#found();
    if (isFoundedInPeace) await this.#unblock();
    // In short acts, since a later edit would mend what an earlier race left wrong.
    for (let acts = 1 + dice.below(3); acts > 0; acts--) {
      world.weather = this.#weather();
      await this.#play();
      await this.#rest(this.#isStormy ? MINUTE_MS : HOUR_MS);
      await checkTruth(world, () => world.hasDrift);
      world.trace("WORLD clears up");
      world.weather = FAIR;
      world.down.clear();
      world.alarmSinceMs = undefined;
      await this.#converge();
    }
    await this.#checkQuiet();
    if (dice.chance(0.3)) await this.#recover(dice.pick([loseTable, restoreHub, strikeAfterRollback]));
    else if (dice.chance(0.1)) await this.#outliveAPoisonedBundle();
  }

  /** One Bundle kills every planner that takes it on, and nobody mends it. The other's edit must be planned anyway. */
  async #outliveAPoisonedBundle(): Promise<void> {
    const [world, operator] = [this.#world, this.#operator];
    const [culprit = "", other = ""] = world.dice.chance(0.5) ? BUNDLES : BUNDLES.toReversed();
    if (!BUNDLES.every((bundle) => operator.wish(bundle).exists)) return;
    poison(world, operator, culprit);
    await world.clock.sleep(world.dice.span(1, MINUTE_MS));
    const contents = { [Object.keys(operator.wish(other).contents)[0]]: "outlived" };
    operator.edit(other, contents);
    for (let sweeps = 0; sweeps < 3; sweeps++) {
      await world.clock.sleep(5 * MINUTE_MS);
      await this.#sweep().catch(() => {});
    }
    const { reason, message } = world.hub.get(onHub("Bundle", culprit))?.status?.conditions?.[0] ?? {};
    // A planner dies as it stores the revision. Content that brings back what was rolled back does not get that far.
    const isWithheld = reason === "AwaitingApproval" && message.includes("rolled back");
    if (reason !== "PlanningFailed" && !isWithheld) throw new BrokenPromise(`It can say why: ${culprit} is ${reason}`);
    if (describe(world.referee.record(other).revisions.at(-1).contents) !== describe(contents)) {
      throw new BrokenPromise(`Converges: ${culprit} keeps ${other} from being planned`);
    }
  }

  async #recover(disaster: Disaster): Promise<void> {
    const world = this.#world;
    const check = await disaster(world, this.#operator);
    await world.invoke("backfill", (ports) => FUNCTIONS.backfill(ports, { force: false, dryRun: false }));
    await this.#converge();
    check();
  }

  #weather(): Weather {
    const { dice } = this.#world;
    const slow = { ...FAIR, stalls: dice.pick([0.002, 0.01, 0.04]), target: dice.pick(TARGETS) };
    return this.#isStormy
      ? { ...slow, faults: dice.pick([0.003, 0.01, 0.04]), lostEvents: dice.pick([0, 0.1, 0.4]) }
      : slow;
  }

  #found(): void {
    const [world, operator] = [this.#world, this.#operator];
    const [first = "", second = ""] = SPOKES;
    operator.label(first, { a: "yes", b: "yes", ring: "canary", zone: "east" });
    operator.label(second, randomLabels(world));
    for (const bundle of BUNDLES) {
      operator.writeSource(bundle);
      operator.createBundle(bundle);
    }
    world.onDelete = (spoke, object) => world.dice.chance(0.05) && rescue(world, spoke, object);
  }

  async #play(): Promise<void> {
    const world = this.#world;
    const { dice, clock } = world;
    const moves = [...EDITS, ...[...COMMANDS, ...(this.#isStormy ? MISHAPS : [])].filter(() => dice.chance(0.4))];
    const favourite = dice.pick(BUNDLES);
    for (let left = 2 + dice.below(5); left > 0; left--) {
      // A move is most telling while a call is held up, so trouble often brings the next one forward.
      await new Promise<void>((resume) => {
        // No later move can mend what the last one breaks, so that one waits for the call under fire.
        const isLast = left === 1;
        clock.after(dice.span(isLast ? 5 * SECOND_MS : 20, 3 * MINUTE_MS), resume);
        world.onTrouble = (isTarget) => (isLast ? isTarget : dice.chance(0.5)) && clock.after(dice.below(200), resume);
      });
      // An edit replaces the run, so only news of a Spoke is left to a run that is about to end.
      const isRunEnding = left === 1 && world.weather.target === END_OF_STEP;
      (isRunEnding && dice.chance(0.7) ? relabel : dice.pick(moves))(
        world,
        this.#operator,
        dice.chance(0.8) ? favourite : dice.pick(BUNDLES),
      );
      if (this.#isStormy && dice.chance(0.1)) this.#sweep().catch(() => {});
    }
    world.onTrouble = () => {};
  }

  #sweep(): Promise<unknown> {
    return this.#world.invoke("sweep", FUNCTIONS.sweep);
  }

  /** Waits until nothing is under way, or for `limitMs`: a run that is retrying may go on for longer. */
  async #rest(limitMs = 20 * MINUTE_MS): Promise<boolean> {
    const { clock, machines, referee } = this.#world;
    const endMs = clock.nowMs + limitMs;
    for (let ms = SECOND_MS; this.#world.underWay > 0 || machines.running.size > 0; ms *= 1.2) {
      if (clock.steps > MAX_STEPS) referee.broken("Converges", `it is still busy after ${MAX_STEPS} calls`);
      if (clock.nowMs > endMs) return false;
      await clock.sleep(ms);
    }
    return true;
  }

  #unblock(): Promise<void> {
    return unblock(this.#world, this.#operator, () => this.#rest());
  }

  async #converge(): Promise<void> {
    const [world, operator] = [this.#world, this.#operator];
    if (!this.#isStormy) await this.#unblock();
    for (const [round, waitMs] of this.#isStormy ? RECOVERY_WAITS_MS.entries() : []) {
      await world.clock.sleep(waitMs);
      // A poisoned source, which is mended below, takes the sweep down.
      await this.#sweep().catch((error) => {
        if (round > 0) throw error;
      });
      // For good: an edit on a spoke that is not selected now is found only once it is selected again.
      if (world.hasDrift) await operator.audit();
      await this.#unblock();
      if (round > 0 && !divergence(world, operator)) break;
    }
    const fault = divergence(world, operator);
    for (const { metadata, status } of fault ? world.hub.all("Bundle") : [])
      world.trace(`STATUS of ${metadata.name}: ${JSON.stringify(status)}`);
    if (fault) throw new BrokenPromise(`Converges: ${fault}`);
    if (!(await this.#rest())) throw new BrokenPromise("Converges: an execution never ends");
    // An audit covers only the spokes that a Bundle selects.
    await checkTruth(world, (spoke) => world.hasDrift && !BUNDLES.every((bundle) => operator.selects(bundle, spoke)));
  }

  async #checkQuiet(): Promise<void> {
    const [world, operator] = [this.#world, this.#operator];
    const counts = () => ({
      revisions: BUNDLES.map((bundle) => world.referee.record(bundle).revisions.length),
      executions: world.machines.started.size,
      spokeRequests: world.spokeRequests,
    });
    // The hourly survey finishes what a command that died has half begun.
    await world.clock.sleep(2 * HOUR_MS);
    await this.#sweep();
    await this.#rest();
    const before = JSON.stringify(counts());
    world.trace("OPERATOR makes idle edits");
    for (const bundle of BUNDLES) operator.writeSource(bundle);
    world.announce("Bundle", world.dice.pick(BUNDLES));
    world.announce("Spoke", world.dice.pick(SPOKES));
    await this.#sweep();
    await this.#rest();
    const after = JSON.stringify(counts());
    if (after !== before) throw new BrokenPromise(`Quiet: idle edits took ${before} to ${after}`);
  }
}

export async function runSchedule(seed: number): Promise<Outcome> {
  if (seed % 10 === 7) {
    const churn = new ChurnSchedule(seed);
    const { world } = churn.fleet;
    const failure = await churn.tell().catch((error) => error);
    return { steps: world.clock.steps, failure, story: world.story };
  }
  const world = new World(seed);
  const story = () => (seed % 10 === 5 ? new RingSchedule(world, seed % 20 === 15) : new Schedule(world));
  const failure = await world.clock.run(seed % 10 === 0 ? tellRelease(world) : story().tell()).catch((error) => error);
  return { steps: world.clock.steps, failure, story: world.story };
}
