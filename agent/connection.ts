import { once } from "node:events";
import { Agent } from "node:https";
import { WebSocket } from "ws";
import { MINUTE_MS } from "../shared/api/units.ts";
import { parseMessage, SIGN_IN_HEADER, type ToAgent, type ToRelay } from "../shared/tunnel/protocol.ts";
import { Tunnel, type TunnelSetup } from "./tunnel.ts";

/** Pings are free, keep a NAT's entry alive, and show a connection that has died silently. */
const PING_MS = 30_000;
/** API Gateway closes a connection that has had no message for ten minutes, and a ping may not count. */
const KEEP_ALIVE_MS = 9 * MINUTE_MS;
const HANDSHAKE_MS = 15_000;
/** One for each Bundle that is being delivered at this moment. */
const MAX_TUNNELS = 200;

/** The gateway answered, and did not let the agent in. */
export class SignInRefused extends Error {
  /** The gateway's own time. */
  readonly gatewayMs: number;

  constructor(status: number | undefined, date: string | undefined) {
    super(`the gateway answered ${status}`);
    this.gatewayMs = Date.parse(date ?? "");
  }
}

interface ConnectionSetup extends Pick<TunnelSetup, "key" | "api" | "storeKey"> {
  newToken(): string;
}

/** One WebSocket to the gateway, and the tunnels that run through it. */
export class Connection {
  readonly closed: Promise<unknown>;
  readonly #socket: WebSocket;
  readonly #setup: ConnectionSetup;
  readonly #tunnels = new Map<string, Tunnel>();
  readonly #keepAlive = setInterval(() => this.#send({ type: "alive", token: this.#setup.newToken() }), KEEP_ALIVE_MS);
  #isAnswered = true;

  /** Honours HTTPS_PROXY and NO_PROXY. @throws SignInRefused */
  static async open(url: string, setup: ConnectionSetup): Promise<Connection> {
    const agent = url.startsWith("wss:") ? new Agent({ proxyEnv: process.env }) : undefined;
    const socket = new WebSocket(url, {
      agent,
      headers: { [SIGN_IN_HEADER]: setup.newToken() },
      handshakeTimeout: HANDSHAKE_MS,
      perMessageDeflate: false,
    });
    socket.once("unexpected-response", (_, { statusCode, headers }) => {
      socket.emit("error", new SignInRefused(statusCode, headers.date));
      socket.terminate();
    });
    const connection = new Connection(socket, setup);
    await once(socket, "open");
    return connection;
  }

  private constructor(socket: WebSocket, setup: ConnectionSetup) {
    this.#socket = socket;
    this.#setup = setup;
    const pings = setInterval(() => this.#ping(), PING_MS);
    socket.on("error", () => {});
    socket.on("pong", () => {
      this.#isAnswered = true;
    });
    socket.on("message", (text) => this.#take(String(text)));
    this.closed = new Promise((resolve) => socket.once("close", resolve)).then(() => {
      clearInterval(pings);
      clearInterval(this.#keepAlive);
      for (const tunnel of this.#tunnels.values()) tunnel.close();
    });
  }

  get isInUse(): boolean {
    return this.#tunnels.size > 0;
  }

  close(): void {
    this.#socket.terminate();
  }

  #ping(): void {
    if (!this.#isAnswered) this.close();
    else if (this.#socket.readyState === WebSocket.OPEN) this.#socket.ping();
    this.#isAnswered = false;
  }

  #send(message: ToRelay): void {
    this.#keepAlive.refresh();
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  #take(text: string): void {
    const message = parseMessage<ToAgent>(text);
    const { tunnel: id, replyTo, segment } = message ?? {};
    // What another agent sends through the relay has neither of these.
    if (typeof id !== "string" || typeof replyTo !== "string") return;
    if (!segment) {
      this.#tunnels.get(id)?.close();
      return;
    }
    const isNew = !this.#tunnels.has(id) && segment.ack === 0 && this.#tunnels.size < MAX_TUNNELS;
    if (isNew) {
      const transmit: TunnelSetup["transmit"] = (sent) => this.#send({ type: "forward", to: replyTo, segment: sent });
      this.#tunnels.set(id, new Tunnel({ ...this.#setup, transmit, onClose: () => this.#tunnels.delete(id) }));
    }
    this.#tunnels.get(id)?.receive(segment);
  }
}
