import * as z from "zod";
import { condition, values } from "./common.ts";
import { gitSource } from "./sources.ts";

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

export type BundleSetSpec = z.infer<typeof bundleSetSpec>;
export type BundleSetStatus = z.infer<typeof bundleSetStatus>;
export type SetProblem = z.infer<typeof setProblem>;
export type SetKind = "BundleSet";
