import * as z from "zod";
import type { Json } from "../json/json.ts";

export const objectName = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/, "expected lower-case letters, digits, '-' and '.'");

export const namespaceName = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, "expected lower-case letters, digits and '-'");

/** What comes from the hub is JSON already, so there is nothing to check. */
export const anyJson = z.any() as z.ZodType<Json>;

export const values = z.record(z.string(), anyJson);

export const condition = z.object({
  type: z.string().describe("What the condition is about."),
  status: z.enum(["True", "False", "Unknown"]).describe("Whether the condition is true."),
  reason: z.string().describe("A stable, machine-readable reason."),
  message: z.string().describe("A human-readable message."),
  lastTransitionTime: z.string().describe("When the status last changed."),
  observedGeneration: z.int().optional().describe("The generation that the condition was set for."),
});

export type Condition = z.infer<typeof condition>;

/** Names each problem by its field. It never quotes a value, which could be secret. */
export function describeIssues(error: z.ZodError, root: string): string {
  return error.issues.map(({ path, message }) => `${[root, ...path].join(".")}: ${message}`).join("; ");
}
