import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { MIB } from "../manifest/limits.ts";
import { decode, encode, type Format } from "../model/format.ts";
import type { Row, RowKey, Table } from "./storage.ts";

const MAX_WRITE_ATTEMPTS = 20;

/** Returns the new value, `null` to delete the row, or `undefined` to leave it. It is called again after a conflict. */
type Change<T> = (current: T | undefined) => T | null | undefined;

export interface WriteHooks<T> {
  /** Before a row is overwritten or deleted. */
  beforeReplacing?(last: T): Promise<void>;
  /** Returns the value that is then written. */
  prepare?(last: T | undefined, next: T): Promise<T>;
  afterWrite?(written: T): Promise<void>;
}

/** By stamp. Workers and steps read the same rows again and again, and checking a row costs more than reading it. */
const lastDecoded = new LRUCache<string, { body: string; value: unknown }>({
  maxSize: 8 * MIB,
  sizeCalculation: ({ body }) => body.length,
});

/** Readers of one row may share the value, so it must not be changed in place. */
export function decodeRow<T>(format: Format<T>, { key, stamp, body }: Row): T {
  const known = lastDecoded.get(stamp);
  if (known?.body === body) return known.value as T;
  const value = decode(format, body, `${key.partition} ${key.sort}`);
  lastDecoded.set(stamp, { body, value });
  return value;
}

/** Reads and updates one row. It remembers what it last saw, so a series of updates needs no reads in between. */
export class RowHandle<T> {
  readonly #table: Table;
  readonly #key: RowKey;
  readonly #format: Format<T>;
  readonly #hooks: WriteHooks<T>;
  #hasRead = false;
  #seen: { value: T; stamp: string } | undefined;

  constructor(table: Table, key: RowKey, format: Format<T>, hooks: WriteHooks<T> = {}) {
    this.#hooks = hooks;
    this.#table = table;
    this.#key = key;
    this.#format = format;
  }

  /** The value as last read or written, without asking the table. */
  get last(): T | undefined {
    return this.#seen?.value;
  }

  async read(): Promise<T | undefined> {
    return this.preload(await this.#table.get(this.#key)).last;
  }

  /** Takes the result of a read that the caller made, such as one of a batch. */
  preload(row: Row | undefined): this {
    this.#seen = row && { value: decodeRow(this.#format, row), stamp: row.stamp };
    this.#hasRead = true;
    return this;
  }

  /** Compare-and-set, retried on conflict. Returns whether anything was written. */
  async update(change: Change<T>): Promise<boolean> {
    for (let attempt = 0; attempt < MAX_WRITE_ATTEMPTS; attempt++) {
      if (attempt > 0 || !this.#hasRead) await this.read();
      const next = change(this.last);
      if (next === undefined) return false;
      if (await this.#write(next)) return true;
    }
    throw new Error(`the row ${this.#key.partition} ${this.#key.sort} kept changing`);
  }

  /** Writes, or with `null` deletes, only if nobody has written the row since it was last read. */
  updateIfUnchanged(value: T | null): Promise<boolean> {
    return this.#write(value);
  }

  async #write(changed: T | null): Promise<boolean> {
    const expected = this.#seen?.stamp;
    const { beforeReplacing, prepare, afterWrite } = this.#hooks;
    if (beforeReplacing && this.last !== undefined) await beforeReplacing(this.last);
    const value = changed !== null && prepare ? await prepare(this.last, changed) : changed;
    const stamp = randomUUID();
    const isWritten =
      value === null
        ? expected === undefined || (await this.#table.remove(this.#key, expected))
        : await this.#table.put({ key: this.#key, stamp, body: encode(this.#format, value) }, expected);
    if (isWritten) this.#seen = value === null ? undefined : { value, stamp };
    if (isWritten && afterWrite && value !== null) await afterWrite(value);
    return isWritten;
  }
}
