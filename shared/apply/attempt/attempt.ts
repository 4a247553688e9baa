import pMap from "p-map";
import type { HubName } from "../../api/names.ts";
import { SECOND_MS } from "../../api/units.ts";
import { observeHealth } from "../../health/check.ts";
import { type HealthVerdict, worstOf } from "../../health/verdict.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import { ApiStatusError } from "../../kubernetes/resources.ts";
import { objectId } from "../../manifest/identity.ts";
import type { DeliveryError, Handover, JobOutcomes, Write } from "../../model/delivery.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import type { Sequence } from "../../model/sequence.ts";
import type { RenderedObject } from "../../render/object.ts";
import { OutOfTimeError, objectError } from "./errors.ts";
import { sortedById } from "./inventory.ts";
import { possibleIds } from "./order.ts";
import type { ApplyOptions, ApplyRequest, Claim, Claims, Clock, Waiting } from "./request.ts";
import type { VerdictFacts } from "./verdict.ts";

/** Enough for one request to time out, and for the outcome to be recorded. */
const WIND_DOWN_MS = 40 * SECOND_MS;
const PARALLEL_REQUESTS = 12;

/** The working state of one call of the engine. */
export class Attempt {
  readonly cluster: Cluster;
  readonly bundle: HubName;
  readonly options: ApplyOptions;
  readonly claims: Claims;
  readonly clock: Clock;
  /** By object id. */
  readonly inventory: Map<string, InventoryEntry>;
  readonly writes: Write[] = [];
  readonly errors: DeliveryError[] = [];
  /** By the name of the Bundle that is to take an object. */
  readonly handovers = new Map<string, Handover>();
  /** The API server's message for each rejected object. It may quote a secret, so it is searched but never shown. */
  readonly rejections: { object: RenderedObject; text: string }[] = [];
  sequence: Sequence | undefined;
  jobOutcomes: JobOutcomes;
  wait: Waiting | undefined;
  skippedCount = 0;
  hasUnansweredWrite = false;
  /** The inventory is empty, but every live object is ours and up to date. This happens after the table is lost. */
  isRecovery = false;
  readonly #waitingSinceMs: number | undefined;
  readonly #save: ApplyRequest["saveProgress"];

  constructor(request: ApplyRequest) {
    const { cluster, bundle, options, claims, clock, inventory, sequence, jobOutcomes, saveProgress } = request;
    this.#waitingSinceMs = request.waitingSinceMs;
    this.sequence = sequence;
    this.jobOutcomes = jobOutcomes;
    this.cluster = cluster;
    this.bundle = bundle;
    this.options = options;
    this.claims = claims;
    this.clock = clock;
    this.inventory = new Map(inventory.map((entry) => [objectId(entry), entry]));
    this.#save = saveProgress;
  }

  /** Nothing later in the delivery may be done in this attempt. */
  get isStopped(): boolean {
    return this.errors.length > 0 || this.wait !== undefined;
  }

  get mayHaveLateWrite(): boolean {
    return this.hasUnansweredWrite || this.options.mayHaveLateWrite;
  }

  get verdictFacts(): VerdictFacts {
    const { isForced, isRedelivery } = this.options;
    return { bundle: this.bundle, isForced, isRedelivery, isRecovery: this.isRecovery };
  }

  /** Saves the inventory. Await this before writing any object that has just been marked as pending. */
  saveProgress(): Promise<void> {
    return this.#save(sortedById(this.inventory.values()), this.sequence);
  }

  /** The health of the worst of these objects as they are now. */
  async health(inventory: InventoryEntry[]): Promise<HealthVerdict> {
    const { cluster, bundle, options, clock } = this;
    const nowMs = clock.now();
    // Pods are read for the cause of a problem only after some time of waiting.
    const sinceMs = this.#waitingSinceMs ?? nowMs;
    const soFar = { state: "Progressing", message: "", hash: "", checksHash: "", sinceMs, checkedMs: nowMs } as const;
    const before = { health: soFar, jobOutcomes: this.jobOutcomes };
    const request = { cluster, bundle, inventory, policy: options.health, hash: "", before, nowMs, mayWrite: true };
    const { verdicts, jobOutcomes } = await observeHealth(request);
    this.jobOutcomes = jobOutcomes;
    return worstOf(verdicts) ?? { state: "Healthy", message: "" };
  }

  /** The entries that these objects have so far. */
  entriesOf(objects: RenderedObject[]): InventoryEntry[] {
    return [...possibleIds(objects.map(({ ref }) => ref))].flatMap((id) => this.inventory.get(id) ?? []);
  }

  /** Records what went wrong with one object. An error that concerns the whole delivery is thrown again. */
  fail(object: RenderedObject, cause: unknown, { mayBeTransient = false } = {}): void {
    const error = objectError(object.id, cause, object);
    this.errors.push(mayBeTransient && error.reason === "Rejected" ? { ...error, kind: "Transient" } : error);
    if (cause instanceof ApiStatusError) this.rejections.push({ object, text: cause.status.message ?? "" });
  }

  noteHandover({ bundle, claimHash }: Claim): void {
    this.handovers.set(bundle.name, { bundle: bundle.name, claimHash });
  }

  /** Wraps every write, so that none starts too close to the deadline and an unanswered one is recorded. */
  async write<T>(send: () => Promise<T>): Promise<T> {
    if (this.clock.now() > this.clock.deadlineMs - WIND_DOWN_MS) throw new OutOfTimeError();
    try {
      return await send();
    } catch (error) {
      // A 502 or 504 may come from a proxy, while the API server is still at work.
      const isDefinite = error instanceof ApiStatusError && error.code !== 502 && error.code !== 504;
      if (!isDefinite) this.hasUnansweredWrite = true;
      throw error;
    }
  }
}

/** Runs tasks in parallel. If one throws, it waits for those that have begun, so that no write outlives the attempt. */
export async function inParallel<T>(items: T[], task: (item: T) => Promise<void>): Promise<void> {
  const errors: unknown[] = [];
  const run = async (item: T): Promise<void> => {
    if (errors.length === 0) await task(item).catch((error: unknown) => errors.push(error));
  };
  await pMap(items, run, { concurrency: PARALLEL_REQUESTS });
  if (errors.length > 0) throw errors[0];
}
