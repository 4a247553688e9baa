import { DescribeClusterCommand, EKSClient } from "@aws-sdk/client-eks";
import { AssumeRoleCommand, STSClient } from "@aws-sdk/client-sts";
import { LRUCache } from "lru-cache";
import type { EksCluster } from "../api/spoke.ts";
import { HOUR_MS, MINUTE_MS } from "../api/units.ts";
import { type Endpoint, type KubeApi, NoResponseError } from "../kubernetes/api.ts";
import { connect } from "../kubernetes/connection.ts";
import { expiringAfter } from "../store/expiry.ts";
import type { EksPlace } from "../workflows/ports.ts";
import { clientConfig } from "./client-config.ts";
import { eksToken } from "./eks-token.ts";
import { signInError } from "./sign-in-error.ts";

type Credentials = { accessKeyId: string; secretAccessKey: string; sessionToken?: string };

/** A token lasts 15 minutes, and no longer than the session that signed it, which lasts an hour. */
const TOKEN_REUSE_MS = 5 * MINUTE_MS;
const SESSION_REUSE_MS = 30 * MINUTE_MS;

/** Failures to connect that a rotated CA or a recreated cluster would explain. No request has gone out. */
const STALE_ADDRESS = /CERT|SIGNATURE|ENOTFOUND/;

function memo<T extends object | string>(
  max: number,
  ttl: number,
  make: (cluster: EksCluster) => Promise<T>,
): LRUCache<string, T, EksCluster> {
  return new LRUCache({
    max,
    ...expiringAfter(ttl),
    ignoreFetchAbort: true,
    fetchMethod: (_key, _stale, { context }) => make(context),
  });
}

/** STS clients by role and region. They only sign, so they keep no socket open. */
const signers = memo(200, SESSION_REUSE_MS, newSigner);
const addresses = memo(10_000, 6 * HOUR_MS, describe);
const tokens = memo(1000, TOKEN_REUSE_MS, async (cluster) => eksToken(await signerFor(cluster), cluster.name));

const cacheKey = ({ region, roleArn, externalId }: EksCluster, name?: string): string =>
  JSON.stringify([region, roleArn, externalId, name]);

const signerFor = (cluster: EksCluster): Promise<STSClient> =>
  signers.forceFetch(cacheKey(cluster), { context: cluster });

/**
 * A session is valid in every region, so use STS in the function's own region, which is certainly enabled. If the
 * role's account has disabled STS there, use the cluster's region.
 */
async function assumeRole({ region, roleArn, externalId }: EksCluster): Promise<Credentials> {
  const input = { RoleArn: roleArn, ExternalId: externalId, RoleSessionName: "hashgate" };
  const ask = (sts: STSClient) => sts.send(new AssumeRoleCommand(input)).finally(() => sts.destroy());
  const { Credentials: session } = await ask(new STSClient(clientConfig()))
    .catch((error) => {
      if (error.name !== "RegionDisabledException") throw error;
      return ask(new STSClient({ ...clientConfig(), region }));
    })
    .catch((error) => Promise.reject(signInError(`assume ${roleArn}`, error)));
  if (!session?.AccessKeyId || !session.SecretAccessKey)
    throw new NoResponseError(`STS gave no session for ${roleArn}.`);
  const { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, SessionToken: sessionToken } = session;
  return { accessKeyId, secretAccessKey, sessionToken };
}

async function newSigner(cluster: EksCluster): Promise<STSClient> {
  const credentials = cluster.roleArn ? await assumeRole(cluster) : undefined;
  return new STSClient({ ...clientConfig(), region: cluster.region, credentials });
}

/** The caller destroys it. If these were cached, each would keep a socket, and a fleet with an account for each cluster would run out. */
export async function eksClientFor(place: EksPlace): Promise<EKSClient> {
  const { credentials } = (await signerFor({ ...place, name: "" })).config;
  return new EKSClient({ ...clientConfig(), region: place.region, credentials });
}

/** A token names no account or region, so it may go only to the address that EKS itself gives. */
async function describe(cluster: EksCluster): Promise<Endpoint> {
  const eks = await eksClientFor(cluster);
  const label = `EKS cluster ${cluster.name} in ${cluster.region}`;
  const { cluster: found } = await eks
    .send(new DescribeClusterCommand({ name: cluster.name }))
    .catch((error) => Promise.reject(signInError(`describe the ${label}`, error)))
    .finally(() => eks.destroy());
  const ca = found?.certificateAuthority?.data;
  if (!found?.endpoint || !ca) throw new NoResponseError(`The ${label} has no endpoint: it is ${found?.status}.`);
  return { server: found.endpoint, ca: Buffer.from(ca, "base64").toString() };
}

function open(cluster: EksCluster, endpoint: Endpoint): KubeApi {
  const key = cacheKey(cluster, cluster.name);
  return connect({ ...endpoint, token: () => tokens.forceFetch(key, { context: cluster }) });
}

function hasStaleAddress(error: unknown): boolean {
  return error instanceof NoResponseError && STALE_ADDRESS.test((error.cause as NodeJS.ErrnoException)?.code ?? "");
}

/**
 * Signs in with IAM. The caller has checked the grant. DescribeCluster is throttled for the whole account, so it is not
 * called while the `known` endpoint works.
 * @throws AccessRefused, NoResponseError, SignInThrottled
 */
export async function connectEks(cluster: EksCluster, known?: Endpoint, accessHash = ""): Promise<KubeApi> {
  const key = cacheKey(cluster, `${cluster.name} ${accessHash}`);
  let endpoint = known ?? (await addresses.forceFetch(key, { context: cluster }));
  const first = open(cluster, endpoint);
  let second: Promise<KubeApi> | undefined;
  const reopen = async (): Promise<KubeApi> => {
    endpoint = await addresses.forceFetch(key, { context: cluster, forceRefresh: true });
    return open(cluster, endpoint);
  };
  return {
    get endpoint() {
      return endpoint;
    },
    async request(request) {
      if (second) return (await second).request(request);
      try {
        return await first.request(request);
      } catch (error) {
        if (!hasStaleAddress(error)) throw error;
        second ??= reopen();
        return (await second).request(request);
      }
    },
    async close() {
      await Promise.allSettled([first.close(), second?.then((api) => api.close())]);
    },
  };
}
