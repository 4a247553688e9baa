import { MINUTE_MS, SECOND_MS } from "../../shared/api/units.ts";
import { FUNCTIONS } from "./functions.ts";
import { FOLLOWED_PASSWORD, heldInHookSecret, rotatePassword } from "./hook-secret.ts";
import { NAMESPACE, SPOKES } from "./intent.ts";
import { killExecution, outage } from "./moves.ts";
import { Operator, onHub } from "./operator.ts";
import { BrokenPromise } from "./referee.ts";
import { type Release, ReleaseSpoke, releaseText } from "./release-spoke.ts";
import { checkTruth } from "./truth.ts";
import { FAIR, type World } from "./world.ts";

const BUNDLE = "release";
const NAMES = SPOKES.slice(0, 2);
const TARGETS = [
  /table put deliveries/,
  / s\d PATCH .*jobs/,
  / s\d DELETE/,
  / s\d DELETE .*jobs/,
  / s\d PATCH/,
  / s\d GET/,
  / bucket put /,
];

/**
 * A seeded story of one Bundle with two hooks, two phases, a ConfigMap that is renamed with each release, and an
 * operator that comes and goes. Releases overtake each other, in the weather of any other schedule.
 */
export async function tellRelease(world: World): Promise<void> {
  const { dice, clock, hub } = world;
  const operator = new Operator(world);
  const story = { releases: [] as Release[], backfills: 0, hasRolledBack: false };
  const spokes = NAMES.map((name) => new ReleaseSpoke(world, name, story));
  const [isStormy, deletesHooks, hasAfterHook] = [dice.chance(0.7), dice.chance(0.4), dice.chance(0.6)];
  const policy = dice.pick([
    { health: { enabled: false } },
    {},
    {},
    { rollout: { waves: [{ name: "all", maxConcurrency: 1 }] } },
  ]);

  const push = (isMigrationBroken = false) => {
    const [last, number] = [story.releases.at(-1), story.releases.length + 1];
    const db = last && dice.chance(0.5) ? last.db : number;
    const release = { number, db, isMigrationBroken, hasOperator: dice.chance(0.5), hasAfterHook };
    world.trace(`OPERATOR releases ${JSON.stringify(release)}`);
    story.releases.push(release);
    const sources = [{ inline: releaseText(release, deletesHooks) }];
    hub.put(onHub("Bundle", BUNDLE), {
      spec: { sources, spokeSelector: {}, maxPrune: "100%", ...FOLLOWED_PASSWORD, ...policy },
    });
  };
  const backfill = () => {
    story.backfills++;
    return world
      .invoke("backfill", (ports) => FUNCTIONS.backfill(ports, { force: false, dryRun: false }))
      .catch(() => {});
  };
  const rollBack = (to?: number) => {
    story.hasRolledBack = true;
    return operator.command({
      action: "rollback",
      namespace: NAMESPACE,
      by: "operator",
      bundle: BUNDLE,
      pin: false,
      to,
    });
  };
  /** Its migration has passed nowhere, so going to it by a rollback has to run that. */
  const rollBackToBrokenRelease = () => {
    push(true);
    world.later(5 * MINUTE_MS, async () => {
      const broken = hub.get(onHub("Bundle", BUNDLE)).status?.revision;
      await rollBack();
      world.later(3 * MINUTE_MS, () => rollBack(broken));
    });
  };
  const mishaps = isStormy ? [() => outage(world, operator, BUNDLE), () => killExecution(world, operator, BUNDLE)] : [];
  const moves = [
    push,
    push,
    push,
    () => push(true),
    backfill,
    ...(dice.chance(0.3) ? [rollBack, rollBackToBrokenRelease] : []),
    ...mishaps,
  ];

  let password = 1;
  rotatePassword(world, password);
  for (const name of NAMES) operator.label(name, {});
  push();
  if (dice.chance(0.6)) await clock.sleep(10 * MINUTE_MS);
  const faults = isStormy ? dice.pick([0.003, 0.02]) : 0;
  world.weather = { faults, stalls: dice.pick([0.002, 0.02]), lostEvents: 0, target: dice.pick(TARGETS) };
  for (let left = 2 + dice.below(4); left > 0; left--) {
    dice.pick(moves)();
    await clock.sleep(dice.span(SECOND_MS, 10 * MINUTE_MS));
    await checkTruth(world);
  }
  world.weather = FAIR;
  world.down.clear();
  await clock.sleep(15 * MINUTE_MS);
  if (story.hasRolledBack || story.releases.at(-1).isMigrationBroken) push();

  const findFault = () => {
    const ready = hub.get(onHub("Bundle", BUNDLE)).status?.conditions?.[0];
    const fault = spokes.map((spoke) => spoke.fault(story.releases.at(-1))).find(Boolean);
    const stale = NAMES.find((name) => heldInHookSecret(world, name)?.password !== password);
    if (!fault && stale) return `the hook Secret on ${stale} lacks password ${password}`;
    return fault ?? (ready?.status === "True" && world.machines.running.size === 0 ? undefined : JSON.stringify(ready));
  };
  const converge = async () => {
    // In calm weather the executions alone must be enough.
    for (let rounds = 0; rounds < 16 && findFault(); rounds++) {
      await clock.sleep(5 * MINUTE_MS * (rounds < 12 ? 1 : 12));
      await checkTruth(world);
      if (isStormy) await world.invoke("sweep", FUNCTIONS.sweep);
    }
    if (findFault()) throw new BrokenPromise(`Converges: ${findFault()}`);
  };
  await converge();
  if (dice.chance(0.5)) return;
  rotatePassword(world, ++password);
  await converge();
}
