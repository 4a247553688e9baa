import * as z from "zod";

const alarmProblemSchema = z.object({
  name: z.string(),
  state: z.enum(["Firing", "Missing", "Unreadable"]),
  /** AWS's code for why it could not be read. */
  cause: z.string().optional(),
});

/** What a rollout's step last heard from CloudWatch. */
export const alarmReadingSchema = z.object({
  planId: z.string(),
  /** The version of the Bundle's row that the step had read. Every commit raises that, so a reading is used once. */
  version: z.int(),
  readMs: z.number(),
  /** The alarms that are not quiet. */
  problems: z.array(alarmProblemSchema),
  /** When they last changed. */
  sinceMs: z.number(),
});

export type AlarmProblem = z.infer<typeof alarmProblemSchema>;
