import { setMaxListeners } from "node:events";
import type { HubKind } from "../shared/api/events.ts";
import { API_VERSION } from "../shared/api/names.ts";
import { MINUTE_MS } from "../shared/api/units.ts";
import { ChangeFilter, type HubObject } from "./change-filter.ts";
import { ClusterSources } from "./cluster-sources.ts";
import { type HubAddress, HubReader } from "./hub-reader.ts";
import type { Log } from "./log.ts";
import { Outbox, type Publish } from "./outbox.ts";
import { type WatchContext, Watcher, type WatchPosition, type WatchTiming } from "./watcher.ts";

export type Timing = WatchTiming & { heartbeatMs: number };

const TIMING: Timing = { watchSeconds: 60, patienceMs: 20_000, firstBackoffMs: 200, heartbeatMs: 5 * MINUTE_MS };

/** Pages are small for kinds whose objects can be a megabyte each. */
const PAGE_SIZES: Record<HubKind, number> = {
  Bundle: 10,
  BundleSet: 10,
  Spoke: 250,
  SpokeSet: 250,
  DeliveryWindow: 250,
  SpokeGrant: 250,
  ConfigMap: 5,
  Secret: 5,
};

interface ForwarderOptions {
  hub: HubAddress;
  namespaces: string[];
  publish: Publish;
  log: Log;
  timing?: Timing;
}

/** Lets a caller tell whether every change on the hub so far has reached the bus. */
export interface ForwarderProgress {
  watches: WatchPosition[];
  hasUnsentEvents: boolean;
}

/** Forwards the hub's changes from when it is made until it is stopped. */
export class Forwarder {
  readonly #stopping = new AbortController();
  readonly #watchers: Watcher[] = [];
  readonly #hub: HubReader;
  readonly #outbox: Outbox;
  readonly #timer: NodeJS.Timeout;
  readonly #running: Promise<unknown>;
  #droppedEdits = 0;
  #isBeatDue = true;

  constructor({ hub, namespaces, publish, log, timing = TIMING }: ForwarderOptions) {
    const { signal } = this.#stopping;
    setMaxListeners(0, signal);
    this.#hub = new HubReader(hub);
    this.#outbox = new Outbox({ publish, log, signal, firstBackoffMs: timing.firstBackoffMs });
    this.#timer = setInterval(() => {
      this.#isBeatDue = true;
      this.#beatIfDue();
    }, timing.heartbeatMs);
    this.#running = Promise.all(namespaces.map((namespace) => this.#serve(namespace, timing, log)));
  }

  get isHealthy(): boolean {
    return this.#watchers.every(({ isHealthy }) => isHealthy);
  }

  get progress(): ForwarderProgress {
    return { watches: this.#watchers.map(({ position }) => position), hasUnsentEvents: !this.#outbox.isEmpty };
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    this.#stopping.abort();
    await this.#running;
    this.#hub.close();
    await this.#outbox.flushed();
  }

  async #serve(namespace: string, timing: Timing, log: Log): Promise<void> {
    const context: WatchContext = {
      timing,
      log,
      hub: this.#hub,
      signal: this.#stopping.signal,
      onDropped: () => this.#droppedEdits++,
      onWatching: () => this.#beatIfDue(),
    };
    const filter = new ChangeFilter();
    const clusterSources = new ClusterSources(namespace, context, (name) =>
      this.#outbox.add({ kind: "SpokeSet", namespace, name }),
    );
    const watcherOf = (kind: HubKind): Watcher => {
      const root = kind === "ConfigMap" || kind === "Secret" ? "/api/v1" : `/apis/${API_VERSION}`;
      const take = (name: string, object: HubObject | undefined): boolean => {
        const changes = filter.take(kind, name, object);
        for (const changed of changes) this.#outbox.add({ ...changed, namespace });
        if (kind === "SpokeSet") clusterSources.follow(name, object);
        return changes.length > 0;
      };
      const paths = [`${root}/namespaces/${namespace}/${kind.toLowerCase()}s`];
      return new Watcher({ paths, pageSize: PAGE_SIZES[kind], take, names: () => filter.namesOf(kind) }, context);
    };
    const sources = (["ConfigMap", "Secret"] as const).map(watcherOf);
    const referrers = (["Spoke", "SpokeSet", "SpokeGrant", "BundleSet", "Bundle", "DeliveryWindow"] as const).map(
      watcherOf,
    );
    this.#watchers.push(...sources, ...referrers);
    const running = sources.map((watcher) => watcher.run());
    // List sources first, while nothing refers to them. A start then forwards each Bundle and Spoke, but no source.
    await Promise.all(sources.map(({ listed }) => listed));
    await Promise.all([...running, ...referrers.map((watcher) => watcher.run())]);
    await clusterSources.stopped();
  }

  /** A heartbeat says that changes would be seen, so it waits until every watch is open. */
  #beatIfDue(): void {
    if (!this.#isBeatDue || !this.isHealthy) return;
    this.#outbox.beat(this.#droppedEdits);
    this.#droppedEdits = 0;
    this.#isBeatDue = false;
  }
}
