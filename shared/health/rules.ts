import type { HealthCheck } from "../api/bundle-policy.ts";
import type { JsonObject } from "../json/json.ts";
import { apiGroup, groupKind, isTarget, mayBeCustom, type ObjectRef } from "../manifest/identity.ts";
import { generalRule } from "./general-rule.ts";
import { kubernetesRule } from "./kubernetes-rules.ts";
import { projectRule } from "./project-rules.ts";
import { field } from "./status.ts";
import { judgeCheck } from "./user-checks.ts";
import { HEALTHY, type HealthVerdict, PAUSED, progressing, worstOf } from "./verdict.ts";

export type { HealthVerdict };

/** Whether a user's check takes the place of the built-in rule. */
export const isOverruled = (ref: ObjectRef, checks: HealthCheck[]): boolean =>
  checks.some(({ target, ready }) => ready !== undefined && isTarget(target, ref));

/** Judges an object by itself. `judgeInContext` also looks at its pods or its storage class. */
export function judgeHealth(ref: ObjectRef, object: JsonObject, checks: HealthCheck[]): HealthVerdict {
  if (field(object, "metadata.deletionTimestamp")) return progressing("is terminating");
  const rule = kubernetesRule(groupKind(ref)) ?? projectRule(groupKind(ref), object) ?? generalRule;
  const builtIn = isOverruled(ref, checks) ? HEALTHY : rule(object);
  const asked = checks.filter(({ target }) => isTarget(target, ref)).map((check) => judgeCheck(check, object));
  return worstOf([builtIn, ...asked]) ?? builtIn;
}

const WITHOUT_STATUS = new Set(["ConfigMap", "Secret", "ServiceAccount", "NetworkPolicy.networking.k8s.io"]);

/** False for kinds that have no status, which need not be read. */
export function hasHealth(ref: ObjectRef): boolean {
  return apiGroup(ref.apiVersion) !== "rbac.authorization.k8s.io" && !WITHOUT_STATUS.has(groupKind(ref));
}

/** Whether this is a custom resource that neither a rule for its kind nor a check of the user's knows anything of. */
export function isJudgedByConvention(ref: ObjectRef, object: JsonObject, checks: HealthCheck[]): boolean {
  const hasRule = kubernetesRule(groupKind(ref)) ?? projectRule(groupKind(ref), object);
  const hasCheck = checks.some(({ target, ready, condition }) => (ready ?? condition) && isTarget(target, ref));
  return mayBeCustom(ref.apiVersion) && !hasRule && !hasCheck && generalRule(object) !== PAUSED;
}
