import { once } from "node:events";
import http, { type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import https from "node:https";
import { errorMessage } from "../../api/error-message.ts";
import { SECOND_MS } from "../../api/units.ts";
import { urlRefusal } from "../../api/urls.ts";
import { MIB } from "../../manifest/limits.ts";

/** A fetch failed. The message reveals no more of a URL than the Bundle does. */
export class FetchError extends Error {}

/** What one hub namespace may reach. */
export interface Reach {
  namespace: string;
  urls: string[];
  ecrToken?(region: string): Promise<string>;
}

export interface HttpRequest {
  method?: string;
  headers?: Record<string, string>;
  body?: Uint8Array;
  /** Sent to that origin, and never to another. */
  authorization?: { origin: string; value: string };
  maxBytes: number;
}

export interface HttpResponse {
  url: URL;
  status: number;
  headers: IncomingHttpHeaders;
  /** The raw bytes. `fetch` would decompress an archive sent with Content-Encoding: gzip, and so change its digest. */
  body: Buffer;
}

const MAX_REDIRECTS = 5;

/** A registry's address counts as an https:// one. */
export function isSameSite(a: string, b: string): boolean {
  const [first, second] = [a, b].map((url) => URL.parse(url.replace(/^oci:/, "https:"))?.origin);
  return first === second;
}

/** Every request to a user-supplied URL goes through here. All requests of one instance share one time limit. */
export class Http {
  readonly reach: Reach;
  readonly #timeMs: number;
  readonly #signal: AbortSignal;

  constructor(reach: Reach, timeMs: number, signal = AbortSignal.timeout(timeMs)) {
    this.reach = reach;
    this.#timeMs = timeMs;
    this.#signal = signal;
  }

  /** Also allows one more URL prefix, which an allowed host cannot be used without. */
  allowing(prefix: string): Http {
    return new Http({ ...this.reach, urls: [...this.reach.urls, prefix] }, this.#timeMs, this.#signal);
  }

  async send(address: string | URL, request: HttpRequest): Promise<HttpResponse> {
    let next = String(address);
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const refusal = urlRefusal(next, this.reach.namespace, this.reach.urls);
      if (refusal) throw new FetchError(redirects > 0 ? `it redirects, and ${refusal}` : refusal);
      const response = await this.#sendOnce(new URL(next), request);
      const { location } = response.headers;
      if (!location || ![301, 302, 303, 307, 308].includes(response.status)) return response;
      next = URL.parse(location, next)?.href ?? "";
    }
    throw new FetchError(`it redirects more than ${MAX_REDIRECTS} times.`);
  }

  async #sendOnce(url: URL, { method, headers, body, authorization, maxBytes }: HttpRequest): Promise<HttpResponse> {
    try {
      const request = (url.protocol === "https:" ? https : http).request(url, {
        method,
        headers: {
          "user-agent": "hashgate",
          ...headers,
          ...(authorization?.origin === url.origin && { authorization: authorization.value }),
        },
        // Use a new connection, because a kept-alive one dies silently while Lambda freezes the function.
        agent: false,
        signal: this.#signal,
      });
      // After the response has begun, the response stream reports the same error.
      request.on("error", () => {});
      const [response] = (await once(request.end(body), "response")) as [IncomingMessage];
      const pieces: Uint8Array[] = [];
      let size = 0;
      for await (const piece of response) {
        size += piece.length;
        if (size > maxBytes) throw new FetchError(`the download passes the limit of ${maxBytes / MIB} MiB.`);
        pieces.push(piece);
      }
      return { url, status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(pieces) };
    } catch (error) {
      if (error instanceof FetchError) throw error;
      if (this.#signal.aborted)
        throw new FetchError(`${url.host} did not finish within the limit of ${this.#timeMs / SECOND_MS} seconds.`);
      // Such an error is about the request, and may quote its headers.
      if (error instanceof TypeError)
        throw new FetchError("the request cannot be sent. Look for a stray character in the credentials.");
      const { code = errorMessage(error) } = error as NodeJS.ErrnoException;
      throw new FetchError(`${url.host} cannot be reached (${code}).`);
    }
  }
}

/** `what` is the thing that was asked for, such as "the repository". */
export function expectOk(response: HttpResponse, what: string): HttpResponse {
  const { status, url } = response;
  if (status >= 200 && status < 300) return response;
  if (status === 401 || status === 403)
    throw new FetchError(`${url.host} refused access to ${what} (${status}). Check secretName and its credentials.`);
  if (status === 404)
    throw new FetchError(`${url.host} does not have ${what}, or the credentials may not see it (404).`);
  throw new FetchError(`${url.host} answered ${status} when asked for ${what}.`);
}

export function jsonIn({ body, url }: HttpResponse): Record<string, unknown> {
  try {
    return { ...JSON.parse(body.toString()) };
  } catch {
    throw new FetchError(`${url.host} did not answer with JSON. Check the url.`);
  }
}
