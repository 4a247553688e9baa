import { makeKubeconfig } from "../../infra/local/kubeconfig.ts";
import { FINALIZER } from "../../shared/api/names.ts";
import type { ControlRequest } from "../../shared/api/requests.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import { spokeKey } from "../../shared/store/keys.ts";
import { FUNCTIONS } from "./functions.ts";
import { BUNDLES, type Contents, describe, NAMESPACE, PLANTED, SPOKES, sourceText } from "./intent.ts";
import type { World } from "./world.ts";

const CANARY = { name: "canary", spokeSelector: { matchLabels: { ring: "canary" } } };
const REST = { name: "rest", approval: true };
const PACES: JsonObject[] = [{}, { maxConcurrency: 1 }, { soak: "20s" }];
const ASKED = { namespace: NAMESPACE, by: "operator" };

type Pausable = Extract<ControlRequest, { action: "pause" }>["target"];

export interface Wish {
  contents: Contents;
  previous: Contents;
  exists: boolean;
  wasDeleted?: boolean;
  wasPinned?: boolean;
  isBroken?: boolean;
  mayBePaused?: boolean;
  isFromSecret: boolean;
  deletes: boolean;
  /** By spoke: objects that may stay there although nothing wants them, because their record was given up. */
  abandoned: Map<string, Set<string>>;
}

export const onHub = (kind: string, name: string) => ({ kind, namespace: NAMESPACE, name });

/** The person at the hub: what they want, and the writes and commands by which they say so. */
export class Operator {
  readonly wishes = new Map<string, Wish>();
  readonly labels = new Map<string, Record<string, string>>();
  readonly #world: World;
  readonly #paused: Pausable[] = [];
  readonly #switching = new Set<string>();

  constructor(world: World) {
    this.#world = world;
    const { dice } = world;
    for (const [index, name] of BUNDLES.entries()) {
      const contents: Contents = index === 0 ? { zoned: "1", red: "1" } : { green: "1", secret: "1" };
      const policy = { isFromSecret: dice.chance(0.3), deletes: dice.chance(0.5) };
      this.wishes.set(name, { contents, previous: contents, exists: false, abandoned: new Map(), ...policy });
      const hasWaves = dice.chance(0.3);
      Object.assign(world.referee.record(name), { hasWaves, hasAlarm: hasWaves && dice.chance(0.5) });
    }
    if (dice.chance(0.15)) world.referee.record("b").dependsOn = "a";
  }

  wish(bundle: string): Wish {
    return this.wishes.get(bundle) as Wish;
  }

  selects(bundle: string, spoke: string): boolean {
    return this.wish(bundle).exists && this.labels.get(spoke)?.[bundle] === "yes";
  }

  edit(bundle: string, contents: Contents): void {
    const wish = this.wish(bundle);
    if (describe(contents) === describe(wish.contents)) return;
    this.#world.trace(`OPERATOR edits ${bundle}: ${describe(contents)}`);
    Object.assign(wish, { contents, previous: wish.contents });
    this.#world.referee.record(bundle).states.push(contents);
    // A slow planner may have read the Bundle before its deletion, and read this source after.
    if (!wish.exists && !this.#world.hub.get(onHub("Bundle", bundle))) {
      for (const spoke of wish.abandoned.keys()) this.abandon(bundle, spoke);
    }
    // A deleted Spoke is delivered to until the planner hears of it, and its record is given up only then.
    for (const spoke of SPOKES.filter((name) => !this.labels.has(name))) {
      if (this.#world.table.peek(spokeKey({ namespace: NAMESPACE, name: spoke }))) this.abandon(bundle, spoke);
    }
    this.writeSource(bundle);
  }

  /** In another style each time. */
  writeSource(bundle: string, text?: string): void {
    const { contents, isFromSecret } = this.wish(bundle);
    this.wish(bundle).isBroken = text !== undefined;
    const yaml = text ?? sourceText(contents, isFromSecret, this.#world.dice.below(1000));
    this.#world.hub.put(this.sourceOf(bundle), { data: { "all.yaml": isFromSecret ? btoa(yaml) : yaml } });
  }

  sourceOf(bundle: string) {
    return onHub(this.wish(bundle).isFromSecret ? "Secret" : "ConfigMap", `${bundle}-source`);
  }

  /** It cannot while the last of that name is still being deleted. */
  createBundle(bundle: string): void {
    const { hub, referee, dice } = this.#world;
    if (hub.get(onHub("Bundle", bundle))) return;
    const wish = this.wish(bundle);
    this.#world.trace(`OPERATOR creates ${bundle}: ${describe(wish.contents)}`);
    wish.exists = true;
    referee.record(bundle).states.push(wish.contents);
    const { hasWaves, hasAlarm, dependsOn } = referee.record(bundle);
    const onFailure = dice.pick(["Halt", "Rollback"]);
    const spec: JsonObject = {
      sources: [{ [wish.isFromSecret ? "secret" : "configMap"]: { name: `${bundle}-source` } }],
      spokeSelector: { matchLabels: { [bundle]: "yes" } },
      deletionPolicy: wish.deletes ? "Delete" : "Orphan",
      drift: "Correct",
      dependsOn: dependsOn ? [dependsOn] : [],
      ...(hasWaves && {
        rollout: {
          onFailure,
          ...(hasAlarm && { alarms: ["errors"] }),
          waves: [
            { ...CANARY, ...dice.pick(PACES) },
            { ...REST, ...dice.pick(PACES) },
          ],
        },
      }),
    };
    hub.put(onHub("Bundle", bundle), { spec });
  }

  /** For what a deleted Bundle left behind in another version. */
  adoptAlways(bundle: string): void {
    const place = onHub("Bundle", bundle);
    this.#world.trace(`OPERATOR lets ${bundle} adopt`);
    this.#world.hub.put(place, { spec: { ...(this.#world.hub.get(place)?.spec as JsonObject), adopt: "Always" } });
  }

  deleteBundle(bundle: string): void {
    const { hub, referee } = this.#world;
    const wish = this.wish(bundle);
    const isHeld = hub.get(onHub("Bundle", bundle))?.metadata.finalizers?.includes(FINALIZER);
    this.#world.trace(`OPERATOR deletes ${bundle}${isHeld ? ", which has its finalizer" : ""}`);
    Object.assign(wish, { exists: false, wasDeleted: true });
    // A pause need not outlive its Bundle.
    referee.record(bundle).pausedMs = Number.POSITIVE_INFINITY;
    for (const spoke of SPOKES) {
      if (isHeld) referee.record(bundle).left.add(spoke);
      else this.abandon(bundle, spoke);
    }
    hub.delete(onHub("Bundle", bundle));
  }

  abandon(bundle: string, spoke: string): void {
    const objects = this.#world.referee.record(bundle).states.flatMap(Object.keys);
    this.wish(bundle).abandoned.set(spoke, new Set(objects));
  }

  /** Joins the spoke if need be. */
  label(spoke: string, labels: Record<string, string>): void {
    const { hub, referee } = this.#world;
    this.#world.trace(`OPERATOR labels ${spoke}: ${describe(labels)}`);
    if (!this.labels.has(spoke)) this.writeKubeconfig(spoke);
    for (const bundle of BUNDLES) {
      if (labels[bundle] !== "yes" && this.wish(bundle).deletes) referee.record(bundle).left.add(spoke);
    }
    this.labels.set(spoke, labels);
    hub.put(onHub("Spoke", spoke), { metadata: { labels }, spec: { kubeconfig: { secretName: spoke } } });
  }

  writeKubeconfig(spoke: string): void {
    const token = `${PLANTED}-${this.#world.dice.below(1000)}`;
    const kubeconfig = makeKubeconfig([{ name: spoke, server: `https://${spoke}.invalid`, ca: "CA", token }]);
    this.#world.hub.put(onHub("Secret", spoke), { data: { value: btoa(kubeconfig) } });
  }

  deleteSpoke(spoke: string): void {
    this.#world.trace(`OPERATOR deletes ${spoke}`);
    this.labels.delete(spoke);
    for (const bundle of BUNDLES) this.abandon(bundle, spoke);
    this.#world.hub.delete(onHub("Spoke", spoke));
  }

  /** Answers whether it was done, as far as the operator can tell. */
  async command(request: ControlRequest): Promise<boolean> {
    this.#world.trace(`OPERATOR asks ${JSON.stringify(request)}`);
    const result = await this.#world
      .invoke(request.action, (ports) => FUNCTIONS.control(ports, request))
      .catch(() => undefined);
    this.#world.leave(`OPERATOR is told ${JSON.stringify(result)}`);
    return result?.outcome === "Done";
  }

  /** One at a time, so that it is clear which came last. */
  async setPaused(bundle: string, isPaused: boolean): Promise<void> {
    if (this.#switching.has(bundle)) return;
    this.#switching.add(bundle);
    const record = this.#world.referee.record(bundle);
    record.pausedMs = Number.POSITIVE_INFINITY;
    // The end of a pin has the hub read anew.
    if (!isPaused && this.wish(bundle).wasPinned) record.states.push(this.wish(bundle).contents);
    const target = { kind: "bundle", name: bundle } as const;
    const isDone = await this.command({ action: isPaused ? "pause" : "resume", ...ASKED, target });
    if (isDone && isPaused && !this.wish(bundle).wasDeleted) record.pausedMs = this.#world.clock.nowMs;
    this.wish(bundle).mayBePaused = isPaused || !isDone || this.wish(bundle).wasPinned;
    this.#switching.delete(bundle);
  }

  pauseOther(target: Pausable): Promise<boolean> {
    this.#paused.push(target);
    return this.command({ action: "pause", ...ASKED, target });
  }

  async resumeOthers(): Promise<void> {
    for (const target of this.#paused.splice(0)) await this.command({ action: "resume", ...ASKED, target });
  }

  approve(bundle: string): Promise<boolean> {
    const message = this.#world.hub.get(onHub("Bundle", bundle))?.status?.conditions?.[0].message ?? "";
    const withheld = /what the hub holds waits for .*?--revision (\d+)/.exec(message)?.[1];
    // If that number has become a revision's meanwhile, this approves its wave.
    if (withheld) this.#world.referee.record(bundle).approved.add(Number(withheld));
    if (withheld) return this.command({ action: "approve", ...ASKED, bundle, revision: Number(withheld) });
    const record = this.#world.referee.record(bundle);
    const revision = record.revisions.at(-1)?.number ?? 1;
    record.approved.add(revision);
    return this.command({ action: "approve", ...ASKED, bundle, revision });
  }

  rollBack(bundle: string, pin: boolean): Promise<boolean> {
    if (pin) Object.assign(this.wish(bundle), { wasPinned: true, mayBePaused: true });
    return this.command({ action: "rollback", ...ASKED, bundle, pin });
  }

  audit(): Promise<boolean> {
    return this.command({ action: "audit", ...ASKED });
  }
}
