import { getField, isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { expand, type Path, valueAt, withValue } from "../../json/pointer.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { covers, isAtomic, ourFields, ownedPart } from "./managed-fields.ts";

/** Translates a path to another document. List items are paired by name where they have one. */
function translate(path: Path, from: Json, to: Json): Path | undefined {
  const result: Path = [];
  for (const [depth, step] of path.entries()) {
    if (typeof step === "string") {
      result.push(step);
      continue;
    }
    const list = valueAt(to, result);
    if (!Array.isArray(list)) return undefined;
    const name = getField(valueAt(from, path.slice(0, depth + 1)), "name");
    const index = name === undefined ? step : list.findIndex((item) => getField(item, "name") === name);
    // The item itself may be what is ignored, and then it is added.
    if (index < 0 || index >= list.length) return depth === path.length - 1 ? [...result, list.length] : undefined;
    result.push(index);
  }
  return result;
}

/** Whether the path is inside a list item that the live object lacks, such as a new container. Its fields are all sent. */
function isInNewItem(path: Path, manifest: JsonObject, live: LiveObject): boolean {
  const item = path.slice(0, path.slice(0, -1).findLastIndex((step) => typeof step === "number") + 1);
  const there = translate(item, manifest, live);
  return !there || valueAt(live, there) === undefined;
}

/** An apply replaces an atomic list as a whole, including any edits that others made inside it. */
function isInAtomicList(path: Path, live: LiveObject): boolean {
  const depth = path.findLastIndex((step) => typeof step === "number");
  return depth >= 0 && isAtomic(live, path.slice(0, depth));
}

/**
 * For an object that exists. An ignored field that we still own is sent with its live value, because the server resets
 * a field whose only manager stops sending it. A field that another manager has taken is not sent.
 */
export function withIgnoredFieldsLeft(manifest: JsonObject, live: LiveObject, pointers: string[]): JsonObject {
  const fields = ourFields(live.metadata);
  const owned = fields && Object.keys(fields).length > 0 ? ownedPart(live, fields) : {};
  return pointers.reduce((before, pointer) => {
    const written = expand(before, pointer).filter((path) => !isInNewItem(path, before, live));
    const stripped = written.reduceRight((rest, path) => withValue(rest, path, undefined), before);
    return expand(live, pointer).reduce((result, path) => {
      const place = translate(path, live, result);
      const ownedPlace = covers(fields, live, path) ? translate(path, live, owned) : undefined;
      const value = isInAtomicList(path, live) ? valueAt(live, path) : ownedPlace && valueAt(owned, ownedPlace);
      const isKept = place && value !== undefined && !(isJsonObject(value) && Object.keys(value).length === 0);
      return isKept ? withValue(result, place, value) : result;
    }, stripped);
  }, manifest);
}
