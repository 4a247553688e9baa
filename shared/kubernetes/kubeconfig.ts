import { load } from "js-yaml";
import * as z from "zod";
import { describeIssues } from "../api/common.ts";
import { AccessRefused } from "./api.ts";

/** How to reach one API server. Certificates and keys are PEM. */
export interface ClusterAccess {
  /** May end in a path, as the address of a cluster behind a proxy does. */
  server: string;
  ca?: string;
  cert?: string;
  key?: string;
  serverName?: string;
  /** May contain a user and a password, so only its host is ever shown. */
  proxyUrl?: string;
  token?: string | (() => Promise<string>);
  /** Only the command line sets these two, from the user's own kubeconfig. A list is sent as a header for each item. */
  headers?: Record<string, string | string[]>;
  isUnverified?: boolean;
}

const MAX_KUBECONFIG_LENGTH = 1024 * 1024;

const EMBED = "Embed the content, as `kubectl config view --minify --flatten` does";
const USE_TOKEN = "Give a ServiceAccount token or a client certificate, or use spec.eks for an EKS cluster";

/** Whoever can write a Spoke's Secret must not get to run programs or read files inside a function. */
const REFUSED_FIELDS = {
  exec: `it would run a program. ${USE_TOKEN}`,
  "auth-provider": `it would run a plugin. ${USE_TOKEN}`,
  tokenFile: `it would read a file. ${USE_TOKEN}`,
  "client-certificate": `it would read a file. ${EMBED}`,
  "client-key": `it would read a file. ${EMBED}`,
  "certificate-authority": `it would read a file. ${EMBED}`,
  "insecure-skip-tls-verify": "TLS is always verified. Give certificate-authority-data instead",
  username: `passwords are not supported. ${USE_TOKEN}`,
  password: `passwords are not supported. ${USE_TOKEN}`,
  as: `impersonation is not supported. ${USE_TOKEN}`,
  "as-uid": `impersonation is not supported. ${USE_TOKEN}`,
  "as-groups": `impersonation is not supported. ${USE_TOKEN}`,
  "as-user-extra": `impersonation is not supported. ${USE_TOKEN}`,
};

const text = z.string().nullish();
const name = z.string();

const cluster = z.looseObject({
  server: z.string(),
  "certificate-authority-data": text,
  "tls-server-name": text,
  "proxy-url": text,
});
const user = z.looseObject({ token: text, "client-certificate-data": text, "client-key-data": text });

const kubeconfig = z.object({
  "current-context": text,
  contexts: z.array(z.object({ name, context: z.object({ cluster: name, user: name }) })),
  clusters: z.array(z.object({ name, cluster })),
  users: z.array(z.object({ name, user })),
});

type Kubeconfig = z.infer<typeof kubeconfig>;
type Entries = { cluster: z.infer<typeof cluster>; user: z.infer<typeof user> };

function readYaml(source: string): unknown {
  try {
    return load(source);
  } catch {
    // The parser's own message quotes the text, which contains a credential.
    throw new AccessRefused("The kubeconfig is not one YAML or JSON document in UTF-8.");
  }
}

function parse(source: string): Kubeconfig {
  if (source.length > MAX_KUBECONFIG_LENGTH) throw new AccessRefused("The kubeconfig is larger than 1 MiB.");
  const parsed = kubeconfig.safeParse(readYaml(source));
  if (!parsed.success) throw new AccessRefused(describeIssues(parsed.error, "kubeconfig"));
  return parsed.data;
}

function currentEntries(config: Kubeconfig): Entries {
  const current = config["current-context"];
  const [chosen, other] = config.contexts.filter(({ name }) => !current || name === current);
  if (!chosen || other) throw new AccessRefused("The kubeconfig's current-context must name one of its contexts.");
  const cluster = config.clusters.find(({ name }) => name === chosen.context.cluster)?.cluster;
  const user = config.users.find(({ name }) => name === chosen.context.user)?.user;
  if (!cluster || !user) throw new AccessRefused("The kubeconfig lacks the cluster or user that its context names.");
  return { cluster, user };
}

function checkServer(server: string): void {
  const url = URL.parse(server);
  if (url?.protocol !== "https:") throw new AccessRefused("The kubeconfig's server must be an https:// address.");
  if (url.username || url.password || url.search || url.hash) {
    throw new AccessRefused("The kubeconfig's server must not contain a user, password, query or fragment.");
  }
}

function checkProxy(proxyUrl: string): void {
  const url = URL.parse(proxyUrl);
  if (!url?.hostname || !["http:", "https:", "socks5:"].includes(url.protocol)) {
    throw new AccessRefused("The kubeconfig's proxy-url must be an http://, https:// or socks5:// address.");
  }
  try {
    decodeURIComponent(`${url.username}:${url.password}`);
  } catch {
    throw new AccessRefused("The user and password in the kubeconfig's proxy-url must be percent-encoded.");
  }
}

function decodePem(base64: string | null | undefined): string | undefined {
  return base64 ? Buffer.from(base64, "base64").toString() : undefined;
}

/** Reads a kubeconfig that someone else wrote. @throws AccessRefused */
export function parseKubeconfig(kubeconfigText: string): ClusterAccess {
  const { cluster, user } = currentEntries(parse(kubeconfigText));
  for (const [field, reason] of Object.entries(REFUSED_FIELDS)) {
    if (cluster[field] || user[field]) throw new AccessRefused(`The kubeconfig's ${field} is refused: ${reason}.`);
  }
  checkServer(cluster.server);
  const proxyUrl = cluster["proxy-url"] || undefined;
  if (proxyUrl) checkProxy(proxyUrl);
  const token = user.token?.trim() || undefined;
  const cert = decodePem(user["client-certificate-data"]);
  const key = decodePem(user["client-key-data"]);
  if (token && /[^ -~]/.test(token)) throw new AccessRefused("The kubeconfig's token must be one line of ASCII.");
  if (Boolean(cert) !== Boolean(key) || !(token || cert)) {
    throw new AccessRefused("The kubeconfig's user needs a token, or client-certificate-data and client-key-data.");
  }
  const ca = decodePem(cluster["certificate-authority-data"]);
  return {
    server: cluster.server,
    ca,
    cert,
    key,
    token,
    proxyUrl,
    serverName: cluster["tls-server-name"] || undefined,
  };
}
