import { gunzipSync } from "node:zlib";
import { BUNDLE_ANNOTATION, PRUNE_ANNOTATION } from "../../shared/api/names.ts";
import type { Notification } from "../../shared/api/notifications.ts";
import type { Labels } from "../../shared/api/selector.ts";
import type { LiveObject } from "../../shared/kubernetes/resources.ts";
import type { BundleState } from "../../shared/model/bundle-state.ts";
import type { Revision } from "../../shared/model/revision.ts";
import type { SpokeState } from "../../shared/model/spoke.ts";
import { createRenderer } from "../../shared/render/renderer.ts";
import { scopedRollbacks } from "../../shared/rollout/releases/assignments.ts";
import { bundleKey, spokeKey } from "../../shared/store/keys.ts";
import type { Row } from "../../shared/store/storage.ts";
import { BAD, BUNDLES, type Contents, describe, HOME, NAMESPACE, PLANTED, versionOf } from "./intent.ts";
import { LODGER } from "./neighbour.ts";
import type { World } from "./world.ts";

export class BrokenPromise extends Error {}

interface Made {
  number: number;
  contents: Contents;
  atMs: number;
  isRollback: boolean;
  /** How many states the sources had had by then. */
  statesBefore: number;
}

/** What the referee knows of one Bundle. It takes from the product only what revisions there are. */
export class Dossier {
  /** Each state that its sources have had, oldest first. */
  readonly states: Contents[] = [];
  /** The earliest of them that the last revision from the hub can have been read from. */
  readState = -1;
  readonly revisions: Made[] = [];
  /** By serial, what rollbacks of one wave have restored. Each ranks just after the revision that it goes back from. */
  readonly restored = new Map<number, Made>();
  readonly approved = new Set<number>();
  hasWaves = false;
  hasAlarm = false;
  dependsOn?: string;
  isLive = false;
  /** Since when the table has shown it as stalled. */
  stalledMs = Number.POSITIVE_INFINITY;
  /** The spokes that it has written to. */
  readonly reached = new Set<string>();
  /** The spokes from which a person has given cause to remove it. */
  readonly left = new Set<string>();
  /** Since when it has been paused, with no resume asked for. */
  pausedMs = Number.POSITIVE_INFINITY;
  /** By spoke and object: the oldest revision that can explain the writes so far. */
  readonly floors = new Map<string, number>();
  /** Each object and version that has been on any spoke. */
  readonly delivered = new Set<string>();
}

/** The three ways in which base64 can align with the value. */
const SECRET_FORMS = [PLANTED, ...["", "x", "xx"].map((pad) => btoa(pad + PLANTED).slice(4, -4))];

export const markedOwner = (live: LiveObject | undefined): string | undefined =>
  live?.metadata.annotations?.[BUNDLE_ANNOTATION]?.split("/")[1];

/** Checks the promises at each write, as it lands. */
export class Referee {
  readonly records = new Map(BUNDLES.map((name) => [name, new Dossier()]));
  /** Of objects on spokes, by anyone. */
  changes = 0;
  /** Ours. */
  deletes = 0;
  isForcing = false;
  /** What has reached the bus, by id. */
  readonly notifications = new Map<string, Notification>();
  /** When the neighbour's object was last made. */
  #lodgedMs = 0;
  readonly #world: World;
  /** By spoke: until when the table showed it as a canary. */
  readonly #canaryUntilMs = new Map<string, number>();
  readonly #mirrors = new Map<string, { labels: Labels; sinceMs: number }>();

  constructor(world: World) {
    this.#world = world;
  }

  record(bundle: string): Dossier {
    return this.records.get(bundle) as Dossier;
  }

  broken(promise: string, what: string): void {
    this.#world.trace(`BROKEN ${promise}: ${what}`);
    this.#world.clock.fail(new BrokenPromise(`${promise}: ${what}`));
  }

  checkForSecrets(text: string, where: string): void {
    if (SECRET_FORMS.some((form) => text.includes(form))) this.broken("Secret values", `one is in ${where}`);
  }

  /** No fault explains these. */
  onError(error: unknown): void {
    if (error instanceof TypeError || error instanceof RangeError) this.#world.clock.fail(error);
  }

  onRow({ key, body }: Row): void {
    this.checkForSecrets(body, `the row ${key.partition} ${key.sort}`);
    const name = { namespace: NAMESPACE, name: key.sort };
    if (key.partition === bundleKey(name).partition) this.#onBundle(JSON.parse(body).value);
    if (key.partition === spokeKey(name).partition) this.#onMirror(JSON.parse(body).value);
  }

  onNotification(notification: Notification): void {
    this.checkForSecrets(JSON.stringify(notification), "a notification");
    this.notifications.set(notification.id, notification);
  }

  onIdleWrite(spoke: string, object: string): void {
    if (!this.isForcing) this.broken("Minimal", `${object} was sent to ${spoke}, which held it already`);
  }

  onSpokeChange(spoke: string, object: string, before: LiveObject | undefined, after: LiveObject | undefined): void {
    this.changes++;
    const { actor } = this.#world;
    if (object === LODGER.name) this.#lodgedMs = this.#world.clock.nowMs;
    if (!actor || object === LODGER.name) return;
    const bundle = /^work:(\w+)/.exec(actor.name)?.[1] ?? "";
    const record = this.records.get(bundle);
    const what = `${actor.name} ${after ? `wrote ${object}=${versionOf(after)}` : `deleted ${object}`} on ${spoke}`;
    this.#world.trace(what);
    if (!record) {
      this.broken("Only a rollout opens a wave", `${what}, and is no rollout's worker`);
      return;
    }
    if (record.pausedMs < actor.startMs) this.broken("Only a rollout opens a wave", `${what} during a pause`);
    if (record.dependsOn && !this.record(record.dependsOn).reached.has(spoke)) {
      this.broken("Only a rollout opens a wave", `${what} before ${record.dependsOn} was there`);
    }
    record.reached.add(spoke);
    if (after) this.#checkWrite(record, spoke, object, before, after, what);
    else this.#checkDelete(bundle, spoke, object, before, what);
  }

  #checkWrite(
    record: Dossier,
    spoke: string,
    object: string,
    before: LiveObject | undefined,
    after: LiveObject,
    what: string,
  ): void {
    const version = versionOf(after);
    const sources = record.revisions.filter(({ contents }) => contents[object] === version);
    if (sources.length === 0) {
      this.broken("It can say why", `${what}, which no revision holds`);
      return;
    }
    const isCanary = ({ atMs }: Made) => (this.#canaryUntilMs.get(spoke) ?? 0) >= atMs;
    const isProven = record.delivered.has(`${object}=${version}`);
    const hasPassed = ({ number, contents }: Made) =>
      isProven && record.approved.has(number) && !Object.values(contents).includes(BAD);
    if (record.hasWaves && !sources.some((made) => isCanary(made) || hasPassed(made))) {
      this.broken("Only a rollout opens a wave", `${what} before its wave was opened`);
    }
    const { alarmSinceMs = Number.POSITIVE_INFINITY } = this.#world;
    if (record.hasAlarm && sources.every(({ atMs, isRollback }) => atMs > alarmSinceMs && !isRollback)) {
      this.broken("Only a rollout opens a wave", `${what}, though the alarm has fired since before that was made`);
    }
    record.delivered.add(`${object}=${version}`);
    // A create that lands late overwrites nothing. It must still be gone in the end.
    if (!this.#raiseFloor(record, spoke, object, (contents) => contents[object] === version) && before)
      this.broken("Never backwards", what);
  }

  #checkDelete(bundle: string, spoke: string, object: string, before: LiveObject | undefined, what: string): void {
    const record = this.record(bundle);
    this.deletes++;
    const doubt = (why: string) => this.broken("Never deletes on doubt", `${what}, ${why}`);
    if (markedOwner(before) !== bundle) {
      doubt("which was not marked as its own");
      return;
    }
    if (before?.metadata.annotations?.[PRUNE_ANNOTATION] === "false") {
      doubt("which was marked to be kept");
      return;
    }
    if (BUNDLES.some((other) => other !== bundle && this.#hasLongWanted(other, spoke, object)))
      doubt("which another Bundle wants");
    if (BUNDLES.some((other) => other !== bundle && this.#hasLongBeenStalled(other, spoke)))
      doubt("while nobody can tell what another Bundle wants");
    const hasLodger = this.#world.cluster(spoke).get(LODGER) && this.#lodgedMs < (this.#world.actor?.startMs ?? 0);
    if (object === HOME && hasLodger) doubt("which holds an object of another hub namespace");
    if (record.left.has(spoke)) return;
    if (!this.#raiseFloor(record, spoke, object, (contents) => !(object in contents)))
      doubt("which every revision since it was written holds");
  }

  /** Since before the worker began, which therefore cannot have missed it. */
  #hasLongWanted(bundle: string, spoke: string, object: string): boolean {
    const { revisions, isLive } = this.record(bundle);
    const [newest, mirror] = [revisions.at(-1), this.#mirrors.get(spoke)];
    if (!isLive || !newest || !(object in newest.contents) || mirror?.labels[bundle] !== "yes") return false;
    return Math.max(newest.atMs, mirror.sinceMs) < (this.#world.actor?.startMs ?? 0);
  }

  #hasLongBeenStalled(bundle: string, spoke: string): boolean {
    const mirror = this.#mirrors.get(spoke);
    const sinceMs = Math.max(this.record(bundle).stalledMs, mirror?.sinceMs);
    return mirror?.labels[bundle] === "yes" && sinceMs < (this.#world.actor?.startMs ?? 0);
  }

  #raiseFloor(record: Dossier, spoke: string, object: string, explains: (contents: Contents) => boolean): boolean {
    const { floors, revisions, restored } = record;
    const all = [...revisions, ...restored.values()].sort((a, b) => a.number - b.number);
    const sources = all.filter(({ contents }) => explains(contents));
    const source = sources.find(({ number }) => number >= (floors.get(`${spoke}/${object}`) ?? 0));
    if (source) floors.set(`${spoke}/${object}`, source.number);
    return source !== undefined;
  }

  #onMirror({ name, labels }: SpokeState): void {
    const isSame = describe(labels) === describe(this.#mirrors.get(name)?.labels ?? {});
    if (!isSame) this.#mirrors.set(name, { labels, sinceMs: this.#world.clock.nowMs });
    if (labels.ring === "canary") this.#canaryUntilMs.set(name, Number.POSITIVE_INFINITY);
    else if (this.#canaryUntilMs.get(name) === Number.POSITIVE_INFINITY)
      this.#canaryUntilMs.set(name, this.#world.clock.nowMs);
  }

  #onBundle(bundle: BundleState): void {
    const { name, history, lifecycle, firstRevision, stall } = bundle;
    const record = this.records.get(name);
    if (!record) return;
    for (const { revision, from } of scopedRollbacks(bundle)) {
      const made = record.revisions.find(({ number }) => number === revision.number);
      if (made) record.restored.set(revision.serial, { ...made, number: from + 0.5 });
    }
    record.isLive = lifecycle === "Live" && (history[0]?.number ?? -1) >= firstRevision;
    record.stalledMs = stall ? Math.min(record.stalledMs, this.#world.clock.nowMs) : Number.POSITIVE_INFINITY;
    const known = record.revisions.at(-1)?.number ?? 0;
    const [newest] = history;
    if (!newest || newest.number === known) return;
    if (newest.number < known) {
      this.broken("Never backwards", `${name} went from revision ${known} to ${newest.number}`);
      return;
    }
    const contents = this.#contentsOf(newest);
    const what = `revision ${newest.number} of ${name} (${describe(contents)})`;
    this.#world.trace(`${what}: ${newest.cause}`);
    record.revisions.push({
      number: newest.number,
      contents,
      atMs: this.#world.clock.nowMs,
      isRollback: !!newest.rollback,
      statesBefore: record.states.length,
    });
    if (!newest.cause) this.broken("It can say why", `${what} has no cause`);
    if (newest.rollback) return;
    record.readState = record.states.findIndex(
      (state, at) => at > record.readState && describe(state) === describe(contents),
    );
    if (record.readState < 0)
      this.broken("Quiet", `${what} is nothing that the hub has held since the revision before`);
  }

  #contentsOf({ key }: Revision): Contents {
    const content = JSON.parse(gunzipSync(this.#world.bucket.objects.get(key) ?? "").toString()).value;
    const { objects } = createRenderer(content).render({ name: "any", labels: { zone: "any" }, values: {} });
    return Object.fromEntries(objects.map(({ ref, manifest }) => [ref.name, versionOf(manifest) ?? ""]));
  }
}
