import pMap from "p-map";
import type { HubName } from "../api/names.ts";
import { hashJson } from "../json/hash.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { DIRECTORY_FORMAT, type DirectoryEntry, EMPTY_ENTRY, outlineOf, watchedBy } from "../model/directory.ts";
import { decodeListedBundle } from "./bundle-rows.ts";
import { joinedCalls } from "./joined-reads.ts";
import { bundleKey, directoryKey, directoryPartition } from "./keys.ts";
import { decodeRow, RowHandle } from "./row-handle.ts";
import type { Row, Table } from "./storage.ts";

/** The entry of this name, which no Bundle can have, says that every Bundle has one. Tables of format 1 have none. */
const COMPLETE = "*";

type AllBundles = { bundles(namespace: string): Promise<BundleState[]> };

interface Copy {
  /** Of the directory's entry, which was read before the Bundle's row. */
  stamp: string;
  version: number;
  outline?: BundleState;
}

const entryIn = (row: Row | undefined): DirectoryEntry => (row ? decodeRow(DIRECTORY_FORMAT, row) : EMPTY_ENTRY);

function merged(entry: DirectoryEntry | undefined, { version, watchers }: DirectoryEntry): DirectoryEntry | undefined {
  const known = new Set(entry?.watchers);
  const added = watchers.filter((name) => !known.has(name));
  if (entry && entry.version >= version && added.length === 0) return undefined;
  return { version: Math.max(entry?.version ?? 0, version), watchers: [...new Set([...known, ...added])] };
}

/**
 * A small row for each Bundle, by which a Bundle learns what it needs of its siblings without reading all their rows.
 * An entry may announce a change that then fails. That costs a needless read, and never hides a change.
 */
export class Directory {
  readonly #table: Table;
  readonly #store: AllBundles;
  readonly #readers = new Map<string, () => Promise<BundleState[]>>();

  constructor(table: Table, store: AllBundles) {
    this.#table = table;
    this.#store = store;
  }

  /** Must have returned before `next` is written. */
  async announce(last: BundleState | undefined, next: BundleState): Promise<void> {
    const { namespace, name } = next;
    const known = new Set(last && watchedBy(last));
    for (const other of new Set(watchedBy(next)).difference(known)) {
      await this.#entry({ namespace, name: other }).update((entry) => merged(entry, { version: 0, watchers: [name] }));
    }
    if (last && hashJson(outlineOf(last)) === hashJson(outlineOf(next))) return;
    const [complete, own] = await this.#readWithMark(next);
    const version = Math.max(next.version, (last?.version ?? 0) + 1);
    await this.#entry(next)
      .preload(own)
      .update((entry) => merged(entry, { version, watchers: [] }));
    if (!complete) await this.complete(namespace, await this.#store.bundles(namespace));
  }

  /** Adds what is missing for these Bundles, which must be all of the namespace's. */
  async complete(namespace: string, bundles: BundleState[]): Promise<void> {
    if (bundles.length === 0) return this.#markComplete(namespace);
    const rows = new Map((await this.#table.query(directoryPartition(namespace))).map((row) => [row.key.sort, row]));
    const links = bundles.flatMap((bundle) => watchedBy(bundle).map((watched) => ({ watched, watcher: bundle.name })));
    const byWatched = Map.groupBy(links, ({ watched }) => watched);
    const add = (name: string): Promise<boolean> => {
      const watchers = byWatched.get(name)?.map(({ watcher }) => watcher) ?? [];
      const row = this.#entry({ namespace, name }).preload(rows.get(name));
      return row.update((entry) => merged(entry, { version: 0, watchers }));
    };
    await pMap(new Set([...bundles.map(({ name }) => name), ...byWatched.keys()]), add, { concurrency: 8 });
    if (!rows.has(COMPLETE)) await this.#markComplete(namespace);
  }

  /** The names of the Bundles that may depend on this one or watch it. */
  async watchersOf(bundle: HubName): Promise<string[]> {
    const [complete, own] = await this.#readWithMark(bundle);
    if (complete) return entryIn(own).watchers;
    const all = await this.#store.bundles(bundle.namespace);
    return all.filter((other) => watchedBy(other).includes(bundle.name)).map(({ name }) => name);
  }

  /**
   * The outline of every Bundle, tombstones included, as current as a read of all their rows. Only rows that have
   * changed since this process last asked are read, and an outline that is unchanged is the same object.
   */
  outlines(namespace: string): Promise<BundleState[]> {
    const read = this.#readers.get(namespace) ?? this.#newReader(namespace);
    this.#readers.set(namespace, read);
    return read();
  }

  #newReader(namespace: string): () => Promise<BundleState[]> {
    const copies = new Map<string, Copy>();
    const isOutdated = (row: Row): boolean => {
      const copy = copies.get(row.key.sort);
      return copy?.stamp !== row.stamp || copy.version < entryIn(row).version;
    };
    return joinedCalls(async () => {
      const rows = await this.#table.query(directoryPartition(namespace));
      const entries = rows.filter(({ key }) => key.sort !== COMPLETE);
      if (entries.length === rows.length) return (await this.#store.bundles(namespace)).map(outlineOf);
      const outdated = entries.filter(isOutdated);
      const keys = outdated.map(({ key }) => bundleKey({ namespace, name: key.sort }));
      const found = keys.length > 0 ? await this.#table.getMany(keys) : [];
      for (const [index, { key, stamp }] of outdated.entries()) {
        const bundle = found[index] && decodeListedBundle(found[index]);
        copies.set(key.sort, { stamp, version: bundle?.version ?? 0, outline: bundle && outlineOf(bundle) });
      }
      return entries.flatMap(({ key }) => copies.get(key.sort)?.outline ?? []);
    });
  }

  #entry(bundle: HubName): RowHandle<DirectoryEntry> {
    return new RowHandle(this.#table, directoryKey(bundle), DIRECTORY_FORMAT);
  }

  #readWithMark(bundle: HubName): Promise<(Row | undefined)[]> {
    return this.#table.getMany([directoryKey({ ...bundle, name: COMPLETE }), directoryKey(bundle)]);
  }

  async #markComplete(namespace: string): Promise<void> {
    await this.#entry({ namespace, name: COMPLETE }).update((entry) => (entry ? undefined : EMPTY_ENTRY));
  }
}
