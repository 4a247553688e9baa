import { existsSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { delimiter } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { DEFAULT_HUB_NAMESPACE } from "../../shared/api/names.ts";
import { AccessRefused, type KubeApi } from "../../shared/kubernetes/api.ts";
import { connect } from "../../shared/kubernetes/connection.ts";
import type { ClusterAccess } from "../../shared/kubernetes/kubeconfig.ts";
import { kubeconfigPaths } from "./context-namespace.ts";
import { withUserFields } from "./user-fields.ts";

function loadFile(path: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(path, { onInvalidEntry: "filter" });
  } catch {
    // The parser's own message quotes the text, which contains credentials.
    throw new AccessRefused(`${path} cannot be read as a kubeconfig in UTF-8. Check it with \`kubectl config view\`.`);
  }
  return config;
}

/** Merges as kubectl does: missing files are skipped, and the first file to set a name wins. */
function loadMerged(context: string | undefined): KubeConfig {
  const paths = kubeconfigPaths();
  const files = paths.split(delimiter).filter(existsSync).map(loadFile);
  if (files.length === 0) throw new AccessRefused(`There is no kubeconfig at ${paths}. Set KUBECONFIG to the hub's.`);
  const merged = new KubeConfig();
  merged.loadFromOptions({
    clusters: files.flatMap((file) => file.clusters),
    users: files.flatMap((file) => file.users),
    contexts: files.flatMap((file) => file.contexts),
    currentContext: context ?? files.find((file) => file.currentContext)?.currentContext ?? "",
  });
  return merged;
}

async function loadCredentials(config: KubeConfig): Promise<RequestOptions & { headers: Record<string, string> }> {
  const options = { headers: {} };
  await config.applyToHTTPSOptions(options);
  return options;
}

async function buildAccess(config: KubeConfig, server: string): Promise<ClusterAccess> {
  const { ca, cert, key, servername, rejectUnauthorized, headers } = await loadCredentials(config);
  const { Authorization, ...otherHeaders } = headers;
  // Asked again for each request, since a long wait outlasts a plugin's token. The library caches it until then.
  const token = async (): Promise<string> =>
    (await loadCredentials(config)).headers.Authorization?.replace(/^Bearer /, "") ?? "";
  return {
    server,
    ca: ca?.toString(),
    cert: cert?.toString(),
    key: key?.toString(),
    serverName: servername,
    isUnverified: rejectUnauthorized === false,
    headers: otherHeaders,
    token: Authorization ? token : undefined,
  };
}

/** Connects with the user's own kubeconfig, which is trusted as kubectl trusts it. The caller closes the API. */
export async function openHub(options: {
  context?: string;
  namespace?: string;
}): Promise<{ api: KubeApi; namespace: string }> {
  const config = loadMerged(options.context);
  const cluster = config.getCurrentCluster();
  if (!cluster) {
    const known = config.contexts.map(({ name }) => name).join(", ") || "none";
    const wanted = JSON.stringify(config.currentContext);
    throw new AccessRefused(`The kubeconfig has no context ${wanted} with a cluster. Give --context one of: ${known}.`);
  }
  const access = await buildAccess(config, cluster.server);
  return {
    api: connect({ ...withUserFields(access, config.getCurrentUser()?.name), proxyUrl: cluster.proxyUrl }),
    namespace: options.namespace || config.getContextObject(config.currentContext)?.namespace || DEFAULT_HUB_NAMESPACE,
  };
}
