import { getField, isJsonObject, type Json, type JsonObject, setField } from "./json.ts";

/** One place in a document: keys of objects and indexes of lists. */
export type Path = (string | number)[];

const INDEX = /^(0|[1-9][0-9]*)$/;
const ITEM_BY_FIELD = /^\[([^=\]]+)=(.*)\]$/s;

export function pointerSegments(pointer: string): string[] {
  const segments = pointer.split("/").slice(1);
  return segments.map((segment) => segment.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function toPointer(path: Path): string {
  return path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

function getChild(value: Json | undefined, step: string | number): Json | undefined {
  if (!Array.isArray(value)) return getField(value, String(step));
  return INDEX.test(String(step)) ? value[Number(step)] : undefined;
}

export function valueAt(document: Json | undefined, path: Path): Json | undefined {
  return path.reduce(getChild, document);
}

function stepsFor(value: Json | undefined, segment: string): Path {
  if (isJsonObject(value)) {
    if (segment === "*") return Object.keys(value);
    return Object.hasOwn(value, segment) ? [segment] : [];
  }
  if (!Array.isArray(value)) return [];
  if (segment === "*") return [...value.keys()];
  const [, field, wanted] = ITEM_BY_FIELD.exec(segment) ?? [];
  if (field === undefined) return getChild(value, segment) === undefined ? [] : [Number(segment)];
  return [...value.keys()].filter((index) => {
    const found = getField(value[index], field);
    return found !== undefined && typeof found !== "object" && String(found) === wanted;
  });
}

/** The existing places that a pointer names, in document order. A segment may be `*` or `[name=x]`. */
export function expand(document: Json | undefined, pointer: string): Path[] {
  return pointerSegments(pointer).reduce<Path[]>(
    (paths, segment) =>
      paths.flatMap((path) => stepsFor(valueAt(document, path), segment).map((step) => [...path, step])),
    [[]],
  );
}

function replaced(node: Json | undefined, [step, ...rest]: Path, value: Json | undefined): Json | undefined {
  if (step === undefined) return value;
  const child = getChild(node, step);
  if (child === undefined && value === undefined) return node;
  const next = replaced(child, rest, value);
  if (Array.isArray(node)) return node.toSpliced(Number(step), 1, ...(next === undefined ? [] : [next]));
  const copy: JsonObject = isJsonObject(node) ? { ...node } : {};
  if (next === undefined) delete copy[step];
  else setField(copy, String(step), next);
  return copy;
}

/**
 * Returns a copy with the value at `path` replaced. Unchanged parts are shared, and missing parents are created.
 * `undefined` removes the value, which shifts later list items, so remove several paths in reverse order.
 */
export function withValue<T extends Json>(document: T, path: Path, value: Json | undefined): T {
  return replaced(document, path, value) as T;
}

/** Where two documents differ. It stops at a map whose keys differ, and at a list whose length does. */
export function differingPaths(a: Json | undefined, b: Json | undefined, path: Path = []): Path[] {
  if (a === b) return [];
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return [path];
  const keys = Object.keys(a);
  if (keys.length !== Object.keys(b).length || keys.some((key) => !Object.hasOwn(b, key))) return [path];
  return keys.flatMap((key) => differingPaths(valueAt(a, [key]), valueAt(b, [key]), [...path, key]));
}

/** Whether one path is the other, or leads into it. */
export function overlaps(a: Path, b: Path): boolean {
  return a.every((step, at) => at >= b.length || step === b[at]);
}
