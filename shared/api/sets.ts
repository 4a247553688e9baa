import * as z from "zod";
import { condition, namespaceName, values } from "./common.ts";
import { labelSelector } from "./selector.ts";
import { gitSource } from "./sources.ts";
import { eksCluster } from "./spoke.ts";

// The kinds that make other objects on the hub.

export const bundleSetSpec = z
  .strictObject({
    git: gitSource.describe("The repository. Its path has the files of Bundles and DeliveryWindows."),
    folders: z
      .string()
      .min(1)
      .max(500)
      .optional()
      .describe("A pattern such as apps/*. Each folder that matches is a Bundle of that name."),
    defaults: values.default({}).describe("Lies under each Bundle's spec. Maps merge, and the Bundle's own lists win."),
  })
  .describe("Where Bundles are defined, and what they have in common.");

const tagNames = (what: string) => z.array(z.string().min(1).max(128)).max(50).default([]).describe(what);

const eksSource = z.strictObject({
  regions: z.array(eksCluster.shape.region).min(1).max(40).describe("The regions to look in."),
  roleArns: z
    .array(eksCluster.shape.roleArn.unwrap())
    .max(500)
    .default([])
    .describe("A role in each account to look in, which its Spokes then use too. Default: the stack's own account."),
  externalId: eksCluster.shape.externalId,
  matchTags: z.record(z.string(), z.string()).default({}).describe("Tags that a cluster must have, with these values."),
  labelsFromTags: tagNames("Tags that become labels. Whoever can set one of them chooses the cluster's Bundles."),
  valuesFromTags: tagNames("Tags that become values."),
});

const hubSource = z.strictObject({
  namespace: namespaceName.optional().describe("Where on the hub they are. Default: the set's own namespace."),
  selector: labelSelector.default({}).describe("Their labels. Default: all of them."),
});

export const spokeSetSpec = z
  .strictObject({
    eks: eksSource.optional().describe("EKS clusters, by their tags."),
    clusterAPI: hubSource.optional().describe("Cluster API's Clusters, with their kubeconfig Secrets."),
    argoCD: hubSource.optional().describe("Argo CD's cluster Secrets. Labels become labels, and annotations values."),
    labels: z.record(z.string(), z.string()).default({}).describe("For every Spoke. They win over the cluster's own."),
    values: values.default({}).describe("For every Spoke. The cluster's own win."),
  })
  .refine(
    ({ eks, clusterAPI, argoCD }) => [eks, clusterAPI, argoCD].filter(Boolean).length === 1,
    "give exactly one of eks, clusterAPI and argoCD",
  )
  .describe("Where clusters are found.");

export const setProblem = z.object({
  subject: z.string().describe("The file, cluster or object that it is about."),
  message: z.string().describe("What is wrong, and what to do."),
});

const ofAnySet = {
  observedGeneration: z.int().optional().describe("The generation that this status describes."),
  problems: z.array(setProblem).optional().describe("The first few things that could not be made."),
  warnings: z.array(z.string()).optional().describe("The first few warnings."),
  conditions: z.array(condition).optional().describe("Ready, Reconciling and Stalled."),
};

export const bundleSetStatus = z
  .object({
    ...ofAnySet,
    bundles: z.int().optional().describe("How many Bundles it has."),
    lastAppliedCommit: z.string().optional().describe("The last commit that changed any of them."),
    waitingFor: z.string().optional().describe("One of its Bundles that is not ready."),
  })
  .describe("The state of the set and its Bundles.");

export const spokeSetStatus = z
  .object({ ...ofAnySet, spokes: z.int().optional().describe("How many Spokes it has.") })
  .describe("What the last listing showed.");

export const SET_KINDS = ["BundleSet", "SpokeSet"] as const;

export type EksSource = z.infer<typeof eksSource>;
export type HubSource = z.infer<typeof hubSource>;
export type SpokeSetSpec = z.infer<typeof spokeSetSpec>;
export type BundleSetSpec = z.infer<typeof bundleSetSpec>;
export type BundleSetStatus = z.infer<typeof bundleSetStatus>;
export type SetProblem = z.infer<typeof setProblem>;
export type SetKind = (typeof SET_KINDS)[number];
