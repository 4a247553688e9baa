import { MINUTE_MS, SECOND_MS } from "../../shared/api/units.ts";
import { HOOK_SECRET, heldInHookSecret, hookSecret } from "./hook-secret.ts";
import type { World } from "./world.ts";

// The Bundle of a release schedule, and one spoke's controllers, which also check the order of what they are given.

/** One state of the sources. No two have the same number. */
export interface Release {
  number: number;
  /** The number of the release that last changed the database. */
  db: number;
  isMigrationBroken: boolean;
  hasOperator: boolean;
  /** An after-hook makes the prune wait for the app in any case, so some stories go without. */
  hasAfterHook: boolean;
}

const at = (kind: string, name: string) => ({ kind, namespace: "default", name });
const numberOf = (live): number => Number(live?.spec?.template.spec.containers[0].image.split(":")[1]);

export function releaseText(
  { number, db, isMigrationBroken, hasOperator, hasAfterHook }: Release,
  deletesHooks: boolean,
): string {
  const workload = (kind: string, name: string, tag: number, annotations: object, container: object = {}) => ({
    apiVersion: kind === "Job" ? "batch/v1" : "apps/v1",
    kind,
    metadata: { name, annotations },
    spec: { template: { spec: { containers: [{ name, image: `${name}:${tag}`, ...container }] } } },
  });
  const configMap = (name: string, finalizers?: string[]) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name, finalizers },
  });
  const policy = deletesHooks ? { "helm.sh/hook-delete-policy": "hook-succeeded,hook-failed" } : {};
  const objects = [
    hookSecret(number),
    workload(
      "Job",
      "migrate",
      number,
      { "hashgate.dev/hook": "before", ...policy },
      { args: [`${isMigrationBroken}`] },
    ),
    workload("Deployment", "db", db, { "hashgate.dev/phase": "-1" }),
    configMap(`settings-${number}`),
    workload("Deployment", "app", number, {}, { envFrom: [{ configMapRef: { name: `settings-${number}` } }] }),
    ...(hasAfterHook ? [workload("Job", "smoke", number, { "hashgate.dev/hook": "after", ...policy })] : []),
    ...(hasOperator
      ? [workload("Deployment", "operator", 1, {}), configMap("resource", ["example.test/operator"])]
      : []),
  ];
  return objects.map((object) => JSON.stringify(object)).join("\n---\n");
}

export class ReleaseSpoke {
  /** Such as "migrate 3": each Job that has succeeded, and each Deployment that has been rolled out. */
  readonly #done = new Set<string>();
  /** By the same words: how often each Job was made. */
  readonly #made = new Map<string, number>();
  /** The releases whose pods the app still has. */
  readonly #appPods = new Set<number>();
  readonly #world: World;
  readonly #name: string;
  readonly #story: { releases: Release[]; backfills: number; hasRolledBack: boolean };

  constructor(world: World, name: string, story: { releases: Release[]; backfills: number; hasRolledBack: boolean }) {
    [this.#world, this.#name, this.#story] = [world, name, story];
    this.#cluster.onChange = ({ name: object }, before, after) => {
      world.referee.changes++;
      if (!world.actor || object === HOOK_SECRET.name) return;
      const isDeleted = !after || after.metadata.deletionTimestamp;
      world.trace(
        `${world.actor.name} ${isDeleted ? "deleted" : "wrote"} ${object} ${numberOf(after ?? before)} on ${name}`,
      );
      if (isDeleted) this.#onDelete(object, before);
      else if (!before || before.metadata.generation !== after.metadata.generation) this.#onWrite(object, after);
    };
  }

  get #cluster() {
    return this.#world.cluster(this.#name);
  }

  /** What is wrong, if the spoke is to hold this release and nothing else. */
  fault({ number, db, hasOperator, hasAfterHook }: Release): string | undefined {
    const names = (kind: string) =>
      this.#cluster.all(kind).map((live) => `${live.metadata.name} ${numberOf(live) || ""}`.trim());
    const held = [...names("Deployment"), ...names("ConfigMap")].sort().join();
    const wanted = [
      `app ${number}`,
      `db ${db}`,
      `settings-${number}`,
      ...(hasOperator ? ["operator 1", "resource"] : []),
    ];
    if (held !== wanted.sort().join()) return `${this.#name} holds ${held}, and not ${wanted}`;
    return !hasAfterHook || this.#done.has(`smoke ${number}`)
      ? undefined
      : `the after-hook of ${number} was skipped on ${this.#name}`;
  }

  #broken(what: string): void {
    this.#world.referee.broken("In order", `${what} on ${this.#name}`);
  }

  #require(earlier: string, what: string): void {
    if (!this.#done.has(earlier)) this.#broken(`${what} came before ${earlier} was done`);
  }

  #onWrite(object: string, live): void {
    const { releases, hasRolledBack, backfills } = this.#story;
    const number = object.startsWith("settings-") ? Number(object.slice(9)) : numberOf(live);
    const what = `${object} ${number}`;
    if (object === "resource") return;
    // A rollback runs no hook that has passed before. The database of one release may arrive with a later one.
    const isMigrated = releases.some((each) => each.db === number && this.#done.has(`migrate ${each.number}`));
    if (object === "db" && !isMigrated) this.#broken(`${what} came before its migration`);
    if (object === "app" || object.startsWith("settings-")) {
      this.#require(`migrate ${number}`, what);
      this.#require(`db ${releases[number - 1].db}`, what);
    }
    const inSecret = heldInHookSecret(this.#world, this.#name)?.release;
    if (object === "app" && inSecret !== number) this.#broken(`${what} came with the hook Secret of ${inSecret}`);
    if (object === "smoke") this.#require(`app ${number}`, what);
    if (live.kind === "Job") {
      // Each backfill may run a failed hook once more.
      const earlier = this.#made.get(what) ?? 0;
      if ((this.#done.has(what) || earlier > backfills) && !hasRolledBack) this.#broken(`${what} ran twice`);
      this.#made.set(what, earlier + 1);
    }
    const running = this.#cluster.all("Job").find((job) => !job.status && job.metadata.uid !== live.metadata.uid);
    if (running && !hasRolledBack && numberOf(running) < number)
      this.#broken(`${what} came while ${running.metadata.name} was running`);
    if (object === "app") this.#appPods.add(number);
    if (live.kind !== "ConfigMap") this.#reconcileLater(live, what);
  }

  #onDelete(object: string, live): void {
    const cluster = this.#cluster;
    if (live.kind === "Job" && !live.status) this.#broken(`${object} was deleted while it ran`);
    if (object.startsWith("settings-") && this.#appPods.has(Number(object.slice(9)))) {
      this.#broken(`${object} was deleted from under its pods`);
    }
    if (object === "operator" && cluster.get(at("ConfigMap", "resource"))?.metadata.deletionTimestamp) {
      this.#broken("the operator went before its resource");
    }
    if (object !== "resource") return;
    this.#world.later(this.#world.dice.span(100, 3 * MINUTE_MS), () => {
      if (cluster.get(at("ConfigMap", object))) cluster.put(at("ConfigMap", object), { metadata: { finalizers: [] } });
    });
  }

  #reconcileLater(written, what: string): void {
    const place = at(written.kind, written.metadata.name);
    const { uid, generation } = written.metadata;
    this.#world.later(this.#world.dice.span(100, 90 * SECOND_MS), () => {
      const live = this.#cluster.get(place);
      if (live?.metadata.uid !== uid || live.metadata.generation !== generation) return;
      const hasFailed = live.spec.template.spec.containers[0].args?.[0] === "true";
      const type = live.kind === "Job" ? (hasFailed ? "Failed" : "Complete") : "Available";
      const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
      this.#world.trace(`WORLD has ${what} ${type} on ${this.#name}`);
      this.#cluster.put(place, {
        status: { observedGeneration: generation, ...counts, conditions: [{ type, status: "True" }] },
      });
      if (!hasFailed) this.#done.add(what);
      if (place.name === "app")
        for (const number of this.#appPods) if (number !== numberOf(live)) this.#appPods.delete(number);
    });
  }
}
