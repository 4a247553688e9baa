import { randomUUID } from "node:crypto";
import pMap from "p-map";
import { API_VERSION, GROUP, PLAIN_CHUNK_LABEL } from "../../shared/api/names.ts";
import { HOUR_MS } from "../../shared/api/units.ts";
import { hashJson } from "../../shared/json/hash.ts";
import type { JsonObject } from "../../shared/json/json.ts";
import { valueAt } from "../../shared/json/pointer.ts";
import { ask, type HubSession } from "../hub/requests.ts";
import { type Chunk, isChunkName, saltedChunk } from "./pack.ts";
import { sourceNames } from "./proposal.ts";

const CHUNK_LABEL = `${GROUP}/chunk-of`;
const CLAIM_ANNOTATION = `${GROUP}/claimed-by`;
const SALT_ANNOTATION = `${GROUP}/salt`;
const METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const CONCURRENCY = { concurrency: 4 };
const RESOURCES = { ConfigMap: "configmaps", Secret: "secrets" } as const;

type Resource = (typeof RESOURCES)[Chunk["kind"]];

interface StoredChunk {
  resource: Resource;
  metadata: {
    name: string;
    uid: string;
    resourceVersion: string;
    creationTimestamp: string;
    annotations?: Record<string, string>;
    ownerReferences?: { uid: string }[];
  };
}

export function chunkManifest({ name, kind, isSecret, files }: Chunk, label = "", more: JsonObject = {}): JsonObject {
  const data = Object.fromEntries([...files].map(([key, gzip]) => [key, gzip.toString("base64")]));
  const labels = { [CHUNK_LABEL]: label, ...(kind === "Secret" && !isSecret && { [PLAIN_CHUNK_LABEL]: "true" }) };
  return {
    apiVersion: "v1",
    kind,
    metadata: { name, labels, ...more },
    immutable: true,
    [kind === "Secret" ? "data" : "binaryData"]: data,
  };
}

const uidOf = (bundle: JsonObject): string => String(valueAt(bundle, ["metadata", "uid"]));

/**
 * One Bundle's chunks on the hub. Two pushes at once are safe because of the order of their steps:
 * - To clean up, a push lists the chunks, reads the Bundle, and deletes the unused ones with a version precondition.
 * - After it has switched the Bundle, a push claims each chunk that it reuses, by writing an annotation.
 * So either the delete fails its precondition, or the claim gets a 404 and creates the chunk again.
 *
 * The Bundle owns its chunks, so the hub's garbage collector deletes them with it.
 */
export class StoredChunks {
  readonly #hub: HubSession;
  readonly #bundle: string;
  readonly #label: string;
  #listed: StoredChunk[] = [];
  readonly #unlisted = new Set<Resource>();
  #salt: string = randomUUID();

  constructor(hub: HubSession, bundle: string) {
    this.#hub = hub;
    this.#bundle = bundle;
    this.#label = bundle.length <= 63 ? bundle : hashJson(bundle).slice(-63);
  }

  /** Call this first. A push that stores no Secrets needs no permission to list them. */
  async list(): Promise<void> {
    const query = { labelSelector: `${CHUNK_LABEL}=${this.#label}` };
    const lists = await pMap(Object.values(RESOURCES), async (resource) => {
      const { status, body } = await ask(this.#hub, { method: "GET", resource, query, accept: METADATA_ONLY }, [403]);
      if (status === 403) this.#unlisted.add(resource);
      const { items } = body as { items?: Pick<StoredChunk, "metadata">[] | null };
      return (items ?? []).map(({ metadata }) => ({ resource, metadata }));
    });
    this.#listed = lists.flat().filter(({ metadata }) => isChunkName(metadata.name, this.#bundle));
  }

  /** Gives the chunks their final names. It reuses the current salt, so that repeating a push writes nothing. */
  named(chunks: Chunk[], existing: JsonObject | undefined): Chunk[] {
    if (this.#unlisted.has("secrets") && chunks.some(({ kind }) => kind === "Secret"))
      throw new Error(`This push stores Secrets, so you need the right to list secrets in ${this.#hub.namespace}.`);
    const used = sourceNames(existing);
    const salts = this.#listed.flatMap(({ metadata: { name, annotations } }) =>
      used.includes(name) ? (annotations?.[SALT_ANNOTATION] ?? []) : [],
    );
    this.#salt = salts[0] ?? this.#salt;
    return chunks.map((chunk) => saltedChunk(this.#bundle, chunk, this.#salt));
  }

  /** Stores those that are not listed, and returns the names of the ones that it made itself. */
  async store(chunks: Chunk[], owner: JsonObject | undefined): Promise<string[]> {
    const missing = chunks.filter(({ name }) => !this.#listed.some(({ metadata }) => metadata.name === name));
    const create = async (chunk: Chunk): Promise<string[]> => ((await this.#create(chunk, owner)) ? [chunk.name] : []);
    return (await pMap(missing, create, CONCURRENCY)).flat();
  }

  async claim(chunks: Chunk[], owner: JsonObject): Promise<void> {
    const metadata = { annotations: { [CLAIM_ANNOTATION]: randomUUID() }, ownerReferences: this.#references(owner) };
    for (const chunk of chunks) {
      if (!(await this.#patch(RESOURCES[chunk.kind], chunk.name, metadata))) await this.#create(chunk, owner);
    }
  }

  /** Makes the Bundle the owner of chunks stored before it existed, or for an earlier Bundle of the same name. */
  async adopt(owner: JsonObject): Promise<void> {
    for (const { resource, metadata } of this.#listed) {
      if (metadata.ownerReferences?.some(({ uid }) => uid === uidOf(owner))) continue;
      await this.#patch(resource, metadata.name, { ownerReferences: this.#references(owner) });
    }
  }

  /** An unused chunk that we did not replace may belong to a push in progress, so it is kept for an hour. */
  async removeUnused(pushed: Chunk[], replaced: string[], readUsed: () => Promise<string[]>): Promise<void> {
    const isPushed = (name: string): boolean => pushed.some((chunk) => chunk.name === name);
    const candidates = this.#listed.filter(
      ({ metadata: { name, creationTimestamp } }) =>
        !isPushed(name) && (replaced.includes(name) || Date.now() - Date.parse(creationTimestamp) > HOUR_MS),
    );
    const unseen = replaced.filter(
      (name) =>
        isChunkName(name, this.#bundle) &&
        !isPushed(name) &&
        !this.#listed.some(({ metadata }) => metadata.name === name),
    );
    const isHidden = unseen.length > 0 && this.#unlisted.size > 0;
    if (candidates.length === 0 && !isHidden) return;
    const used = await readUsed();
    const remove = ({ resource, metadata: { name, uid, resourceVersion } }: StoredChunk): Promise<unknown> =>
      ask(
        this.#hub,
        { method: "DELETE", resource, name, body: { preconditions: { uid, resourceVersion } } },
        [404, 409],
      );
    const unused = candidates.filter(({ metadata }) => !used.includes(metadata.name));
    await pMap(unused, remove, { ...CONCURRENCY, stopOnError: false }).catch((error: AggregateError) =>
      Promise.reject(error.errors[0]),
    );
    if (isHidden && unseen.some((name) => !used.includes(name)))
      throw new Error(`You may not list ${[...this.#unlisted].join(" or ")}.`);
  }

  #references(owner: JsonObject): JsonObject[] {
    return [{ apiVersion: API_VERSION, kind: "Bundle", name: this.#bundle, uid: uidOf(owner) }];
  }

  /** False if the chunk is gone. */
  async #patch(resource: Resource, name: string, metadata: JsonObject): Promise<boolean> {
    const patch = { resource, name, body: { metadata }, contentType: "application/merge-patch+json" } as const;
    return (await ask(this.#hub, { method: "PATCH", ...patch }, [404])).status !== 404;
  }

  async #create(chunk: Chunk, owner: JsonObject | undefined): Promise<boolean> {
    const body = chunkManifest(chunk, this.#label, {
      ...(chunk.kind === "Secret" && { annotations: { [SALT_ANNOTATION]: this.#salt } }),
      ...(owner && { ownerReferences: this.#references(owner) }),
    });
    return (await ask(this.#hub, { method: "POST", resource: RESOURCES[chunk.kind], body }, [409])).status !== 409;
  }
}
