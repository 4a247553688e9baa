import { hashJson } from "../json/hash.ts";
import { isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { expand, type Path, pointerSegments, toPointer, valueAt, withValue } from "../json/pointer.ts";
import { isSecretKind } from "../manifest/objects.ts";
import { type SecretDigests, secretDigestsOf } from "./digests.ts";
import { hashedPart } from "./hashed-part.ts";
import type { RenderedObject } from "./renderer.ts";
import { MASK, mapsWithSecretKeys } from "./secret-keys.ts";

const NEVER_SECRET = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];

function allLeafPaths(node: Json, path: Path): Path[] {
  if (typeof node !== "object" || node === null) return [path];
  return Object.entries(node).flatMap(([key, child]) => allLeafPaths(child, [...path, key]));
}

/** Every path in the object that may contain a secret value. */
export function secretPlaces(object: RenderedObject): Path[] {
  const { manifest, isSecret, secretPaths } = object;
  if (!isSecret) return [];
  const isSecretObject = isSecretKind(manifest);
  if (secretPaths && !isSecretObject) return secretPaths.map(pointerSegments);
  const shown = isSecretObject ? [...NEVER_SECRET, "/type", "/immutable"] : NEVER_SECRET;
  const leaves = allLeafPaths(manifest, []).filter((path) => !shown.includes(toPointer(path)));
  return [...leaves, ...mapsWithSecretKeys(object)];
}

export function withMasks(
  manifest: JsonObject,
  places: Path[],
  maskAt: (path: Path) => string = () => MASK,
): JsonObject {
  // Outer paths are masked last, so that masking an inner path cannot turn one back into a map.
  const existing = places.filter((path) => valueAt(manifest, path) !== undefined).sort((a, b) => b.length - a.length);
  return existing.reduce((result, path) => withValue(result, path, maskAt(path)), manifest);
}

export function masked(object: RenderedObject): JsonObject {
  return withMasks(object.manifest, secretPlaces(object));
}

/** For files rendered without a Bundle. No secret value was filled in, so only a Secret's data is masked. */
export function withDataMasked({ manifest, isSecret }: RenderedObject): JsonObject {
  return isSecret ? withMasks(manifest, expand(manifest, isJsonObject(manifest.data) ? "/data/*" : "/data")) : manifest;
}

/** Removes secret values from the manifest and the hash. Objects that differ only in those values come out equal. */
function withoutSecrets(object: RenderedObject): RenderedObject {
  if (!object.isSecret) return object;
  const { id, ref, origin, ignoredPaths, generatedNames } = object;
  const manifest = masked(object);
  return { id, ref, origin, ignoredPaths, generatedNames, manifest, hash: hashJson(manifest), isSecret: false };
}

function withoutDigests(object: RenderedObject, { mask }: SecretDigests): RenderedObject {
  const manifest = mask(object.manifest);
  if (manifest === object.manifest) return object;
  const hash = hashJson(hashedPart(manifest, { ...object, embeddedPaths: [] }));
  return { ...object, id: mask(object.id), ref: mask(object.ref), manifest, hash };
}

/** Most objects are shared by all spokes, and are masked once. */
const forViewers = new WeakMap<RenderedObject, Map<string, RenderedObject>>();

/** One spoke's objects, without anything that would let a viewer test guesses at a secret value. */
export function maskedForViewer(objects: RenderedObject[]): RenderedObject[] {
  const digests = secretDigestsOf(objects);
  return objects.map((object) => {
    const known = forViewers.get(object) ?? new Map<string, RenderedObject>();
    const shown = known.get(digests.id) ?? withoutDigests(withoutSecrets(object), digests);
    forViewers.set(object, known.set(digests.id, shown));
    return shown;
  });
}
