import * as z from "zod";
import { condition, objectName, values } from "./common.ts";

export const eksCluster = z.strictObject({
  name: z
    .string()
    .max(100)
    .regex(/^[0-9A-Za-z][A-Za-z0-9_-]*$/, "expected letters, digits, '-' and '_'")
    .describe("The cluster's name in EKS."),
  region: z
    .string()
    .regex(/^[a-z]+(-[a-z]+)+-[0-9]+$/, "expected a region such as eu-west-1")
    .describe("Its AWS region."),
  roleArn: z
    .string()
    .regex(/^arn:[a-z-]+:iam::[0-9]{12}:role\/[A-Za-z0-9_+=,.@/-]+$/, "expected arn:aws:iam::ACCOUNT:role/NAME")
    .optional()
    .describe("A role to assume first, such as one in the cluster's own account."),
  externalId: z.string().optional().describe("The external id that the role's trust policy asks for."),
});

export const spokeSpec = z
  .strictObject({
    eks: eksCluster.optional().describe("An EKS cluster, signed in to with IAM."),
    kubeconfig: z
      .strictObject({
        secretName: objectName.describe("A Secret in the Spoke's namespace."),
        key: z.string().default("value").describe("The key that contains the kubeconfig."),
      })
      .optional()
      .describe("Any other cluster. The kubeconfig must embed its credentials."),
    agent: z
      .strictObject({ secretName: objectName.describe("A Secret in the Spoke's namespace with the agent's key.") })
      .optional()
      .describe("A cluster that the functions cannot reach. An agent on it dials out."),
    values: values.default({}).describe("Values for ${hashgate:spoke.values.KEY}. Not for secrets."),
    paused: z.boolean().default(false).describe("Deliver nothing to this spoke."),
  })
  .refine(
    ({ eks, kubeconfig, agent }) => [eks, kubeconfig, agent].filter(Boolean).length === 1,
    "give exactly one of eks, kubeconfig and agent",
  )
  .describe("A cluster that Bundles can be delivered to.");

export const spokeStatus = z
  .object({
    clusterUID: z.string().optional().describe("The UID of the cluster's kube-system namespace."),
    pause: z
      .object({
        by: z.string().describe("Who paused it."),
        until: z.string().describe('When the pause ends by itself, or "resume".'),
        reason: z.string().optional().describe("Why."),
      })
      .optional()
      .describe("A pause from `hashgate pause`."),
    conditions: z.array(condition).optional().describe("Reachable."),
  })
  .describe("What the last contact with the cluster showed.");

export type EksCluster = z.infer<typeof eksCluster>;
export type SpokeSpec = z.infer<typeof spokeSpec>;
export type SpokeStatus = z.infer<typeof spokeStatus>;
