import * as z from "zod";

// Every reason that hashgate reports. Users' programs match on them, so one is never renamed or removed.

/** Why a Bundle's inputs make no revision. */
export const stallReasonSchema = z.enum([
  "InvalidSpec",
  "InvalidManifest",
  "SourceMissing",
  "EmptySources",
  "PlanningFailed",
  "SourceUnavailable",
  "RenderFailed",
  "StateUnreadable",
]);

/** Why a spoke's cluster cannot be used. */
export const unreachableReasonSchema = z.enum([
  "Unreachable",
  "Unauthorized",
  "Forbidden",
  "AccessRefused",
  "CredentialsMissing",
  "InvalidSpec",
  "DuplicateCluster",
]);

/** Why an attempt at a delivery did not finish. */
export const errorReasonSchema = z.enum([
  ...unreachableReasonSchema.options,
  "Rejected",
  "Immutable",
  "ServerError",
  "KindNotServed",
  "NotAdopted",
  "Conflict",
  "Terminating",
  // The object kept changing while it was being written.
  "Contended",
  // The object was not sent, because one that it needs has failed.
  "Blocked",
  "RenderFailed",
  "Interrupted",
  "OutOfTime",
  "InternalError",
  "AwaitingApproval",
  "HookFailed",
]);

/** What a delivery waits for on its spoke, between two attempts. */
export const waitReasonSchema = z.enum(["AwaitingHook", "AwaitingPhase", "AwaitingRemoval"]);

/** Why an object that left the sources is still on the spoke. */
export const keepReasonSchema = z.enum(["PruneDisabled", "MarkedToKeep", "NeedsOptIn", "InUse"]);

export type StallReason = z.infer<typeof stallReasonSchema>;
export type UnreachableReason = z.infer<typeof unreachableReasonSchema>;
export type ErrorReason = z.infer<typeof errorReasonSchema>;
export type WaitReason = z.infer<typeof waitReasonSchema>;
export type KeepReason = z.infer<typeof keepReasonSchema>;

/** Why a change is kept from a spoke. Each is a `Hold`, in rollout/spokes/hold.ts. */
export type HoldReason = "Paused" | "WindowClosed" | "DependencyNotReady";

/** Why a rollout stopped at a wave. */
export type HaltReason =
  "TooManyFailures" | "TooManyUnreachable" | "NoHealthySpoke" | "EmptyWave" | "AlarmFiring" | "AlarmUnavailable";

/** How far one delivery has got with the revision that it may have now. */
export type ProgressReason =
  ErrorReason | WaitReason | "UpToDate" | "Delivering" | "AwaitingHealth" | "Unhealthy" | "Removing" | "WaveNotOpen";

/** The reason beside a spoke's state in `hashgate status`. */
export type SpokeReason = ProgressReason | HoldReason | "AwaitingTurn" | "ChangeHalted" | "RolledBack";

/** The reason in the conditions of a set. */
export type SetReason =
  StallReason | "UpToDate" | "Progressing" | "AwaitingApproval" | "NoSpokes" | "Incomplete" | "BundleNotReady";

/** The reason in a Bundle's conditions. */
export type BundleReason =
  | StallReason
  | HaltReason
  | HoldReason
  | "UpToDate"
  | "RolledBack"
  | "Progressing"
  | "Deleting"
  | "Soaking"
  | "AwaitingApproval"
  | "NoSpokes"
  | "SpokesFailed"
  | "SpokesUnreachable"
  | "DependencyCycle"
  | "StorageMissing";
