import * as z from "zod";
import { commitRefSchema } from "./commits.ts";

export const revisionRefSchema = z.object({
  number: z.int(),
  /** Where the content is in the bucket. A rollback shares the key of the revision that it restores. */
  key: z.string(),
  hash: z.string(),
  sizeBytes: z.int(),
});

/** A revision as it was given to a wave or a spoke. */
export const assignmentSchema = revisionRefSchema.extend({
  /** Says which of a Bundle's assignments was made later. */
  serial: z.int(),
  /** `Rollback` is that of one wave or spoke. A rollback of the whole fleet is a revision, and is rolled out. */
  via: z.enum(["Rollout", "Promotion", "Rollback"]),
});

export const outcomeSchema = z.enum(["InProgress", "Halted", "Succeeded", "Superseded", "RolledBack"]);

/** Who ran a command, and when. */
export const signatureSchema = z.object({ by: z.string(), atMs: z.number() });

const approvalSchema = z.discriminatedUnion("subject", [
  signatureSchema.extend({ subject: z.literal("Wave"), wave: z.string() }),
  /** Passing a wave that has no spoke. */
  signatureSchema.extend({ subject: z.literal("EmptyWave"), wave: z.string() }),
  /** Pruning more objects than `maxPrune` allows. */
  signatureSchema.extend({ subject: z.literal("Prune") }),
  /**
   * Deleting from more spokes that left the selector than `maxPrune` allows. It covers `spokes` of them under one plan.
   * That count falls as they are emptied, so that it cannot cover others that leave later.
   */
  signatureSchema.extend({ subject: z.literal("LeavingSpokes"), planId: z.string(), spokes: z.int() }),
  /** Making a revision of content that was withheld. */
  signatureSchema.extend({ subject: z.literal("Content") }),
]);

/** What a revision changes on one sample spoke: a count, and the first few ids of each kind of change. */
const changesSchema = z.object({
  count: z.int(),
  created: z.array(z.string()),
  changed: z.array(z.string()),
  removed: z.array(z.string()),
});

/** One entry of a Bundle's history. */
export const revisionSchema = revisionRefSchema.extend({
  /** The serial of its rollout. */
  serial: z.int(),
  atMs: z.number(),
  cause: z.string(),
  sourceRef: z.string().optional(),
  /** The commits whose arrival made it. */
  commits: z.array(commitRefSchema).optional(),
  /** The ids of earlier commits that made no revision of their own, and whose changes come with this one. */
  carriedCommits: z.array(z.string()).optional(),
  changes: changesSchema.optional(),
  outcome: outcomeSchema,
  /** The waves that it has passed, and has not been rolled back from since. `All` includes waves that are added later. */
  passed: z.union([z.literal("All"), z.array(z.string())]),
  /** The versions of the hub's Secrets whose values it holds, by name. */
  secretVersions: z.record(z.string(), z.string()).optional(),
  /** `failure` is what caused an automatic rollback. One that a person asked for has none. */
  rollback: z.object({ to: z.int(), by: z.string(), failure: z.string().optional() }).optional(),
  /** The waves that need an approval of this revision, because it brings back what a person rolled back there. */
  bringsBack: z.array(z.object({ wave: z.string(), revision: z.int(), by: z.string() })).optional(),
  approvals: z.array(approvalSchema),
});

export type RevisionRef = z.infer<typeof revisionRefSchema>;
export type Assignment = z.infer<typeof assignmentSchema>;
export type Signature = z.infer<typeof signatureSchema>;
/** A rollback may say why it was made. */
export type SignatureWithReason = Signature & { reason?: string };
export type Approval = z.infer<typeof approvalSchema>;
export type Changes = z.infer<typeof changesSchema>;
export type Revision = z.infer<typeof revisionSchema>;

export function revisionRef({ number, key, hash, sizeBytes }: RevisionRef): RevisionRef {
  return { number, key, hash, sizeBytes };
}

/** What a revision's own rollout assigns. */
export function rolloutOf(revision: Revision): Assignment {
  return { ...revisionRef(revision), serial: revision.serial, via: "Rollout" };
}
