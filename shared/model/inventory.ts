import * as z from "zod";
import type { Format } from "./format.ts";
import { inventoryFromV1 } from "./migrations/from-v1.ts";
import { unchanged } from "./migrations/from-v2.ts";
import { keepReasonSchema } from "./reasons.ts";

export const driftSchema = z.object({
  kind: z.enum(["Edited", "Added", "Reverted", "Deleted", "Recreated", "Terminating"]),
  /** JSON Pointers, never values. */
  fields: z.array(z.string()),
  managers: z.array(z.string()),
  /** Set while corrections are held back because someone keeps undoing them. */
  advice: z.string().optional(),
});

/** What the audit has made of the fields that other managers have added to an object. */
const additionsSchema = z.object({
  /** A digest of added fields that turned out to be no drift, such as ignored ones. They need not be read again. */
  harmlessDigest: z.string().optional(),
  /** A digest of each addition that is older than the upgrade to stored format 3. `drift: Correct` leaves those. */
  old: z.array(z.string()).optional(),
  /** Which additions the next write of the object removes. */
  toRemove: z.enum(["New", "All"]).optional(),
});

const entrySchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  /**
   * Creating: about to be written for the first time.
   * Applied: written, and marked as this Bundle's.
   * Shared: a Namespace that another Bundle owns, on which this one keeps its own labels and annotations, or a
   * CRD of which another Bundle owns an equal copy.
   * Ignored: it has `hashgate.dev/ignore`.
   * Kept: it left the sources and was not deleted. `keepReason` says why.
   * HandedOver: left for another Bundle to take.
   * Hook: made anew by each change, and neither audited nor part of the spoke's health. A passive hook is Applied.
   * NotServed: it has `hashgate.dev/if-served`, and the cluster does not serve its kind.
   * Leaving: it left the sources, and waits for its turn to be deleted, or to be gone.
   * Deferred: it left the sources, and another Bundle may want it. `deferredFor` says which, and why that is not known.
   */
  state: z.enum([
    "Creating",
    "Applied",
    "Shared",
    "Ignored",
    "Kept",
    "HandedOver",
    "Hook",
    "NotServed",
    "Leaving",
    "Deferred",
  ]),
  /** Which of the delivery's `sent` manifests the object was last written from. Absent for the newest. */
  sentIndex: z.int().optional(),
  /** Absent for phase 0. Objects are deleted in the reverse order of their phases. */
  phase: z.int().optional(),
  sourcePhase: z.int().optional(),
  /** The ids of the Bundle's workloads whose pods name it, or once did. */
  namedBy: z.array(z.string()).optional(),
  /** For `restart-on-change`: the hash of each ConfigMap and Secret that the workload names, by id. */
  restartInputs: z.record(z.string(), z.string()).optional(),
  /** Set while one of those has changed and the pod template has not been given this token yet. */
  restartToken: z.string().optional(),
  keepReason: keepReasonSchema.optional(),
  deferredFor: z.string().optional(),
  /** A write was about to be sent, and its outcome is not known. */
  isPending: z.boolean().optional(),
  /** Recorded only where the live object cannot give it: a secret object, a hook, or a Job that removes itself. */
  hash: z.string().optional(),
  /** A digest of our entry in `managedFields`. Without one, the next audit makes a dry run. */
  managedFieldsDigest: z.string().optional(),
  /** The `versionOf` the live object when it last matched its manifest. A restore of the cluster changes that. */
  version: z.string().optional(),
  additions: additionsSchema.optional(),
  /** A Job that removes itself, and counts as healthy only once it has been seen to complete. */
  needsOutcome: z.boolean().optional(),
  /** A Job that removes itself, or an object that is created only once. */
  mayBeAbsent: z.boolean().optional(),
  /** The fields that the manifest set under each `basedOn`, to tell a removed field from a server's default. */
  basedOnFields: z.array(z.string()).optional(),
  /** Of a custom resource, our entry in `managedFields` as JSON, in case the server loses it. */
  appliedFields: z.string().optional(),
  /** Fields that left the manifest and may still be on the object, as the keys of `managedFields` that lead to each. */
  droppedFields: z.array(z.array(z.string())).optional(),
  drift: driftSchema.optional(),
  /** The audit has asked the next delivery to send the object again. */
  isCorrectionDue: z.boolean().optional(),
  /** How many times in a row the same fields were corrected, and when they may be next. */
  corrections: z.object({ fields: z.string(), count: z.int(), nextMs: z.number() }).optional(),
});

export const inventorySummarySchema = z.object({
  driftCount: z.int(),
  firstDrifts: z.array(driftSchema.extend({ id: z.string() })),
  /** Sentences about the first few ignored and kept objects. */
  notes: z.array(z.string()),
  /** Some objects are kept only because `spec.prune` is false. */
  hasUnpruned: z.boolean(),
});

/** One object of a delivery. It avoids facts of a single cluster, such as UIDs, so that spokes can share an inventory. */
export type InventoryEntry = z.infer<typeof entrySchema>;
export type InventorySummary = z.infer<typeof inventorySummarySchema>;
export type Drift = z.infer<typeof driftSchema>;

export const INVENTORY_FORMAT: Format<InventoryEntry[]> = {
  name: "inventory",
  schema: z.array(entrySchema),
  migrations: [inventoryFromV1, unchanged],
};

/** Whether the entry stands for an object that the Bundle has put on the spoke, and is still answerable for. */
export function isOnSpoke({ state }: InventoryEntry): boolean {
  return state !== "Creating" && state !== "HandedOver" && state !== "NotServed";
}
