import * as z from "zod";
import { namespaceName, objectName } from "./common.ts";
import type { DryRunFinding } from "./dry-run.ts";
import type { HubName } from "./names.ts";
import { labelSelector } from "./selector.ts";
import { SET_KINDS } from "./sets.ts";

/** The payload of the backfill function. `{}` reconciles everything. */
export const backfillRequest = z.strictObject({
  namespace: namespaceName.optional(),
  bundle: objectName.optional(),
  spoke: objectName.optional(),
  force: z.boolean().default(false),
  dryRun: z.boolean().default(false),
});

export type BackfillRequest = z.infer<typeof backfillRequest>;

/** What a backfill found for one Bundle. */
export interface BackfillOutcome {
  outcome: "Unchanged" | "Changed" | "Stalled" | "Gone";
  revision?: number;
  /** How many spokes do not have the desired state, or are to be sent it again. */
  spokesBehind: number;
  message?: string;
}

export interface BackfillResult {
  dryRun: boolean;
  bundles: (HubName & BackfillOutcome)[];
}

const asked = { namespace: namespaceName, by: z.string().max(200) };

const waveName = z.string().max(253);

/** What a rollback does to one wave, or to the one spoke that it is for. */
export interface RollbackMove {
  wave: string;
  spoke?: string;
  /** The revisions that its spokes have been given, highest first. */
  from: number[];
  /** The revision whose content they get. */
  to: number;
  /** How many of its spokes get other manifests. */
  changedSpokes: number;
  /** For a wave that it leaves untouched: the command that would take that wave back. */
  instead?: string;
}

export interface RollbackPreview {
  moves: RollbackMove[];
  /** The objects in which the rollback restores an older secret value. */
  secretObjects: string[];
  /** The hub's Secrets that those values came from. */
  hubSecrets: string[];
}

const pausable = z.union([
  z.strictObject({ kind: z.enum(["bundle", "spoke"]), name: objectName }),
  z.strictObject({ kind: z.literal("spokes"), selector: labelSelector }),
  z.strictObject({ kind: z.literal("named"), names: z.array(objectName).min(1) }),
  z.strictObject({ kind: z.literal("all") }),
]);

/** The payload of the control function, which only the command line calls: a command, and a proof of who sends it. */
export const provenRequest = z.looseObject({ namespace: namespaceName, proof: z.unknown().optional() });

/** A command. `by` is the name that STS returned for the proof, never one that the caller supplied. */
export const controlRequest = z.discriminatedUnion("action", [
  z.object({
    action: z.literal("pause"),
    ...asked,
    target: pausable,
    untilMs: z.number().optional(),
    reason: z.string().max(200).optional(),
  }),
  z.object({ action: z.literal("resume"), ...asked, target: pausable }),
  z.object({
    action: z.literal("approve"),
    ...asked,
    bundle: objectName,
    revision: z.int().optional(),
    wave: waveName.optional(),
  }),
  z.object({ action: z.literal("approveSet"), ...asked, kind: z.enum(SET_KINDS), name: objectName }),
  z.object({
    action: z.literal("rollback"),
    ...asked,
    bundle: objectName,
    to: z.int().optional(),
    wave: waveName.optional(),
    spoke: objectName.optional(),
    pin: z.boolean().optional(),
    reason: z.string().max(200).optional(),
  }),
  z.object({
    action: z.literal("promote"),
    ...asked,
    bundle: objectName,
    revision: z.int(),
    wave: waveName.optional(),
  }),
  z.object({ action: z.literal("audit"), ...asked, bundle: objectName.optional() }),
  z.object({ action: z.literal("dryRun"), ...asked, bundle: objectName, batch: z.base64() }),
  z.object({ action: z.literal("pods"), ...asked, bundle: objectName, spoke: objectName }),
  z.object({ action: z.literal("doctor"), ...asked, spoke: objectName.optional() }),
]);

export type ControlRequest = z.infer<typeof controlRequest>;

export type RequestFor<Action> = Extract<ControlRequest, { action: Action }>;

export interface LinkCheck {
  /** "forwarder", "hub" or "spoke/NAME", and "planning" if that is behind. */
  link: string;
  isWorking: boolean;
  message: string;
  remedy?: string;
}

export interface PodReport {
  name: string;
  /** The id of the Bundle's object that it belongs to. */
  workload: string;
  /** As kubectl's STATUS column has it. */
  state: string;
  isFine: boolean;
  restarts: number;
  /** The containers that last ended with an error. */
  exits: { container: string; exitCode: number; reason?: string }[];
  /** The reasons of its warning Events. */
  warnings: string[];
}

export type ControlResult =
  | {
      outcome: "Done";
      message: string;
      revision?: number;
      auditId?: string;
      checks?: LinkCheck[];
      preview?: RollbackPreview;
      findings?: DryRunFinding[];
      pods?: PodReport[];
    }
  | { outcome: "Refused"; message: string };
