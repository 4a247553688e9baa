import { type AgentOptions, Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import type { Duplex } from "node:stream";
import { CONNECT_TIMEOUT_MS, DUAL_STACK } from "../kubernetes/api.ts";

interface ClientConfig {
  maxAttempts: number;
  cacheMiddleware: boolean;
  requestHandler: {
    connectionTimeout: number;
    requestTimeout: number;
    socketTimeout: number;
    throwOnRequestTimeout: boolean;
    httpAgent: HttpAgent;
    httpsAgent: HttpAgent;
  };
}

const MAX_IDLE_MS = 4000;
const POOL: AgentOptions = { keepAlive: true, maxSockets: 50, ...DUAL_STACK };

/**
 * Lambda silently drops a frozen function's connections, so each retry would pick another dead socket. Timers do not
 * run while it is frozen, so a socket's age is checked against the wall clock just before each request.
 */
function withoutStaleSockets(agent: HttpAgent): HttpAgent {
  const idleSinceMs = new WeakMap<Duplex, number>();
  // Node calls this for every request, though its types leave it out.
  const addRequest = (agent as HttpAgent & { addRequest(...args: unknown[]): void }).addRequest.bind(agent);
  agent.on("free", (socket: Duplex) => idleSinceMs.set(socket, Date.now()));
  return Object.assign(agent, {
    addRequest(...args: unknown[]): void {
      for (const socket of Object.values(agent.freeSockets).flatMap((sockets) => sockets ?? [])) {
        if (Date.now() - (idleSinceMs.get(socket) ?? 0) > MAX_IDLE_MS) socket.destroy();
      }
      addRequest(...args);
    },
  });
}

/** The SDK has no timeout by default, and a lease is safe only if every call made under it has a deadline. */
export function clientConfig(requestTimeoutMs = 10_000): ClientConfig {
  return {
    maxAttempts: 5,
    cacheMiddleware: true,
    requestHandler: {
      connectionTimeout: CONNECT_TIMEOUT_MS,
      requestTimeout: requestTimeoutMs,
      // The request timeout ends with the headers; this one also covers a body that stalls.
      socketTimeout: requestTimeoutMs,
      throwOnRequestTimeout: true,
      httpAgent: withoutStaleSockets(new HttpAgent(POOL)),
      httpsAgent: withoutStaleSockets(new HttpsAgent(POOL)),
    },
  };
}
