import pMap from "p-map";
import {
  ARGO_CLUSTER_SELECTOR,
  CLUSTER_API_GROUP,
  CLUSTER_API_SECRET_SELECTOR,
  CLUSTER_API_VERSIONS,
} from "../../api/names.ts";
import { selects } from "../../api/selector.ts";
import type { EksSource, HubSource, SpokeSetSpec } from "../../api/sets.ts";
import { firstNames } from "../../api/some-names.ts";
import { AccessRefused } from "../../kubernetes/api.ts";
import { ApiStatusError, hasStatus, type LiveObject, list, read, segment } from "../../kubernetes/resources.ts";
import { argoCluster } from "../../sets/discovery/argo-cd.ts";
import { clusterApiCluster } from "../../sets/discovery/cluster-api.ts";
import { eksFound } from "../../sets/discovery/eks.ts";
import type { FoundCluster, FoundKubeconfig, Listing } from "../../sets/discovery/found.ts";
import { objectVersion, textValues } from "../../sources/hub-inputs.ts";
import { fromAnywhere } from "../fair-order.ts";
import type { EksPlace, Ports } from "../ports.ts";

/** The share of the function's remaining time that EKS may take. */
const TIME_FOR_EKS = 0.3;
const PARALLEL_PLACES = 25;

async function listEks({ eks, now, deadlineMs, nonce }: Ports, namespace: string, source: EksSource): Promise<Listing> {
  const { regions, roleArns, externalId } = source;
  const accounts =
    roleArns.length > 0
      ? [...new Set(roleArns)].map((roleArn) => ({ roleArn, ...(externalId && { externalId }) }))
      : [{}];
  const places: EksPlace[] = accounts.flatMap((account) =>
    [...new Set(regions)].map((region) => ({ region, ...account })),
  );
  const endMs = now() + (deadlineMs - now()) * TIME_FOR_EKS;
  const listing: Listing = { clusters: [], failures: [], warnings: [] };
  const listOne = async (place: EksPlace): Promise<void> => {
    const { clusters, notGiven, failure } = await eks.list(namespace, place, endMs);
    const subject = `${place.region} of ${place.roleArn?.split(":")[4] ?? "the stack's account"}`;
    listing.clusters.push(
      ...clusters.flatMap(({ name, description }) => eksFound(source, { name, ...place }, description) ?? []),
    );
    if (failure)
      listing.failures.push({ subject, message: `${subject} could not be listed in full: ${failure.slice(0, 500)}` });
    if (notGiven.length > 0)
      listing.warnings.push(`in ${subject}, the namespace's clusterArns leave out ${firstNames(notGiven.sort())}`);
  };
  await pMap(fromAnywhere(places, nonce()), listOne, { concurrency: PARALLEL_PLACES });
  listing.failures.sort((a, b) => (a.subject < b.subject ? -1 : 1));
  listing.warnings.sort();
  return listing;
}

const secretsIn = (namespace: string): string => `/api/v1/namespaces/${segment(namespace)}/secrets`;

async function listArgoClusters({ hub }: Ports, namespace: string, { selector }: HubSource): Promise<FoundCluster[]> {
  const secrets = await list(hub, secretsIn(namespace), { labelSelector: ARGO_CLUSTER_SELECTOR });
  return secrets.filter(({ metadata }) => selects(selector, metadata.labels ?? {})).map(argoCluster);
}

async function listInServedVersion({ hub }: Ports, namespace: string): Promise<LiveObject[]> {
  for (const version of CLUSTER_API_VERSIONS) {
    try {
      return await list(hub, `/apis/${CLUSTER_API_GROUP}/${version}/namespaces/${segment(namespace)}/clusters`);
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
  }
  throw new AccessRefused("the hub does not serve Cluster API's Clusters");
}

async function listClusterApi(ports: Ports, namespace: string, { selector }: HubSource): Promise<FoundCluster[]> {
  const { hub } = ports;
  const clusters = await listInServedVersion(ports, namespace);
  // Only their names, since the same label is on each cluster's certificate authorities.
  const secrets = await list(hub, secretsIn(namespace), {
    labelSelector: CLUSTER_API_SECRET_SELECTOR,
    isMetadataOnly: true,
  });
  const byName = new Map(secrets.map((secret) => [secret.metadata.name, secret]));
  function kubeconfigIn(name: string): FoundKubeconfig | undefined {
    const readValue = async (): Promise<string> => {
      const secret = await read(hub, `${secretsIn(namespace)}/${segment(name)}`);
      const text = secret && textValues(secret, true).value;
      if (!text) throw new AccessRefused(`Secret ${name} has no key value.`);
      return text;
    };
    return byName.has(name) ? { version: objectVersion(byName.get(name)), read: readValue } : undefined;
  }
  return clusters
    .filter(({ metadata }) => selects(selector, metadata.labels ?? {}))
    .map((cluster) => clusterApiCluster(cluster, kubeconfigIn(`${cluster.metadata.name}-kubeconfig`)));
}

/** Argo CD may name an EKS cluster that this namespace was not given. */
function withinGrant({ eks }: Ports, namespace: string, cluster: FoundCluster): FoundCluster {
  const why =
    cluster.state === "Usable" && "eks" in cluster.access ? eks.refusal(namespace, cluster.access.eks) : undefined;
  return why ? { ...cluster, state: "Unusable", why } : cluster;
}

/** Asks a SpokeSet's source for its clusters. What it refuses is in the result. @throws if the hub does not answer */
export async function listClusters(
  ports: Ports,
  ownNamespace: string,
  { eks, argoCD, clusterAPI }: SpokeSetSpec,
): Promise<Listing> {
  if (eks) return listEks(ports, ownNamespace, eks);
  const source = (argoCD ?? clusterAPI) as HubSource;
  const { namespace = ownNamespace } = source;
  const refused = (why: string): Listing => ({
    clusters: [],
    failures: [{ subject: namespace, message: `the clusters in ${namespace} could not be listed: ${why}` }],
    warnings: [],
  });
  // The functions can read every served namespace's Secrets, and that must not let one namespace copy another's.
  if (namespace !== ownNamespace && ports.namespaces.includes(namespace))
    return refused("it is another served namespace");
  try {
    const clusters = await (argoCD ? listArgoClusters : listClusterApi)(ports, namespace, source);
    return {
      clusters: clusters.map((cluster) => withinGrant(ports, ownNamespace, cluster)),
      failures: [],
      warnings: [],
    };
  } catch (error) {
    if (hasStatus(error, 403))
      return refused(
        `the hub refuses. Apply \`hashgate install --discover ${namespace}\`, with the flags that it had before.`,
      );
    if (error instanceof AccessRefused || error instanceof ApiStatusError) return refused(error.message);
    throw error;
  }
}
