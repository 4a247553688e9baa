import * as z from "zod";
import { target } from "./bundle-content.ts";
import { objectName } from "./common.ts";
import { expressionProblem } from "./expression.ts";
import { labelSelector } from "./selector.ts";
import { countOrPercent, duration, resolveCount } from "./units.ts";

const healthCheck = z.strictObject({
  target,
  condition: z.string().min(1).optional().describe("A condition that must be True, on top of the built-in rule."),
  ready: z.string().optional().describe("CEL that is true of a healthy object. It replaces the built-in rule."),
  failed: z.string().optional().describe("CEL that is true of an object that has failed for good."),
});

const health = z.strictObject({
  enabled: z
    .boolean()
    .default(true)
    .describe("With false, a spoke is ready once it is written to, for waves and dependants too. Phases still wait."),
  timeout: duration.default("5m").describe("How long a spoke may take to become healthy."),
  checks: z.array(healthCheck).default([]).describe("Your own rules, for what the built-in ones get wrong."),
  monitor: z.boolean().default(true).describe("Whether each audit reads health too, and reports degraded spokes."),
});

/** As many as CloudWatch describes in one call. */
const MAX_ALARMS = 100;

const alarms = z.array(z.string().min(1).max(255)).max(MAX_ALARMS).optional();

const wave = z.strictObject({
  name: objectName.describe("The wave's name."),
  spokeSelector: labelSelector.optional().describe("The wave's spokes. Without it, all that no earlier wave took."),
  maxConcurrency: countOrPercent
    .optional()
    .describe("How many of the wave's spokes may be changing at once, as a count or a percentage; at least one."),
  soak: duration.optional().describe("How long the wave must stay healthy before the next one starts."),
  approval: z.boolean().default(false).describe("Whether the wave waits for `hashgate approve` before it starts."),
  optional: z.boolean().default(false).describe("Whether the wave is passed over while it has no spoke."),
  maxFailures: countOrPercent.optional().describe("The wave's own budget. Its spokes then count against no other."),
  maxUnreachable: countOrPercent.optional().describe("The wave's own budget, in place of the rollout's."),
  alarms: alarms.describe("CloudWatch alarms that gate this wave, beside the rollout's."),
});

const rollout = z.strictObject({
  waves: z
    .array(wave)
    .max(50)
    .refine((waves) => new Set(waves.map(({ name }) => name)).size === waves.length, "two waves have one name")
    .default([])
    .describe("The order of spokes. A spoke is in the first wave that matches it; the others form a last wave."),
  maxFailures: countOrPercent.default(0).describe("How many spokes may fail before the rollout halts."),
  maxUnreachable: countOrPercent.default("10%").describe("How many of a wave's spokes may be out of reach."),
  onFailure: z
    .enum(["Halt", "Rollback"])
    .default("Halt")
    .describe("What follows when too many spokes fail, or an alarm fires."),
  alarms: alarms.describe("CloudWatch alarms, by name, that gate every wave. One in ALARM fails the wave."),
});

/** The fields of a Bundle that decide where, when and how carefully. They act at once and make no revision. */
export const policy = z.object({
  spokeSelector: labelSelector.describe("The spokes that get the Bundle. {} is every spoke."),
  prune: z.boolean().default(true).describe("Whether objects that leave the sources are deleted."),
  maxPrune: countOrPercent
    .default("50%")
    .describe("Deleting more of a spoke's objects than this, and more than five, waits for `hashgate approve`."),
  allowEmpty: z.boolean().default(false).describe("Whether sources without any object are accepted."),
  deletionPolicy: z
    .enum(["Orphan", "Delete"])
    .default("Orphan")
    .describe("What happens to the objects when the Bundle is deleted or a spoke leaves its selector."),
  adopt: z
    .enum(["IfIdentical", "Never", "Always"])
    .default("IfIdentical")
    .describe("Whether to take over objects that exist and are no Bundle's."),
  foreignAnnotations: z
    .enum(["Honor", "Ignore"])
    .default("Honor")
    .describe("Whether the hook, wave and keep annotations of Helm, Argo CD and Flux count."),
  drift: z.enum(["Report", "Correct", "Ignore"]).default("Report").describe("What the audit does about hand edits."),
  dependsOn: z.array(objectName).max(50).default([]).describe("Bundles that must be healthy on a spoke first."),
  after: z
    .array(objectName)
    .max(50)
    .default([])
    .describe("Like dependsOn, but only on the spokes that those Bundles select."),
  health: health.prefault({}).describe("Whether and how the health of what is delivered is checked."),
  rollout: rollout.optional().describe("Waves and failure budgets. Without it, every spoke is tried at once."),
  revisionHistoryLimit: z.int().min(1).max(100).default(20).describe("How many revisions are kept."),
  paused: z.boolean().default(false).describe("Accept edits but deliver nothing."),
});

/** The Bundles that this one waits for, in either way. */
export function dependenciesOf(given: Pick<Policy, "dependsOn" | "after"> | undefined): string[] {
  return given ? [...new Set([...given.dependsOn, ...given.after])] : [];
}

/** The alarms that gate any of these waves. */
export function alarmsOf(rollout: Rollout, waves: WaveSpec[]): string[] {
  return [...new Set([rollout, ...waves].flatMap(({ alarms = [] }) => alarms))];
}

/** Validates a spec from the hub. A stored policy is not checked again, so stricter CEL rules cannot break it. */
export function refineGates({ health, rollout }: Pick<Policy, "health" | "rollout">, context: z.RefinementCtx): void {
  if (rollout && alarmsOf(rollout, rollout.waves).length > MAX_ALARMS) {
    context.addIssue({ code: "custom", message: `more than ${MAX_ALARMS} alarms in all`, path: ["rollout"] });
  }
  for (const [index, check] of health.checks.entries()) {
    const refuse = (message: string, ...field: string[]): void =>
      context.addIssue({ code: "custom", message, path: ["health", "checks", index, ...field] });
    if ((check.condition ?? check.ready ?? check.failed) === undefined) refuse("give condition, ready or failed");
    for (const field of ["ready", "failed"] as const) {
      const fault = check[field] !== undefined && expressionProblem(check[field]);
      if (fault) refuse(fault, field);
    }
  }
}

/** `maxPrune` never holds back this many deletions or fewer. */
const ALWAYS_PRUNABLE = 5;

export function exceedsMaxPrune(maxPrune: number | string, count: number, total: number): boolean {
  return count > ALWAYS_PRUNABLE && count > resolveCount(maxPrune, total);
}

/** Whether each audit reads the Bundle's health. */
export function isMonitored(policy: Policy | undefined): boolean {
  return policy?.health.enabled === true && policy.health.monitor;
}

export type Policy = z.infer<typeof policy>;
export type Health = z.infer<typeof health>;
export type HealthCheck = z.infer<typeof healthCheck>;
export type Rollout = z.infer<typeof rollout>;
export type WaveSpec = z.infer<typeof wave>;
