import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../shared/api/units.ts";
import { chartSpec } from "./chart-tools.ts";
import { FUNCTIONS } from "./functions.ts";
import { NAMESPACE, PLANTED } from "./intent.ts";
import { killExecution } from "./moves.ts";
import { Operator, onHub } from "./operator.ts";
import { BrokenPromise } from "./referee.ts";
import {
  APP,
  appText,
  heldIn,
  RING_SPOKES,
  RINGS,
  RingReferee,
  type RingStory,
  WAVES,
  waveOf,
} from "./ring-referee.ts";
import { checkTruth } from "./truth.ts";
import { FAIR, type World } from "./world.ts";

const TARGETS = [/table put deliveries/, /table put bundles/, /table getMany/, / [sp]\d PATCH/, / bucket /, / hub /];
const ASKED = { namespace: NAMESPACE, by: "operator", bundle: RINGS };
const FREEZE = onHub("DeliveryWindow", "freeze");
const PROD = { matchLabels: { env: "prod" } };

/** A seeded story of one Bundle on dev, staging and prod, where dev is mostly ahead. */
export class RingSchedule {
  readonly #world: World;
  readonly #operator: Operator;
  readonly #referee: RingReferee;
  readonly #story: RingStory;
  readonly #isStormy: boolean;
  readonly #isChart: boolean;
  readonly #rollout: object;
  readonly #sizes = new Map<string, string>();
  #password = 0;
  #freezes = 0;

  constructor(world: World, isChart: boolean) {
    this.#isChart = isChart;
    const { dice } = world;
    this.#world = world;
    this.#operator = new Operator(world);
    this.#isStormy = dice.chance(0.5);
    const isOneAtATime = dice.chance(0.7);
    this.#story = {
      isOneAtATime,
      releases: new Map(),
      allowedInProd: new Set(),
      rolledBackMs: new Map(),
      excused: new Set(),
    };
    this.#referee = new RingReferee(world, this.#story);
    const wave = (name: string, more: object) => ({ name, spokeSelector: { matchLabels: { env: name } }, ...more });
    this.#rollout = {
      onFailure: dice.pick(["Halt", "Rollback"]),
      waves: [
        wave("dev", {}),
        wave("staging", dice.pick([{}, { soak: "2m" }])),
        wave("prod", { approval: true, ...(isOneAtATime && { maxConcurrency: 1 }) }),
      ],
    };
  }

  async tell(): Promise<void> {
    const world = this.#world;
    const { dice, clock } = world;
    for (const spoke of RING_SPOKES) {
      this.#operator.writeKubeconfig(spoke);
      this.#resize([spoke], "small");
    }
    this.#rotate();
    await clock.sleep(MINUTE_MS);
    await this.#deliverEverywhere();
    const faults = this.#isStormy ? dice.pick([0.003, 0.02]) : 0;
    world.weather = {
      faults,
      stalls: dice.pick([0.002, 0.02]),
      lostEvents: 0,
      target: dice.pick(this.#isChart ? [...TARGETS, / tools /, / tools /] : TARGETS),
    };
    const moves = this.#moves();
    for (let left = 4 + dice.below(8); left > 0; left--) {
      dice.pick(moves)();
      await clock.sleep(dice.chance(0.5) ? dice.span(SECOND_MS, 5 * MINUTE_MS) : 8 * MINUTE_MS);
      await checkTruth(world);
    }
    world.weather = FAIR;
    world.down.clear();
    await clock.sleep(10 * MINUTE_MS);
    await this.#endHolds();
    const hasBadRelease = [...this.#story.releases.values()].some(({ failsOn }) => failsOn.length > 0);
    // With no approval and no push: a rotation and an edit to Spokes go to whatever each wave holds.
    if (!hasBadRelease) await this.#converge(() => this.#spokeFault());
    await this.#deliverEverywhere();
    await this.#converge(() => this.#untold());
  }

  /** Whatever has died on the way, each revision is announced, and under one id. */
  #untold(): string | undefined {
    const told = [...this.#world.referee.notifications.values()].filter(({ wave }) => wave === undefined);
    const count = (number: number, reasons: RegExp) =>
      told.filter(({ revision, reason }) => revision === number && reasons.test(reason)).length;
    const newest = this.#newestRevision();
    if (count(newest, /Succeeded/) !== 1)
      return `the success of revision ${newest} was told ${count(newest, /Succeeded/)} times`;
    const wrong = [...this.#referee.releaseIn.keys()].find(
      (number) => count(number, /RolloutStarted|RolledBack/) === 0 || count(number, /RolloutStarted/) > 1,
    );
    return wrong && `the start of revision ${wrong} was not told once`;
  }

  #moves(): (() => unknown)[] {
    const [world, operator] = [this.#world, this.#operator];
    const { dice } = world;
    const push = () => this.#push([]);
    const mishaps = [() => this.#outage(), () => killExecution(world, operator, RINGS)];
    const optional = [
      () => this.#push(dice.pick([RING_SPOKES, WAVES.prod, WAVES.prod.slice(1)])),
      () => this.#rotate(),
      () => this.#resize(dice.pick([RING_SPOKES, WAVES.prod]), `${dice.pick(["bad", "large"])}-${world.story.length}`),
      () => this.#rollBack({ action: "rollback", wave: dice.pick(["dev", "staging", "prod", "prod"]) }),
      () => this.#rollBack({ action: "rollback", spoke: dice.pick(RING_SPOKES) }),
      () => this.#rollBack({ action: "rollback", pin: false }),
      () => this.#pause(),
      () => this.#freeze(),
      () => this.#pushIntoUnreadFreeze(),
      () => this.#rotateAndRollBackInFreeze(),
      ...(this.#isStormy ? mishaps : []),
    ];
    return [
      push,
      push,
      () => this.#approve(),
      () => this.#promote(),
      () => this.#promote(),
      ...optional.filter(() => dice.chance(0.5)),
    ];
  }

  #push(failsOn: string[]): void {
    const { releases } = this.#story;
    const release = releases.size + 1;
    this.#world.trace(`OPERATOR pushes release ${release}, which fails on [${failsOn}]`);
    releases.set(release, { atMs: this.#world.clock.nowMs, failsOn });
    this.#world.hub.put(onHub("Bundle", RINGS), {
      metadata: { annotations: { "hashgate.dev/source-ref": `${release}` } },
      spec: {
        ...(this.#isChart ? chartSpec(release) : { sources: [{ inline: appText(release) }] }),
        valuesFrom: [{ secret: { name: "db" }, follow: true }],
        spokeSelector: {},
        revisionHistoryLimit: 2,
        rollout: this.#rollout,
      },
    });
  }

  #rotate(): void {
    this.#world.trace(`OPERATOR rotates to password ${++this.#password}`);
    this.#world.hub.put(onHub("Secret", "db"), { data: { password: btoa(`${PLANTED}:${this.#password}`) } });
  }

  #resize(spokes: string[], size: string): void {
    this.#world.trace(`OPERATOR makes ${spokes} ${size}`);
    for (const spoke of spokes) {
      this.#sizes.set(spoke, size);
      const spec = { kubeconfig: { secretName: spoke }, values: { size } };
      this.#world.hub.put(onHub("Spoke", spoke), { metadata: { labels: { env: waveOf(spoke) } }, spec });
    }
  }

  #newestRevision(): number {
    return Math.max(1, ...this.#referee.releaseIn.keys());
  }

  #approve(): Promise<boolean> {
    const revision = this.#newestRevision();
    this.#story.allowedInProd.add(revision);
    return this.#operator.command({ action: "approve", ...ASKED, revision });
  }

  /** Any recent revision, whether or not it has earned that. */
  #promote(): Promise<boolean> {
    const { dice } = this.#world;
    const [revision, wave] = [
      Math.max(1, this.#newestRevision() - dice.below(3)),
      dice.pick(["staging", "prod", "prod"]),
    ];
    if (wave === "prod") this.#story.allowedInProd.add(revision);
    return this.#operator.command({ action: "promote", ...ASKED, revision, wave });
  }

  #rollBack(request: object): Promise<boolean> {
    return this.#operator.command({ ...ASKED, ...request });
  }

  /** Some of prod misses a release, and comes back all at once. */
  async #pause(): Promise<void> {
    const { dice, clock } = this.#world;
    const untilMs = clock.nowMs + dice.span(5 * MINUTE_MS, HOUR_MS);
    for (const name of dice.pick([WAVES.prod, WAVES.prod.slice(1)])) {
      // A spoke that is paused in the middle of a change gives up its turn.
      if (this.#world.machines.running.size > 0 || this.#world.underWay > 0 || this.#isStormy)
        this.#story.excused.add(name);
      this.#operator.command({ action: "pause", ...ASKED, target: { kind: "spoke", name }, untilMs });
    }
  }

  /** The hub refuses to list windows from before the freeze until after the release could have reached prod. */
  #pushIntoUnreadFreeze(): void {
    const world = this.#world;
    world.hubFault = { paths: /deliverywindows/, status: world.dice.pick([403, 500]) };
    const untilMs = this.#freeze(0, HOUR_MS);
    const freezes = this.#freezes;
    // By then no planner is left that read the windows before the freeze.
    world.later(3 * MINUTE_MS, () => {
      this.#push([]);
      if (freezes === this.#freezes) this.#story.frozen = { release: this.#story.releases.size, untilMs };
    });
    world.later(9 * MINUTE_MS, () => this.#approve());
    world.later(10 * MINUTE_MS, () => {
      world.hubFault = undefined;
      world.invoke("sweep", FUNCTIONS.sweep).catch(() => {});
    });
  }

  /** The rollback would carry the new password, which prod has never had. */
  #rotateAndRollBackInFreeze(): void {
    this.#freeze(0, 30 * MINUTE_MS);
    this.#world.later(3 * MINUTE_MS, () => this.#rotate());
    this.#world.later(5 * MINUTE_MS, () => this.#rollBack({ action: "rollback", wave: "prod" }));
  }

  /** Returns when it ends. */
  #freeze(
    inMs = this.#world.dice.pick([0, this.#world.dice.span(SECOND_MS, 10 * MINUTE_MS)]),
    lengthMs = this.#world.dice.span(5 * MINUTE_MS, HOUR_MS),
  ): number {
    const { clock, hub } = this.#world;
    const fromMs = clock.nowMs + inMs;
    this.#freezes++;
    this.#story.frozen = undefined;
    const [from, until] = [fromMs, fromMs + lengthMs].map((ms) => new Date(ms).toISOString());
    this.#world.trace(`OPERATOR freezes prod from ${from} until ${until}`);
    hub.put(FREEZE, { spec: { type: "Deny", spokeSelector: PROD, from, until } });
    return fromMs + lengthMs;
  }

  #outage(): void {
    const world = this.#world;
    const spoke = world.dice.pick(RING_SPOKES);
    world.trace(`WORLD takes ${spoke} down`);
    this.#story.excused.add(spoke);
    world.down.add(spoke);
    world.clock.after(world.dice.span(SECOND_MS, 10 * MINUTE_MS), () => world.down.delete(spoke));
  }

  /** Pauses and freezes end by themselves. Nobody resumes, and in calm weather no sweep runs. */
  async #endHolds(): Promise<void> {
    const bad = RING_SPOKES.filter((spoke) => this.#sizes.get(spoke).startsWith("bad"));
    if (bad.length > 0) this.#resize(bad, "mended");
    await this.#world.clock.sleep(HOUR_MS + 10 * MINUTE_MS);
  }

  #spokeFault(release?: number): string | undefined {
    for (const spoke of RING_SPOKES) {
      const held = heldIn(this.#world.cluster(spoke).get(APP));
      const wanted = { release: release ?? held?.release, password: this.#password, size: this.#sizes.get(spoke) };
      if (JSON.stringify(held) !== JSON.stringify(wanted))
        return `${spoke} holds ${JSON.stringify(held)}, not ${JSON.stringify(wanted)}`;
    }
    return undefined;
  }

  #condition() {
    return this.#world.hub.get(onHub("Bundle", RINGS)).status?.conditions?.[0];
  }

  async #deliverEverywhere(): Promise<void> {
    this.#push([]);
    const fault = () =>
      this.#spokeFault(this.#story.releases.size) ??
      (this.#condition()?.reason === "UpToDate" && this.#world.machines.running.size === 0
        ? undefined
        : "it is not Ready");
    await this.#converge(fault, async () => {
      const { reason, message = "" } = this.#condition() ?? {};
      if (message.includes("`hashgate approve")) await this.#approve();
      // What had failed before may take the new release down with it.
      if (reason === "RolledBack") this.#push([]);
    });
  }

  async #converge(findFault: () => string | undefined, answer = async () => {}): Promise<void> {
    const world = this.#world;
    for (let rounds = 0; rounds < 20 && findFault(); rounds++) {
      await world.clock.sleep(5 * MINUTE_MS * (rounds < 12 ? 1 : 12));
      if (this.#isStormy) await world.invoke("sweep", FUNCTIONS.sweep);
      await answer();
    }
    if (findFault()) throw new BrokenPromise(`Converges: ${findFault()}: ${JSON.stringify(this.#condition())}`);
    await checkTruth(world);
  }
}
