import { getField, isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import type { Path } from "../../json/pointer.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { itemMatcher } from "./field-sets.ts";
import { isLeaf, isOurs } from "./managed-fields.ts";

// A local version of server-side apply's merge, so that chosen fields can be dropped from the result. It needs no
// schema, because the live object's `managedFields` show which lists are merged by key and which maps are atomic.

/** A part of the live object that the manifest does not mention, and that an apply would leave there. */
export interface LeftoverField {
  /** In the live object. */
  path: Path;
  /** False if no field manager owns it, as with a server default. */
  isOwned: boolean;
}

/** The `managedFields` sets that cover one path. */
interface Owners {
  ours: JsonObject[];
  others: JsonObject[];
}

type Keep = (leftover: LeftoverField) => boolean;

const allOf = ({ ours, others }: Owners): JsonObject[] => [...ours, ...others];
const keysOf = (owners: Owners): string[] =>
  [...new Set(allOf(owners).flatMap(Object.keys))].filter((key) => key !== ".");
const isOneValue = (owners: Owners): boolean => allOf(owners).length > 0 && allOf(owners).every(isLeaf);

function ownersAt({ ours, others }: Owners, key: string): Owners {
  const inner = (sets: JsonObject[]): JsonObject[] => sets.map((fields) => getField(fields, key)).filter(isJsonObject);
  return { ours: inner(ours), others: inner(others) };
}

/** Returns a function that gives a list item's `managedFields` key, or "" if no manager owns the item. */
function itemKeys(owners: Owners): (item: Json) => string {
  const matchers = keysOf(owners).map((key) => ({ key, matches: itemMatcher(key) }));
  return (item) => matchers.find(({ matches }) => matches(item))?.key ?? "";
}

/** What stays of a value that the manifest does not have, once the fields that only we own are gone. */
function remainder(value: Json, owners: Owners, isItem: boolean): Json | undefined {
  if (owners.ours.length === 0) return value;
  const isOwnedByOthers = owners.others.some((fields) => !isItem || isLeaf(fields) || "." in fields);
  if (!isOwnedByOthers) return undefined;
  if (Array.isArray(value)) {
    const keyOf = itemKeys(owners);
    return value
      .map((item) => remainder(item, ownersAt(owners, keyOf(item)), true))
      .filter((item) => item !== undefined);
  }
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).map(([key, child]) => [
    key,
    remainder(child, ownersAt(owners, `f:${key}`), false),
  ]);
  return Object.fromEntries(entries.filter(([, child]) => child !== undefined));
}

function leftAt(path: Path, value: Json, owners: Owners, keep: Keep): Json | undefined {
  const rest = remainder(value, owners, typeof path.at(-1) === "number");
  return rest !== undefined && keep({ path, isOwned: owners.others.length > 0 }) ? rest : undefined;
}

function mergedList(live: Json[], wanted: Json[], owners: Owners, path: Path, keep: Keep): Json[] {
  const keyOf = itemKeys(owners);
  const [liveKeys, wantedKeys] = [live.map(keyOf), wanted.map(keyOf)];
  const items = wanted.map((item, at) => {
    const key = wantedKeys[at] ?? "";
    const index = liveKeys.indexOf(key);
    const isRepeated = [liveKeys, wantedKeys].some((keys) => keys.indexOf(key) !== keys.lastIndexOf(key));
    return !key || isRepeated ? item : merged(live[index], item, ownersAt(owners, key), [...path, index], keep);
  });
  for (const [index, key] of liveKeys.entries()) {
    // Items that no manager owns all have the key "", so they are replaced if the manifest has any such item.
    if (wantedKeys.includes(key)) continue;
    const rest = leftAt([...path, index], live[index] as Json, ownersAt(owners, key), keep);
    if (rest !== undefined) items.splice(index, 0, rest);
  }
  return items;
}

function merged(live: Json | undefined, wanted: Json, owners: Owners, path: Path, keep: Keep): Json {
  if (isOneValue(owners)) return wanted;
  if (Array.isArray(live) && Array.isArray(wanted) && keysOf(owners).length > 0) {
    return mergedList(live, wanted, owners, path, keep);
  }
  if (!isJsonObject(live) || !isJsonObject(wanted)) return wanted;
  const entries = Object.keys({ ...wanted, ...live }).map((key) => {
    const [old, fresh, within] = [getField(live, key), getField(wanted, key), ownersAt(owners, `f:${key}`)];
    const at = [...path, key];
    return [key, fresh === undefined ? leftAt(at, old as Json, within, keep) : merged(old, fresh, within, at, keep)];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** The live object with the body applied, and with only those leftovers that `keep` is true for. */
export function mergedWith(live: LiveObject, body: JsonObject, keep: Keep): JsonObject {
  const entries = live.metadata.managedFields ?? [];
  const setsOf = (areOurs: boolean): JsonObject[] =>
    entries
      .filter((entry) => isOurs(entry) === areOurs)
      .map(({ fieldsV1 = {} }) => fieldsV1)
      .filter((fields) => !isLeaf(fields));
  // Controllers keep their own data in metadata and status. It never conflicts with a manifest, so it is always kept.
  const isRecord = ({ path }: LeftoverField): boolean => path[0] === "metadata" || path[0] === "status";
  const owners = { ours: setsOf(true), others: setsOf(false) };
  return merged(live, body, owners, [], (leftover) => isRecord(leftover) || keep(leftover)) as JsonObject;
}

export function leftoverFields(live: LiveObject, body: JsonObject): LeftoverField[] {
  const leftovers: LeftoverField[] = [];
  mergedWith(live, body, (leftover) => leftovers.push(leftover) > 0);
  return leftovers;
}

/** Returns growing sets of leftover fields: first those closest to the fields in the error, and finally all. */
export function nearestFirst(paths: Path[], fields: string[]): Path[][] {
  const named = fields.map((field) => field.replace(/\[\d+\]/g, "").split(/[.[\]]+/));
  const nearness = (path: Path): number => {
    const steps = path.filter((step) => typeof step === "string");
    return Math.max(
      0,
      ...named.map((names) => [...steps, undefined].findIndex((step, at) => !step || step !== names[at])),
    );
  };
  const levels = [...new Set(paths.map(nearness))].sort((a, b) => b - a);
  return levels.map((level) => paths.filter((path) => nearness(path) >= level));
}
