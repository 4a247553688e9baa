import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import type { Dispatcher } from "undici";
import { errorMessage } from "../api/error-message.ts";
import { type Json, parseJson, stringifyJson } from "../json/json.ts";
import {
  type KubeApi,
  type KubeRequest,
  type KubeResponse,
  MAX_RESPONSE_BYTES,
  NoResponseError,
  REQUEST_TIMEOUT_MS,
} from "./api.ts";
import type { ClusterAccess } from "./kubeconfig.ts";
import { type Transport, transportFor } from "./transport.ts";

const USER_AGENT = "hashgate/0.1";
const MAX_GOAWAY_RETRIES = 3;
const MAX_THROTTLED_RETRIES = 5;
const DEFAULT_RETRY_AFTER_MS = 1000;

interface RawResponse {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  text: string;
}

function bodyText({ headers }: Omit<RawResponse, "text">, bytes: Buffer): string {
  const isPacked = headers["content-encoding"] === "gzip";
  return (isPacked ? gunzipSync(bytes, { maxOutputLength: MAX_RESPONSE_BYTES }) : bytes).toString();
}

function exchange(transport: Transport, options: Dispatcher.DispatchOptions, timeoutMs: number): Promise<RawResponse> {
  const { promise, resolve, reject } = Promise.withResolvers<RawResponse>();
  const chunks: Buffer[] = [];
  let head: Omit<RawResponse, "text"> = { status: 0, headers: {} };
  let started: Dispatcher.DispatchController | undefined;
  let timeout: Error | undefined;
  const timer = setTimeout(() => {
    timeout = new Error(`timed out after ${Math.round(timeoutMs / 100) / 10} s`);
    reject(timeout);
    started?.abort(timeout);
  }, timeoutMs);
  transport.dispatch(options, {
    onRequestStart(controller) {
      started = controller;
      // A write that has timed out must not be sent later.
      if (timeout) controller.abort(timeout);
    },
    onResponseStart(_, status, headers) {
      head = { status, headers };
    },
    onResponseData: (_, chunk) => void chunks.push(chunk),
    onResponseEnd: () => resolve(Promise.try(() => ({ ...head, text: bodyText(head, Buffer.concat(chunks)) }))),
    onResponseError: (_, error) => reject(error),
  });
  return promise.finally(() => clearTimeout(timer));
}

function parseBody({ status, headers, text }: RawResponse): Json {
  if (!text || !String(headers["content-type"]).includes("json")) return text;
  try {
    return parseJson(text);
  } catch {
    if (status >= 300) return text;
    // A truncated list must not be treated as complete. The parser's own message would quote the text.
    throw new Error("the answer was cut short, or is not the JSON that it claims to be");
  }
}

/** Each is written as `299 - "text"`, and several may have been joined into one header. */
function warningsIn({ headers: { warning } }: RawResponse): string[] | undefined {
  if (!warning) return undefined;
  return [...String(warning).matchAll(/299 \S+ "((?:\\.|[^"\\])*)"/g)].map(([, text = ""]) =>
    text.replace(/\\(.)/g, "$1"),
  );
}

function retryAfterMs({ headers }: RawResponse): number {
  const seconds = Number(headers["retry-after"]);
  return seconds >= 0 ? seconds * 1000 : DEFAULT_RETRY_AFTER_MS;
}

/**
 * API servers send GOAWAY at random to spread load. undici raises this error only for a request that the server did not
 * process, so a retry is safe. undici itself retries only once.
 */
async function exchangeUntilTaken(
  transport: Transport,
  options: Dispatcher.DispatchOptions,
  deadlineMs: number,
): Promise<RawResponse> {
  for (let retries = 0; ; retries++) {
    try {
      return await exchange(transport, options, deadlineMs - Date.now());
    } catch (error) {
      const wasNotTaken = errorMessage(error).endsWith('"GOAWAY" frame received with code 0');
      if (!wasNotTaken || retries === MAX_GOAWAY_RETRIES) throw error;
    }
  }
}

async function send(transport: Transport, options: Dispatcher.DispatchOptions, ms: number): Promise<KubeResponse> {
  const deadlineMs = Date.now() + ms;
  for (let retries = 0; ; retries++) {
    const answer = await exchangeUntilTaken(transport, options, deadlineMs);
    const canRetry = answer.status === 429 && retries < MAX_THROTTLED_RETRIES;
    if (!canRetry || Date.now() + retryAfterMs(answer) >= deadlineMs) {
      return { status: answer.status, body: parseBody(answer), warnings: warningsIn(answer) };
    }
    await sleep(retryAfterMs(answer));
  }
}

/** A distinct capitalisation of the header name for each number: the number's 1 bits select the capital letters. */
function spelling(name: string, number: number): string {
  let place = 0;
  return name
    .toLowerCase()
    .replace(/[a-z]/g, (letter) => (Math.floor(number / 2 ** place++) % 2 === 1 ? letter.toUpperCase() : letter));
}

/**
 * Over HTTP/2 undici joins a header's values with commas, so the API server would read several groups as one. It does
 * not join headers whose names differ in case, and still sends them under the same name.
 */
function separateHeaders(headers: ClusterAccess["headers"] = {}): Record<string, string> {
  const entries = Object.entries(headers).flatMap(([name, values]) =>
    [values].flat().map((value, index) => [spelling(name, index), value]),
  );
  return Object.fromEntries(entries);
}

function headersFor(request: KubeRequest): Record<string, string> {
  const headers: Record<string, string> = { "user-agent": USER_AGENT, accept: request.accept ?? "application/json" };
  if (request.asUser) headers["impersonate-user"] = request.asUser;
  if (request.body !== undefined) headers["content-type"] = request.contentType ?? "application/json";
  return headers;
}

/** Where requests go, and what they say of who sends them. */
export interface Route {
  transport: Transport | Promise<Transport>;
  /** May end in a path. */
  server: string;
  /** For messages. */
  name: string;
  /** `timeoutMs` is how long the request will be waited for. */
  headers(timeoutMs: number): Promise<Record<string, string>> | Record<string, string>;
}

export function apiOver({ transport, server, name, headers }: Route): KubeApi {
  const { origin, pathname } = new URL(server);
  const prefix = pathname.replace(/\/$/, "");
  return {
    async request(request) {
      const { timeoutMs = REQUEST_TIMEOUT_MS } = request;
      const query = request.query ? new URLSearchParams(request.query).toString() : "";
      const options = {
        origin,
        method: request.method,
        path: `${prefix}${request.path}${query && "?"}${query}`,
        headers: { ...(await headers(timeoutMs)), ...headersFor(request) },
        body: request.body === undefined ? null : stringifyJson(request.body),
      };
      return send(await transport, options, timeoutMs).catch((cause) => {
        throw new NoResponseError(`No answer from ${name}: ${cause.message || cause.code}`, { cause });
      });
    },
    // A graceful close would wait for a server that hangs.
    close: async () => void (await (await transport).destroy()),
  };
}

/** A connection that the first request opens: HTTP/2 if the server offers it. @throws AccessRefused */
export function connect(access: ClusterAccess): KubeApi {
  const { host } = new URL(access.server);
  return apiOver({
    transport: transportFor(access),
    server: access.server,
    name: access.proxyUrl ? `${host} through the proxy ${new URL(access.proxyUrl).host}` : host,
    async headers() {
      const token = typeof access.token === "function" ? await access.token() : access.token;
      return { ...separateHeaders(access.headers), ...(token && { authorization: `Bearer ${token}` }) };
    },
  });
}
