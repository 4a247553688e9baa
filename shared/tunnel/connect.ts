import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect as connectTls, type TLSSocket } from "node:tls";
import pRetry from "p-retry";
import { WebSocket } from "ws";
import { errorMessage } from "../api/error-message.ts";
import type { HubName } from "../api/names.ts";
import { type KubeApi, NoResponseError, SignInThrottled } from "../kubernetes/api.ts";
import { ApiServerClient } from "../kubernetes/client.ts";
import { apiOver } from "../kubernetes/connection.ts";
import { signInToken, TUNNEL_TLS, tunnelKeyOf } from "./keys.ts";
import {
  EXPIRES_HEADER,
  type FromRelay,
  PROTOCOL_VERSION,
  parseMessage,
  SIGN_IN_HEADER,
  type ToAgent,
  type ToRelay,
} from "./protocol.ts";
import { ReliableStream } from "./reliable-stream.ts";

// A worker's end of a tunnel to an agent.

export interface AgentAddress {
  spoke: HubName;
  key: string;
  connectionId: string;
  connectedMs: number;
}

export interface Gateway {
  url: string;
  /** Resolves to false if the connection is not open. */
  post(connectionId: string, text: string): Promise<boolean>;
}

const OPEN_MS = 15_000;
const HELLO_EVERY_MS = 800;
/** Only a post shows that the agent has gone, and the agent drops a tunnel that is silent. */
const PROBE_EVERY_MS = 4000;
/** A connection is recorded just before API Gateway completes it, and cannot be posted to until then. */
const COMPLETING_MS = 3000;
const SERVER = "https://agent.invalid";

export const AGENT_AWAY = "its agent is not connected";

/** The worker's own connection, on which the agent's segments arrive. Returns its id too. */
async function openReplySocket(
  url: string,
  { spoke, key }: AgentAddress,
  signal: AbortSignal,
): Promise<{ socket: WebSocket; id: string }> {
  const token = signInToken(key, {
    version: PROTOCOL_VERSION,
    role: "worker",
    namespace: spoke.namespace,
    spoke: spoke.name,
    atMs: Date.now(),
  });
  const socket = new WebSocket(url, { headers: { [SIGN_IN_HEADER]: token }, perMessageDeflate: false });
  socket.on("error", () => {});
  const sayHello = (): void => socket.send(JSON.stringify({ type: "hello" } satisfies ToRelay));
  let repeating: NodeJS.Timeout | undefined;
  try {
    await once(socket, "open", { signal });
    sayHello();
    repeating = setInterval(sayHello, HELLO_EVERY_MS);
    const [text] = await once(socket, "message", { signal });
    return { socket, id: String(parseMessage<FromRelay>(String(text))?.from) };
  } catch (error) {
    socket.terminate();
    throw error;
  } finally {
    clearInterval(repeating);
  }
}

function streamTo(
  gateway: Gateway,
  { connectionId, connectedMs }: AgentAddress,
  { socket, id: replyTo }: { socket: WebSocket; id: string },
): { stream: ReliableStream; close(): Promise<void> } {
  const tunnel = randomUUID();
  const post = (message: Pick<ToAgent, "segment">): Promise<boolean> =>
    gateway.post(connectionId, JSON.stringify({ tunnel, replyTo, ...message }));
  const probes = setInterval(() => stream.probe(), PROBE_EVERY_MS);
  let isAgentThere = true;
  const stream = new ReliableStream((segment) => {
    probes.refresh();
    const noteAbsence = (isOpen: boolean): void => {
      if (isOpen || Date.now() < connectedMs + COMPLETING_MS) return;
      isAgentThere = false;
      stream.destroy(new Error(AGENT_AWAY));
    };
    // A post that fails in any other way is a lost segment, and is sent again.
    post({ segment }).then(noteAbsence, () => {});
  });
  stream.on("error", () => {}).once("close", () => clearInterval(probes));
  socket.once("close", () => stream.destroy(new Error("the gateway closed the connection")));
  socket.on("message", (text) => {
    const { from, segment } = parseMessage<FromRelay>(String(text)) ?? {};
    if (from === connectionId && segment) stream.receive(segment);
  });
  return {
    stream,
    async close() {
      stream.destroy();
      socket.terminate();
      if (isAgentThere) await post({}).catch(() => {});
    },
  };
}

/** The tunnel is the client's one connection. Once that has ended, every request fails. */
function clientOver(secured: TLSSocket, stream: ReliableStream): ApiServerClient {
  let isUsed = false;
  return new ApiServerClient(SERVER, (_, done) => {
    if (isUsed || secured.destroyed)
      queueMicrotask(() => done(stream.errored ?? new Error("the tunnel has been closed"), null));
    else queueMicrotask(() => done(null, secured));
    isUsed = true;
  });
}

/** @throws NoResponseError, or SignInThrottled if it is the gateway that fails, which says nothing about the spoke */
export async function connectThroughAgent(gateway: Gateway, address: AgentAddress): Promise<KubeApi> {
  const signal = AbortSignal.timeout(OPEN_MS);
  const replies = await pRetry(() => openReplySocket(gateway.url, address, signal), {
    retries: 3,
    minTimeout: 200,
    randomize: true,
    signal,
  }).catch((error: unknown) => {
    throw new SignInThrottled(`Could not connect to the agents' gateway: ${errorMessage(error)}`);
  });
  const { stream, close } = streamTo(gateway, address, replies);
  const secured = connectTls({
    ...TUNNEL_TLS,
    socket: stream,
    ALPNProtocols: ["h2"],
    pskCallback: () => ({ psk: tunnelKeyOf(address.key), identity: "hashgate" }),
    checkServerIdentity: () => undefined,
  });
  secured.on("error", () => {});
  try {
    await once(secured, "secureConnect", { signal });
  } catch (error) {
    await close();
    throw new NoResponseError(
      `No answer from the spoke: ${signal.aborted ? "its agent is silent" : errorMessage(stream.errored ?? error)}`,
    );
  }
  const handshakeMs = performance.now();
  const client = clientOver(secured, stream);
  return apiOver({
    transport: {
      dispatch: (options, handler) => client.dispatch(options, handler),
      destroy() {
        // undici waits for ever for a socket that is in the middle of failing, and this one has no descriptor to free.
        void client.destroyAll();
        return close();
      },
    },
    server: SERVER,
    name: "the spoke's agent",
    headers: (timeoutMs) => ({ [EXPIRES_HEADER]: String(Math.floor(performance.now() - handshakeMs + timeoutMs)) }),
  });
}
