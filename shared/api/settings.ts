import * as z from "zod";
import { eksCluster } from "./spoke.ts";

export const SETTINGS_VARIABLE = "HASHGATE_SETTINGS";

/** What the Spokes and Bundles of one hub namespace may use. An entry may contain `*`. */
const grant = z.object({
  roleArns: z.array(z.string()),
  clusterArns: z.array(z.string()),
  /** URL prefixes: see urls.ts. Omitted when empty, because Lambda limits the size of the environment. */
  urls: z.array(z.string()).optional(),
  /** Read it through `spokesFrom`. */
  spokesFrom: z.array(z.string()).optional(),
});

/** What the stack tells its functions, as JSON in one environment variable. */
export const settings = z.object({
  tableName: z.string(),
  bucketName: z.string(),
  rolloutMachineArn: z.string(),
  auditMachineArn: z.string(),
  deploymentName: z.string(),
  hub: z.union([z.object({ eks: eksCluster }), z.object({ kubeconfigSecretArn: z.string() })]),
  namespaces: z.record(z.string(), grant),
  notificationTopicArn: z.string().optional(),
});

export type Settings = z.infer<typeof settings>;

/**
 * The namespaces whose SpokeGrants this namespace accepts. The default is the deployment's first namespace. If any
 * namespace could grant, one team could offer its own cluster to another team and receive that team's Secrets.
 */
export function spokesFrom({ namespaces }: Pick<Settings, "namespaces">, namespace: string): string[] {
  const owners = namespaces[namespace]?.spokesFrom ?? Object.keys(namespaces).slice(0, 1);
  return owners.filter((owner) => owner !== namespace);
}
