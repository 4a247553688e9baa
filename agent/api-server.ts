import { once } from "node:events";
import { readFile } from "node:fs/promises";
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { Agent, request } from "node:https";
import type { AgentSettings } from "./settings.ts";

export interface ApiRequest {
  method: string;
  /** With its query. */
  path: string;
  headers: OutgoingHttpHeaders;
  body?: Buffer;
  signal: AbortSignal;
}

/** The agent's own cluster, under the agent's ServiceAccount. It is never reached through a proxy. */
export class ApiServer {
  readonly #settings: AgentSettings;
  readonly #agent = new Agent({ keepAlive: true, maxSockets: 24, timeout: 30_000 });

  constructor(settings: AgentSettings) {
    this.#settings = settings;
  }

  async send({ method, path, headers, body, signal }: ApiRequest): Promise<IncomingMessage> {
    const { HASHGATE_API_URL, HASHGATE_TOKEN_FILE, HASHGATE_CA_FILE } = this.#settings;
    // The kubelet rotates both files.
    const [token, ca] = await Promise.all([readFile(HASHGATE_TOKEN_FILE, "utf8"), readFile(HASHGATE_CA_FILE, "utf8")]);
    signal.throwIfAborted();
    // The path is given apart from the address, so that no path can name another host.
    const options = {
      method,
      path,
      ca,
      signal,
      agent: this.#agent,
      // Without a length, Node sends a DELETE as if it had no body, and its preconditions would be lost.
      headers: { ...headers, authorization: `Bearer ${token.trim()}`, "content-length": body?.length ?? 0 },
    };
    const sent = request(HASHGATE_API_URL, options);
    // After the response has begun, its own stream reports the same error.
    sent.on("error", () => {});
    const [response] = await once(sent.end(body), "response");
    return response;
  }
}
