import type { HubName } from "../api/names.ts";
import { hashJson } from "../json/hash.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { DIRECTORY_FORMAT, type DirectoryEntry, watchedBy } from "../model/directory.ts";
import { type Outline, outlineOf } from "../model/outline.ts";
import { decodeListedBundle } from "./bundle-rows.ts";
import { joinedCalls } from "./joined-reads.ts";
import { bundleKey, directoryKey, directoryPartition } from "./keys.ts";
import { decodeRow, RowHandle } from "./row-handle.ts";
import type { Row, Table } from "./storage.ts";

interface Copy {
  /** Of the directory's entry, which was read before the Bundle's row. */
  stamp: string;
  version: number;
  outline?: Outline;
}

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
  readonly #readers = new Map<string, () => Promise<Outline[]>>();

  constructor(table: Table) {
    this.#table = table;
  }

  /** Must have returned before `next` is written. */
  async announce(last: BundleState | undefined, next: BundleState): Promise<void> {
    const { namespace, name } = next;
    const known = new Set(last && watchedBy(last));
    for (const other of new Set(watchedBy(next)).difference(known)) {
      await this.#entry({ namespace, name: other }).update((entry) => merged(entry, { version: 0, watchers: [name] }));
    }
    if (last && hashJson(outlineOf(last)) === hashJson(outlineOf(next))) return;
    await this.#entry(next).update((entry) => merged(entry, { version: next.version, watchers: [] }));
  }

  /** The names of the Bundles that may depend on this one or watch it. */
  async watchersOf(bundle: HubName): Promise<string[]> {
    return (await this.#entry(bundle).read())?.watchers ?? [];
  }

  /**
   * The outline of every Bundle, tombstones included, as current as a read of all their rows. Only rows that have
   * changed since this process last asked are read, and an outline that is unchanged is the same object.
   */
  outlines(namespace: string): Promise<Outline[]> {
    const read = this.#readers.get(namespace) ?? this.#newReader(namespace);
    this.#readers.set(namespace, read);
    return read();
  }

  #newReader(namespace: string): () => Promise<Outline[]> {
    const copies = new Map<string, Copy>();
    const isOutdated = (row: Row): boolean => {
      const copy = copies.get(row.key.sort);
      return copy?.stamp !== row.stamp || copy.version < decodeRow(DIRECTORY_FORMAT, row).version;
    };
    return joinedCalls(async () => {
      const entries = await this.#table.query(directoryPartition(namespace));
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
}
