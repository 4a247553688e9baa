import { API_VERSION } from "../shared/api/names.ts";
import { backOff } from "./backoff.ts";
import type { ChangeFilter, HubKind, HubObject, Named } from "./change-filter.ts";
import type { HubReader } from "./hub-reader.ts";
import type { Log } from "./log.ts";

/** Pages are small for kinds whose objects can be a megabyte each, because a whole page is kept in memory. */
const COLLECTIONS: Record<HubKind, { root: string; plural: string; pageSize: number }> = {
  Bundle: { root: `/apis/${API_VERSION}`, plural: "bundles", pageSize: 10 },
  BundleSet: { root: `/apis/${API_VERSION}`, plural: "bundlesets", pageSize: 10 },
  Spoke: { root: `/apis/${API_VERSION}`, plural: "spokes", pageSize: 250 },
  DeliveryWindow: { root: `/apis/${API_VERSION}`, plural: "deliverywindows", pageSize: 250 },
  SpokeGrant: { root: `/apis/${API_VERSION}`, plural: "spokegrants", pageSize: 250 },
  ConfigMap: { root: "/api/v1", plural: "configmaps", pageSize: 5 },
  Secret: { root: "/api/v1", plural: "secrets", pageSize: 5 },
};

export interface WatchTiming {
  /** The hub is asked to end each watch after this long. */
  watchSeconds: number;
  /** How long the hub may take for a page, or overrun a watch, before the connection is considered dead. */
  patienceMs: number;
  firstBackoffMs: number;
}

export interface WatchContext {
  namespace: string;
  hub: HubReader;
  filter: ChangeFilter;
  timing: WatchTiming;
  signal: AbortSignal;
  log: Log;
  forward(changed: Named): void;
  onDropped(): void;
  onWatching(): void;
}

/** How far one watch has got. */
export interface WatchPosition {
  path: string;
  /** Of the last event or list that was handled. */
  resourceVersion: string;
  objects: number;
}

/** Keeps the filter up to date with one kind in one namespace, whatever the hub does. */
export class Watcher {
  isHealthy = false;
  readonly #kind: HubKind;
  readonly #context: WatchContext;
  readonly #path: string;
  readonly #firstList = Promise.withResolvers<void>();
  #failures = 0;
  #version = "0";

  constructor(kind: HubKind, context: WatchContext) {
    this.#kind = kind;
    this.#context = context;
    this.#path = `${COLLECTIONS[kind].root}/namespaces/${context.namespace}/${COLLECTIONS[kind].plural}`;
  }

  get position(): WatchPosition {
    return {
      path: this.#path,
      resourceVersion: this.#version,
      objects: this.#context.filter.namesOf(this.#kind).length,
    };
  }

  /** Settles after the first whole list, or when the watcher stops. */
  get listed(): Promise<void> {
    return this.#firstList.promise;
  }

  /** After any failure it lists again. The filter drops what is unchanged, and this also copes with a restored hub. */
  async run(): Promise<void> {
    const { signal, timing, log } = this.#context;
    while (!signal.aborted) {
      try {
        this.#version = await this.#list();
        this.#firstList.resolve();
        while (!signal.aborted) await this.#watch();
      } catch (error) {
        this.isHealthy = false;
        if (!signal.aborted) log("warn", "Listing again", { path: this.#path, cause: String(error) });
        await backOff(timing.firstBackoffMs, this.#failures++, signal);
      }
    }
    this.#firstList.resolve();
  }

  async #list(): Promise<string> {
    const { hub, filter, timing } = this.#context;
    const missing = new Set(filter.namesOf(this.#kind));
    const query: Record<string, string> = { limit: String(COLLECTIONS[this.#kind].pageSize) };
    for (;;) {
      const { metadata, items } = await this.#within(timing.patienceMs, (end) => hub.page(this.#path, query, end));
      for (const object of items) {
        missing.delete(object.metadata.name);
        this.#take(object.metadata.name, object);
      }
      if (!metadata.continue) {
        for (const name of missing) this.#take(name, undefined);
        return metadata.resourceVersion;
      }
      query.continue = metadata.continue;
    }
  }

  async #watch(): Promise<void> {
    const { timing, signal } = this.#context;
    const startMs = Date.now();
    await this.#within(timing.watchSeconds * 1000 + timing.patienceMs, (end) => this.#follow(end));
    // A proxy that ends every watch at once must not get a tight loop.
    if (Date.now() - startMs < timing.watchSeconds * 100)
      await backOff(timing.firstBackoffMs, this.#failures++, signal);
    else this.#failures = 0;
  }

  async #follow(end: AbortSignal): Promise<void> {
    const { hub, timing, onDropped, onWatching } = this.#context;
    const query = {
      resourceVersion: this.#version,
      allowWatchBookmarks: "true",
      timeoutSeconds: String(timing.watchSeconds),
    };
    const events = await hub.watch(this.#path, query, end);
    this.isHealthy = true;
    onWatching();
    for await (const { type, object } of events) {
      if (type === "ERROR") throw new Error(`the watch ended with ${object.code} ${object.reason}`);
      this.#version = object.metadata.resourceVersion;
      if (type === "BOOKMARK") continue;
      this.#failures = 0;
      if (!this.#take(object.metadata.name, type === "DELETED" ? undefined : object)) onDropped();
    }
  }

  #take(name: string, object: HubObject | undefined): boolean {
    const changes = this.#context.filter.take(this.#kind, name, object);
    for (const changed of changes) this.#context.forward(changed);
    return changes.length > 0;
  }

  async #within<T>(ms: number, read: (end: AbortSignal) => Promise<T>): Promise<T> {
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), ms);
    try {
      return await read(AbortSignal.any([deadline.signal, this.#context.signal]));
    } catch (error) {
      throw deadline.signal.aborted ? new Error(`the hub did not finish within ${ms / 1000} s`) : error;
    } finally {
      clearTimeout(timer);
    }
  }
}
