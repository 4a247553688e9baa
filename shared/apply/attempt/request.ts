import type { Health, Policy } from "../../api/bundle-policy.ts";
import type { HubName } from "../../api/names.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import type { ObjectRef } from "../../manifest/identity.ts";
import type { ForeignAnnotations } from "../../manifest/roles.ts";
import type { DeliveryError, Handover, JobOutcomes, Wait, Write } from "../../model/delivery.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import type { Sequence } from "../../model/sequence.ts";
import type { RenderedObject } from "../../render/object.ts";

// The engine's input and output. The engine knows one cluster, and nothing of the table, the hub or AWS.

/** What one Bundle's newest revision wants on this cluster, whether or not it has been released there. */
export interface Claim {
  bundle: HubName;
  refs: ObjectRef[];
  /** The Bundle is here through a SpokeGrant, so it may not take objects from a Bundle of another hub namespace. */
  isGranted: boolean;
  /** Why `refs` is empty although the Bundle may come to want anything. */
  doubt?: "NoRevision" | "NoSpoke" | "RenderFailed";
  /** Why the Bundle may want more here than `refs`, such as "is stalled". Nothing is pruned meanwhile. */
  whyUnknown?: string;
  /** Recorded with a conflict and a handover, so that they are looked at again when the Bundle changes. */
  planId: string;
  olderRevision?: number;
  claimHash: string;
}

/** Asked only when an object is to be pruned or belongs to another Bundle. */
export interface Claims {
  /** False while another Bundle may have an edit on the hub that takes over what this one has dropped. */
  areCurrent: boolean;
  own(): Promise<Claim>;
  /** Claims from every hub namespace with a Spoke for this cluster. It may omit those that want none of `objects`. */
  others(objects?: ObjectRef[]): Promise<Claim[]>;
  /** What those Bundles have recorded here, whether or not their newest revisions still want it. */
  heldByOthers(): Promise<ObjectRef[]>;
  /** Undefined if there is no such Bundle. */
  of(bundle: HubName): Promise<Claim | undefined>;
  /** Asks another Bundle to check this cluster again, because one of its objects is changing owner. */
  requestRecheck(bundle: HubName, cause: string): Promise<void>;
}

export interface Clock {
  now(): number;
  sleep(ms: number): Promise<void>;
  /** When the process will be stopped. */
  deadlineMs: number;
}

export interface ApplyOptions extends Pick<Policy, "adopt" | "prune"> {
  /** Pruning more than `maxPrune` of `objectCount` waits for an approval. Absent when there is no limit. */
  pruneLimit?: { maxPrune: Policy["maxPrune"]; objectCount: number };
  /** Objects whose last manifest said not to prune them. */
  keptIds: string[];
  foreignAnnotations: ForeignAnnotations;
  /** False for a revision whose hooks and phases are plain objects. */
  hasRoles: boolean;
  /** How an earlier phase is judged, and how long a newer change waits for a running hook. */
  health: Health;
  prunesWhenHealthy: boolean;
  /** Set when a person has asked for this attempt. Each backfill runs a failed hook once more. */
  backfillId?: string;
  /** Send every object, whatever its hash. */
  isForced: boolean;
  /** This is the revision that was last applied here. */
  isRedelivery: boolean;
  /** A write of an earlier attempt got no response, and may still land. */
  mayHaveLateWrite: boolean;
}

export interface ApplyRequest {
  cluster: Cluster;
  bundle: HubName;
  /** The Bundle's desired state on this cluster. Empty to remove the Bundle. */
  objects: RenderedObject[];
  /** For a removal: the manifests that were sent last, whose delete hooks are run. */
  lastObjects?: RenderedObject[];
  /** The hash of `objects`. */
  hash: string;
  /** Hooks run only for a `Change`. With `Recheck` the cluster has been given this hash already. */
  cause: "Change" | "Rollback" | "Rotation" | "Recheck";
  /** What earlier attempts recorded. */
  inventory: InventoryEntry[];
  sequence?: Sequence;
  jobOutcomes: JobOutcomes;
  /** If the last attempt stopped to wait, when that wait began. */
  waitingSinceMs?: number;
  options: ApplyOptions;
  claims: Claims;
  clock: Clock;
  /** Called before each group of writes, so that a crash cannot leave an object unrecorded or repeat a hook. */
  saveProgress(entries: InventoryEntry[], sequence: Sequence | undefined): Promise<void>;
}

/** Why the engine stopped without an error. It never waits itself, and is to be called again later. */
export interface Waiting extends Pick<Wait, "reason" | "message" | "step"> {
  /** What it waits for has failed, and may yet recover. */
  isFailed: boolean;
}

export interface ApplyResult {
  inventory: InventoryEntry[];
  writes: Write[];
  sequence?: Sequence;
  jobOutcomes: JobOutcomes;
  wait?: Waiting;
  /** If there are no errors and no wait, every object is applied and nothing is left to prune. */
  errors: DeliveryError[];
  handovers: Handover[];
  /** How many objects gate 4 found unchanged. */
  skippedCount: number;
  /** A write of this attempt got no response, and may still land. */
  hasUnansweredWrite: boolean;
}
