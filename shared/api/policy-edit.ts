import { getField, type Json } from "../json/json.ts";
import { bundleSpec } from "./bundle.ts";
import { contentFields } from "./bundle-content.ts";
import { type Policy, policy, refineGates } from "./bundle-policy.ts";

/** The settings that can only prevent a write or a deletion. They apply even if the rest of the spec is invalid. */
export type SafetySettings = Partial<Pick<Policy, "paused" | "prune" | "deletionPolicy">>;

export function readSafetySettings(spec: Json | undefined): SafetySettings {
  return {
    ...(getField(spec, "paused") === true && { paused: true }),
    ...(getField(spec, "prune") === false && { prune: false }),
    ...(getField(spec, "deletionPolicy") !== "Delete" && { deletionPolicy: "Orphan" }),
  };
}

/**
 * The policy of a spec whose content may be invalid. Undefined if the policy is invalid too, or if the spec has an
 * unknown field: that may be a misspelt `rollout`, and without it every wave would open.
 */
export function readPolicy(spec: Json | undefined): Policy | undefined {
  const issues = bundleSpec.safeParse(spec).error?.issues ?? [];
  const isAboutPolicy = ([field]: PropertyKey[]): boolean =>
    field === undefined || (field !== "notifications" && !(field in contentFields));
  if (issues.some(({ path }) => isAboutPolicy(path))) return undefined;
  return policy.superRefine(refineGates).safeParse(spec).data;
}
