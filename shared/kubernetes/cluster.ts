import { FIELD_MANAGER } from "../api/names.ts";
import type { Json, JsonObject } from "../json/json.ts";
import { apiGroup, groupKind, objectId } from "../manifest/identity.ts";
import {
  AccessRefused,
  type Endpoint,
  type KubeApi,
  type KubeRequest,
  type KubeResponse,
  NoResponseError,
} from "./api.ts";
import type { ServedApis } from "./capabilities.ts";
import { type Address, collectionPath, Discovery, objectPath } from "./discovery.ts";
import { type Found, findByList, findByName } from "./find.ts";
import {
  type ApiStatusError,
  hasStatus,
  type ListOptions,
  type LiveObject,
  listPages,
  type ManagedFields,
  METADATA_ONLY,
  type Metadata,
  read,
  send,
  sendIfPresent,
} from "./resources.ts";

const FIRST_ANSWER_TIMEOUT_MS = 10_000;
/** A webhook may take 30 seconds, and the API server times a write out after 34. Wait for its error, which says why. */
const WRITE_TIMEOUT_MS = 36_000;
const WEBHOOK_TIMED_OUT = /failed calling webhook .*(deadline exceeded|timeout)/is;

export const byKind = <T extends Address>(addresses: T[]): T[][] => [
  ...Map.groupBy(addresses, (address) => `${address.apiVersion} ${groupKind(address)}`).values(),
];

/** An unknown field is refused, as it is in an apply. */
const strictQuery = (isDryRun: boolean): Record<string, string> => ({
  fieldManager: FIELD_MANAGER,
  fieldValidation: "Strict",
  ...(isDryRun && { dryRun: "All" }),
});

function withoutAddress(error: unknown): never {
  if (error instanceof NoResponseError) throw new NoResponseError("No answer from the cluster", { cause: error.cause });
  throw error instanceof AccessRefused ? new AccessRefused("its owner's credentials were refused") : error;
}

/** The verbs that hashgate uses on a spoke. */
export class Cluster {
  readonly #api: KubeApi;
  /** By collection. Waiting for the same webhook to time out again would use up the time that other objects need. */
  readonly #webhookTimeouts = new Map<string, ApiStatusError>();
  readonly discovery: Discovery;

  constructor(api: KubeApi, discovery = new Discovery(api)) {
    this.#api = api;
    this.discovery = discovery;
  }

  /** The same connection, on which every request but discovery impersonates this user, and no error names the address. */
  as(asUser: string): Cluster {
    const close = (): Promise<void> => this.#api.close();
    const request: KubeApi["request"] = (own) => this.#api.request(own).catch(withoutAddress);
    return new Cluster({ request: (own) => request({ ...own, asUser }), close }, new Discovery({ request, close }));
  }

  /** The same connection and discovery, with every other request going through `intercept`. */
  through(intercept: (request: KubeRequest, api: KubeApi) => Promise<KubeResponse>): Cluster {
    const api = this.#api;
    return new Cluster({ request: (request) => intercept(request, api), close: () => api.close() }, this.discovery);
  }

  get endpoint(): Endpoint | undefined {
    return this.#api.endpoint;
  }

  async identify(): Promise<string> {
    const path = "/api/v1/namespaces/kube-system";
    return (await send(this.#api, { method: "GET", path, timeoutMs: FIRST_ANSWER_TIMEOUT_MS })).metadata.uid;
  }

  servedApis(): Promise<ServedApis> {
    return this.discovery.servedApis();
  }

  read(address: Address, isMetadataOnly = false): Promise<LiveObject | undefined> {
    return read(this.#api, objectPath(address), isMetadataOnly);
  }

  /** Lists objects of one kind, and returns the ones that are among `addresses`. */
  list(addresses: Address[], options: ListOptions): Promise<Found> {
    return findByList(this.#api, addresses, options);
  }

  /** The first page of a collection, regardless of owner. */
  async sample(collection: Omit<Address, "name">, options: ListOptions): Promise<LiveObject[]> {
    for await (const { items } of listPages(this.#api, collectionPath(collection), options)) return items ?? [];
    return [];
  }

  /**
   * Reads the metadata of objects of one kind, and returns those that exist by id. `labelSelector` should find most of
   * them. The rest are looked for without it, because an object may exist and lack the label.
   */
  async observe(addresses: Address[], labelSelector: string | undefined): Promise<Map<string, Metadata>> {
    const found = labelSelector
      ? await this.list(addresses, { labelSelector, isMetadataOnly: true })
      : new Map<string, LiveObject>();
    const missing = addresses.filter((address) => !found.has(objectId(address)));
    const unlabelled = await findByName(this.#api, missing);
    return new Map([...found, ...unlabelled].map(([id, { metadata }]) => [id, metadata]));
  }

  /** Every object of a kind, regardless of owner. Only one page is in memory at a time. */
  async *each(collection: Omit<Address, "name">, options: ListOptions = {}): AsyncGenerator<LiveObject> {
    for await (const { items } of listPages(this.#api, collectionPath(collection), options)) yield* items ?? [];
  }

  /** Whether the credentials have this permission. No namespace means cluster-wide, and no target means `*`. */
  async allows(verb: string, target?: Omit<Address, "name">): Promise<boolean> {
    const resourceAttributes = {
      verb,
      group: target ? apiGroup(target.apiVersion) : "*",
      resource: target?.resource ?? "*",
      namespace: target?.namespace ?? "",
    };
    const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    const review = await send<{ status: { allowed?: boolean } }>(
      this.#api,
      { method: "POST", path, body: { spec: { resourceAttributes } } },
      ({ kind }) => kind === "SelfSubjectAccessReview",
    );
    return review.status.allowed === true;
  }

  /** Returns the metadata alone, unless it is a dry run or `isWhole`. */
  async apply(
    address: Address,
    body: JsonObject,
    { isDryRun = false, isWhole = false, manager = FIELD_MANAGER } = {},
  ): Promise<LiveObject> {
    const earlierTimeout = this.#webhookTimeouts.get(collectionPath(address));
    if (earlierTimeout) throw earlierTimeout;
    try {
      return await send(this.#api, {
        method: "PATCH",
        path: objectPath(address),
        query: { fieldManager: manager, force: "true", ...(isDryRun && { dryRun: "All" }) },
        body,
        contentType: "application/apply-patch+yaml",
        accept: isDryRun || isWhole ? undefined : METADATA_ONLY,
        timeoutMs: WRITE_TIMEOUT_MS,
      });
    } catch (error) {
      if (hasStatus(error, 500) && WEBHOOK_TIMED_OUT.test(error.status.message ?? "")) {
        this.#webhookTimeouts.set(collectionPath(address), error);
      }
      throw error;
    }
  }

  async createAsDryRun(address: Address, body: JsonObject): Promise<void> {
    await send(this.#api, {
      method: "POST",
      path: collectionPath(address),
      query: { dryRun: "All" },
      body,
      timeoutMs: WRITE_TIMEOUT_MS,
    });
  }

  /** A plain create, for manifests that server-side apply rejects. */
  create(address: Address, body: JsonObject, { isDryRun = false } = {}): Promise<LiveObject> {
    return send(this.#api, {
      method: "POST",
      path: collectionPath(address),
      query: strictQuery(isDryRun),
      body,
      timeoutMs: WRITE_TIMEOUT_MS,
    });
  }

  /** A merge patch, for edits that server-side apply cannot make. It needs the same RBAC permission as an apply. */
  mergePatch(address: Address, patch: JsonObject, { isDryRun = false } = {}): Promise<LiveObject> {
    return send(this.#api, {
      method: "PATCH",
      path: objectPath(address),
      query: strictQuery(isDryRun),
      body: patch,
      contentType: "application/merge-patch+json",
      timeoutMs: WRITE_TIMEOUT_MS,
    });
  }

  setManagedFields(
    address: Address,
    { resourceVersion }: Metadata,
    managedFields: ManagedFields[],
  ): Promise<LiveObject> {
    return send(this.#api, {
      method: "PATCH",
      path: objectPath(address),
      query: { fieldManager: FIELD_MANAGER },
      body: { metadata: { resourceVersion, managedFields: managedFields as Json } },
      contentType: "application/merge-patch+json",
      timeoutMs: WRITE_TIMEOUT_MS,
    });
  }

  /** Deletes with UID and version preconditions, so it fails with a 409 if the object has changed since it was read. */
  async remove(
    address: Address,
    { uid, resourceVersion }: Metadata,
    propagationPolicy: "Background" | "Orphan" = "Background",
  ): Promise<void> {
    const body = { preconditions: { uid, resourceVersion }, propagationPolicy };
    await sendIfPresent(this.#api, { method: "DELETE", path: objectPath(address), body, timeoutMs: WRITE_TIMEOUT_MS });
  }

  close(): Promise<void> {
    return this.#api.close();
  }
}
