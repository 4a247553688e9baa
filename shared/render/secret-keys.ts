import { isJsonObject, type Json } from "../json/json.ts";
import { type Path, pointerSegments, toPointer, valueAt } from "../json/pointer.ts";
import type { RenderedObject } from "./object.ts";

export const MASK = "***";

export type MaskedObject = Pick<RenderedObject, "manifest" | "secretPaths" | "secretKeyPaths">;

/** The maps in which a key holds a secret value. */
export function mapsWithSecretKeys({ manifest, secretKeyPaths = [] }: MaskedObject): Path[] {
  return secretKeyPaths.map(pointerSegments).filter((path) => isJsonObject(valueAt(manifest, path)));
}

export function keysWithin(value: Json | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap(keysWithin);
  return isJsonObject(value) ? Object.entries(value).flatMap(([key, child]) => [key, ...keysWithin(child)]) : [];
}

/** Every object has these keys, so they reveal nothing even if a secret value is spelled the same. */
const FRAME = new Set(["/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"]);

/** The outermost maps that have one of these keys. They are looked for after patches, which may have moved them. */
export function mapsWithKeys(value: Json, keys: Set<string>, path: Path = []): Path[] {
  if (keys.size === 0 || typeof value !== "object" || value === null) return [];
  const isSecret = (key: string): boolean => keys.has(key) && !FRAME.has(toPointer([...path, key]));
  if (isJsonObject(value) && Object.keys(value).some(isSecret)) return [path];
  return Object.entries(value).flatMap(([key, child]) => mapsWithKeys(child, keys, [...path, key]));
}

export function secretKeys(object: MaskedObject): string[] {
  return mapsWithSecretKeys(object).flatMap((path) => keysWithin(valueAt(object.manifest, path)));
}

/** Masks the secret keys in a path. The path may come from the live object, whose lists can be in another order. */
export function maskedPath(path: Path, object: MaskedObject): Path {
  const isInside = (map: Path): boolean =>
    map.length < path.length && map.every((step, depth) => typeof path[depth] === "number" || path[depth] === step);
  const map = mapsWithSecretKeys(object).find(isInside);
  return map ? [...path.slice(0, map.length), MASK] : path;
}
