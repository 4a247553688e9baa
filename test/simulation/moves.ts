import { PRUNE_ANNOTATION } from "../../shared/api/names.ts";
import { MINUTE_MS } from "../../shared/api/units.ts";
import { FUNCTIONS } from "./functions.ts";
import {
  BAD,
  BUNDLES,
  type Contents,
  FATAL,
  HOME,
  OBJECTS,
  PLANTED,
  placeOf,
  SPOKES,
  sourceText,
  versionOf,
} from "./intent.ts";
import { moveIn } from "./neighbour.ts";
import type { Operator } from "./operator.ts";
import type { World } from "./world.ts";

/** Something that a person, or the world, does to a running fleet. */
export type Move = (world: World, operator: Operator, bundle: string) => unknown;

/** The first spoke stays a canary of every Bundle, so that a rollout can always finish. */
const CHANGEABLE = SPOKES.slice(1);

const otherThan = (bundle: string): string => BUNDLES.find((name) => name !== bundle) as string;
const without = (contents: Contents, object: string): Contents =>
  Object.fromEntries(Object.entries(contents).filter(([name]) => name !== object));

/** Some moves tell nothing about a Bundle without waves. */
const preferWaves = ({ referee }: World, bundle: string): string =>
  [bundle, otherThan(bundle)].find((name) => referee.record(name).hasWaves) ?? bundle;

function spareObject({ dice }: World, { contents }: { contents: Contents }): string | undefined {
  return Object.keys(contents).length > 1 ? dice.pick(Object.keys(contents)) : undefined;
}

export function randomLabels({ dice }: World): Record<string, string> {
  const selection = BUNDLES.map((bundle) => [bundle, dice.chance(0.75) ? "yes" : "no"]);
  return {
    ...Object.fromEntries(selection),
    ring: dice.chance(0.2) ? "canary" : "rest",
    zone: dice.pick(["east", "west"]),
  };
}

const change: Move = ({ dice }, operator, bundle) => {
  const { contents } = operator.wish(bundle);
  operator.edit(bundle, { ...contents, [dice.pick(Object.keys(contents))]: `${1 + dice.below(5)}` });
};

const blunder: Move = ({ dice }, operator, bundle) => {
  const { contents } = operator.wish(bundle);
  const changed = Object.keys(contents).map((object) => [object, `${1 + dice.below(5)}`]);
  operator.edit(bundle, { ...Object.fromEntries(changed), [dice.pick(Object.keys(contents))]: BAD });
};

const revert: Move = (_, operator, bundle) => operator.edit(bundle, operator.wish(bundle).previous);

const add: Move = ({ dice }, operator, bundle) => {
  const free = OBJECTS.filter((object) => BUNDLES.every((name) => !(object in operator.wish(name).contents)));
  if (free.length > 0) operator.edit(bundle, { ...operator.wish(bundle).contents, [dice.pick(free)]: "1" });
};

const remove: Move = (world, operator, bundle) => {
  const object = spareObject(world, operator.wish(bundle));
  if (object) operator.edit(bundle, without(operator.wish(bundle).contents, object));
};

const handOver: Move = (world, operator, bundle) => {
  const [from, to] = [operator.wish(bundle), operator.wish(otherThan(bundle))];
  const object = spareObject(world, from);
  if (!object || object === HOME) return;
  operator.edit(otherThan(bundle), { ...to.contents, [object]: from.contents[object] as string });
  operator.edit(bundle, without(from.contents, object));
};

const reformat: Move = (_, operator, bundle) => operator.writeSource(bundle);

const breakSource: Move = (world, operator, bundle) => {
  const way = world.dice.pick(["deletes", "empties", "garbles"]);
  world.trace(`OPERATOR ${way} the source of ${bundle}`);
  operator.wish(bundle).isBroken = true;
  if (way === "deletes") world.hub.delete(operator.sourceOf(bundle));
  else operator.writeSource(bundle, way === "empties" ? "# nothing\n" : `{kind: Secret, stringData: {a: ${PLANTED}`);
};

/** The Bundle that is to take the object cannot say so, since the same edit breaks its source. */
const handOverToBroken: Move = (world, operator, bundle) => {
  handOver(world, operator, bundle);
  breakSource(world, operator, otherThan(bundle));
};

export const relabel: Move = (world, operator) => operator.label(world.dice.pick(CHANGEABLE), randomLabels(world));

const deleteSpoke: Move = ({ dice }, operator) => operator.deleteSpoke(dice.pick(CHANGEABLE));

/** The cluster stays as it is, but its Spoke comes back as a new object, and perhaps in another wave. */
const remakeSpoke: Move = (world, operator, asked) => {
  const { dice } = world;
  const bundle = preferWaves(world, asked);
  const spoke = dice.pick([...operator.labels.keys()]);
  const labels = operator.labels.get(spoke);
  if (!labels) return;
  // Only a canary can be ahead of the wave that it comes back in.
  const changesWave = spoke !== SPOKES[0] && dice.chance(0.7);
  if (changesWave) operator.label(spoke, { ...labels, ring: "canary" });
  if (dice.chance(0.7)) change(world, operator, bundle);
  world.later(dice.span(1000, 20_000), () => {
    operator.deleteSpoke(spoke);
    world.later(dice.span(100, MINUTE_MS), () =>
      operator.label(spoke, changesWave ? { ...labels, ring: "rest" } : labels),
    );
  });
};

/** It is down while it is out of the selector, so a removal is tried and does not get through. */
const leaveAndRejoin: Move = (world, operator, asked) => {
  const bundle = preferWaves(world, asked);
  const spoke = world.dice.pick(CHANGEABLE.filter((name) => operator.selects(bundle, name)));
  const labels = operator.labels.get(spoke);
  if (!labels) return;
  world.trace(`WORLD takes ${spoke} down`);
  world.down.add(spoke);
  if (world.dice.chance(0.7)) change(world, operator, bundle);
  operator.label(spoke, { ...labels, [bundle]: "no" });
  world.later(world.dice.span(3000, MINUTE_MS), () => {
    world.down.delete(spoke);
    operator.label(spoke, labels);
  });
};

/** Adds the Namespace, and soon the neighbour's object in it, or else takes it out of the sources. */
const toggleHome: Move = (world, operator) => {
  const [bundle = ""] = BUNDLES;
  const { contents } = operator.wish(bundle);
  if (HOME in contents) return Object.keys(contents).length > 1 && operator.edit(bundle, without(contents, HOME));
  operator.edit(bundle, { ...contents, [HOME]: "1" });
  if (world.dice.chance(0.7)) world.later(world.dice.span(1000, 20_000), () => moveIn(world));
  if (world.dice.chance(0.5)) {
    world.later(
      world.dice.span(10_000, MINUTE_MS),
      () => HOME in operator.wish(bundle).contents && toggleHome(world, operator, bundle),
    );
  }
};

export const poison: Move = (world, operator, bundle) => {
  const { contents, isFromSecret } = operator.wish(bundle);
  world.trace(`OPERATOR gives ${bundle} a source that exhausts the planner`);
  operator.writeSource(bundle, sourceText({ ...contents, fatal: FATAL }, isFromSecret, 0));
};

const rotateCredentials: Move = ({ dice }, operator) => operator.writeKubeconfig(dice.pick(SPOKES));

const deleteOrRecreate: Move = (world, operator, bundle) => {
  const isDeleting = operator.wish(bundle).exists;
  if (isDeleting) operator.deleteBundle(bundle);
  if (!isDeleting || world.dice.chance(0.5)) operator.createBundle(bundle);
};

const pauseOrResume: Move = ({ dice }, operator, bundle) => operator.setPaused(bundle, dice.chance(0.5));
const pauseOther: Move = ({ dice }, operator) =>
  operator.pauseOther(dice.chance(0.5) ? { kind: "all" } : { kind: "spoke", name: dice.pick(SPOKES) });
const approve: Move = (_, operator, bundle) => operator.approve(bundle);
const rollBack: Move = ({ dice }, operator, bundle) => operator.rollBack(bundle, dice.chance(0.3));
const audit: Move = (_, operator) => operator.audit();

const backfill: Move = (world) => {
  const force = world.dice.chance(0.3);
  world.trace(`OPERATOR backfills${force ? " with force" : ""}`);
  world.referee.isForcing ||= force;
  return world.invoke("backfill", (ports) => FUNCTIONS.backfill(ports, { force, dryRun: false })).catch(() => {});
};

export const outage: Move = (world) => {
  const spoke = world.dice.pick(SPOKES);
  world.trace(`WORLD takes ${spoke} down`);
  world.down.add(spoke);
  world.clock.after(world.dice.span(1000, 10 * MINUTE_MS), () => world.down.delete(spoke));
};

/** With an edit soon after, which the alarm has to hold back. */
const raiseAlarm: Move = (world, operator, bundle) => {
  world.trace("WORLD raises the alarm");
  world.alarmSinceMs ??= world.clock.nowMs;
  world.later(world.dice.span(100, 20_000), () => change(world, operator, bundle));
  world.clock.after(world.dice.span(1000, 10 * MINUTE_MS), () => {
    world.alarmSinceMs = undefined;
  });
};

export const killExecution: Move = (world) => {
  const run = world.dice.pick([...world.machines.running]);
  world.trace(`WORLD kills execution ${run}`);
  world.machines.kill(run);
};

const rebuildCluster: Move = (world) => {
  const spoke = world.dice.pick(SPOKES);
  world.trace(`WORLD rebuilds ${spoke}`);
  world.hasDrift = true;
  world.buildCluster(spoke);
};

const tamper: Move = (world) => {
  const [spoke, place] = [world.dice.pick(SPOKES), placeOf(world.dice.pick(OBJECTS))];
  const live = world.cluster(spoke).get(place);
  if (!live) return;
  const isDeleting = world.dice.chance(0.5);
  world.trace(`WORLD ${isDeleting ? "deletes" : "edits"} ${place.name} on ${spoke}`);
  world.hasDrift = true;
  if (isDeleting) world.cluster(spoke).delete(place);
  else world.cluster(spoke).put(place, { data: { ...(live.data as Contents), version: btoa("hand") } });
};

/** Somebody claims an object in the moment between our look at it and our delete. */
export function rescue(world: World, spoke: string, object: string): void {
  const [cluster, place, actor] = [world.cluster(spoke), placeOf(object), world.actor];
  const live = cluster.get(place);
  if (!live) return;
  world.trace(`WORLD marks ${object}=${versionOf(live)} on ${spoke} to be kept`);
  world.actor = undefined;
  cluster.put(place, { metadata: { annotations: { ...live.metadata.annotations, [PRUNE_ANNOTATION]: "false" } } });
  world.actor = actor;
}

/** Every schedule has these, and the most telling come more than once. */
export const EDITS = [change, change, revert, revert, add, remove, relabel];

/** A schedule has some of these. Their events are enough to settle them. */
export const COMMANDS = [
  blunder,
  handOver,
  handOverToBroken,
  reformat,
  breakSource,
  relabel,
  deleteSpoke,
  remakeSpoke,
  remakeSpoke,
  rotateCredentials,
  deleteOrRecreate,
  pauseOrResume,
  pauseOther,
  approve,
  approve,
  rollBack,
  audit,
  backfill,
];

/** Only a sweep or an audit mends these. */
export const MISHAPS = [
  outage,
  raiseAlarm,
  killExecution,
  rebuildCluster,
  tamper,
  leaveAndRejoin,
  leaveAndRejoin,
  leaveAndRejoin,
  toggleHome,
  toggleHome,
  poison,
];
