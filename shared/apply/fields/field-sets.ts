import { canonicalJson } from "../../json/hash.ts";
import { getField, isJsonObject, type Json, type JsonObject, parseJson } from "../../json/json.ts";
import { type Path, valueAt } from "../../json/pointer.ts";

// `managedFields` name a map's field as `f:NAME`, a list's item as `k:{its keys}`, and a set's member as `v:VALUE`.

/** The `managedFields` keys that lead to a field. Unlike a path, it stays valid when lists are reordered. */
export type Place = string[];

/** The only key field of a built-in list that has a server-side default. */
const KEY_DEFAULTS: JsonObject = { protocol: "TCP" };

export function itemMatcher(key: string): (item: Json) => boolean {
  if (!/^[kv]:/.test(key)) return () => false;
  const selector = parseJson(key.slice(2));
  if (key.startsWith("v:") || !isJsonObject(selector)) return (item) => canonicalJson(item) === canonicalJson(selector);
  return (item) =>
    Object.entries(selector).every(([name, value]) => (getField(item, name) ?? KEY_DEFAULTS[name] ?? value) === value);
}

function stepTo(parent: Json | undefined, key: string): string | number | undefined {
  if (!Array.isArray(parent)) {
    return key.startsWith("f:") && getField(parent, key.slice(2)) !== undefined ? key.slice(2) : undefined;
  }
  const index = parent.findIndex(itemMatcher(key));
  return index < 0 ? undefined : index;
}

/** Undefined if the object has nothing there. */
export function locate(object: Json, place: Place): Path | undefined {
  const path: Path = [];
  for (const key of place) {
    const step = stepTo(valueAt(object, path), key);
    if (step === undefined) return undefined;
    path.push(step);
  }
  return path;
}

export function valueIn(object: Json, place: Place): Json | undefined {
  const path = locate(object, place);
  return path && valueAt(object, path);
}

/** The fields in the set that the value lacks, parents before their children. */
export function placesMissingFrom(value: Json | undefined, fields: Json | undefined, place: Place = []): Place[] {
  return Object.entries(isJsonObject(fields) ? fields : {}).flatMap(([key, inner]) => {
    if (key === ".") return [];
    const step = stepTo(value, key);
    const within = placesMissingFrom(step === undefined ? undefined : valueAt(value, [step]), inner, [...place, key]);
    return step === undefined ? [[...place, key], ...within] : within;
  });
}

export const distinctPlaces = (places: Place[]): Place[] => [
  ...new Map(places.map((place) => [place.join("\n"), place])).values(),
];

/** Leaves out each place that is within another. */
export function outermost(places: Place[]): Place[] {
  const all = new Set(places.map((place) => place.join("\n")));
  return distinctPlaces(places).filter((place) => !place.some((_, depth) => all.has(place.slice(0, depth).join("\n"))));
}

/** Like `locate`, but the last field need not exist. */
export function locateField(object: Json, place: Place): Path | undefined {
  const [parent, last = ""] = [locate(object, place.slice(0, -1)), place.at(-1)];
  return parent && last.startsWith("f:") ? [...parent, last.slice(2)] : locate(object, place);
}
