import * as z from "zod";
import { changeCauseSchema } from "./delivery.ts";
import type { Format } from "./format.ts";
import { roundFromV1 } from "./migrations/from-v1.ts";
import { roundFromV2 } from "./migrations/from-v2.ts";

const taskSchema = z.enum(["apply", "checkHealth", "remove"]);

const workItemSchema = z.object({
  spoke: z.string(),
  task: taskSchema,
  cause: changeCauseSchema,
  /** The hash of the manifests that the spoke is expected to get. Empty for a removal. */
  hash: z.string(),
  /** The serial of the promotion that the spoke is admitted to, provided that its wave still has that promotion. */
  admitTo: z.int().optional(),
  /** Of the Spoke's labels and values. If they have changed, the worker would make a write that was not scheduled. */
  spokeHash: z.string().optional(),
  passesWindows: z.boolean(),
});

const roundSchema = z.object({
  planId: z.string(),
  /** The size of the newest revision, which limits how many spokes a worker serves at once. */
  sizeBytes: z.int(),
  items: z.array(workItemSchema),
});

export type Task = z.infer<typeof taskSchema>;
export type WorkItem = z.infer<typeof workItemSchema>;

/** The work that one step of a rollout hands to its workers. */
export type Round = z.infer<typeof roundSchema>;

export const ROUND_FORMAT: Format<Round> = {
  name: "round",
  schema: roundSchema,
  migrations: [roundFromV1, roundFromV2],
};
