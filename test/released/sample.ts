import { gunzipSync } from "node:zlib";
import { readable, saveRecorded } from "./fixtures.ts";
import { objectRecord, rowRecord, type StoredRecord } from "./places.ts";

// Picks a few small records, out of all that some code writes, that together hold every variant which it wrote.

type OnRecord = (record: StoredRecord) => void;

const unpacked = (key: string, gzip: Uint8Array) => objectRecord(key, gunzipSync(gzip).toString());

export function watchCalls(prototype: object, method: string, watch: (...args) => void): void {
  const original = prototype[method];
  prototype[method] = function (...args) {
    watch(...args);
    return original.apply(this, args);
  };
}

export function watchMemory({ MemoryTable, MemoryBucket }, onRecord: OnRecord): void {
  watchCalls(MemoryTable.prototype, "put", ({ key, body }) => onRecord(rowRecord(key.partition, key.sort, body)));
  for (const method of ["put", "create"])
    watchCalls(MemoryBucket.prototype, method, (key, gzip) => onRecord(unpacked(key, gzip)));
}

export function watchRunner({ services }, onRecord: OnRecord): void {
  function watchRequests(name: string, watch: (request) => void): void {
    const answer = services.get(name);
    services.set(name, (request) => {
      watch(request);
      return answer(request);
    });
  }
  watchRequests("dynamodb", ({ target, body }) => {
    if (target !== "PutItem") return;
    const { Item } = JSON.parse(body);
    onRecord(rowRecord(Item.pk.S, Item.sk.S, Item.body.S));
  });
  watchRequests("s3", ({ incoming, url, body }) => {
    if (incoming.method === "PUT") onRecord(unpacked(decodeURIComponent(url.pathname).replace(/^\/[^/]+\//, ""), body));
  });
}

export class Sample {
  /** For each set of variants, the smallest record that was seen to hold it. */
  readonly #candidates = new Map<string, { record: StoredRecord; adds: Set<string> }>();
  readonly #variantsOf: (record: StoredRecord) => Set<string>;

  constructor(variantsOf: (record: StoredRecord) => Set<string>) {
    this.#variantsOf = variantsOf;
  }

  consider(record: StoredRecord): void {
    const adds = this.#variantsOf(record);
    const key = [...adds].sort().join();
    const rival = this.#candidates.get(key)?.record;
    if (!rival || record.text.length < rival.text.length) this.#candidates.set(key, { record, adds });
  }

  /** Takes the record that adds the most for its size, until none adds anything. */
  pick(): StoredRecord[] {
    const picked = [];
    let held = new Set<string>();
    const worth = ({ record, adds }) => adds.difference(held).size / record.text.length;
    for (;;) {
      const rated = [...this.#candidates.values()].map((candidate) => ({ ...candidate, worth: worth(candidate) }));
      const [best] = rated.sort((a, b) => b.worth - a.worth);
      if (!best?.worth) return picked.sort((a, b) => a.formatName.localeCompare(b.formatName));
      picked.push(best.record);
      held = held.union(best.adds);
    }
  }
}

export function saveSample(folder: string, records: StoredRecord[]): void {
  saveRecorded(
    folder,
    "sample",
    records.map(({ place, formatName, text }) => [place, formatName, readable(text)]),
  );
}
