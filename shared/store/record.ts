import { LRUCache } from "lru-cache";
import pMap from "p-map";
import { hashJson } from "../json/hash.ts";
import { encode } from "../model/format.ts";
import { RECORD_ENTRY_FORMAT, type RecordEntry, type Recorded } from "../model/record.ts";
import { recordPartition } from "./keys.ts";
import { decodeRow, type WriteHooks } from "./row-handle.ts";
import type { Table } from "./storage.ts";

const PARALLEL_WRITES = 8;

const timeKey = (ms: number): string => new Date(ms).toISOString();

/** A namespace's record: one row for each entry, in the order of time. */
export class RecordRows {
  readonly #table: Table;
  readonly #copied = new LRUCache<string, true>({ max: 1000 });

  constructor(table: Table) {
    this.#table = table;
  }

  /** For a row that has `newEntries`. No write replaces or deletes it before those are in the record. */
  hooks<Row extends Recorded>(namespace: string, prepare?: WriteHooks<Row>["prepare"]): WriteHooks<Row> {
    return {
      beforeReplacing: (last) => this.#copy(namespace, last),
      async prepare(last, changed) {
        const next = prepare ? await prepare(last, changed) : changed;
        if (!next.newEntries) return next;
        const fresh = next.newEntries.filter((entry) => !last?.newEntries?.includes(entry));
        return { ...next, newEntries: fresh.length > 0 ? fresh : undefined };
      },
      // The change has been made, so it must not look as if it had failed. The row's next write tries again.
      afterWrite: (written) => this.#copy(namespace, written).catch(() => {}),
    };
  }

  /** Oldest first. It reads only the rows of that time. */
  async between(namespace: string, fromMs: number, untilMs: number): Promise<RecordEntry[]> {
    if (fromMs > untilMs) return [];
    const rows = await this.#table.query(recordPartition(namespace), {
      first: timeKey(fromMs),
      last: timeKey(untilMs + 1),
    });
    return rows.map((row) => decodeRow(RECORD_ENTRY_FORMAT, row));
  }

  async expire(namespace: string, beforeMs: number): Promise<void> {
    const rows = await this.#table.query(recordPartition(namespace), {
      first: "0",
      last: timeKey(beforeMs),
      mayLag: true,
    });
    await pMap(rows, ({ key, stamp }) => this.#table.remove(key, stamp), { concurrency: PARALLEL_WRITES });
  }

  /** An entry's key is made from its content, so copying it twice does no harm. */
  async #copy(namespace: string, { newEntries = [] }: Recorded): Promise<void> {
    const copyOne = async (entry: RecordEntry): Promise<void> => {
      const stamp = hashJson([namespace, entry]).slice(-32);
      if (this.#copied.has(stamp)) return;
      const key = { partition: recordPartition(namespace), sort: `${timeKey(entry.atMs)}#${stamp}` };
      await this.#table.put({ key, stamp, body: encode(RECORD_ENTRY_FORMAT, entry) }, undefined);
      this.#copied.set(stamp, true);
    };
    if (newEntries.length > 0) await pMap(newEntries, copyOne, { concurrency: PARALLEL_WRITES });
  }
}
