import { getField, isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import { type KubeApi, type KubeRequest, NoResponseError } from "./api.ts";

const PAGE_SIZE = 500;
const META = "g=meta.k8s.io;v=v1";
export const METADATA_ONLY = `application/json;as=PartialObjectMetadata;${META},application/json`;
const METADATA_ONLY_LIST = `application/json;as=PartialObjectMetadataList;${META},application/json`;

export type ManagedFields = {
  manager: string;
  operation: "Apply" | "Update";
  apiVersion: string;
  fieldsType: string;
  fieldsV1?: JsonObject;
  subresource?: string;
  time?: string;
};

export type Metadata = {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  deletionTimestamp?: string;
  finalizers?: string[];
  ownerReferences?: { uid: string }[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  managedFields?: ManagedFields[];
};

export type LiveObject = JsonObject & { metadata: Metadata };

export interface Status {
  reason?: string;
  message?: string;
  details?: {
    name?: string;
    group?: string;
    kind?: string;
    causes?: { reason?: string; field?: string; message?: string }[];
  };
}

const RBAC_REFUSAL =
  /^[\w.-]+(?: "[^"]*")? is forbidden: User "[^"]*" cannot \w+ resource "[^"]*" in API group "[^"]*" (?:in the namespace "[^"]*"|at the cluster scope)/;

/** The RBAC denial, which names the account and the missing permission. It quotes nothing from the request's body. */
export const missingRight = ({ message }: Status): string | undefined => RBAC_REFUSAL.exec(String(message))?.[0];

/** The API server returned an error status. Its text may quote a secret, so it is in `status` and never in `message`. */
export class ApiStatusError extends Error {
  readonly code: number;
  readonly #status: Status;

  constructor({ method, path }: KubeRequest, code: number, body: Json) {
    const status = typeof body === "object" && body !== null ? (body as Status) : {};
    const right = code === 403 ? missingRight(status) : undefined;
    super(`${method} ${path} answered ${code}${right ? `: ${right}` : ""}`);
    this.code = code;
    this.#status = status;
  }

  get status(): Status {
    return this.#status;
  }
}

export const hasStatus = (error: unknown, code: number): error is ApiStatusError =>
  error instanceof ApiStatusError && error.code === code;

/** A deletion answers with the object, or with a Status. */
function isObjectAnswer(body: JsonObject): boolean {
  if (body.kind === "Status") return body.status === "Success";
  return typeof body.kind === "string" && typeof valueAt(body, ["metadata", "name"]) === "string";
}

/** A proxy can answer 200 too, so a success counts only if its body has the shape that the API server would give it. */
export async function send<T = LiveObject>(
  api: KubeApi,
  request: KubeRequest,
  isExpected: (body: JsonObject) => boolean = isObjectAnswer,
): Promise<T> {
  const { status, body } = await api.request(request);
  if (status >= 300) throw new ApiStatusError(request, status, body);
  if (isJsonObject(body) && isExpected(body)) return body as T;
  throw new NoResponseError(
    `${request.method} ${request.path} was answered by something other than the API server. Check the address, and any proxy on the way.`,
  );
}

/** Any other 404 is about something else: a version that is not served, or a cluster that a proxy does not know. */
function saysObjectIsGone({ reason, details }: Status, path: string): boolean {
  if (reason !== "NotFound" || typeof details?.name !== "string") return false;
  const name = `/${encodeURIComponent(details.name)}`;
  const isOfGroup = !details.group || path.startsWith(`/apis/${details.group}/`);
  return isOfGroup && (path.endsWith(name) || path.endsWith(`${name}/status`));
}

/** Returns undefined only when the API server says that this very object does not exist. */
export async function sendIfPresent(api: KubeApi, request: KubeRequest): Promise<LiveObject | undefined> {
  try {
    return await send(api, request);
  } catch (error) {
    if (hasStatus(error, 404) && saysObjectIsGone(error.status, request.path)) return undefined;
    throw error;
  }
}

export function read(api: KubeApi, path: string, isMetadataOnly = false): Promise<LiveObject | undefined> {
  return sendIfPresent(api, { method: "GET", path, accept: isMetadataOnly ? METADATA_ONLY : undefined });
}

export interface ListOptions {
  labelSelector?: string;
  fieldSelector?: string;
  isMetadataOnly?: boolean;
}

interface Page {
  items: LiveObject[] | null;
  /** The server counts what remains only for a list without a selector. */
  metadata: { continue?: string; remainingItemCount?: number };
}

const isPage = (body: JsonObject): boolean =>
  isJsonObject(getField(body, "metadata")) && (body.items === null || Array.isArray(body.items));

export async function* listPages(
  api: KubeApi,
  path: string,
  { labelSelector, fieldSelector, isMetadataOnly }: ListOptions,
): AsyncGenerator<Page> {
  let next: string | undefined;
  do {
    const query = {
      limit: String(PAGE_SIZE),
      ...(labelSelector && { labelSelector }),
      ...(fieldSelector && { fieldSelector }),
      ...(next && { continue: next }),
    };
    const request = { method: "GET", path, query, accept: isMetadataOnly ? METADATA_ONLY_LIST : undefined } as const;
    const page = await send<Page>(api, request, isPage);
    next = page.metadata.continue;
    yield page;
  } while (next);
}

export async function list(api: KubeApi, path: string, options: ListOptions = {}): Promise<LiveObject[]> {
  return (await Array.fromAsync(listPages(api, path, options))).flatMap(({ items }) => items ?? []);
}

/** Escapes a name. `.` and `..` cannot be escaped, and no object has such a name. */
export function segment(name: string): string {
  if (name === "" || name === "." || name === "..") throw new Error(`"${name}" is not a valid name`);
  return encodeURIComponent(name);
}
