import { setTimeout as sleep } from "node:timers/promises";
import { type EventDetail, type HubIdentity, MAX_IDENTITIES_PER_EVENT } from "../shared/api/events.ts";
import { backOff } from "./backoff.ts";
import type { Log } from "./log.ts";

/** Sends events in one call, and returns for each the reason that it failed, if it did. */
export type Publish = (details: EventDetail[]) => Promise<(string | undefined)[]>;

/** Long enough for the objects of one `kubectl apply` to share an event. */
const GATHER_MS = 10;

/** PutEvents takes ten, but only six full events of the longest names fit in 256 KiB. */
const EVENTS_PER_CALL = 6;

/** Queues each object once until the bus accepts it, so memory during an outage is bounded by the number of objects. */
export class Outbox {
  readonly #waiting = new Map<string, HubIdentity>();
  #heartbeat: EventDetail["heartbeat"];
  #draining: Promise<void> | undefined;
  readonly #options: { publish: Publish; log: Log; firstBackoffMs: number; signal: AbortSignal };

  constructor(options: { publish: Publish; log: Log; firstBackoffMs: number; signal: AbortSignal }) {
    this.#options = options;
  }

  /** Whether the bus has taken everything that was added. */
  get isEmpty(): boolean {
    return this.#draining === undefined;
  }

  add(identity: HubIdentity): void {
    this.#waiting.set(`${identity.kind}/${identity.namespace}/${identity.name}`, identity);
    this.#draining ??= this.#drain();
  }

  beat(droppedEdits: number): void {
    this.#heartbeat = { droppedEdits: droppedEdits + (this.#heartbeat?.droppedEdits ?? 0) };
    this.#draining ??= this.#drain();
  }

  /** After the signal has aborted, this gives up at the first failure. The next start forwards everything again. */
  async flushed(): Promise<void> {
    await this.#draining;
  }

  async #drain(): Promise<void> {
    const { firstBackoffMs, signal } = this.#options;
    await sleep(GATHER_MS);
    for (let failures = 0; this.#waiting.size > 0 || this.#heartbeat; ) {
      if (await this.#send(this.#takeEvents())) failures = 0;
      else if (signal.aborted) break;
      else await backOff(firstBackoffMs, failures++, signal);
    }
    this.#draining = undefined;
  }

  /** Taken out before the call, so that an edit during the call is forwarded again. */
  #takeEvents(): EventDetail[] {
    const events: EventDetail[] = [];
    while (events.length < EVENTS_PER_CALL && (this.#waiting.size > 0 || this.#heartbeat)) {
      const taken = this.#waiting.entries().take(MAX_IDENTITIES_PER_EVENT).toArray();
      for (const [key] of taken) this.#waiting.delete(key);
      events.push({ format: 1, changed: taken.map(([, identity]) => identity), heartbeat: this.#heartbeat });
      this.#heartbeat = undefined;
    }
    return events;
  }

  async #send(events: EventDetail[]): Promise<boolean> {
    const { publish, log } = this.#options;
    const reasons = await publish(events).catch((error) => events.map(() => String(error)));
    const failed = events.filter((_, index) => reasons[index] !== undefined);
    for (const { changed, heartbeat } of failed) {
      for (const identity of changed) this.add(identity);
      if (heartbeat) this.beat(heartbeat.droppedEdits);
    }
    const cause = reasons.find((reason) => reason !== undefined);
    if (cause !== undefined) log("warn", "The bus did not take every event", { failed: failed.length, cause });
    return failed.length === 0;
  }
}
