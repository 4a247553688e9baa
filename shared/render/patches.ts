import type { BundleSpec } from "../api/bundle.ts";
import { canonicalJson } from "../json/hash.ts";
import { getField, isJsonObject, type Json, type JsonObject, setField } from "../json/json.ts";
import { expand, type Path, pointerSegments, valueAt, withValue } from "../json/pointer.ts";
import { ManifestError } from "../manifest/error.ts";
import { checkObjectSize, sizeOf } from "./size.ts";

/** `field` is the patch's location in the Bundle, for messages. */
export type Patch = BundleSpec["patches"][number] & { field: string };
type Operation = NonNullable<Patch["jsonPatch"]>[number];
type Refuse = (cause: string) => never;

function merge(target: Json | undefined, patch: Json): Json {
  if (!isJsonObject(patch)) return patch;
  const result = isJsonObject(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else setField(result, key, merge(getField(result, key), value));
  }
  return result;
}

/** In reverse order, so that removing or inserting at one place does not shift the others. */
function existing(document: Json, pointer: string, refuse: Refuse): Path[] {
  const paths = expand(document, pointer);
  return paths.length > 0 ? paths.reverse() : refuse("names a place that does not exist");
}

function insertInto(parent: Json | undefined, key: string, value: Json, refuse: Refuse): Json {
  if (isJsonObject(parent)) return withValue(parent, [key], value);
  if (!Array.isArray(parent)) return refuse("adds to something that is neither a map nor a list");
  const index = key === "-" || key === String(parent.length) ? parent.length : expand([parent], `/0/${key}`)[0]?.[1];
  return typeof index === "number" ? parent.toSpliced(index, 0, value) : refuse("names no position in the list");
}

function add(document: Json, pointer: string, value: Json, refuse: Refuse): Json {
  const key = pointerSegments(pointer).at(-1) ?? "";
  return existing(document, pointer.slice(0, pointer.lastIndexOf("/")), refuse).reduce(
    (result, path) => withValue(result, path, insertInto(valueAt(result, path), key, value, refuse)),
    document,
  );
}

function transfer(document: Json, { op, from, path }: Operation, refuse: Refuse): Json {
  const [source, ...others] = existing(document, from ?? refuse("needs `from`"), refuse);
  if (!source || others.length > 0) return refuse("takes from more than one place");
  const rest = op === "move" ? withValue(document, source, undefined) : document;
  return add(rest, path, valueAt(document, source) as Json, refuse);
}

// Libraries for RFC 6902 know neither `*` and `[name=x]` nor 64-bit integers, and they copy the whole document.
function operate(document: Json, operation: Operation, refuse: Refuse): Json {
  const { op, path, value } = operation;
  if (op === "move" || op === "copy") return transfer(document, operation, refuse);
  if (op !== "remove" && value === undefined) return refuse("needs a value");
  if (op === "add") return add(document, path, value as Json, refuse);
  const places = existing(document, path, refuse);
  if (op !== "test") {
    return places.reduce((result, place) => withValue(result, place, op === "remove" ? undefined : value), document);
  }
  const isEqual = places.every((place) => canonicalJson(valueAt(document, place)) === canonicalJson(value));
  return isEqual ? document : refuse("finds another value");
}

export function applyPatch(manifest: JsonObject, { field, mergePatch, jsonPatch }: Patch, origin: string): JsonObject {
  if (mergePatch) {
    checkObjectSize(sizeOf(mergePatch), `${origin}: ${field}`);
    const merged = merge(manifest, mergePatch) as JsonObject;
    checkObjectSize(sizeOf(merged), `${origin}: ${field}`);
    return merged;
  }
  return (jsonPatch ?? []).reduce((document, operation, index) => {
    const step = `${origin}: ${field}.jsonPatch[${index}] (${operation.op} ${operation.path})`;
    const refuse: Refuse = (cause) => {
      throw new ManifestError(`${step} ${cause}. Correct the patch or narrow its target.`);
    };
    const result = operate(document, operation, refuse) as JsonObject;
    checkObjectSize(sizeOf(result), step);
    return result;
  }, manifest);
}
