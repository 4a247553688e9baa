import { LRUCache } from "lru-cache";
import type { AgentKeys } from "../api/agents.ts";
import type { HubName } from "../api/names.ts";
import { MINUTE_MS } from "../api/units.ts";
import { hashJson, hashPieces } from "../json/hash.ts";
import { packContent, unpackContent } from "../model/content-bytes.ts";
import type { Format } from "../model/format.ts";
import { INVENTORY_FORMAT, type InventoryEntry } from "../model/inventory.ts";
import type { RevisionRef } from "../model/revision.ts";
import { AGENT_KEYS_FORMAT, FOLLOWED_FORMAT, KUBECONFIG_FORMAT } from "../model/small-records.ts";
import { FORMER_SPOKE_FORMAT, type SpokeState } from "../model/spoke.ts";
import type { Content } from "../render/content.ts";
import { memoryFor, sizeOf } from "../render/size.ts";
import type { FollowedValues } from "../render/values.ts";
import { Blobs } from "./blobs.ts";
import { expiringAfter } from "./expiry.ts";
import * as keys from "./keys.ts";

const CACHE_BYTES = 96 * 1024 * 1024;
const ASSUMED_BYTES = 64 * 1024;

/** The bucket's objects that never change under their key, each read once by a process. */
export class CachedBlobs extends Blobs {
  /** Concurrent reads of one key share a request. */
  readonly #immutable = new LRUCache<string, Promise<unknown>>({ maxSize: CACHE_BYTES, max: 500 });
  /** Most spokes of a batch store the same inventory, and it is written once. */
  readonly #recentWrites = new LRUCache<string, Promise<void>>({ max: 500, ...expiringAfter(MINUTE_MS) });
  /** Kept apart, so that rounds which are over do not push revisions out. */
  readonly #rounds = new LRUCache<string, object>({ max: 4 });

  /** The Spoke as it was when it had this `spokeHash`. */
  async formerSpoke(spoke: SpokeState, hash: string): Promise<SpokeState> {
    const key = keys.formerSpokeKey(spoke.namespace, hash);
    const former = await this.#cached(key, () => this.require(key, FORMER_SPOKE_FORMAT));
    return { ...spoke, capabilities: undefined, ...former };
  }

  content({ key, sizeBytes }: RevisionRef): Promise<Content> {
    const read = async (): Promise<Content> => this.#rememberContent(key, unpackContent(await this.bytes(key), key));
    return this.#cached(key, read, sizeBytes);
  }

  async followedValues(key: string | undefined): Promise<FollowedValues | undefined> {
    return key === undefined ? undefined : this.#cached(key, () => this.require(key, FOLLOWED_FORMAT));
  }

  /** Returns the key. It has a nonce and no hash, which would let a reader of the table test guesses at a secret. */
  async putFollowedValues(bundle: HubName, serial: number, nonce: string, values: FollowedValues): Promise<string> {
    const key = keys.blobKey(bundle, "values", serial, nonce);
    await this.put(key, FOLLOWED_FORMAT, values);
    this.#remember(key, Promise.resolve(values));
    return key;
  }

  async putContent(bundle: HubName, number: number, content: Content): Promise<RevisionRef> {
    const bytes = packContent(content);
    // Keyed by its bytes, because two spellings of the same meaning share `content.hash`.
    const key = keys.blobKey(bundle, "revisions", number, hashPieces([bytes]));
    await this.bucket.put(key, bytes);
    this.#rememberContent(key, content);
    return { number, key, hash: content.hash, sizeBytes: sizeOf(content).bytes };
  }

  inventory(key: string): Promise<InventoryEntry[]> {
    return this.#cached(key, () => this.require(key, INVENTORY_FORMAT));
  }

  /**
   * Returns the key. `lastRevision` must have been read under the delivery's lease, or garbage collection may take it.
   * A recheck may be meant to repair the object, so it never relies on a write from before that recheck.
   */
  async putInventory(
    bundle: HubName,
    lastRevision: number,
    entries: InventoryEntry[],
    recheckId = "",
  ): Promise<string> {
    const key = keys.blobKey(bundle, "inventories", lastRevision, hashJson(entries));
    const writeId = `${key} ${recheckId}`;
    const writing = this.#recentWrites.get(writeId) ?? this.put(key, INVENTORY_FORMAT, entries);
    if (!this.#recentWrites.has(writeId)) this.#recentWrites.set(writeId, writing);
    await writing.catch((error: unknown) => {
      this.#recentWrites.delete(writeId);
      throw error;
    });
    this.#remember(key, Promise.resolve(entries));
    return key;
  }

  kubeconfig(key: string): Promise<string> {
    return this.#cached(key, () => this.require(key, KUBECONFIG_FORMAT));
  }

  agentKeys(key: string): Promise<AgentKeys> {
    return this.#cached(key, () => this.require(key, AGENT_KEYS_FORMAT));
  }

  /** Every batch needs the round, which lists all of its spokes, so a process decodes it once. */
  async round<T extends object>(key: string, format: Format<T>): Promise<T> {
    const round = (this.#rounds.get(key) as T | undefined) ?? (await this.require(key, format));
    this.#rounds.set(key, round);
    return round;
  }

  async #cached<T>(key: string, read: () => Promise<T>, sizeBytes?: number): Promise<T> {
    const reading = this.#immutable.get(key) ?? this.#remember(key, read(), sizeBytes);
    try {
      return (await reading) as T;
    } catch (error) {
      this.#immutable.delete(key);
      throw error;
    }
  }

  /** Manifests of many small values take far more memory than their size says. */
  #rememberContent(key: string, content: Content): Content {
    this.#remember(key, Promise.resolve(content), memoryFor(sizeOf(content)));
    return content;
  }

  #remember(key: string, value: Promise<unknown>, sizeBytes = ASSUMED_BYTES): Promise<unknown> {
    this.#immutable.set(key, value, { size: Math.min(sizeBytes, CACHE_BYTES * 0.9) | 0 });
    return value;
  }
}
