import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { SecureContext } from "node:tls";
import { LRUCache } from "lru-cache";
import { errorMessage } from "../../api/error-message.ts";
import { SECOND_MS } from "../../api/units.ts";
import { isUrlAllowed, urlRefusal } from "../../api/urls.ts";
import { hashJson } from "../../json/hash.ts";
import { DUAL_STACK } from "../../kubernetes/api.ts";
import { FetchError, HostHangs, HostUnavailable } from "./errors.ts";
import { certificateAdvice, contextTrusting } from "./private-ca.ts";
import { isPublicAddress, lookupOnly, NoPublicAddress } from "./public-addresses.ts";
import { isRateLimited, retryAfterMs } from "./rate-limits.ts";
import { type HttpResponse, readAtMost } from "./responses.ts";

/** How long a host may send nothing. Git sends a keep-alive every five seconds while it packs. */
export const SILENCE_MS = 10 * SECOND_MS;

/** What one hub namespace may reach. */
export interface Reach {
  namespace: string;
  urls: string[];
  ecrToken?(region: string): Promise<string>;
  /** The IP addresses outside `urls` to which a download may lead. Default: the public ones. */
  isPublic?(address: string): boolean;
}

export interface HttpRequest {
  method?: string;
  headers?: Record<string, string>;
  body?: Uint8Array;
  /** Sent to that origin, and never to another. */
  authorization?: { origin: string; value: string };
  maxBytes: number;
  /** Lets a redirect leave the namespace's `urls`: over https, to a public address, and without credentials. */
  isDownload?: boolean;
  /** For a request that must not arrive twice. Any other is sent again after a failure that may pass. */
  isSentOnce?: boolean;
}

interface Hop {
  url: URL;
  /** The namespace's `urls` do not allow it, so it must be at a public address. */
  isOutside: boolean;
}

interface Session {
  timeMs: number;
  deadlineMs: number;
  signal: AbortSignal;
  /** A hash of the source's Secret. */
  secretId: string;
  secureContext?: SecureContext;
}

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const TRANSIENT_STATUSES = [408, 500, 502, 503, 504];
const RETRY_DELAYS_MS = [250, 1000];
/** A longer wait is left to the next poll, since other refs share the invocation. */
const LONGEST_WAIT_MS = 5 * SECOND_MS;

/** Until when each rate-limited request is not sent again. Hosts ban those who keep asking. */
const quietUntilMs = new LRUCache<string, number>({ max: 1000 });

const rateLimitError = ({ host }: URL): HostUnavailable =>
  new HostUnavailable(
    `${host} is limiting the rate of requests. It is asked again when it allows. Credentials may raise the limit.`,
  );

/** Every request to a user-supplied URL goes through here. All requests of one instance share one time limit. */
export class Http {
  readonly reach: Reach;
  readonly #session: Session;

  private constructor(reach: Reach, session: Session) {
    this.reach = reach;
    this.#session = session;
  }

  /** `secret` has the keys of the source's Secret, of which `ca.crt` is trusted. @throws FetchError */
  static within(
    timeMs: number,
    reach: Reach,
    secret: Record<string, string> = {},
    deadlineMs = Date.now() + timeMs,
  ): Http {
    const ca = secret["ca.crt"] ?? secret.caFile;
    const secureContext = ca ? contextTrusting(ca) : undefined;
    if (ca && !secureContext) throw new FetchError("the ca.crt of its Secret is not a certificate in PEM. Correct it.");
    const time = { timeMs, deadlineMs, signal: AbortSignal.timeout(Math.max(deadlineMs - Date.now(), 0)) };
    return new Http(reach, { ...time, secretId: hashJson(secret), secureContext });
  }

  /** Aborts at the time limit. */
  get signal(): AbortSignal {
    return this.#session.signal;
  }

  /** What one caller was answered may be given only to callers with the same id. */
  get callerId(): string {
    return `${this.reach.namespace} ${this.#session.secretId}`;
  }

  timeoutError(host: string): HostHangs {
    const limit = this.signal.aborted
      ? `did not finish within the limit of ${this.#session.timeMs / SECOND_MS} seconds`
      : `sent nothing for ${SILENCE_MS / SECOND_MS} seconds`;
    return new HostHangs(`${host} ${limit}.`);
  }

  /** Also allows one more URL prefix, which an allowed host cannot be used without. */
  allowing(prefix: string): Http {
    return new Http({ ...this.reach, urls: [...this.reach.urls, prefix] }, this.#session);
  }

  async send(address: string | URL, request: HttpRequest): Promise<HttpResponse> {
    const refusal = urlRefusal(address, this.reach.namespace, this.reach.urls);
    if (refusal) throw new FetchError(refusal);
    return this.#follow({ url: new URL(address), isOutside: false }, request);
  }

  /** Downloads from an address that an allowed host has named, as in an index. It is held to the rules of a redirect. */
  async followLink(address: URL, request: Omit<HttpRequest, "isDownload">): Promise<HttpResponse> {
    const download = { ...request, isDownload: true };
    return this.#follow(this.#hopTo(address.href, download), download);
  }

  async #follow(first: Hop, request: HttpRequest): Promise<HttpResponse> {
    let hop = first;
    let { authorization } = request;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      // Credentials stay off for good, or a host outside `urls` could choose what is asked with them.
      if (hop.isOutside) authorization = undefined;
      const response = await this.#sendWithRetries(hop, { ...request, authorization });
      const { location } = response.headers;
      if (!location || !REDIRECTS.includes(response.status)) return response;
      hop = this.#hopTo(URL.parse(location, hop.url.href)?.href ?? "", request);
    }
    throw new FetchError(`it redirects more than ${MAX_REDIRECTS} times.`);
  }

  #hopTo(address: string, { isDownload }: HttpRequest): Hop {
    const refusal = urlRefusal(address, this.reach.namespace, this.reach.urls);
    if (refusal && !(isDownload && isUrlAllowed(address, ["https://*:*"])))
      throw new FetchError(`it redirects, and ${refusal}`);
    return { url: new URL(address), isOutside: refusal !== undefined };
  }

  async #sendWithRetries(hop: Hop, request: HttpRequest): Promise<HttpResponse> {
    if (request.isSentOnce) return this.#sendOnce(hop, request);
    const id = `${this.callerId} ${request.method} ${hop.url}`;
    if (Date.now() < (quietUntilMs.get(id) ?? 0)) throw rateLimitError(hop.url);
    for (let attempt = 0; ; attempt++) {
      // The jitter keeps the refs of one poll from coming back together.
      const backOffMs = (RETRY_DELAYS_MS[attempt] ?? Number.POSITIVE_INFINITY) * (0.5 + Math.random());
      let response: HttpResponse;
      try {
        response = await this.#sendOnce(hop, request);
      } catch (error) {
        const mayPass = error instanceof HostUnavailable && !(error instanceof HostHangs);
        if (mayPass && (await this.#waitIfInTime(backOffMs))) continue;
        throw error;
      }
      const isLimited = isRateLimited(response);
      if (!isLimited && !TRANSIENT_STATUSES.includes(response.status)) return response;
      const askedMs = retryAfterMs(response, Date.now()) ?? 0;
      if (await this.#waitIfInTime(Math.max(askedMs, backOffMs))) continue;
      if (!isLimited) return response;
      quietUntilMs.set(id, Date.now() + askedMs);
      throw rateLimitError(hop.url);
    }
  }

  async #waitIfInTime(waitMs: number): Promise<boolean> {
    if (waitMs > LONGEST_WAIT_MS || Date.now() + waitMs >= this.#session.deadlineMs) return false;
    await sleep(waitMs);
    return true;
  }

  async #sendOnce({ url, isOutside }: Hop, request: HttpRequest): Promise<HttpResponse> {
    const { method, headers, body, authorization, maxBytes } = request;
    const { isPublic = isPublicAddress } = this.reach;
    if (url.protocol === "ssh:") throw new FetchError("the address is not an http:// or https:// URL. Correct it.");
    let isSilent = false;
    try {
      // Node does not look up a host that is written as an IP address.
      const literal = url.hostname.replace(/^\[|\]$/g, "");
      if (isOutside && isIP(literal) && !isPublic(literal)) throw new NoPublicAddress();
      const options = {
        method,
        headers: {
          "user-agent": "hashgate",
          ...headers,
          ...(authorization?.origin === url.origin && { authorization: authorization.value }),
        },
        // Use a new connection, because a kept-alive one dies silently while Lambda freezes the function.
        agent: false,
        signal: this.signal,
        timeout: SILENCE_MS,
        secureContext: this.#session.secureContext,
        lookup: isOutside ? lookupOnly(isPublic) : undefined,
        ...DUAL_STACK,
      };
      const sent = (url.protocol === "https:" ? https : http).request(url, options);
      // After the response has begun, the response stream reports the same error.
      sent.on("error", () => {});
      sent.on("timeout", () => {
        isSilent = true;
        sent.destroy();
      });
      const [response] = (await once(sent.end(body), "response")) as [IncomingMessage];
      const status = response.statusCode ?? 0;
      return { url, status, headers: response.headers, body: await readAtMost(maxBytes, response) };
    } catch (error) {
      throw isSilent ? this.timeoutError(url.host) : this.#asFetchError(error, url);
    }
  }

  #asFetchError(error: unknown, { host, origin }: URL): FetchError {
    if (error instanceof FetchError) return error;
    if (error instanceof NoPublicAddress) {
      return new FetchError(
        `it redirects to ${origin}, which is a private address and not among the urls of namespace ${this.reach.namespace}. Add it and deploy the stack.`,
      );
    }
    if (this.signal.aborted) return this.timeoutError(host);
    // Such an error is about the request, and may quote its headers.
    if (error instanceof TypeError)
      return new FetchError("the request cannot be sent. Look for a stray character in the credentials.");
    const { code = errorMessage(error) } = error as NodeJS.ErrnoException;
    const advice = certificateAdvice(code);
    if (advice) return new FetchError(`the certificate of ${host} is not trusted (${code}). ${advice}`);
    return new HostUnavailable(`${host} cannot be reached (${code}).`);
  }
}
