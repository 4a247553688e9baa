import { FIELD_MANAGER, OWNER_LABEL } from "../../api/names.ts";
import { hashJson } from "../../json/hash.ts";
import { getField, isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import type { Path } from "../../json/pointer.ts";
import type { LiveObject, ManagedFields, Metadata } from "../../kubernetes/resources.ts";
import { itemMatcher } from "./field-sets.ts";

/** The tools whose fields become ours on adoption. `kubectl scale`, `rollout restart` and the like keep theirs. */
const DEPLOYERS =
  /^(kubectl|kubectl-(client-side-apply|create|replace|last-applied)|before-first-apply|helm|helm-controller|kustomize-controller|argocd(-[a-z-]+)?)$/;

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export const isOurs = ({ manager, operation, subresource }: ManagedFields): boolean =>
  manager === FIELD_MANAGER && operation === "Apply" && !subresource;

export const ourFields = (live: Metadata): JsonObject | undefined => live.managedFields?.find(isOurs)?.fieldsV1;

/** It changes whenever anyone edits or removes a field that we own. */
export function fieldsDigest(live: Metadata): string | undefined {
  const fields = ourFields(live);
  return fields && hashJson(fields).slice(0, 24);
}

export const isLeaf = (fields: JsonObject): boolean => Object.keys(fields).length === 0;

function fieldsOfItem(fields: JsonObject, item: Json): Json | undefined {
  const key = Object.keys(fields).find((candidate) => itemMatcher(candidate)(item));
  return key === undefined ? undefined : fields[key];
}

const fieldsOfChild = (fields: JsonObject, parent: Json | undefined, step: string | number): Json | undefined =>
  Array.isArray(parent) ? fieldsOfItem(fields, parent[Number(step)] ?? null) : getField(fields, `f:${step}`);

/** The part of a value that a set of fields covers. */
export function ownedPart(value: Json, fields: JsonObject): Json {
  if (isLeaf(fields)) return value;
  const part = (child: Json, step: string | number): Json[] => {
    const childFields = fieldsOfChild(fields, value, step);
    return isJsonObject(childFields) ? [ownedPart(child, childFields)] : [];
  };
  if (Array.isArray(value)) return value.flatMap(part);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => part(child, key).map((owned) => [key, owned])),
  );
}

function fieldsAt(fields: Json | undefined, value: Json | undefined, [step, ...rest]: Path): JsonObject | undefined {
  if (!isJsonObject(fields)) return undefined;
  if (step === undefined || isLeaf(fields)) return fields;
  const child = Array.isArray(value) ? value[Number(step)] : getField(value, String(step));
  return fieldsAt(fieldsOfChild(fields, value, step), child, rest);
}

export const covers = (fields: Json | undefined, value: Json, path: Path): boolean =>
  fieldsAt(fields, value, path) !== undefined;

/** Whether the API server treats this path, or a parent of it, as atomic. */
export function isAtomic(live: JsonObject & { metadata: Metadata }, path: Path): boolean {
  const found = (live.metadata.managedFields ?? []).map(({ fieldsV1 }) => fieldsAt(fieldsV1, live, path));
  return found.some((fields) => fields && isLeaf(fields));
}

export function managersAt(live: JsonObject & { metadata: Metadata }, path: Path): string[] {
  return (live.metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) => covers(fieldsV1, live, path))
    .map(({ manager }) => manager);
}

export function union(a: JsonObject, b: JsonObject): JsonObject {
  const merged = { ...a };
  for (const [key, fields] of Object.entries(b)) {
    const present = merged[key];
    merged[key] = isJsonObject(present) && isJsonObject(fields) ? union(present, fields) : fields;
  }
  return merged;
}

/**
 * `managedFields` without the entries of earlier deployment tools. A field that they still managed would stay on the
 * object after our manifest drops it. With `inherit` we take their fields, so our next apply removes those that it does
 * not send. With `release` their fields stay, unmanaged. Returns undefined if there is nothing to take over.
 */
export function withoutDeployers(
  live: Metadata,
  apiVersion: string,
  mode: "inherit" | "release",
): ManagedFields[] | undefined {
  const entries = live.managedFields ?? [];
  const deployers = entries.filter(({ manager, subresource }) => DEPLOYERS.test(manager) && !subresource);
  if (deployers.length === 0 && entries.length > 0) return undefined;
  // Our entry must not be empty. If an object has no entries, the server gives all its fields to "before-first-apply".
  const minimal = {
    "f:metadata": { "f:labels": { [`f:${OWNER_LABEL}`]: {} }, "f:annotations": { [`f:${LAST_APPLIED}`]: {} } },
  };
  const inherited = entries.filter((entry) => isOurs(entry) || (mode === "inherit" && deployers.includes(entry)));
  const fieldsV1 = inherited.reduce<JsonObject>((fields, entry) => union(fields, entry.fieldsV1 ?? {}), minimal);
  return [
    { manager: FIELD_MANAGER, operation: "Apply", apiVersion, fieldsType: "FieldsV1", fieldsV1 },
    ...entries.filter((entry) => !isOurs(entry) && !deployers.includes(entry)),
  ];
}

const isOurPlainWrite = ({ manager, operation, subresource }: ManagedFields): boolean =>
  manager === FIELD_MANAGER && operation === "Update" && !subresource;

/** Our creates and merge patches get a separate `Update` entry, until `withFieldsSettled` removes it. */
export const hasUnsettledFields = (live: Metadata): boolean => live.managedFields?.some(isOurPlainWrite) ?? false;

/** Removes our `Update` entry. `inherit` moves its fields to our `Apply` entry. `release` is for after an apply. */
export function withFieldsSettled(live: Metadata, apiVersion: string, mode: "inherit" | "release"): ManagedFields[] {
  const entries = live.managedFields ?? [];
  const fieldsV1 = entries
    .filter((entry) => isOurs(entry) || (mode === "inherit" && isOurPlainWrite(entry)))
    .reduce<JsonObject>((fields, entry) => union(fields, entry.fieldsV1 ?? {}), {});
  return [
    { manager: FIELD_MANAGER, operation: "Apply", apiVersion, fieldsType: "FieldsV1", fieldsV1 },
    ...entries.filter((entry) => !isOurs(entry) && !isOurPlainWrite(entry)),
  ];
}

/**
 * Sets each `managedFields` entry to the version read. An apply fails if the object does not fit an entry's version.
 */
export function withOneVersion(live: LiveObject): LiveObject {
  const byOwner = Map.groupBy(
    live.metadata.managedFields ?? [],
    ({ manager, operation, subresource }) => `${operation} ${subresource} ${manager}`,
  );
  const managedFields = [...byOwner.values()].map((entries) => ({
    ...(entries[0] as ManagedFields),
    apiVersion: String(live.apiVersion),
    fieldsV1: entries.reduce<JsonObject>((fields, entry) => union(fields, entry.fieldsV1 ?? {}), {}),
  }));
  return { ...live, metadata: { ...live.metadata, managedFields } };
}
