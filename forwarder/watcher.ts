import { backOff } from "./backoff.ts";
import type { HubObject } from "./change-filter.ts";
import type { HubReader } from "./hub-reader.ts";
import type { Log } from "./log.ts";

export interface WatchTiming {
  /** The hub is asked to end each watch after this long. */
  watchSeconds: number;
  /** How long the hub may take for a page, or overrun a watch, before the connection is considered dead. */
  patienceMs: number;
  firstBackoffMs: number;
}

export interface WatchContext {
  hub: HubReader;
  timing: WatchTiming;
  signal: AbortSignal;
  log: Log;
  onDropped(): void;
  onWatching(): void;
}

/** Some objects on the hub, and whoever is told of them. */
export interface Collection {
  /** If there are several, they are versions of one API, and are tried in turn. */
  paths: string[];
  labelSelector?: string;
  /** A whole page is kept in memory. */
  pageSize: number;
  /** Takes in an object's state, or its deletion. Returns whether anything was forwarded. */
  take(name: string, object: HubObject | undefined): boolean;
  names(): string[];
}

/** How far one watch has got. */
export interface WatchPosition {
  path: string;
  /** Of the last event or list that was handled. */
  resourceVersion: string;
  objects: number;
}

/** Follows one collection, whatever the hub does. */
export class Watcher {
  isHealthy = false;
  readonly #collection: Collection;
  readonly #context: WatchContext;
  readonly #firstList = Promise.withResolvers<void>();
  #failures = 0;
  #relists = 0;
  #version = "0";

  constructor(collection: Collection, context: WatchContext) {
    this.#collection = collection;
    this.#context = context;
  }

  get position(): WatchPosition {
    return { path: this.#path, resourceVersion: this.#version, objects: this.#collection.names().length };
  }

  get #path(): string {
    const { paths } = this.#collection;
    return paths[this.#relists % paths.length] as string;
  }

  get #selection(): Record<string, string> {
    const { labelSelector } = this.#collection;
    return labelSelector ? { labelSelector } : {};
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
        this.#relists++;
        await backOff(timing.firstBackoffMs, this.#failures++, signal);
      }
    }
    this.#firstList.resolve();
  }

  async #list(): Promise<string> {
    const { hub, timing } = this.#context;
    const missing = new Set(this.#collection.names());
    const query: Record<string, string> = { ...this.#selection, limit: String(this.#collection.pageSize) };
    for (;;) {
      const { metadata, items } = await this.#within(timing.patienceMs, (end) => hub.page(this.#path, query, end));
      for (const object of items) {
        missing.delete(object.metadata.name);
        this.#collection.take(object.metadata.name, object);
      }
      if (!metadata.continue) {
        for (const name of missing) this.#collection.take(name, undefined);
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
      ...this.#selection,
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
      if (!this.#collection.take(object.metadata.name, type === "DELETED" ? undefined : object)) onDropped();
    }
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
