import { canonicalJson } from "../json/hash.ts";
import { valueAt } from "../json/pointer.ts";
import { isSecretKind } from "../manifest/objects.ts";
import { unpackTree } from "../manifest/tree/tree.ts";
import type { Content } from "./content.ts";
import type { Recipe } from "./recipe.ts";
import { isTemplate, templatePlaceholders } from "./template.ts";
import { mayBeSecret } from "./values.ts";
import { hasSecretValues } from "./values-files.ts";

// An object's hash does not cover whether a value is secret. If the same value moved to a Secret, no hash would change,
// and the revision that shows the value would stay in use.

type Part = Content["objects"][number];

/** Identifies an object in a way that does not change when one of its values becomes secret. */
const identityOf = (object: Part): string => (isTemplate(object) ? canonicalJson(object.identity) : object.id);

/** The secret parts of an object, apart from those that its kind implies. "" means the whole object. */
function secretParts(object: Part, { definitions }: Content): string[] {
  const isWhole = object.isSecret && !isSecretKind(object.manifest) && (isTemplate(object) || !object.secretPaths);
  const filled = isTemplate(object)
    ? templatePlaceholders(object).filter((name) => mayBeSecret(name, definitions))
    : [...(object.secretPaths ?? []), ...(object.secretKeyPaths ?? [])];
  return isWhole ? ["", ...filled] : filled;
}

export const mayHaveNewSecrets = (content: Content): boolean =>
  content.objects.some((object) => secretParts(object, content).length > 0);

/** A recipe's objects are not known here, so any value or source that is newly secret counts. */
function secretInputs({ definitions, recipe, objects }: Content): string[] {
  const written = recipe?.sources.flatMap((source): Part[] => ("objects" in source ? (source.objects as Part[]) : []));
  const whole = (written ?? objects).filter(({ isSecret, manifest }) => isSecret && !isSecretKind(manifest));
  return [
    ...Object.keys(definitions).filter((name) => mayBeSecret(name, definitions)),
    ...whole.map(({ manifest }) => canonicalJson([manifest.kind, valueAt(manifest, ["metadata", "name"])])),
  ];
}

function hasNewSecretInputs(before: Content, content: Content): boolean {
  const known = new Set(secretInputs(before));
  return secretInputs(content).some((input) => !known.has(input)) || hasNewlyEncryptedFile(before, content);
}

/** The paths of a recipe's files that have secret values. */
function encryptedFiles(recipe: Recipe | undefined): string[] {
  const inTrees = (recipe?.sources ?? []).flatMap((source) =>
    "archive" in source ? [...(source.secretFiles ?? []), ...Object.keys(source.secretValues ?? {})] : [],
  );
  const values = (recipe?.valuesSources ?? []).flatMap(({ files }) => Object.entries(files));
  return [...inTrees, ...values.filter(([, file]) => hasSecretValues(file)).map(([path]) => path)];
}

/** A file that is encrypted from the start has never been shown, so only one that used to be plain counts. */
function hasNewlyEncryptedFile({ recipe: before }: Content, { recipe }: Content): boolean {
  const fresh = new Set(encryptedFiles(recipe)).difference(new Set(encryptedFiles(before)));
  if (!before || fresh.size === 0) return false;
  const earlierPaths = [
    ...before.sources.flatMap((source) =>
      "archive" in source ? [...unpackTree(Buffer.from(source.archive, "base64"), source.path).keys()] : [],
    ),
    ...(before.valuesSources ?? []).flatMap(({ files }) => Object.keys(files)),
  ];
  return earlierPaths.some((path) => fresh.has(path));
}

/**
 * Returns `content` as the revision after `before`. If an otherwise unchanged object has new secret parts, every
 * spoke's hash changes. A worker then removes the object's hash annotation, and the audit uses the new revision.
 */
export function withSecrecyChanges(before: Content | undefined, content: Content): Content {
  if (!before) return content;
  const earlier = new Map(before.objects.map((object) => [identityOf(object), object]));
  const hasNewSecrets = content.objects.some((object) => {
    const old = earlier.get(identityOf(object));
    const parts = secretParts(object, content);
    // An object that is the same on every spoke and has changed is sent to all of them anyway.
    if (!old || parts.length === 0 || (!isTemplate(old) && !isTemplate(object) && old.hash !== object.hash))
      return false;
    const known = secretParts(old, before);
    return parts.some((part) => !known.includes(part));
  });
  const hasChanged = before.recipe || content.recipe ? hasNewSecretInputs(before, content) : hasNewSecrets;
  const secrecyChanges = (before.secrecyChanges ?? 0) + Number(hasChanged);
  return secrecyChanges === 0 ? content : { ...content, secrecyChanges };
}
