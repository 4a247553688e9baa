import { isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { differingPaths, toPointer, valueAt } from "../json/pointer.ts";
import { ManifestError } from "../manifest/error.ts";
import type { ObjectRef } from "../manifest/identity.ts";
import { writtenRef } from "../manifest/objects.ts";
import type { SourceObject } from "../manifest/parse.ts";
import { type Scope, scopedRef } from "../manifest/scope.ts";
import { applyImages, type ImageRule } from "./images.ts";
import type { Draft, RenderedObject } from "./object.ts";
import type { Patch } from "./patches.ts";
import { fill, fillText, type Lookup, limited, placeholdersIn } from "./placeholders.ts";
import { mapsWithKeys } from "./secret-keys.ts";
import { checkObjectSize, sizeOf } from "./size.ts";
import { type Conditional, type Definition, type Definitions, mayBeSecret } from "./values.ts";

/** An object that may differ between spokes, with the patches and image rules that depend on the spoke. */
export interface Template extends SourceObject {
  /** The identity as written, before any patch: patches find their targets by it. */
  identity: JsonObject;
  patches: Conditional<Patch>[];
  images: Conditional<ImageRule>[];
  /** Absent in revisions from before `images` acted on image volumes, which must go on rendering as they did. */
  rewritesVolumes?: boolean;
}

export function isTemplate(object: RenderedObject | Template): object is Template {
  return "patches" in object;
}

export function patchBodies({ patches }: Template): Json {
  return patches.map(({ mergePatch, jsonPatch }) => (mergePatch ?? jsonPatch) as Json);
}

export function templatePlaceholders(template: Template): string[] {
  const images = template.images.map(({ name, newName, newTag, digest }) =>
    [name, newName, newTag, digest].map(String),
  );
  return placeholdersIn([template.identity, template.manifest, patchBodies(template), images], template.origin);
}

export function identityFields(manifest: JsonObject): JsonObject {
  const at = (...path: string[]): Json => valueAt(manifest, path) ?? null;
  const metadata = { name: at("metadata", "name"), namespace: at("metadata", "namespace") };
  return { apiVersion: at("apiVersion"), kind: at("kind"), metadata };
}

export function filledRef(identity: JsonObject, lookup: Lookup, scope: Scope, origin: string): ObjectRef {
  return scopedRef(writtenRef(fill(identity, lookup, origin), origin), scope);
}

/** Fills in placeholders, then replaces images. Patches come before both. */
export function fillDraft(
  {
    manifest: written,
    origin,
    isSecret,
    secretKeys = [],
    rewritesVolumes,
  }: SourceObject & Pick<Template, "rewritesVolumes">,
  images: ImageRule[],
  define: (placeholder: string) => Definition,
): Draft {
  const filled = (lookup: Lookup): JsonObject => {
    const forImages = limited(lookup, origin);
    const withValues = fill(written, lookup, origin) as JsonObject;
    checkObjectSize(sizeOf(withValues), origin);
    const result = applyImages(withValues, { images, rewritesVolumes }, (text) => fillText(text, forImages, origin));
    if (result !== withValues) checkObjectSize(sizeOf(result), origin);
    return result;
  };
  const secrets = new Set<string>();
  const manifest = filled((name) => {
    const definition = define(name);
    if (definition.isSecret) secrets.add(name);
    return definition.value;
  });
  if (secrets.size === 0 && secretKeys.length === 0) return { manifest, origin, isSecret };
  // Render again with dummy secrets. Every path that differs contains a secret value, or something derived from one.
  const decoy = filled((name) => (secrets.has(name) ? "\0" : define(name).value));
  const places = differingPaths(manifest, decoy);
  const maps = [
    ...places.filter((path) => isJsonObject(valueAt(manifest, path))),
    ...mapsWithKeys(manifest, new Set(secretKeys)),
  ];
  return {
    manifest,
    origin,
    isSecret: true,
    ...(!isSecret && { secretPaths: places.map(toPointer) }),
    ...(maps.length > 0 && { secretKeyPaths: maps.map(toPointer) }),
  };
}

/** Names are shown in statuses and logs, where no secret may go. */
export function refuseSecretIdentity(manifest: JsonObject, definitions: Definitions, origin: string): void {
  const names = placeholdersIn(identityFields(manifest), origin);
  const secret = names.find((name) => mayBeSecret(name, definitions));
  if (!secret) return;
  throw new ManifestError(
    `${origin}: \${hashgate:${secret}} comes from a Secret, and an object's name is not secret. Move it to a ConfigMap.`,
  );
}
