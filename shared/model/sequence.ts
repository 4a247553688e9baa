import * as z from "zod";
import { MOMENTS } from "../manifest/roles.ts";

/** A source with a lower phase comes first, hooks and all. `sourcePhase` is absent for 0. */
const positionSchema = z.object({ sourcePhase: z.int().optional(), moment: z.enum(MOMENTS), phase: z.int() });

/** How far one change has got through the hooks and phases of one spoke. A Bundle without either has none. */
export const sequenceSchema = z.object({
  /** Marks the hooks that are made for this change, so that a worker knows them again after a crash. */
  id: z.string(),
  /** The hash of the manifests that it delivers. */
  hash: z.string(),
  /** Which hooks run. None do for a rollback, an adoption or a spoke that holds these manifests already. */
  hooks: z.enum(["Install", "Upgrade", "Delete", "None"]),
  /** The last step that it has begun to write, and when it did so or last started a hook. */
  step: positionSchema.extend({ sinceMs: z.number(), haveHooksPassed: z.boolean() }).optional(),
  /** A hook of that step has failed. It runs again for another backfill than this one. */
  failure: z.object({ message: z.string(), backfillId: z.string().optional() }).optional(),
  /** How often failed hooks have been run again. */
  retries: z.int(),
  isFinished: z.boolean(),
});

export type Position = z.infer<typeof positionSchema>;
export type Sequence = z.infer<typeof sequenceSchema>;

export function comparePositions(a: Position, b: Position): number {
  const bySource = (a.sourcePhase ?? 0) - (b.sourcePhase ?? 0);
  return bySource || MOMENTS.indexOf(a.moment) - MOMENTS.indexOf(b.moment) || a.phase - b.phase;
}
