import * as z from "zod";
import type { Policy } from "../api/bundle-policy.ts";
import { type Assignment, assignmentSchema, type Revision } from "./revision.ts";

/** A revision on its way through one wave. The rollout promotes the newest revision, and a person may promote another. */
const promotionSchema = z.object({
  revision: assignmentSchema,
  /** The wave passes only on health that was read after this. */
  sinceMs: z.number(),
  soakSinceMs: z.number().optional(),
  /** An alarm that halted it keeps it halted until the alarms are read again. */
  isHalted: z.boolean(),
});

/** A rollback of one wave or one spoke. It makes no revision. */
export const scopedRollbackSchema = z.object({
  revision: assignmentSchema,
  /** The number of the revision that it goes back from. */
  from: z.int(),
  /** The Bundle's newest revision at the time. The record is kept until the wave has been released that or a later one. */
  newest: z.int(),
  by: z.string(),
  /** What caused an automatic rollback. */
  failure: z.string().optional(),
});

/** All that is stored about one wave. */
export const waveRecordSchema = z.object({
  /** The last revision that the wave passed with. */
  released: assignmentSchema.optional(),
  incoming: promotionSchema.optional(),
  rollback: scopedRollbackSchema.optional(),
});

export type Promotion = z.infer<typeof promotionSchema>;
export type ScopedRollback = z.infer<typeof scopedRollbackSchema>;
export type WaveRecord = z.infer<typeof waveRecordSchema>;

/** The part of a Bundle's row that says which revision each wave and spoke may have. */
export interface Releases {
  policy?: Policy;
  /** Newest first. */
  history: Revision[];
  waves: Record<string, WaveRecord>;
  spokeRollbacks: Record<string, ScopedRollback>;
}

/** Every assignment that the Bundle's row holds. */
export function assignmentsIn({ waves, spokeRollbacks }: Releases): Assignment[] {
  const ofWaves = Object.values(waves).flatMap((wave) => [
    wave.released,
    wave.incoming?.revision,
    wave.rollback?.revision,
  ]);
  const ofSpokes = Object.values(spokeRollbacks).map(({ revision }) => revision);
  return [...ofWaves, ...ofSpokes].filter((assignment) => assignment !== undefined);
}
