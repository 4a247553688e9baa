import { gunzipSync, gzipSync } from "node:zlib";
import { LRUCache } from "lru-cache";
import pMap from "p-map";
import { isBundleKey, readBundleKey, rowBodyKey } from "./keys.ts";
import type { Bucket, Row, RowKey, RowRange, Table } from "./storage.ts";

/** DynamoDB takes 400 KiB, keys and attribute names included. */
const MAX_BODY_BYTES = 350 * 1024;
const POINTER_PREFIX = "bucket:";
const MAX_READS = 5;

/**
 * A table in which a Bundle's row may be of any size. The limits of a Bundle's fields multiply to far more than DynamoDB
 * takes, so a body that is too large goes to the bucket, and the row points to it. Compare-and-set is still the table's.
 */
export class TableWithLargeRows implements Table {
  readonly #table: Table;
  readonly #bucket: Bucket;
  /** By a row's stamp, where its body is. */
  readonly #bodyKeys = new LRUCache<string, string>({ max: 100 });

  constructor(table: Table, bucket: Bucket) {
    this.#table = table;
    this.#bucket = bucket;
  }

  async get(key: RowKey): Promise<Row | undefined> {
    return this.#withBody(await this.#table.get(key));
  }

  async getMany(keys: RowKey[]): Promise<(Row | undefined)[]> {
    return this.#withBodies(await this.#table.getMany(keys));
  }

  async query(partition: string, range?: RowRange): Promise<Row[]> {
    const rows = await this.#withBodies(await this.#table.query(partition, range));
    return rows.filter((row) => row !== undefined);
  }

  async put(row: Row, expectedStamp: string | undefined): Promise<boolean> {
    const isLarge = isBundleKey(row.key) && Buffer.byteLength(row.body) > MAX_BODY_BYTES;
    const bodyKey = isLarge ? rowBodyKey(readBundleKey(row.key), Date.now(), row.stamp) : undefined;
    if (bodyKey) {
      await this.#bucket.put(bodyKey, gzipSync(row.body));
      this.#bodyKeys.set(row.stamp, bodyKey);
    }
    const isWritten = await this.#table.put(bodyKey ? { ...row, body: POINTER_PREFIX + bodyKey } : row, expectedStamp);
    const unused = isWritten ? this.#bodyKeys.get(expectedStamp ?? "") : bodyKey;
    // A worker may not delete from the bucket. What stays is collected later.
    if (unused) await this.#bucket.remove([unused]).catch(() => {});
    return isWritten;
  }

  remove(key: RowKey, expectedStamp: string): Promise<boolean> {
    return this.#table.remove(key, expectedStamp);
  }

  async #withBodies(rows: (Row | undefined)[]): Promise<(Row | undefined)[]> {
    return rows.some(isPointer) ? pMap(rows, (row) => this.#withBody(row), { concurrency: 8 }) : rows;
  }

  /** A pointer whose body is lost is returned as it is, and so reads as a damaged row. */
  async #withBody(first: Row | undefined): Promise<Row | undefined> {
    let row = first;
    for (let reads = 0; row && isPointer(row); reads++) {
      if (reads === MAX_READS) throw new Error(`the row ${row.key.partition} ${row.key.sort} kept changing`);
      const bodyKey = row.body.slice(POINTER_PREFIX.length);
      const bytes = await this.#bucket.get(bodyKey);
      if (bytes) {
        this.#bodyKeys.set(row.stamp, bodyKey);
        return { ...row, body: gunzipSync(bytes).toString() };
      }
      // A writer deletes the body that it has replaced.
      const current = await this.#table.get(row.key);
      if (current?.stamp === row.stamp) return row;
      row = current;
    }
    return row;
  }
}

const isPointer = (row: Row | undefined): boolean => row?.body.startsWith(POINTER_PREFIX) ?? false;
