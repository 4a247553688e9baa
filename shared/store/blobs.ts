import { gunzipSync, gzipSync } from "node:zlib";
import { decode, encode, type Format } from "../model/format.ts";
import type { Bucket } from "./storage.ts";

/** The bucket says that it has no object under a key that a row names. */
export class MissingObject extends Error {
  readonly key: string;

  constructor(key: string) {
    super(`${key} is missing from the bucket`);
    this.key = key;
  }
}

/** For a caller that can go on without the object. Any other failure to read it is still thrown. */
export function unlessMissing<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error: unknown) => {
    if (error instanceof MissingObject) return undefined;
    throw error;
  });
}

/** Records in the bucket, each as gzip of its format's JSON. */
export class Blobs {
  readonly bucket: Bucket;

  constructor(bucket: Bucket) {
    this.bucket = bucket;
  }

  put<T>(key: string, format: Format<T>, value: T): Promise<void> {
    return this.bucket.put(key, gzipSync(encode(format, value)));
  }

  /** The first writer wins. Returns what the key holds. */
  async putOnce<T>(key: string, format: Format<T>, value: T): Promise<T> {
    return (await this.bucket.create(key, gzipSync(encode(format, value)))) ? value : this.require(key, format);
  }

  async get<T>(key: string, format: Format<T>): Promise<T | undefined> {
    const bytes = await this.bucket.get(key);
    return bytes && decode(format, gunzipSync(bytes).toString(), key);
  }

  async require<T>(key: string, format: Format<T>): Promise<T> {
    return decode(format, gunzipSync(await this.bytes(key)).toString(), key);
  }

  async bytes(key: string): Promise<Uint8Array> {
    const bytes = await this.bucket.get(key);
    if (!bytes) throw new MissingObject(key);
    return bytes;
  }
}
