import { agentKeys } from "../../api/agents.ts";
import type { HubName } from "../../api/names.ts";
import type { SpokeSpec } from "../../api/spoke.ts";
import { hashJson } from "../../json/hash.ts";
import type { Json } from "../../json/json.ts";
import { AccessRefused } from "../../kubernetes/api.ts";
import { parseKubeconfig } from "../../kubernetes/kubeconfig.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { ManifestError } from "../../manifest/error.ts";
import { decodeText } from "../../manifest/text.ts";
import type { UnreachableReason } from "../../model/reasons.ts";
import { AGENT_KEYS_FORMAT, KUBECONFIG_FORMAT } from "../../model/small-records.ts";
import type { SpokeConfig, SpokeState } from "../../model/spoke.ts";
import { dataEntries, textValues } from "../../sources/hub-inputs.ts";
import { credentialsKey } from "../../store/keys.ts";
import { publicKeyOf } from "../../tunnel/keys.ts";
import type { Ports } from "../ports.ts";

// Turns a Spoke's spec and its Secret into what the functions sign in with.

type Access = Pick<SpokeConfig, "access" | "accessHash" | "endpointHash">;

/** Keeps the last address, so that a mistake which is soon fixed does not look like a move to another cluster. */
export function brokenAccess(before: SpokeState | undefined, reason: UnreachableReason, message: string): Access {
  return {
    access: { error: { reason, message } },
    accessHash: hashJson(message),
    endpointHash: before?.endpointHash ?? "",
  };
}

async function storeAgentKeys(
  ports: Ports,
  name: HubName,
  secret: LiveObject,
  before: SpokeState | undefined,
): Promise<Access> {
  const keys = agentKeys.safeParse(textValues(secret, true)).data;
  if (!keys) return brokenAccess(before, "CredentialsMissing", `Secret/${secret.metadata.name} has no agent's key`);
  const known = {
    publicKey: publicKeyOf(keys.key),
    nextPublicKey: keys.nextKey && publicKeyOf(keys.nextKey),
    isPrinted: keys.printed !== undefined,
  };
  const hashes = { accessHash: hashJson(known), endpointHash: hashJson(["agent", name.name]) };
  if (before?.accessHash === hashes.accessHash) return { ...hashes, access: before.access };
  const key = credentialsKey(name, ports.now(), ports.nonce());
  await ports.store.put(key, AGENT_KEYS_FORMAT, keys);
  return { ...hashes, access: { agent: { ...known, credentialsKey: key } } };
}

/** A kubeconfig is copied to the bucket, so that deliveries and rollbacks work while the hub is down. */
export async function storeAccess(
  ports: Ports,
  name: HubName,
  { eks, kubeconfig, agent }: SpokeSpec,
  { secret, instance }: { secret?: LiveObject; instance?: string },
  before: SpokeState | undefined,
): Promise<Access> {
  // A cluster that is made again may have the same name and address. Its new instance then has it probed.
  const hashOf = (value: Json): string => hashJson(instance ? [value, instance] : value);
  if (eks) return { access: { eks }, accessHash: hashOf(eks), endpointHash: hashOf(eks) };
  const where = `Secret/${(kubeconfig ?? agent)?.secretName}`;
  if (!secret) return brokenAccess(before, "CredentialsMissing", `${where} does not exist`);
  if (agent) return storeAgentKeys(ports, name, secret, before);
  const [, bytes] = dataEntries(secret, true).find(([key]) => key === kubeconfig?.key) ?? [];
  if (!bytes) return brokenAccess(before, "CredentialsMissing", `${where} has no key ${kubeconfig?.key}`);
  try {
    const text = decodeText(bytes);
    const { server, proxyUrl } = parseKubeconfig(text);
    // Clusters behind different proxies may well have the same private address.
    const endpoint = proxyUrl ? [server, new URL(proxyUrl).host] : server;
    const hashes = { accessHash: hashOf(text), endpointHash: hashOf(endpoint) };
    if (before?.accessHash === hashes.accessHash) return { ...hashes, access: before.access };
    const key = credentialsKey(name, ports.now(), ports.nonce());
    await ports.store.put(key, KUBECONFIG_FORMAT, text);
    return { ...hashes, access: { credentialsKey: key } };
  } catch (error) {
    if (!(error instanceof AccessRefused || error instanceof ManifestError)) throw error;
    return brokenAccess(before, "AccessRefused", `${where}: ${error.message}`);
  }
}
