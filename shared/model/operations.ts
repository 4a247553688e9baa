import * as z from "zod";
import { outcomeSchema } from "./revision.ts";

/** An entry of a Bundle's history that is no revision. */
export const operationSchema = z.object({
  kind: z.enum(["Promotion", "Rollback", "Rotation", "SpokeEdit"]),
  atMs: z.number(),
  cause: z.string(),
  outcome: outcomeSchema,
  revision: z.int().optional(),
  wave: z.string().optional(),
  spoke: z.string().optional(),
});

export type Operation = z.infer<typeof operationSchema>;
