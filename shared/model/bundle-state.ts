import * as z from "zod";
import { bundleStatus } from "../api/bundle.ts";
import { policy } from "../api/bundle-policy.ts";
import type { HubName } from "../api/names.ts";
import { notifications } from "../api/notifications.ts";
import { HOUR_MS } from "../api/units.ts";
import { alarmReadingSchema } from "./alarms.ts";
import { commitRefSchema } from "./commits.ts";
import type { Format } from "./format.ts";
import { pauseSchema } from "./holds.ts";
import { bundleStateFromV2 } from "./migrations/bundle-from-v2.ts";
import { bundleStateFromV1 } from "./migrations/from-v1.ts";
import { operationSchema } from "./operations.ts";
import { EMPTY_OUTBOX, outboxSchema, unsentPart } from "./outbox.ts";
import { stallReasonSchema } from "./reasons.ts";
import { newEntriesSchema } from "./record.ts";
import { scopedRollbackSchema, waveRecordSchema } from "./releases.ts";
import { remoteStateSchema } from "./remotes.ts";
import { assignmentSchema, revisionSchema, signatureSchema } from "./revision.ts";

/** The one Step Functions execution that may act for the Bundle. Any other stops at its next step or spoke. */
const executionSchema = z.object({
  name: z.string(),
  /** A requeue is left to a `working` execution. One that is `retrying` or `waiting` is replaced. */
  activity: z.enum(["working", "retrying", "waiting"]),
  /** The plan that it acts on. */
  planId: z.string(),
  /** When it last ran a step or, while it waits, when it will run the next. */
  heartbeatMs: z.number(),
  /** An estimate of the events in its Step Functions history. */
  historyEvents: z.int(),
  /** A hash of its last round, and how often that round has repeated without progress. */
  round: z.object({ hash: z.string(), repeats: z.int() }).optional(),
});

export const stallSchema = z.object({ reason: stallReasonSchema, message: z.string() });

/** Written before the planner parses a Bundle, and cleared when it commits. If the planner dies, this names the Bundle. */
const planningSchema = z.object({
  /** The state of the hub that is being planned. */
  fingerprint: z.string(),
  attempts: z.int(),
  /** When the last attempt ended or, if it died, the latest time at which it can have. */
  untilMs: z.number(),
  /** Why the last attempt ended. Absent while it runs, and if it died. */
  error: z.string().optional(),
});

const followedSchema = z.object({
  /** Where they are in the bucket. */
  key: z.string(),
  /** The sources that changed last, as "Kind/name". */
  changed: z.array(z.string()),
  /** About what is missing on the hub. */
  warnings: z.array(z.string()),
});

/** What shows that the hub, or the table, has gone back to an earlier state. */
const doubtSchema = z.object({ about: z.enum(["Hub", "Table"]), message: z.string() });

/** Content on the hub that is valid, and has made no revision. */
const withheldSchema = z.object({
  /** `Pinned` ends with `hashgate resume`, and the others with `hashgate approve`. */
  reason: z.enum(["Pinned", "BringsBackRollback", "Comeback"]),
  /** Why it needs a person. */
  message: z.string(),
  /** The number that its revision would get. */
  revision: z.int(),
  /** The state of the hub that it was read from. An approval is for that state alone. */
  fingerprint: z.string(),
  approval: signatureSchema.optional(),
});

/** What the planner last read from the hub. */
const fromHub = {
  planning: planningSchema.optional(),
  /** A `Gone` row is a tombstone. It stays so that revision numbers are never used again. */
  lifecycle: z.enum(["Live", "Deleting", "Gone"]),
  /** When the Bundle was found to be absent. Its tombstone keeps the history and the releases for a while. */
  goneMs: z.number().optional(),
  /**
   * The Bundle has been created again or restored, or its row was lost, and its content has not been accepted yet.
   * Nothing is delivered meanwhile.
   */
  comeback: z.object({ doubt: doubtSchema.optional() }).optional(),
  uid: z.string(),
  generation: z.int(),
  /** For a DeliveryWindow's `bundleSelector`, and to find its BundleSet. */
  labels: z.record(z.string(), z.string()),
  /** The last good values of the `valuesFrom` entries that have `follow`. */
  followed: followedSchema.optional(),
  /** The version of each ConfigMap and Secret that the Bundle reads, by "Kind/name". */
  inputVersions: z.record(z.string(), z.string()),
  /** In the order of `spec.sources`. */
  remotes: z.array(remoteStateSchema).optional(),
  /** The commits that the planner last read its definition and its sources at. */
  commits: z.array(commitRefSchema),
  /** The ids of the commits that came while it was stalled or its content was withheld, and are in no revision yet. */
  waitingCommits: z.array(z.string()).optional(),
  /** When they were all polled. It is renewed about once an hour, without raising `version`. */
  polledMs: z.number().optional(),
  /** A hash of the UID, the generation, those versions and the hosts' answers. While it matches the hub, there is nothing to plan. */
  fingerprint: z.string().optional(),
  /** The hash of the content on the hub, which gate 2 compares. After a rollback it is not the newest revision's. */
  hubContentHash: z.string().optional(),
  /** The hub's content differs from the newest revision, but not for any spoke that exists today. */
  isDormant: z.boolean(),
  /** Counts the edits that may have removed objects from the Bundle. */
  drops: z.int(),
  /** Set by such an edit. Nothing is pruned until the siblings' edits are planned too, since an object may be moving. */
  awaitsSiblings: z.boolean(),
  /** The last `spec.notifications` that was valid, even if the rest of the Bundle was not. */
  receivers: notifications.optional(),
  stall: stallSchema.optional(),
  withheld: withheldSchema.optional(),
  warnings: z.array(z.string()),
  /** Absent until the Bundle has been valid once. */
  policy: policy.optional(),
};

/** The revisions, and how far each has been released. */
const releases = {
  lastRevision: z.int(),
  /** The last serial that a revision, a promotion, a rollback or a rotation took. */
  lastSerial: z.int(),
  /** The first revision since the Bundle was created or restored. Nothing recorded before it is ever pruned. */
  firstRevision: z.int(),
  /** Newest first. */
  history: z.array(revisionSchema),
  /** The contents of revisions that have left the history, newest first, each as the end of its hash. */
  trimmedContents: z.array(z.string()),
  /** By the wave's name. */
  waves: z.record(z.string(), waveRecordSchema),
  /** By the Spoke's name. */
  spokeRollbacks: z.record(z.string(), scopedRollbackSchema),
  /** Newest first. */
  operations: z.array(operationSchema),
  /** Clusters that lost their Spoke while they were ahead of some wave, by the end of their UID's hash. */
  formerClusters: z.array(z.object({ revision: assignmentSchema, clusters: z.array(z.string()) })),
  alarms: alarmReadingSchema.optional(),
  /** Objects whose last manifest said not to prune them. A spoke that was behind never got that annotation. */
  keptIds: z.array(z.string()),
  pause: pauseSchema.optional(),
  pin: signatureSchema.optional(),
};

/** The bookkeeping of the reconcile loop. */
const loop = {
  /** The store raises it with every write, except one that only requeues or edits the outbox. */
  version: z.int(),
  /** The store changes it with the policy, the last serial and the lifecycle. Workers drop the work of an earlier plan. */
  planId: z.string(),
  /** The Bundle needs a reconcile while `requeues` is ahead of `handledRequeues`. */
  requeues: z.int(),
  handledRequeues: z.int(),
  execution: executionSchema.optional(),
  /** When a retry is due that no execution is waiting for. The sweep starts it. */
  dueMs: z.number().optional(),
  reconciledMs: z.number(),
  /** Bundles that own, or are about to take over, objects of this one. A change to their status requeues it. */
  watchedBundles: z.array(z.string()),
  /** A hash of the bucket keys that were in use at the last garbage collection. */
  collectedHash: z.string().optional(),
  outbox: outboxSchema,
  newEntries: newEntriesSchema,
  /** What is copied to the hub. */
  status: bundleStatus,
};

const bundleStateSchema = z.object({ namespace: z.string(), name: z.string(), ...fromHub, ...releases, ...loop });

/** A Bundle's row in the table. */
export type BundleState = z.infer<typeof bundleStateSchema>;
export type ExecutionState = z.infer<typeof executionSchema>;
export type Followed = z.infer<typeof followedSchema>;
export type Planning = z.infer<typeof planningSchema>;
export type Doubt = z.infer<typeof doubtSchema>;
export type Withheld = z.infer<typeof withheldSchema>;
export type Stall = z.infer<typeof stallSchema>;

export const BUNDLE_STATE_FORMAT: Format<BundleState> = {
  name: "Bundle state",
  schema: bundleStateSchema,
  migrations: [bundleStateFromV1, bundleStateFromV2],
};

export function newBundleState({ namespace, name }: HubName): BundleState {
  return {
    namespace,
    name,
    lifecycle: "Gone",
    uid: "",
    generation: 0,
    inputVersions: {},
    labels: {},
    commits: [],
    isDormant: false,
    drops: 0,
    awaitsSiblings: false,
    warnings: [],
    lastRevision: 0,
    lastSerial: 0,
    firstRevision: 0,
    history: [],
    trimmedContents: [],
    waves: {},
    spokeRollbacks: {},
    operations: [],
    formerClusters: [],
    keptIds: [],
    version: 0,
    planId: "",
    requeues: 0,
    handledRequeues: 0,
    outbox: EMPTY_OUTBOX,
    reconciledMs: 0,
    watchedBundles: [],
    status: {},
  };
}

/** For a Bundle that is gone for good. It keeps the counters, so that no number is used again, and a pause. */
export function tombstone(bundle: BundleState): BundleState {
  const { version, requeues, planId, handledRequeues, execution } = bundle;
  const { lastRevision, lastSerial, firstRevision, drops, uid, fingerprint, pause, receivers } = bundle;
  return {
    ...newBundleState(bundle),
    ...{ version, requeues, planId, handledRequeues, execution },
    ...{ lastRevision, lastSerial, firstRevision, drops, uid, fingerprint, pause, receivers },
    outbox: unsentPart(bundle.outbox),
  };
}

/** How long the row of an absent Bundle keeps what people did to it, in case the hub is being restored. */
export const REMEMBERED_MS = 30 * 24 * HOUR_MS;

/** For a Bundle that is merely absent. Its history, releases, rollbacks and pin stay for when it comes back. */
export function withAbsence(bundle: BundleState, nowMs: number): BundleState {
  const hasNothingToRemember = bundle.history.length === 0 && !bundle.comeback;
  if (hasNothingToRemember || bundle.lifecycle === "Deleting") return tombstone(bundle);
  return {
    ...bundle,
    lifecycle: "Gone",
    goneMs: bundle.goneMs ?? nowMs,
    stall: undefined,
    withheld: undefined,
    awaitsSiblings: false,
    outbox: unsentPart(bundle.outbox),
  };
}

export const isGone = ({ lifecycle }: Pick<BundleState, "lifecycle">): boolean => lifecycle === "Gone";

/** Stands in a list for a Bundle whose row cannot be decoded, so that the others go on. It is never written. */
export function unreadableBundle(name: HubName, why: string): BundleState {
  const message = `${why}. Nothing is delivered or deleted for it until the row is repaired or deleted.`;
  return { ...newBundleState(name), lifecycle: "Live", stall: { reason: "StateUnreadable", message } };
}

export const isUnreadable = ({ stall }: Pick<BundleState, "stall">): boolean => stall?.reason === "StateUnreadable";
