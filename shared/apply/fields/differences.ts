import {
  BUNDLE_ANNOTATION,
  HASH_ANNOTATION,
  OWNER_LABEL,
  SOURCE_PHASE_ANNOTATION,
  VERSION_ANNOTATION,
  WITH_HOOKS_ANNOTATION,
} from "../../api/names.ts";
import { getField, isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { type Path, toPointer, valueAt, withValue } from "../../json/pointer.ts";
import type { RenderedObject } from "../../render/object.ts";
import { maskedPath } from "../../render/secret-keys.ts";

export function isEmpty(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return value === undefined || value === null || (isJsonObject(value) && Object.values(value).every(isEmpty));
}

/** Where two objects, both as a server returned them, differ. List items are paired by name where they have one. */
export function differences(expected: Json | undefined, live: Json | undefined, path: Path = []): Path[] {
  if (isJsonObject(expected) && (isJsonObject(live) || (live === undefined && !isEmpty(expected)))) {
    const keys = new Set([...Object.keys(expected), ...Object.keys(live ?? {})]);
    return [...keys].flatMap((key) => differences(getField(expected, key), getField(live, key), [...path, key]));
  }
  if (Array.isArray(expected) && Array.isArray(live)) {
    const isAligned =
      expected.length === live.length &&
      expected.every((item, index) => getField(item, "name") === getField(live[index], "name"));
    return isAligned ? expected.flatMap((item, index) => differences(item, live[index], [...path, index])) : [path];
  }
  return expected === live || (isEmpty(expected) && isEmpty(live)) ? [] : [path];
}

const BOOKKEEPING: Path[] = [
  ["status"],
  ["metadata", "managedFields"],
  ["metadata", "generation"],
  ["metadata", "resourceVersion"],
  ["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"],
  ["metadata", "annotations", "deprecated.daemonset.template.generation"],
];

const MARKS: Path[] = [
  ["metadata", "labels", OWNER_LABEL],
  ["metadata", "annotations", BUNDLE_ANNOTATION],
  ["metadata", "annotations", HASH_ANNOTATION],
  ["metadata", "annotations", VERSION_ANNOTATION],
  ["metadata", "annotations", SOURCE_PHASE_ANNOTATION],
  ["metadata", "annotations", WITH_HOOKS_ANNOTATION],
];

const without = (object: JsonObject, paths: Path[]): JsonObject =>
  paths.reduce((rest, path) => withValue(rest, path, undefined), object);

/** The paths that an apply would change, according to a dry run. */
export function dryRunChanges(dryRun: JsonObject, live: JsonObject, marks: "withMarks" | "withoutMarks"): Path[] {
  const aside = marks === "withMarks" ? BOOKKEEPING : [...BOOKKEEPING, ...MARKS];
  return differences(without(dryRun, aside), without(live, aside));
}

export function leafPaths(value: Json | undefined, path: Path = []): Path[] {
  if (isEmpty(value)) return [];
  if (Array.isArray(value)) return value.flatMap((item, index) => leafPaths(item, [...path, index]));
  return isJsonObject(value) ? Object.entries(value).flatMap(([key, item]) => leafPaths(item, [...path, key])) : [path];
}

const MAX_SHOWN = 8;

/** The first few paths, without secrets. List items are named as `ignoreFields` would, so that a pointer can be pasted there. */
export function shownPointers(object: JsonObject, paths: Path[], wanted: RenderedObject): string[] {
  const pointers = paths.map((path) => {
    const steps = maskedPath(path, wanted).map((step, depth) => {
      const name = typeof step === "number" ? getField(valueAt(object, path.slice(0, depth + 1)), "name") : undefined;
      return !wanted.isSecret && typeof name === "string" ? `[name=${name}]` : step;
    });
    return toPointer(steps);
  });
  return [...new Set(pointers)].slice(0, MAX_SHOWN);
}
