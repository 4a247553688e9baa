import jsonPatch, { type Operation } from "fast-json-patch";
import { type JsonObject, parseJson, stringifyJson } from "../../../shared/json/json.ts";
import type { KubeApi, KubeRequest, KubeResponse } from "../../../shared/kubernetes/api.ts";
import type { LiveObject, Metadata } from "../../../shared/kubernetes/resources.ts";
import { applied, isSame, mergePatched, updated } from "./field-ownership.ts";

const SERVED: Record<string, string[]> = {
  v1: ["Namespace", "ConfigMap", "Secret", "Service", "ServiceAccount", "Pod"],
  "batch/v1": ["Job"],
  "apps/v1": ["Deployment"],
  "apiextensions.k8s.io/v1": ["CustomResourceDefinition"],
  "hashgate.dev/v1alpha1": ["Bundle", "BundleSet", "Spoke", "SpokeSet", "DeliveryWindow", "SpokeGrant"],
  "cluster.x-k8s.io/v1beta1": ["Cluster"],
};
const CLUSTER_SCOPED = new Set(["Namespace", "CustomResourceDefinition"]);
const PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:(?:\/namespaces\/([^/]+))??\/([^/]+)(?:\/([^/]+)(\/status)?)?)?$/;
const NOT_SERVED: KubeResponse = { status: 404, body: "404 page not found\n" };

const groups = Object.keys(SERVED)
  .filter((groupVersion) => groupVersion !== "v1")
  .map((groupVersion) => ({ name: groupVersion.split("/")[0], versions: [{ groupVersion }] }));
const GROUPS: KubeResponse = { status: 200, body: { kind: "APIGroupList", groups } };

export interface Place {
  kind: string;
  namespace?: string;
  name: string;
}

const pluralOf = (kind: string): string => `${kind.toLowerCase()}s`;
const keyOf = ({ kind, namespace = "", name }: Place): string => `${kind}/${namespace}/${name}`;
const apiVersionOf = (kind: string) => Object.keys(SERVED).find((version) => SERVED[version]?.includes(kind)) ?? "";

export function pathOf({ kind, namespace, name }: Place): string {
  const root = apiVersionOf(kind) === "v1" ? "/api/v1" : `/apis/${apiVersionOf(kind)}`;
  return `${root}${namespace ? `/namespaces/${namespace}` : ""}/${pluralOf(kind)}${name && `/${name}`}`;
}

function failure(code: number, reason: string, { kind, name }: Place): KubeResponse {
  const details = { name, kind: pluralOf(kind) };
  return { status: code, body: { kind: "Status", status: "Failure", message: reason, reason, details, code } };
}

function isSelected(selector: string, { labels = {} }: Metadata): boolean {
  return selector.split(",").every((term) => {
    if (!/^[\w./-]*(=[\w.-]*)?$/.test(term)) throw new Error(`The stand-in does not model the selector ${term}.`);
    const [key = "", value] = term.split("=");
    return !key || (value === undefined ? key in labels : labels[key] === value);
  });
}

const shown = (object: LiveObject, { accept }: KubeRequest): JsonObject =>
  accept?.includes("PartialObjectMetadata")
    ? { apiVersion: "meta.k8s.io/v1", kind: "PartialObjectMetadata", metadata: object.metadata }
    : object;

const isStale = (expected: Partial<Metadata> = {}, { uid, resourceVersion }: Metadata): boolean =>
  (expected.uid ?? uid) !== uid || (expected.resourceVersion ?? resourceVersion) !== resourceVersion;

/**
 * An API server in memory, for faults and scale: no defaults, validation, admission or watches.
 * test/integration/stand-ins.test.ts holds it to a real one. Stored objects are never changed in place.
 */
export class MemoryCluster implements KubeApi {
  /** Called just after each change. */
  onChange: (place: Place, before: LiveObject | undefined, after: LiveObject | undefined) => void = () => {};
  /** Whether a deleted Namespace goes at once with all that is in it, as it soon does where controllers run. */
  emptiesNamespaces = false;
  readonly #objects = new Map<string, LiveObject>();
  readonly #id: string;
  #version = 100;

  /** `id` makes its UIDs differ from other clusters'. */
  constructor(id: string) {
    this.#id = id;
    for (const name of ["kube-system", "default"]) this.put({ kind: "Namespace", name }, {});
  }

  get(place: Place): LiveObject | undefined {
    return this.#objects.get(keyOf(place));
  }

  all(kind: string): LiveObject[] {
    return [...this.#objects.values()].filter((object) => object.kind === kind);
  }

  /** Takes on the other cluster's objects, and stays a cluster of its own. */
  copyFrom(other: MemoryCluster): void {
    for (const [key, object] of other.#objects) if (!this.#objects.has(key)) this.#objects.set(key, object);
    this.#version = Math.max(this.#version, other.#version);
  }

  backUp(): Map<string, LiveObject> {
    return new Map(this.#objects);
  }

  /** As a restore of etcd does: objects get their old versions back, and no watch tells of it. */
  restore(backup: Map<string, LiveObject>): void {
    this.#objects.clear();
    for (const [key, object] of backup) this.#objects.set(key, object);
  }

  /** Somebody else's write: it creates the object, or replaces the top-level fields and metadata that are given. */
  put(place: Place, fields: JsonObject, manager = "somebody"): void {
    const live = this.get(place);
    const metadata = { ...live?.metadata, ...(fields.metadata as JsonObject) };
    this.#store(place, updated(live, mergePatched({}, { ...live, ...fields, metadata }) as LiveObject, manager));
  }

  delete(place: Place, preconditions?: Partial<Metadata>): KubeResponse {
    const live = this.get(place);
    if (!live) return failure(404, "NotFound", place);
    if (isStale(preconditions, live.metadata)) return failure(409, "Conflict", place);
    return this.#store(place, { ...live, metadata: { deletionTimestamp: "2026-01-01T00:00:00Z", ...live.metadata } });
  }

  async request(request: KubeRequest): Promise<KubeResponse> {
    const [, core, grouped, namespace, plural, name, status] = PATH.exec(request.path) ?? [];
    if (request.path === "/apis") return GROUPS;
    if (request.path === "/api") return { status: 200, body: { kind: "APIVersions", versions: ["v1"] } };
    if (request.path === "/version") return { status: 200, body: { gitVersion: "v1.34.3" } };
    const groupVersion = core ?? grouped ?? "";
    const kinds = SERVED[groupVersion];
    if (kinds && !plural) {
      const resources = kinds.map((kind) => ({ name: pluralOf(kind), kind, namespaced: !CLUSTER_SCOPED.has(kind) }));
      return { status: 200, body: { kind: "APIResourceList", groupVersion, resources } };
    }
    const kind = kinds?.find((candidate) => pluralOf(candidate) === plural);
    if (!kind) return NOT_SERVED;
    const body = parseJson(stringifyJson(request.body ?? {})) as LiveObject;
    const place = { kind, namespace, name: name ? decodeURIComponent(name) : body.metadata?.name };
    if (request.method === "GET" && !name) return this.#list(place, request);
    if (request.method === "DELETE") return this.delete(place, body.preconditions as Partial<Metadata>);
    if (request.method === "POST") return this.#create(place, body, request);
    if (request.contentType === "application/apply-patch+yaml") return this.#apply(place, body, request);
    const live = this.get(place);
    if (!live) return failure(404, "NotFound", place);
    if (request.method === "GET") return { status: 200, body: shown(live, request) };
    if (request.method === "PUT") return this.#replace(place, live, body, request);
    return status ? this.#patchStatus(place, live, body) : this.#mergePatch(place, live, body, request);
  }

  async close(): Promise<void> {}

  #list({ kind, namespace }: Place, request: KubeRequest): KubeResponse {
    const { labelSelector = "", limit = "Infinity", continue: after = "" } = request.query ?? {};
    const prefix = namespace ? `${kind}/${namespace}/` : `${kind}/`;
    const found = [...this.#objects]
      .filter(([key, { metadata }]) => key.startsWith(prefix) && key > after && isSelected(labelSelector, metadata))
      .sort(([a], [b]) => (a < b ? -1 : 1));
    const page = found.slice(0, Number(limit));
    const next: JsonObject = page.length < found.length ? { continue: page.at(-1)?.[0] ?? "" } : {};
    const items = page.map(([, object]) => shown(object, request));
    return { status: 200, body: { metadata: { resourceVersion: `${this.#version}`, ...next }, items } };
  }

  #create(place: Place, body: LiveObject, { query }: KubeRequest): KubeResponse {
    if (this.get(place)) return failure(409, "AlreadyExists", place);
    return this.#store(place, updated(undefined, body, query?.fieldManager ?? "unknown"), query?.dryRun);
  }

  /** For a kind with a status subresource, as all of hashgate's have or could. */
  #replace(place: Place, live: LiveObject, body: LiveObject, { query }: KubeRequest): KubeResponse {
    if (isStale(body.metadata, live.metadata)) return failure(409, "Conflict", place);
    const after = { ...body, ...(live.status && { status: live.status }) };
    return this.#store(place, updated(live, after, query?.fieldManager ?? "unknown"), query?.dryRun);
  }

  #apply(place: Place, body: LiveObject, request: KubeRequest): KubeResponse {
    const { query } = request;
    const live = this.get(place);
    if (live ? isStale(body.metadata, live.metadata) : body.metadata.uid) return failure(409, "Conflict", place);
    const answer = this.#store(place, applied(live, body, query?.fieldManager ?? "unknown"), query?.dryRun);
    return answer.status < 300 ? { ...answer, body: shown(answer.body as LiveObject, request) } : answer;
  }

  #mergePatch(place: Place, live: LiveObject, patch: LiveObject, { method, contentType, query }: KubeRequest) {
    if (contentType !== "application/merge-patch+json")
      throw new Error(`The stand-in does not model ${method} ${contentType}.`);
    if (isStale(patch.metadata, live.metadata)) return failure(409, "Conflict", place);
    const after = mergePatched(live, patch) as LiveObject;
    const added = after.metadata.finalizers?.some((finalizer) => !live.metadata.finalizers?.includes(finalizer));
    if (added && live.metadata.deletionTimestamp) return failure(422, "Invalid", place);
    return this.#store(place, updated(live, after, query?.fieldManager ?? "unknown"), query?.dryRun);
  }

  #patchStatus(place: Place, live: LiveObject, operations: unknown): KubeResponse {
    let status: JsonObject;
    try {
      const patched = jsonPatch.applyPatch(live, operations as Operation[], true, false).newDocument;
      status = patched.status as JsonObject;
    } catch {
      return failure(422, "Invalid", place);
    }
    return this.#store(place, { ...live, status: mergePatched({}, status) });
  }

  #store(place: Place, object: LiveObject, dryRun?: string): KubeResponse {
    const { kind, namespace, name } = place;
    const live = this.get(place);
    const home = namespace && { kind: "Namespace", name: namespace };
    if (home && !this.get(home)) return failure(404, "NotFound", home);
    if (live && isSame(mergePatched({}, live), mergePatched({}, object))) return { status: 200, body: live };
    const resourceVersion = dryRun ? (live?.metadata.resourceVersion ?? "") : `${++this.#version}`;
    const uid = live?.metadata.uid ?? `${this.#id}-${this.#version}`;
    const metadata: Metadata = { ...object.metadata, name, ...(namespace && { namespace }), uid, resourceVersion };
    const isNewGeneration =
      !isSame(live?.spec, object.spec) || live?.metadata.deletionTimestamp !== metadata.deletionTimestamp;
    if (apiVersionOf(kind) !== "v1" && isNewGeneration) metadata.generation = (live?.metadata.generation ?? 0) + 1;
    const stored = { ...object, apiVersion: apiVersionOf(kind), kind, metadata };
    if (dryRun) return { status: live ? 200 : 201, body: stored };
    // Nothing finalizes a Namespace, as on a real server without controllers.
    const isGone =
      metadata.deletionTimestamp && !metadata.finalizers?.length && (kind !== "Namespace" || this.emptiesNamespaces);
    if (isGone) this.#objects.delete(keyOf(place));
    else this.#objects.set(keyOf(place), stored);
    this.onChange(place, live, isGone ? undefined : stored);
    for (const [key, { metadata }] of isGone && kind === "Namespace" ? this.#objects : []) {
      if (metadata.namespace === name) this.#objects.delete(key);
    }
    return { status: live ? 200 : 201, body: stored };
  }
}
