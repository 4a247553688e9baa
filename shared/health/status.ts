import { isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import { failed, HEALTHY, type HealthVerdict, progressing } from "./verdict.ts";

// A status may have any shape, so nothing here assumes one.

export type Rule = (object: JsonObject) => HealthVerdict;

const MAX_DEPTH = 3;
/** Status fields with these names describe the past, or another object. */
const NOT_THE_PRESENT = /^(last|previous|recent|related)|(history|events|conditions)$/i;

export const field = (object: Json, path: string): Json | undefined => valueAt(object, path.split("."));
export const count = (object: JsonObject, path: string, fallback = 0): number =>
  Number(field(object, path) ?? fallback);
export const annotation = (object: JsonObject, key: string): Json | undefined =>
  valueAt(object, ["metadata", "annotations", key]);

export function listAt(object: JsonObject, path: string): JsonObject[] {
  const list = field(object, path);
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}

/** The parts of a status that may have a state of their own, such as a route's parents or a database's members. */
export function partsOf(value: Json | undefined, depth = MAX_DEPTH): JsonObject[] {
  if (!isJsonObject(value) || depth === 0) return [];
  const children = Object.entries(value).flatMap(([key, child]) => (NOT_THE_PRESENT.test(key) ? [] : child));
  return children.filter(isJsonObject).flatMap((child) => [child, ...partsOf(child, depth - 1)]);
}

/** The conditions of a status or a part of one. A few controllers append to the list, so the last of each type wins. */
export function conditionsOf(part: Json | undefined): JsonObject[] {
  const conditions = isJsonObject(part) ? listAt(part, "conditions") : [];
  return [...new Map(conditions.map((condition) => [condition.type, condition])).values()];
}

export const findCondition = (object: JsonObject, type: string): JsonObject | undefined =>
  conditionsOf(object.status).find((condition) => condition.type === type);

export const hasStatusTrue = (condition: JsonObject | undefined): boolean => /^true$/i.test(String(condition?.status));
export const isTrue = (object: JsonObject, type: string): boolean => hasStatusTrue(findCondition(object, type));

/** Returns the value if it is a single word. Free text is dropped, because it may quote a secret. */
export const plainWord = (value: Json | undefined): string | undefined =>
  typeof value === "string" && /^\w{1,80}$/.test(value) ? value : undefined;

export function because(condition: JsonObject | undefined): string {
  const reason = plainWord(condition?.reason);
  return reason ? ` (${reason})` : "";
}

/** Whether a status, or a condition, says that it is about an earlier spec. Some write the number as a string. */
export function isOutdated(object: JsonObject, part: Json | undefined): boolean {
  return isJsonObject(part) && count(part, "observedGeneration", Number.NaN) < count(object, "metadata.generation");
}

/** A failure that may predate the last change is only Progressing, or its fix would be rolled back untried. */
export function failedIfCurrent(object: JsonObject, message: string, condition?: JsonObject): HealthVerdict {
  const seen = condition?.observedGeneration ?? field(object, "status.observedGeneration") ?? 1;
  return Number(seen) === count(object, "metadata.generation", Number(seen)) ? failed(message) : progressing(message);
}

/** The condition must be True: the object's own, or else that of every part of its status that has one. */
export function needs(object: JsonObject, type: string): HealthVerdict {
  const own = findCondition(object, type);
  const nested = (): JsonObject[] => partsOf(object.status).flatMap(conditionsOf);
  const found = own ? [own] : nested().filter((condition) => condition.type === type);
  const unmet = found.find((condition) => !hasStatusTrue(condition));
  if (unmet || found.length === 0) return progressing(`is not ${type}${because(unmet)}`);
  const isStale = found.some((condition) => isOutdated(object, condition));
  return isStale ? progressing(`was ${type} only before its last change`) : HEALTHY;
}
