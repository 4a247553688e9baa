import type { Json } from "../json/json.ts";

export const CONNECT_TIMEOUT_MS = 5000;
export const REQUEST_TIMEOUT_MS = 30_000;
export const MAX_RESPONSE_BYTES = 128 * 1024 * 1024;
/** By default Node tries a host's next address after 250 ms, which is too short for a cluster on another continent. */
export const DUAL_STACK = { autoSelectFamily: true, autoSelectFamilyAttemptTimeout: 2000 };

/** An API server's URL and its CA certificate in PEM. */
export interface Endpoint {
  server: string;
  ca: string;
}

export interface KubeRequest {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Already escaped, without the query. */
  path: string;
  query?: Record<string, string>;
  body?: Json;
  /** Default: application/json. */
  contentType?: string;
  /** Default: application/json. */
  accept?: string;
  /** The user to impersonate. */
  asUser?: string;
  /** Default: 30 seconds. */
  timeoutMs?: number;
}

export interface KubeResponse {
  status: number;
  /** The text itself when the answer is not JSON. */
  body: Json;
  /** The texts of its Warning headers. */
  warnings?: string[];
}

/** One connection to an API server. It returns every HTTP status, but first retries a 429 as Retry-After asks. */
export interface KubeApi {
  /** @throws NoResponseError */
  request(request: KubeRequest): Promise<KubeResponse>;
  close(): Promise<void>;
  /** For an EKS cluster, the endpoint in use. */
  readonly endpoint?: Endpoint;
}

/** The server could not be reached, or did not answer in time. A write may still have landed. */
export class NoResponseError extends Error {}

/** The credentials are unusable or not allowed. The message says why, and never quotes them. */
export class AccessRefused extends Error {}

/** AWS throttled the sign-in, so the cluster was not contacted. This does not mean that the cluster is unreachable. */
export class SignInThrottled extends Error {}
