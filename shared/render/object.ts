import { hashJson, hashText } from "../json/hash.ts";
import { getField, isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { withValue } from "../json/pointer.ts";
import { ManifestError } from "../manifest/error.ts";
import { isTarget, type ObjectRef, objectId } from "../manifest/identity.ts";
import { normalise } from "../manifest/normalise.ts";
import { isSecretKind, writtenRef } from "../manifest/objects.ts";
import type { SourceObject } from "../manifest/parse.ts";
import { type Scope, scopedRef } from "../manifest/scope.ts";
import { foldedPointer, hashedPart, type Rules, rulesFor } from "./hashed-part.ts";
import { checkObjectSize, larger, type Size, sizeOf } from "./size.ts";

export interface RenderedObject {
  id: string;
  ref: ObjectRef;
  /** Final, without our marks, and with ignored fields and generated names as written. Shared: never mutate it. */
  manifest: JsonObject;
  /** Leaves out ignored fields and generated names, and takes embedded documents by meaning. */
  hash: string;
  /** `file:line`. */
  origin: string;
  /** A Secret, or from a Secret source, or a secret value was filled in. */
  isSecret: boolean;
  /** Where secret values were filled in. Absent when the source itself is secret, and so all of the object may be. */
  secretPaths?: string[];
  /** The maps in which a secret value was filled into a key. Read it through `secret-keys.ts`. */
  secretKeyPaths?: string[];
  /** Generated fields that `ignoreFields` names. Each spoke keeps values of its own for them. */
  keptPaths?: string[];
  ignoredPaths: string[];
  generatedNames: { path: string; basedOn: string }[];
}

export type Draft = Omit<SourceObject, "secretKeys"> & Pick<RenderedObject, "secretPaths" | "secretKeyPaths">;

/** Everything besides the object itself that affects how it renders. */
export interface Setting {
  scope: Scope;
  rules: Rules;
}

/** A null in a Secret's stringData is hashed as an empty value, but like any null it is not to be sent. */
function withNullsOfStringData(manifest: JsonObject, { stringData }: JsonObject): JsonObject {
  const keys = isSecretKind(manifest) && isJsonObject(stringData) ? Object.keys(stringData) : [];
  const nulls = keys.filter((key) => getField(stringData, key) === null);
  return nulls.reduce((result, key) => withValue(result, ["data", key], null), manifest);
}

/** Normalises and hashes an object once its placeholders, patches and images have been applied. */
export function finish(
  { manifest: written, origin, isSecret, secretPaths, secretKeyPaths }: Draft,
  { scope, rules }: Setting,
  hashIntent: (intent: Json) => string = hashJson,
): { object: RenderedObject; size: Size } {
  const ref = scopedRef(writtenRef(written, origin), scope);
  const manifest = normalise(written, ref, origin);
  const own = rulesFor(rules, manifest, (target) => isTarget(target, ref));
  const intent = hashedPart(manifest, own);
  const intentSize = sizeOf(intent);
  checkObjectSize(intentSize, origin);
  const object = {
    id: objectId(ref),
    ref,
    manifest: withNullsOfStringData(manifest, written),
    hash: hashIntent(intent),
    origin,
    isSecret: isSecret || isSecretKind(manifest),
    ...(secretPaths && { secretPaths }),
    ...(secretKeyPaths && { secretKeyPaths: secretKeyPaths.map((path) => foldedPointer(manifest, path)) }),
    ignoredPaths: own.ignoredPaths,
    generatedNames: own.generatedNames,
  };
  return { object, size: larger(sizeOf(object), intentSize) };
}

export type Identified = Pick<RenderedObject, "id" | "origin" | "hash">;

/**
 * Removes duplicates: a chart that uses one subchart under two names repeats its CRDs. `taken` has the objects that
 * were checked earlier, by id.
 * @throws ManifestError if two objects with the same id differ
 */
export function withoutCopies<T extends Identified>(objects: T[], taken?: Map<string, Identified>): T[] {
  const seen = new Map<string, Identified>();
  return objects.filter((object) => {
    const { id, origin, hash } = object;
    const earlier = seen.get(id) ?? taken?.get(id);
    if (earlier && earlier.hash !== hash)
      throw new ManifestError(
        `${origin}: ${id} is also defined at ${earlier.origin}, differently. Remove or rename one of them.`,
      );
    if (!earlier) seen.set(id, object);
    return !earlier;
  });
}

export function hashLine({ id, hash }: Pick<RenderedObject, "id" | "hash">): string {
  return `${hash} ${id}\n`;
}

/** The hash of a set of objects. Their order, and whether one came from a template, make no difference. */
export function hashObjectList(entries: string[]): string {
  return hashText(entries.toSorted().join(""));
}
