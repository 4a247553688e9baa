import { MINUTE_MS, SECOND_MS } from "../../shared/api/units.ts";
import { scopedRollbacks } from "../../shared/rollout/releases/assignments.ts";
import { BrokenPromise } from "./referee.ts";
import type { World } from "./world.ts";

// The Bundle of a ring schedule, its spokes' controllers, and the checks on what each spoke is given.

export const RINGS = "rings";
export const WAVES = { dev: ["s0"], staging: ["s1"], prod: ["p0", "p1", "p2"] };
export const RING_SPOKES = Object.values(WAVES).flat();
export const APP = { kind: "Deployment", namespace: "default", name: "app" };

export const waveOf = (spoke: string): string => Object.keys(WAVES).find((wave) => WAVES[wave].includes(spoke));

/** What a spoke's one Deployment holds. Each part comes another way: by a revision, a rotation, or the Spoke's values. */
export interface Held {
  release: number;
  password: number;
  size: string;
}

export const appText = (release: number, annotations?: object): string =>
  JSON.stringify({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "app", annotations },
    spec: {
      template: {
        spec: {
          containers: [
            {
              name: "app",
              image: `app:${release}`,
              args: ["${hashgate:values.password}", "${hashgate:spoke.values.size}"],
            },
          ],
        },
      },
    },
  });

export function heldIn(live): Held | undefined {
  const { token = "own" } = live?.metadata.annotations ?? {};
  if (!token.startsWith("own")) throw new BrokenPromise(`Values of its own: a spoke was given ${token}`);
  const { image, args } = live?.spec.template.spec.containers[0] ?? {};
  return live && { release: Number(image.split(":")[1]), password: Number(args[0].split(":")[1]), size: args[1] };
}

/** What the operator has asked for, as far as the checks need it. */
export interface RingStory {
  isOneAtATime: boolean;
  /** By release: when it was pushed, and the spokes on which it never becomes healthy. */
  releases: Map<number, { atMs: number; failsOn: string[] }>;
  /** The revisions that prod has been allowed, by an approval or a promotion. */
  allowedInProd: Set<number>;
  /** By spoke: when a rollback that covers it was last asked for, or made automatically. */
  rolledBackMs: Map<string, number>;
  /** Spokes that have been paused or down, and so may have given up their turn. */
  excused: Set<string>;
  /** The freeze on the hub, if it has held since before this release was pushed. No prod spoke may get that or a later one. */
  frozen?: { release: number; untilMs: number };
}

interface SpokeRecord {
  /** Each `Held` that it has had, as JSON. */
  everHeld: Set<string>;
  isHealthy: boolean;
  /** Its last write changed its size, and nothing else. */
  isResized?: boolean;
  /** When its latest lease was taken. An attempt that fails early is recorded by the write that releases the lease. */
  leasedMs?: number;
  /** Its present change: when the worker that began it took the lease, and whether the one before was still open. */
  begun?: { hash: string; sinceMs: number; isMending: boolean };
}

export class RingReferee {
  /** The release in each revision. */
  readonly releaseIn = new Map<number, number>();
  readonly #world: World;
  readonly #story: RingStory;
  readonly #spokes = new Map<string, SpokeRecord>(
    RING_SPOKES.map((name) => [name, { everHeld: new Set(), isHealthy: true }]),
  );
  /** Such as "staging 3": the releases that have been healthy on a spoke of each wave. */
  readonly #proven = new Set<string>();
  /** The freeze of prod that the table holds, and since when it has. */
  #freeze?: { fromMs: number; untilMs: number };
  #lastSerial = 0;

  constructor(world: World, story: RingStory) {
    [this.#world, this.#story] = [world, story];
    for (const name of RING_SPOKES) {
      world.buildCluster(name);
      world.cluster(name).onChange = (_, before, after) => {
        world.referee.changes++;
        if (world.actor && before?.metadata.generation !== after?.metadata.generation)
          this.#onWrite(name, before, after);
      };
    }
    world.table.onPut = (row) => {
      world.referee.onRow(row);
      this.#onRow(row.key.partition.split("#")[0], JSON.parse(row.body).value);
    };
  }

  #onRow(table: string, value): void {
    const { nowMs } = this.#world.clock;
    if (table === "pause") {
      const rule = value.windows[0]?.rule;
      const freeze = rule?.from && { fromMs: Math.max(nowMs, Date.parse(rule.from)), untilMs: Date.parse(rule.until) };
      if (freeze?.untilMs !== this.#freeze?.untilMs) this.#freeze = freeze;
    }
    if (table === "deliveries") {
      const { spoke, change, lease, lastError } = value;
      const record = this.#spokes.get(spoke);
      record.leasedMs = lease?.sinceMs ?? record.leasedMs;
      // While the render function cannot run, a change has a stand-in for its hash. With the real one it is the same change.
      const hadStandIn =
        lastError?.kind === "Transient" &&
        lastError.reason === "RenderFailed" &&
        lastError.intent.hash === record.begun?.hash;
      if (!change?.isBegun) record.begun = undefined;
      else if (hadStandIn && record.begun) record.begun.hash = change.hash;
      else if (record.begun?.hash !== change.hash) {
        record.begun = { hash: change.hash, sinceMs: record.leasedMs ?? nowMs, isMending: record.begun !== undefined };
      }
      if (lastError || value.lateWriteUntilMs) this.#story.excused.add(spoke);
    }
    if (table === "bundles") this.#onBundle(value);
  }

  #onBundle(bundle): void {
    const [newest] = bundle.history;
    const { rolledBackMs } = this.#story;
    const isNew = (serial: number) => serial > this.#lastSerial;
    if (newest && !this.releaseIn.has(newest.number)) {
      this.releaseIn.set(
        newest.number,
        newest.rollback ? this.releaseIn.get(newest.rollback.to) : Number(newest.sourceRef),
      );
      if (newest.rollback) for (const spoke of RING_SPOKES) rolledBackMs.set(spoke, this.#world.clock.nowMs);
    }
    for (const { wave, spoke, revision } of scopedRollbacks(bundle).filter((each) => isNew(each.revision.serial))) {
      this.#world.trace(`rollback of ${wave ?? spoke} to revision ${revision.number}`);
      for (const name of WAVES[wave] ?? [spoke]) rolledBackMs.set(name, this.#world.clock.nowMs);
    }
    this.#lastSerial = bundle.lastSerial;
  }

  #isBad(spoke: string, { release, size }: Held): boolean {
    return size.startsWith("bad") || this.#story.releases.get(release).failsOn.includes(spoke);
  }

  #onWrite(spoke: string, liveBefore, liveAfter): void {
    const world = this.#world;
    const [before, after, record] = [heldIn(liveBefore), heldIn(liveAfter), this.#spokes.get(spoke)];
    const what = `${world.actor.name} wrote ${JSON.stringify(after)} on ${spoke}`;
    world.trace(what);
    const broken = (promise: string, why: string | false) => why && world.referee.broken(promise, `${what}, ${why}`);
    if (!after) return void broken("Never deletes on doubt", "though every release has the Deployment");
    broken("Never backwards", before && this.#whyBackwards(spoke, before, after));
    broken("Only a rollout opens a wave", this.#whyUnopened(spoke, after));
    broken("Paced", this.#whyUnpaced(spoke, before, after));
    broken("Windows", this.#whyFrozen(spoke, after));
    record.everHeld.add(JSON.stringify(after));
    record.isResized = record.isHealthy && !record.begun?.isMending && before?.release === after.release;
    record.isHealthy = false;
    if (!this.#isBad(spoke, after)) this.#becomeHealthy(spoke, liveAfter.metadata.generation, after);
  }

  #becomeHealthy(spoke: string, generation: number, { release }: Held): void {
    const world = this.#world;
    world.clock.after(world.dice.span(SECOND_MS, MINUTE_MS), () => {
      if (world.cluster(spoke).get(APP).metadata.generation !== generation) return;
      const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
      world.cluster(spoke).put(APP, {
        status: { observedGeneration: generation, ...counts, conditions: [{ type: "Available", status: "True" }] },
      });
      this.#spokes.get(spoke).isHealthy = true;
      this.#proven.add(`${waveOf(spoke)} ${release}`);
    });
  }

  #whyBackwards(spoke: string, before: Held, after: Held): string | false {
    if (after.password < before.password) return `which had password ${before.password}`;
    const isRolledBack = (this.#story.rolledBackMs.get(spoke) ?? 0) >= this.#story.releases.get(before.release).atMs;
    return after.release < before.release && !isRolledBack && `which had release ${before.release}, with no rollback`;
  }

  #whyUnopened(spoke: string, { release }: Held): string | false {
    const names = Object.keys(WAVES);
    const unproven = names
      .slice(0, names.indexOf(waveOf(spoke)))
      .find((wave) => !this.#proven.has(`${wave} ${release}`));
    if (unproven) return `though that was never healthy in ${unproven}`;
    const isAllowed = [...this.#story.allowedInProd].some((revision) => this.releaseIn.get(revision) === release);
    return waveOf(spoke) === "prod" && !isAllowed && "though nobody approved or promoted that";
  }

  /** A healthy spoke waits while another is changing, and for good once the same change has failed on one. */
  #whyUnpaced(spoke: string, before: Held | undefined, after: Held): string | false {
    const { isOneAtATime, excused, rolledBackMs } = this.#story;
    if (!isOneAtATime || this.#spokes.get(spoke).begun?.isMending || excused.has(spoke)) return false;
    for (const other of WAVES[waveOf(spoke)].filter((name) => name !== spoke && !excused.has(name))) {
      const [held, record] = [heldIn(this.#world.cluster(other).get(APP)), this.#spokes.get(other)];
      if (record.isHealthy) continue;
      // A spoke that has failed needs no turn, and may have got its fix just after this one was given a turn.
      if (!this.#isBad(other, held) && !record.begun?.isMending) return `while ${other} was changing`;
      if (!this.#isBad(other, held)) continue;
      const isSameRelease = held.release === after.release && before?.release !== after.release;
      if (isSameRelease && !held.size.startsWith("bad") && rolledBackMs.size === 0) {
        return `though that has failed on ${other}`;
      }
      const isSameEdit = held.size.startsWith("bad") && held.size === after.size && before?.size !== after.size;
      if (isSameEdit && before?.release === after.release && record.isResized) {
        return `though that edit has failed on ${other}`;
      }
    }
    return false;
  }

  #whyFrozen(spoke: string, held: Held): string | false {
    const { frozen } = this.#story;
    const isPushedIntoFreeze = held.release >= frozen?.release && this.#world.clock.nowMs < frozen.untilMs;
    if (waveOf(spoke) === "prod" && isPushedIntoFreeze) return "which was pushed during a freeze";
    const { begun, everHeld } = this.#spokes.get(spoke);
    const [freeze, { nowMs }] = [this.#freeze, this.#world.clock];
    if (waveOf(spoke) !== "prod" || !freeze || nowMs >= freeze.untilMs) return false;
    const isReturn = everHeld.has(JSON.stringify(held)) && this.#story.rolledBackMs.has(spoke);
    return !isReturn && (begun?.sinceMs ?? 0) > freeze.fromMs && "in a change that began during a freeze";
  }
}
