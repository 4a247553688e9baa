import * as z from "zod";
import { type EksCluster, eksCluster } from "../../api/spoke.ts";
import { hashJson } from "../../json/hash.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { type FoundCluster, spokeNameFor, withoutTrackingLabels } from "./found.ts";

// Argo CD's cluster Secrets.

const text = z.string().nullish();

const argoConfig = z.object({
  username: text,
  bearerToken: text,
  proxyUrl: text,
  awsAuthConfig: z.object({ clusterName: text, roleARN: text }).nullish(),
  execProviderConfig: z.object({ command: text, args: z.array(z.string()).nullish() }).nullish(),
  tlsClientConfig: z
    .object({ insecure: z.boolean().nullish(), serverName: text, caData: text, certData: text, keyData: text })
    .nullish(),
});

type ArgoConfig = z.infer<typeof argoConfig>;

function parseConfig(json: string): ArgoConfig | undefined {
  try {
    return argoConfig.parse(JSON.parse(json || "{}"));
  } catch {
    return undefined;
  }
}

/** Argo CD has three ways to name an EKS cluster, and only the last has its region. */
function eksClusterOf(
  server: string,
  { awsAuthConfig, execProviderConfig }: ArgoConfig,
): Partial<EksCluster> | undefined {
  const region = /\.([a-z0-9-]+)\.(?:eks\.amazonaws\.com|api\.aws)\b/.exec(server)?.[1];
  if (awsAuthConfig)
    return { name: awsAuthConfig.clusterName ?? "", region, roleArn: awsAuthConfig.roleARN || undefined };
  const args = (execProviderConfig?.args ?? []).flatMap((arg) => arg.split(/(?<=^--[\w-]+)=/));
  if (execProviderConfig?.command?.endsWith("argocd-k8s-auth") && args[0] === "aws") {
    const after = (flag: string): string | undefined =>
      args.includes(flag) ? args[args.indexOf(flag) + 1] : undefined;
    return { name: after("--cluster-name"), region, roleArn: after("--role-arn") };
  }
  const [, inArn, name] = /^arn:[a-z-]+:eks:([a-z0-9-]+):\d{12}:cluster\/(.+)$/.exec(server) ?? [];
  return name ? { name, region: inArn } : undefined;
}

/** What hashgate refuses in a kubeconfig is kept, so that the refusal names it. */
function kubeconfigOf(
  server: string,
  { username, bearerToken, proxyUrl, execProviderConfig, tlsClientConfig }: ArgoConfig,
): string {
  const { insecure, serverName, caData, certData, keyData } = tlsClientConfig ?? {};
  const cluster = {
    server,
    "certificate-authority-data": caData,
    "tls-server-name": serverName,
    "proxy-url": proxyUrl,
    "insecure-skip-tls-verify": insecure,
  };
  const user = {
    username,
    token: bearerToken,
    "client-certificate-data": certData,
    "client-key-data": keyData,
    exec: execProviderConfig,
  };
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "spoke",
    clusters: [{ name: "spoke", cluster }],
    users: [{ name: "spoke", user }],
    contexts: [{ name: "spoke", context: { cluster: "spoke", user: "spoke" } }],
  });
}

/** `kubectl apply` and other tools keep a copy of the whole Secret in an annotation. Values are not secret. */
function withoutCredentials(
  annotations: Record<string, string>,
  encodedConfig: string,
  config: ArgoConfig,
): Record<string, string> {
  const secrets = [encodedConfig, config.bearerToken, config.tlsClientConfig?.keyData].filter((each) => each);
  const isCopy = (value: string): boolean =>
    /"kind":\s*"Secret"/.test(value) || secrets.some((each) => value.includes(each as string));
  return Object.fromEntries(
    Object.entries(annotations).filter(([key, value]) => !isCopy(value) && !key.startsWith("argocd.argoproj.io/")),
  );
}

export function argoCluster({ metadata, data }: LiveObject): FoundCluster {
  const encoded = (data ?? {}) as Record<string, string>;
  const field = (key: string): string =>
    Buffer.from(encoded[key] ?? "", "base64")
      .toString()
      .trim();
  const [server, config] = [field("server"), parseConfig(field("config"))];
  const name = spokeNameFor(field("name") || metadata.name);
  const about = {
    name,
    foundAt: `Secret ${metadata.namespace}/${metadata.name}`,
    instance: hashJson([server, config?.tlsClientConfig?.caData]).slice(-16),
  };
  if (metadata.deletionTimestamp) return { ...about, state: "Deleting" };
  if (!config) return { ...about, state: "Unusable", why: "its config is not the JSON that Argo CD documents" };
  if (server === "https://kubernetes.default.svc") {
    return {
      ...about,
      state: "Unusable",
      why: "its address works only inside the hub. Leave it out with the selector, or add it with `hashgate spoke add`",
    };
  }

  const named = eksClusterOf(server, config);
  const eks = named && eksCluster.safeParse(named).data;
  if (named && !eks)
    return { ...about, state: "Unusable", why: "its EKS cluster's name, region or role cannot be made out" };
  const kubeconfig = {
    version: `${metadata.uid}.${metadata.resourceVersion}`,
    read: async () => kubeconfigOf(server, config),
  };
  return {
    ...about,
    state: "Usable",
    // `hashgate import` selects a cluster that an Application names by this label.
    labels: { ...(name.length <= 63 && { cluster: name }), ...withoutTrackingLabels(metadata.labels) },
    values: withoutCredentials(metadata.annotations ?? {}, encoded.config ?? "", config),
    access: eks ? { eks } : { kubeconfig },
  };
}
