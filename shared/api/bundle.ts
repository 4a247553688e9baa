import * as z from "zod";
import { contentFields } from "./bundle-content.ts";
import { policy, refineGates } from "./bundle-policy.ts";
import { condition } from "./common.ts";
import { notifications } from "./notifications.ts";
import { refineSources } from "./source-variants.ts";

export const bundleSpec = z
  .strictObject({
    ...contentFields,
    ...policy.shape,
    // The hash of a chart or an overlay covers this field as it was written, so here it has no default.
    foreignAnnotations: policy.shape.foreignAnnotations
      .unwrap()
      .optional()
      .describe(`${policy.shape.foreignAnnotations.description} Default: Honor.`),
    notifications: notifications.optional(),
    fileError: z
      .string()
      .max(1000)
      .optional()
      .describe("Set by a BundleSet while the Bundle's file in Git is invalid. The Bundle is stalled meanwhile."),
  })
  .superRefine(refineGates)
  .superRefine(refineSources)
  .describe("A set of manifests, and where and how it goes.");

const count = (what: string) => z.int().describe(`Spokes that ${what}.`);

export const bundleStatus = z
  .object({
    observedGeneration: z.int().optional().describe("The generation that this status describes."),
    revision: z.int().optional().describe("The newest revision."),
    wave: z.string().optional().describe("The wave that the rollout has reached."),
    spokes: z
      .object({
        total: count("the Bundle selects"),
        ready: count("have the newest revision, and are healthy if health is checked"),
        progressing: count("are being written to, or are not healthy yet"),
        waiting: count("are held by a wave, a pause, a window, a dependency or an approval"),
        failed: count("refused an object, or are unhealthy"),
        unreachable: count("did not answer"),
        drifted: count("differ from what was delivered; counted under their state too"),
        orphaned: count("have left the selector and keep the Bundle's objects; not counted in total").optional(),
        degraded: count(
          "have finished their change, and were unhealthy when last read; counted under their state too",
        ).optional(),
      })
      .optional()
      .describe("Counts of spokes by state."),
    failures: z
      .array(
        z.object({
          spoke: z.string().describe("The spoke's name."),
          reason: z.string().describe("A stable, machine-readable reason."),
          message: z.string().describe("A human-readable message."),
        }),
      )
      .optional()
      .describe("The first few spokes that failed, are out of reach, are degraded or have drifted."),
    interventions: z
      .array(
        z.object({
          message: z.string().describe("What is in force."),
          since: z.string().describe("When the status first showed it."),
        }),
      )
      .optional()
      .describe("Rollbacks, pins and pauses, which only the table stores. If the table loses one, the Bundle is held."),
    warnings: z.array(z.string()).optional().describe("The first few warnings, such as ignored objects."),
    conditions: z.array(condition).optional().describe("Ready, Reconciling and Stalled."),
  })
  .describe("The Bundle's current state.");

export type BundleSpec = z.infer<typeof bundleSpec>;
export type BundleStatus = z.infer<typeof bundleStatus>;
