import * as z from "zod";
import type { Format } from "./format.ts";
import { inventorySummarySchema } from "./inventory.ts";
import { deliveryFromV1 } from "./migrations/from-v1.ts";
import { deliveryFromV2 } from "./migrations/from-v2.ts";
import { errorReasonSchema, waitReasonSchema } from "./reasons.ts";
import { newEntriesSchema } from "./record.ts";
import { assignmentSchema } from "./revision.ts";
import { sentSchema } from "./sent.ts";
import { sequenceSchema } from "./sequence.ts";

/** Why one attempt at a delivery, or at one of its objects, did not finish. */
const deliveryErrorSchema = z.object({
  /** `Transient` may pass by itself, `Persistent` needs a person to fix something, `Waiting` needs an approval. */
  kind: z.enum(["Unreachable", "Transient", "Persistent", "Waiting"]),
  reason: errorReasonSchema,
  message: z.string(),
  /** The Bundle that owns an object which this one wants. When what it claims changes, the retry comes at once. */
  conflict: z.object({ bundle: z.string(), planId: z.string(), olderRevision: z.int().optional() }).optional(),
});

/** What an attempt was meant to achieve. */
const intentSchema = z.discriminatedUnion("action", [
  z.object({ action: z.literal("apply"), hash: z.string() }),
  z.object({ action: z.literal("remove") }),
]);

/** The last attempt's error, with its back-off. */
const lastErrorSchema = deliveryErrorSchema.extend({
  intent: intentSchema,
  /** A hash of the policy, credentials and approvals that the attempt had. When it changes, the back-off ends. */
  settingsHash: z.string(),
  attempts: z.int(),
  countsAsFailure: z.boolean(),
  atMs: z.number(),
  /** Absent when only a change can help. */
  retryMs: z.number().optional(),
});

/** The last attempt went well, and stopped because something on the spoke is not ready, or not gone, yet. */
const waitSchema = z.object({
  reason: waitReasonSchema,
  message: z.string(),
  /** Which step it is at. The timeout starts again with each. */
  step: z.string(),
  intent: intentSchema,
  state: z.enum(["Progressing", "Failed"]),
  sinceMs: z.number(),
  checkedMs: z.number(),
});

const healthResultSchema = z.object({
  /** `Unchecked`: the change finished before health was checked by default. It stays finished, and audits read its health. */
  state: z.enum(["Healthy", "Progressing", "Failed", "Unchecked"]),
  /** If it is Healthy, this names an object whose health is only a guess, or is empty. */
  message: z.string(),
  /** The hash of the manifests that the spoke held when it was checked. */
  hash: z.string(),
  /** A hash of the Bundle's `health.checks` at that time. */
  checksHash: z.string(),
  sinceMs: z.number(),
  checkedMs: z.number(),
  /** What the last audit found wrong after the change had finished. It is a report, and no gate reads it. */
  degraded: z.string().optional(),
});

/** Points to the list of objects that may be on the spoke, and repeats the little that a status needs of it. */
const inventoryRefSchema = z.object({
  key: z.string(),
  clusterUID: z.string(),
  /** The revision that the worker was acting on when it stored the list. */
  revision: z.int(),
  /** How many objects the last complete delivery had. `maxPrune` is a share of this. */
  objectCount: z.int(),
  summary: inventorySummarySchema,
  /** The manifests that its objects were written from, newest first. */
  sent: z.array(sentSchema),
});

/** What the spoke holds of the Bundle. */
const contentsSchema = z.discriminatedUnion("state", [
  /** Nothing was ever recorded, so nothing was ever written. */
  z.object({ state: z.literal("Untouched") }),
  /** Writes have begun and not all have succeeded. */
  z.object({ state: z.literal("Applying"), inventory: inventoryRefSchema }),
  /** It holds all the manifests with this hash. */
  z.object({ state: z.literal("Applied"), inventory: inventoryRefSchema, hash: z.string(), atMs: z.number() }),
  /** The Bundle is being taken off the spoke. */
  z.object({ state: z.literal("Removing"), inventory: inventoryRefSchema }),
  /** All is deleted. The row stays only until an unanswered write can no longer land. */
  z.object({ state: z.literal("Removed"), inventory: inventoryRefSchema }),
]);

const writeSchema = z.object({
  id: z.string(),
  action: z.enum(["created", "configured", "adopted", "recreated", "deleted"]),
  /** JSON Pointers to the fields that conflicted with the manifest, and were removed from the object. Never values. */
  cleared: z.array(z.string()).optional(),
});

/** An object was left for `bundle` to take. If that Bundle's claim changes first, the object is judged again. */
const handoverSchema = z.object({ bundle: z.string(), claimHash: z.string() });

/** Why a spoke is written to. */
export const changeCauseSchema = z.enum([
  /** A rollout or a promotion has admitted it. */
  "Rollout",
  /** It gets a revision that was released without it, as after a pause. */
  "CatchUp",
  "Rollback",
  /** The cluster is new to the Bundle. */
  "Join",
  /** The Spoke's labels or values have changed. */
  "SpokeEdit",
  /** Followed values have changed, and nothing else. */
  "Rotation",
  /** Its manifests are the same. */
  "Recheck",
]);

/** The last change that was tried on the spoke. It is kept until the spoke holds it and is healthy. */
const changeSchema = z.object({
  hash: z.string(),
  cause: changeCauseSchema,
  /** False while the spoke is unreachable, so that the change still waits for its turn when the spoke is back. */
  isBegun: z.boolean(),
});

const deliverySchema = z.object({
  spoke: z.string(),
  lease: z.object({ owner: z.string(), sinceMs: z.number(), untilMs: z.number() }).optional(),
  /** What the spoke was last allowed to have. Only a later rollback gives it an older revision. */
  admitted: assignmentSchema.optional(),
  /** The followed values that it was last given. */
  followedKey: z.string().optional(),
  change: changeSchema.optional(),
  /** When its first delivery began, if it joined after its wave had passed. */
  joinedMs: z.number().optional(),
  /** The last contents that it has completed, hooks and all, by the end of their hash. */
  completedContents: z.array(z.string()),
  /** The last few sets of manifests that it has held in full, by the end of their hash. */
  heldHashes: z.array(z.string()),
  contents: contentsSchema,
  sequence: sequenceSchema.optional(),
  wait: waitSchema.optional(),
  lastError: lastErrorSchema.optional(),
  health: healthResultSchema.optional(),
  /** How each Job that removes itself was seen to end, by its id and hash. */
  jobOutcomes: z.record(z.string(), z.enum(["Complete", "Failed"])),
  /** A write got no response and may land until then. The spoke is checked once more afterwards. */
  lateWriteUntilMs: z.number().optional(),
  /** Asks for another attempt although the hash is unchanged. With `isForced`, every object is sent. */
  recheck: z
    .object({
      id: z.string(),
      cause: z.string(),
      isForced: z.boolean().optional(),
      backfillId: z.string().optional(),
      /** An object is moving to or from another Bundle. */
      isHandover: z.boolean().optional(),
    })
    .optional(),
  /** The spoke left the selector and keeps its objects. */
  isOrphaned: z.boolean(),
  handovers: z.array(handoverSchema),
  newEntries: newEntriesSchema,
  lastWrite: z
    .object({ atMs: z.number(), revision: z.int(), cause: z.string(), count: z.int(), first: z.array(writeSchema) })
    .optional(),
});

/** One Bundle on one Spoke: a row in the table. */
export type Delivery = z.infer<typeof deliverySchema>;
export type ChangeCause = z.infer<typeof changeCauseSchema>;
export type Contents = z.infer<typeof contentsSchema>;
export type InventoryRef = z.infer<typeof inventoryRefSchema>;
export type Intent = z.infer<typeof intentSchema>;
export type DeliveryError = z.infer<typeof deliveryErrorSchema>;
export type LastError = z.infer<typeof lastErrorSchema>;
export type Wait = z.infer<typeof waitSchema>;
export type HealthResult = z.infer<typeof healthResultSchema>;
export type JobOutcomes = Delivery["jobOutcomes"];
export type Write = z.infer<typeof writeSchema>;
export type Handover = z.infer<typeof handoverSchema>;

export const DELIVERY_FORMAT: Format<Delivery> = {
  name: "delivery",
  schema: deliverySchema,
  migrations: [deliveryFromV1, deliveryFromV2],
};

/** The Bundles that hold an object which this delivery wants, or are to take one of its objects. */
export function bundlesSharingObjects(delivery: Delivery | undefined): string[] {
  return [delivery?.lastError?.conflict ?? [], delivery?.handovers ?? []].flat().map(({ bundle }) => bundle);
}

export function newDelivery(spoke: string): Delivery {
  return {
    spoke,
    contents: { state: "Untouched" },
    completedContents: [],
    heldHashes: [],
    jobOutcomes: {},
    isOrphaned: false,
    handovers: [],
  };
}

export function inventoryRef(delivery: Delivery | undefined): InventoryRef | undefined {
  return delivery?.contents.state === "Untouched" ? undefined : delivery?.contents.inventory;
}

/** The hash of the manifests that the spoke holds in full, if it does. */
export function appliedHash(delivery: Delivery | undefined): string | undefined {
  return delivery?.contents.state === "Applied" ? delivery.contents.hash : undefined;
}

export function appliedRevision(delivery: Delivery | undefined): number | undefined {
  return delivery?.contents.state === "Applied" ? delivery.contents.inventory.revision : undefined;
}

/** Whether the change has stopped waiting for health. From then on, only audits read it. */
export function isPastGate(
  health: HealthResult | undefined,
): health is HealthResult & { state: "Healthy" | "Unchecked" } {
  return health?.state === "Healthy" || health?.state === "Unchecked";
}

export function isLeased(delivery: Delivery | undefined, nowMs: number): boolean {
  return (delivery?.lease?.untilMs ?? 0) > nowMs;
}

function isSameIntent(a: Intent | undefined, b: Intent): boolean {
  return b.action === "apply" ? a?.action === "apply" && a.hash === b.hash : a?.action === "remove";
}

/** The last error, unless it came from an attempt at something else. */
export function errorFor({ lastError }: Delivery, intent: Intent): LastError | undefined {
  return isSameIntent(lastError?.intent, intent) ? lastError : undefined;
}

export function waitFor({ wait }: Delivery, intent: Intent): Wait | undefined {
  return isSameIntent(wait?.intent, intent) ? wait : undefined;
}

/** The inventory, unless nothing has been written to the cluster that the Spoke leads to now. */
export function currentInventory(
  spoke: { clusterUID?: string },
  delivery: Delivery | undefined,
): InventoryRef | undefined {
  const inventory = delivery?.contents.state === "Removed" ? undefined : inventoryRef(delivery);
  return inventory?.clusterUID === (spoke.clusterUID ?? inventory?.clusterUID) ? inventory : undefined;
}
