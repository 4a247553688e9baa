import { hash } from "node:crypto";
import { createSecureContext, type SecureContext } from "node:tls";
import { LRUCache } from "lru-cache";
import type { buildConnector, Dispatcher } from "undici";
import connectorFor from "undici/lib/core/connect.js";
import { AccessRefused, CONNECT_TIMEOUT_MS, DUAL_STACK } from "./api.ts";
import { ApiServerClient } from "./client.ts";
import type { ClusterAccess } from "./kubeconfig.ts";

export interface Transport extends Pick<Dispatcher, "dispatch"> {
  destroy(): Promise<unknown>;
}

/** Parsing certificates and keys costs more than a request does. */
const secureContexts = new LRUCache<string, SecureContext>({ max: 500 });

function cachedSecureContext({ ca, cert, key }: ClusterAccess): SecureContext {
  const id = hash("sha256", `${ca}\0${cert}\0${key}`);
  try {
    const context = secureContexts.get(id) ?? createSecureContext({ ca, cert, key });
    secureContexts.set(id, context);
    return context;
  } catch {
    throw new AccessRefused("The client certificate and key are not PEM, or do not belong together.");
  }
}

/** TLS runs through the tunnel, so the proxy sees no credential of the cluster's. */
async function tunnel(uri: string, access: ClusterAccess, requestTls: buildConnector.BuildOptions): Promise<Transport> {
  const { ProxyAgent, Socks5ProxyAgent, Pool } = await import("undici");
  if (new URL(uri).protocol === "socks5:") {
    // This agent neither offers HTTP/2 nor limits its connections unless it is told to.
    const options = { requestTls: { ...requestTls, ALPNProtocols: ["h2", "http/1.1"] } };
    return new Socks5ProxyAgent(uri, options).compose(
      (dispatch) => (request, handler) => dispatch({ ...request, ...{ connections: 1 } }, handler),
    );
  }
  const clients: ApiServerClient[] = [];
  const agent = new ProxyAgent({
    uri,
    requestTls,
    // As in kubectl, the kubeconfig's CA also verifies an https proxy.
    proxyTls: { ca: access.ca, rejectUnauthorized: !access.isUnverified, ...DUAL_STACK },
    connectTimeout: CONNECT_TIMEOUT_MS,
    clientFactory: (origin, options) => new Pool(origin, { ...options, headersTimeout: CONNECT_TIMEOUT_MS }),
    factory(origin, options) {
      const client = new ApiServerClient(origin, (options as { connect: buildConnector.connector }).connect);
      clients.push(client);
      return client;
    },
  });
  return {
    dispatch: (options, handler) => agent.dispatch(options, handler),
    destroy: () => Promise.all([agent.destroy(), ...clients.map((client) => client.destroyAll())]),
  };
}

/** Connects directly, or through the kubeconfig's proxy. @throws AccessRefused */
export function transportFor(access: ClusterAccess): Transport | Promise<Transport> {
  const connect = {
    secureContext: cachedSecureContext(access),
    servername: access.serverName,
    rejectUnauthorized: !access.isUnverified,
    timeout: CONNECT_TIMEOUT_MS,
    maxCachedSessions: 0,
    preferH2: true,
    ...DUAL_STACK,
  };
  if (access.proxyUrl) return tunnel(access.proxyUrl, access, connect);
  const client = new ApiServerClient(new URL(access.server).origin, connectorFor({ ...connect, allowH2: true }));
  return { dispatch: (options, handler) => client.dispatch(options, handler), destroy: () => client.destroyAll() };
}
