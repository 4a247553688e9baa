import { constants, createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from "node:http2";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { TUNNEL_TLS, tunnelKeyOf } from "../shared/tunnel/keys.ts";
import { EXPIRES_HEADER, KEY_PATH, type Segment } from "../shared/tunnel/protocol.ts";
import { ReliableStream } from "../shared/tunnel/reliable-stream.ts";
import type { ApiServer } from "./api-server.ts";

/** Nothing else is passed on, so a request never carries a credential of its own. */
const REQUEST_HEADERS = ["accept", "content-type", "user-agent", "impersonate-user"];
const RESPONSE_HEADERS = ["content-type", "warning", "retry-after"];
/** An API server takes 3 MiB. */
const MAX_BODY_BYTES = 4 * 1024 * 1024;
const WINDOW_BYTES = 4 * 1024 * 1024;
/** A worker that is alive sends something every few seconds. */
const SILENCE_MS = 30_000;

export interface TunnelSetup {
  key: string;
  api: ApiServer;
  transmit(segment: Segment): void;
  storeKey(key: string): Promise<void>;
  onClose(): void;
}

const pick = (headers: NodeJS.Dict<string | string[]>, names: string[]): NodeJS.Dict<string | string[]> =>
  Object.fromEntries(names.flatMap((name) => (headers[name] === undefined ? [] : [[name, headers[name]]])));

async function readBody(request: Http2ServerRequest): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of request) {
    size += piece.length;
    if (size > MAX_BODY_BYTES) throw new Error("the request is too large");
    pieces.push(piece as Buffer);
  }
  // A stream that was reset ends too, with only a part of its body.
  if (request.aborted) throw new Error("the request was cut short");
  return Buffer.concat(pieces);
}

/** One worker's connection: HTTP/2 in TLS in segments. Each request in it goes to the API server. */
export class Tunnel {
  readonly #setup: TunnelSetup;
  readonly #stream: ReliableStream;
  readonly #silence = setTimeout(() => this.close(), SILENCE_MS);
  /** By two clocks: one may be set back, and the other stops while the machine is suspended. */
  readonly #opened = { wallMs: Date.now(), steadyMs: performance.now() };

  constructor(setup: TunnelSetup) {
    this.#setup = setup;
    this.#stream = new ReliableStream(setup.transmit);
    this.#stream
      .on("error", () => {})
      .once("close", () => {
        clearTimeout(this.#silence);
        setup.onClose();
      });
    const options = {
      ...TUNNEL_TLS,
      pskCallback: () => tunnelKeyOf(setup.key),
      settings: { initialWindowSize: WINDOW_BYTES },
    };
    const server = createSecureServer(options, (request, response) => {
      // The worker takes a reset as no answer, and a write as one that may have landed.
      this.#serve(request, response).catch(() => request.stream.close(constants.NGHTTP2_INTERNAL_ERROR));
    });
    server.on("session", (session) => session.setLocalWindowSize(2 * WINDOW_BYTES));
    server.on("tlsClientError", () => this.close()).on("sessionError", () => this.close());
    server.emit("connection", this.#stream);
  }

  receive(segment: Segment): void {
    this.#silence.refresh();
    this.#stream.receive(segment);
  }

  close(): void {
    this.#stream.destroy();
  }

  get #ageMs(): number {
    return Math.max(Date.now() - this.#opened.wallMs, performance.now() - this.#opened.steadyMs);
  }

  async #serve(request: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
    const { method, url: path, headers } = request;
    const abandoned = new AbortController();
    response.once("close", () => abandoned.abort());
    const body = await readBody(request);
    const leftMs = Math.floor(Number(headers[EXPIRES_HEADER]) - this.#ageMs);
    if (!(leftMs > 0)) throw new Error("the worker no longer waits for it");
    if (method === "PUT" && path === KEY_PATH) {
      await this.#setup.storeKey(String(JSON.parse(body.toString()).key));
      response.writeHead(204).end();
      return;
    }

    const signal = AbortSignal.any([abandoned.signal, AbortSignal.timeout(leftMs)]);
    const answer = await this.#setup.api.send({ method, path, headers: pick(headers, REQUEST_HEADERS), body, signal });
    // The gateway bills by size, and JSON shrinks to a tenth.
    response.writeHead(answer.statusCode ?? 502, {
      ...pick(answer.headers, RESPONSE_HEADERS),
      "content-encoding": "gzip",
    });
    await pipeline(answer, createGzip({ level: 4 }), response);
  }
}
