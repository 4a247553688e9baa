import type { Bucket, Row, RowKey, Table } from "../../../shared/store/storage.ts";

const MAX_ITEM_BYTES = 400 * 1024;

/** Held to DynamoDB's behaviour by test/integration/stand-ins.test.ts. */
export class MemoryTable implements Table {
  /** Called just after each write. */
  onPut: (row: Row) => void = () => {};
  readonly #partitions = new Map<string, Map<string, Row>>();

  /** For a test, which need not wait. */
  peek({ partition, sort }: RowKey): Row | undefined {
    return this.#partitions.get(partition)?.get(sort);
  }

  backUp(): Row[] {
    return [...this.#partitions.values()].flatMap((rows) => [...rows.values()]);
  }

  restore(backup: Row[]): void {
    this.clear();
    for (const [partition, rows] of Map.groupBy(backup, ({ key }) => key.partition)) {
      this.#partitions.set(partition, new Map(rows.map((row) => [row.key.sort, row])));
    }
  }

  clear(): void {
    this.#partitions.clear();
  }

  async get(key: RowKey): Promise<Row | undefined> {
    return this.peek(key);
  }

  async getMany(keys: RowKey[]): Promise<(Row | undefined)[]> {
    return keys.map((key) => this.peek(key));
  }

  async query(partition: string, range?: { first: string; last: string }): Promise<Row[]> {
    return [...(this.#partitions.get(partition)?.values() ?? [])]
      .filter(({ key }) => !range || (key.sort >= range.first && key.sort <= range.last))
      .sort((a, b) => (a.key.sort < b.key.sort ? -1 : 1));
  }

  async put(row: Row, expectedStamp: string | undefined): Promise<boolean> {
    if (Buffer.byteLength(row.body) > MAX_ITEM_BYTES)
      throw new Error("Item size has exceeded the maximum allowed size");
    const stamp = this.peek(row.key)?.stamp;
    if (stamp !== expectedStamp && stamp !== row.stamp) return false;
    const rows = this.#partitions.get(row.key.partition) ?? new Map();
    this.#partitions.set(row.key.partition, rows.set(row.key.sort, row));
    this.onPut(row);
    return true;
  }

  async remove(key: RowKey, expectedStamp: string): Promise<boolean> {
    if ((this.peek(key)?.stamp ?? expectedStamp) !== expectedStamp) return false;
    this.#partitions.get(key.partition)?.delete(key.sort);
    return true;
  }
}

export class MemoryBucket implements Bucket {
  readonly objects = new Map<string, Uint8Array>();

  async get(key: string): Promise<Uint8Array | undefined> {
    return this.objects.get(key);
  }

  async put(key: string, bytes: Uint8Array): Promise<void> {
    this.objects.set(key, bytes);
  }

  async create(key: string, bytes: Uint8Array): Promise<boolean> {
    if (this.objects.has(key)) return false;
    this.objects.set(key, bytes);
    return true;
  }

  async list(prefix: string): Promise<string[]> {
    return [...this.objects.keys()].filter((key) => key.startsWith(prefix)).sort();
  }

  async remove(keys: string[]): Promise<void> {
    for (const key of keys) this.objects.delete(key);
  }
}
