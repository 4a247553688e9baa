import type { TLSSocket } from "node:tls";
import type { buildConnector, Dispatcher } from "undici";
// The package's index also loads fetch, WebSocket and caches, which every cold start would pay for.
import Client from "undici/lib/dispatcher/client.js";
import { MAX_RESPONSE_BYTES } from "./api.ts";

const OPTIONS = {
  allowH2: true,
  // Each request has one deadline of its own, which covers the wait for the connection too.
  headersTimeout: 0,
  bodyTimeout: 0,
  maxResponseSize: MAX_RESPONSE_BYTES,
};

/** A worker serves 25 spokes at once, and a Lambda function has 1,024 file descriptors. */
const MAX_HTTP1_CONNECTIONS = 12;

/** Uses one connection over HTTP/2. Some proxies force HTTP/1.1, and then more are opened as they are needed. */
export class ApiServerClient extends Client {
  readonly #open: () => Client;
  readonly #server: { isHttp1: boolean };
  readonly #others: Client[] = [];

  constructor(origin: string | URL, connector: buildConnector.connector) {
    const server = { isHttp1: false };
    const connect: buildConnector.connector = (options, done) =>
      connector(options, (...result) => {
        if (result[1]) server.isHttp1 = (result[1] as TLSSocket).alpnProtocol !== "h2";
        done(...result);
      });
    super(origin, { ...OPTIONS, connect });
    this.#server = server;
    this.#open = () => new Client(origin, { ...OPTIONS, connect: connector });
  }

  override dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const client = this.#server.isHttp1 && !this.destroyed ? this.#leastBusy() : this;
    return client === this ? super.dispatch(options, handler) : client.dispatch(options, handler);
  }

  /** Closes them all, without waiting for a server that hangs. */
  async destroyAll(): Promise<void> {
    await Promise.all([this, ...this.#others].map((client) => client.destroy()));
  }

  #leastBusy(): Client {
    const best = this.#others.reduce((a, b) => (b.stats.size < a.stats.size ? b : a), this);
    if (best.stats.size === 0 || this.#others.length + 1 === MAX_HTTP1_CONNECTIONS) return best;
    const added = this.#open();
    this.#others.push(added);
    return added;
  }
}
