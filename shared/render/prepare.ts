import { canonicalJson, hashJson } from "../json/hash.ts";
import type { Json, JsonObject } from "../json/json.ts";
import { ManifestError } from "../manifest/error.ts";
import { isTarget, type ObjectRef, objectId } from "../manifest/identity.ts";
import type { SourceObject } from "../manifest/parse.ts";
import { rulesFor } from "./hashed-part.ts";
import { imageName, imagesIn } from "./images.ts";
import type { Layers } from "./layers.ts";
import { finish, type RenderedObject, type Setting } from "./object.ts";
import { applyPatch } from "./patches.ts";
import { fill, fillText, type Lookup } from "./placeholders.ts";
import { checkObjectSize, larger, type Size, sizeOf } from "./size.ts";
import { fillDraft, filledRef, identityFields, patchBodies, refuseSecretIdentity, type Template } from "./template.ts";
import { mayBeTarget, UNKNOWN, unknownFor } from "./unknown.ts";
import { type Definition, type Definitions, definitionsOf, mayBeSecret, missingValue } from "./values.ts";

// Each object is rendered here once for the whole fleet, with a marker in place of each value that depends on the
// spoke. If it needed no marker, the result is final. Otherwise the object is stored as a template, and the result
// gives its hash: an edit changes that hash only if it could change what some spoke gets.

export interface Prepared {
  object: RenderedObject | Template;
  id: string;
  origin: string;
  hash: string;
  size: Size;
  /** The fields of the patches and `images` entries that may act on it. */
  changedBy: string[];
}

/** A value may be large and used by every object, so it is hashed once. */
const markers = new WeakMap<Definition[], string>();

function symbolicValue(placeholder: string, definitions: Definitions): Json {
  const entries = definitionsOf(placeholder, definitions);
  if (!entries) return unknownFor(placeholder);
  const [first] = entries;
  if (first && !first.when && !first.follows && entries.length === 1) return first.value;
  const marker =
    markers.get(entries) ?? unknownFor(entries.map(({ when, value, follows }) => ({ when, value, follows })));
  markers.set(entries, marker);
  return marker;
}

function isUnknown(value: Json): boolean {
  return typeof value === "string" && value.includes(UNKNOWN);
}

/** Applies the leading patches that affect every spoke, and keeps the rest for when the spoke is known. */
function withPatches(source: SourceObject, ref: ObjectRef, layers: Layers): Template & { patchedBy: string[] } {
  const patches = layers.patches.filter(({ target }) => mayBeTarget(target, ref));
  const firstVarying = patches.findIndex(({ when, target }) => when || !isTarget(target, ref));
  const certain = firstVarying < 0 ? patches : patches.slice(0, firstVarying);
  return {
    ...source,
    manifest: certain.reduce((manifest, patch) => applyPatch(manifest, patch, source.origin), source.manifest),
    identity: identityFields(source.manifest),
    patches: patches.slice(certain.length),
    images: [],
    rewritesVolumes: true,
    patchedBy: patches.map(({ field }) => field),
  };
}

const UNKNOWN_POD = new RegExp(`(ontainers":(\\[(.*,)?)?|"(spec|template|jobTemplate)":)"${UNKNOWN}`);

/** The image rules that may match on some spoke. `variesBySpoke` is true if the matches depend on the spoke. */
function imageRulesFor(
  template: Template,
  layers: Layers,
  lookup: Lookup,
): { images: Layers["images"]; variesBySpoke: boolean } {
  const { manifest, origin } = template;
  if (layers.images.length === 0 || manifest.kind === "CustomResourceDefinition")
    return { images: [], variesBySpoke: false };
  const symbolic = fill(manifest, lookup, origin) as JsonObject;
  const names = imagesIn(symbolic).map(({ image }) => imageName(image));
  const patchText = canonicalJson(fill(patchBodies(template), lookup, origin));
  const patchesPods = /image|ontainers/.test(patchText) || UNKNOWN_POD.test(patchText);
  const mayHaveAnyImage =
    names.some(isUnknown) ||
    (patchesPods && isUnknown(patchText)) ||
    (symbolic !== manifest && UNKNOWN_POD.test(canonicalJson(symbolic)));
  const ruleImageName = (rule: { name: string }): string => fillText(rule.name, lookup, origin);
  const images = layers.images.filter((rule) => {
    const name = ruleImageName(rule);
    if (isUnknown(name)) return mayHaveAnyImage || patchesPods || names.length > 0;
    return mayHaveAnyImage || names.includes(name) || patchText.includes(name);
  });
  const variesBySpoke =
    mayHaveAnyImage || patchesPods || images.some((rule) => rule.when || isUnknown(ruleImageName(rule)));
  return { images, variesBySpoke: variesBySpoke && images.length > 0 };
}

function fingerprint(draft: SourceObject, setting: Setting): { print: Json; size: Size } {
  try {
    const { object, size } = finish(draft, setting);
    return { print: object.hash, size };
  } catch (error) {
    // A marker is a string, which is invalid where the real value is a map. Each spoke's own rendering will tell.
    if (error instanceof ManifestError) return { print: draft.manifest, size: sizeOf(draft.manifest) };
    throw error;
  }
}

/** The rest of a template's hash: the spoke-specific patches and image rules, and the field rules that may apply. */
function deferredSteps(
  template: Template,
  ref: ObjectRef,
  lookup: Lookup,
  setting: Setting,
  hasVaryingImages: boolean,
): object {
  const { origin, manifest, patches, images } = template;
  const symbolic = (value: unknown): Json => fill(value as Json, lookup, origin);
  // A patch may rename the object.
  const widest = patches.length > 0 ? { ...ref, namespace: UNKNOWN, name: UNKNOWN } : ref;
  const named = Object.values(setting.rules).map((list) => list.filter(({ target }) => mayBeTarget(target, widest)));
  return {
    patches: patches.map(({ field: _field, ...patch }) => symbolic(patch)),
    images: hasVaryingImages ? symbolic(images) : [],
    rules: isUnknown(objectId(widest)) ? named : rulesFor(setting.rules, manifest, (target) => isTarget(target, ref)),
    scope: patches.length > 0 ? setting.scope.defaultNamespace : undefined,
  };
}

export function prepare(source: SourceObject, layers: Layers, setting: Setting): Prepared {
  const { origin } = source;
  const { definitions } = layers;
  const symbolic: Lookup = (name) => symbolicValue(name, definitions);
  const ref = filledRef(identityFields(source.manifest), symbolic, setting.scope, origin);
  const { patchedBy, ...patched } = withPatches(source, ref, layers);
  for (const patch of patched.patches) checkObjectSize(sizeOf(patch), `${origin}: ${patch.field}`);
  refuseSecretIdentity(patched.manifest, definitions, origin);
  const { images, variesBySpoke } = imageRulesFor(patched, layers, symbolic);
  const template = { ...patched, images };
  const changedBy = [...patchedBy, ...images.flatMap((rule) => layers.imageFields.get(rule) ?? [])];

  const used = new Set<string>();
  const draft = fillDraft(patched, variesBySpoke ? [] : images, (name) => {
    const isMissingEverywhere =
      name.startsWith("values.") && !definitionsOf(name, definitions) && patched.patches.length === 0;
    if (isMissingEverywhere) throw missingValue(name, origin);
    used.add(name);
    return { value: symbolic(name), isSecret: mayBeSecret(name, definitions) };
  });
  if (!variesBySpoke && patched.patches.length === 0 && ![...used].map(symbolic).some(isUnknown)) {
    const { object, size } = finish(draft, setting);
    return { object, id: object.id, origin, hash: object.hash, size, changedBy };
  }
  const finalRef = filledRef(identityFields(patched.manifest), symbolic, setting.scope, origin);
  // A value that is missing fails a spoke even in an ignored field, so supplying it has to count as a change.
  const mayLack = [...used].filter(
    (name) => name !== "spoke.name" && !definitionsOf(name, definitions)?.some(({ when }) => !when),
  );
  const { print, size: draftSize } = fingerprint(draft, setting);
  const open = deferredSteps(template, finalRef, symbolic, setting, variesBySpoke);
  const size = [sizeOf(template), sizeOf(open)].reduce(larger, draftSize);
  const hash = hashJson({
    draft: print,
    open,
    mayLack: mayLack.sort().map((name) => definitions[name]?.map(({ when }) => when) ?? name),
  });
  return { object: template, id: objectId(finalRef), origin, hash, size, changedBy };
}
