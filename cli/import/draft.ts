import { getField, isJsonObject, type Json, type JsonObject } from "../../shared/json/json.ts";
import { readDocuments } from "../../shared/manifest/documents.ts";
import { ManifestError } from "../../shared/manifest/error.ts";
import type { Notes } from "./fields.ts";

/** A Bundle that is being put together. */
export interface Draft {
  name: string;
  spec: JsonObject;
  notes: Notes;
}

/** Leaves out what is absent or empty, as a person would. */
export function compact(fields: Record<string, Json | undefined>): JsonObject {
  const isEmpty = (value: Json | undefined): boolean =>
    value === undefined || (typeof value === "object" && value !== null && Object.keys(value).length === 0);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => !isEmpty(value))) as JsonObject;
}

export const asName = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 63)
    .replace(/^-+|-+$/g, "");

/** For YAML inside a string. Undefined if it is not valid. */
export function parseInner(text: string, path: string, notes: Notes): Json | undefined {
  try {
    return [...readDocuments(text, path)][0]?.value ?? {};
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    notes.gaps.add(`${path} is not valid YAML by itself. Write it into the Bundle.`);
    return undefined;
  }
}

export function mapTexts(value: Json, change: (text: string) => string): Json {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [change(key), mapTexts(child, change)]));
}

/** Sets one of Helm's values by a name as `--set` takes it. A name that indexes a list is noted instead. */
export function withHelmValue(values: JsonObject, name: string, value: Json, notes: Notes): JsonObject {
  if (name.includes("[")) {
    notes.gaps.add(`The Helm value ${name} is an item of a list. Write the whole list in helm.values.`);
    return values;
  }
  const set = (parent: Json | undefined, [key, ...rest]: string[]): Json => {
    const map = isJsonObject(parent) ? parent : {};
    return key === undefined ? value : { ...map, [key]: set(getField(map, key), rest) };
  };
  return set(
    values,
    name.split(/(?<!\\)\./).map((key) => key.replaceAll("\\.", ".")),
  ) as JsonObject;
}

/** A path as the other tools write it, such as `./apps/`, without what is needless. */
export const plainPath = (path = ""): string | undefined => path.replace(/^\.?\/+|^\.$|\/+$/g, "") || undefined;

/** Spokes are selected by labels alone, so a cluster that is named needs one. */
export function selectingCluster(name: string, notes: Notes): JsonObject {
  notes.steps.add("Give each Spoke the label cluster=NAME, with the name that its cluster has had so far.");
  return { matchLabels: { cluster: asName(name) } };
}
