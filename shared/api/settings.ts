import { brotliCompressSync, brotliDecompressSync } from "node:zlib";
import * as z from "zod";
import { eksCluster } from "./spoke.ts";

export const SETTINGS_VARIABLE = "HASHGATE_SETTINGS";
/** `namespaces`, as `packNamespaces` writes it. */
export const NAMESPACES_VARIABLE = "HASHGATE_NAMESPACES";

/** What the Spokes and Bundles of one hub namespace may use. An entry may contain `*`. */
const grant = z.object({
  roleArns: z.array(z.string()),
  clusterArns: z.array(z.string()),
  /** URL prefixes: see urls.ts. */
  urls: z.array(z.string()).optional(),
  kmsKeyArns: z.array(z.string()).optional(),
  /** Read it through `spokesFrom`. */
  spokesFrom: z.array(z.string()).optional(),
});

const namespaces = z.record(z.string(), grant);

/** What the stack tells its functions. */
export const settings = z.object({
  tableName: z.string(),
  bucketName: z.string(),
  rolloutMachineArn: z.string(),
  auditMachineArn: z.string(),
  deploymentName: z.string(),
  hub: z.union([z.object({ eks: eksCluster }), z.object({ kubeconfigSecretArn: z.string() })]),
  namespaces,
  notificationTopicArn: z.string().optional(),
  historyRetentionDays: z.number(),
  /** The gateway that agents dial. Only with `agents: true`. */
  agentUrl: z.string().optional(),
});

export type Settings = z.infer<typeof settings>;

/**
 * Lambda allows 4 KB of environment, so this is compressed. A text that only CloudFormation can fill in cannot be. Each of
 * those follows after a space, and its number stands in its place.
 */
export function packNamespaces(given: Settings["namespaces"], isUnresolved: (text: string) => boolean): string[] {
  const unresolved: string[] = [];
  const numbered = JSON.stringify(given, (_, value: unknown) => {
    if (typeof value !== "string" || !isUnresolved(value)) return value;
    return unresolved.includes(value) ? unresolved.indexOf(value) : unresolved.push(value) - 1;
  });
  return [brotliCompressSync(numbered).toString("base64"), ...unresolved];
}

export function unpackNamespaces(variable: string | undefined): Settings["namespaces"] {
  if (!variable) throw new Error(`${NAMESPACES_VARIABLE} is not set.`);
  const [packed = "", ...resolved] = variable.split(" ");
  const numbered = brotliDecompressSync(Buffer.from(packed, "base64")).toString();
  return namespaces.parse(
    JSON.parse(numbered, (_, value: unknown) => (typeof value === "number" ? resolved[value] : value)),
  );
}

/**
 * The namespaces whose SpokeGrants this namespace accepts. The default is the deployment's first namespace. If any
 * namespace could grant, one team could offer its own cluster to another team and receive that team's Secrets.
 */
export function spokesFrom({ namespaces }: Pick<Settings, "namespaces">, namespace: string): string[] {
  const owners = namespaces[namespace]?.spokesFrom ?? Object.keys(namespaces).slice(0, 1);
  return owners.filter((owner) => owner !== namespace);
}
