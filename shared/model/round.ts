import * as z from "zod";
import { changeCauseSchema } from "./delivery.ts";
import type { Format } from "./format.ts";
import { roundFromV1 } from "./migrations/from-v1.ts";
import { unchanged } from "./migrations/from-v2.ts";

const taskSchema = z.enum(["apply", "checkHealth", "remove"]);

const workItemSchema = z.object({
  spoke: z.string(),
  task: taskSchema,
  /** Admits the spoke to the wave's incoming revision, provided that it is still in this wave when the worker gets to it. */
  admitInWave: z.string().optional(),
  /** The serial of that revision, if it comes by promotion. */
  promotion: z.int().optional(),
  cause: changeCauseSchema.optional(),
  /** The hash of the manifests that the step expects the spoke to be given. */
  hash: z.string().optional(),
  /** Of the labels and values that the step went by. If they have changed, the write has not been paced. */
  spokeHash: z.string().optional(),
  /** A closed window does not hold it. */
  passesWindows: z.boolean().optional(),
});

const roundSchema = z.object({
  planHash: z.string(),
  isHealthChecked: z.boolean(),
  /** The size of the newest revision, which limits how many spokes a worker serves at once. */
  sizeBytes: z.int(),
  items: z.array(workItemSchema),
});

export type Task = z.infer<typeof taskSchema>;
export type WorkItem = z.infer<typeof workItemSchema>;

/** The work that one step of a rollout hands to its workers. */
export type Round = z.infer<typeof roundSchema>;

export const ROUND_FORMAT: Format<Round> = { name: "round", schema: roundSchema, migrations: [roundFromV1, unchanged] };
