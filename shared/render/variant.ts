import { SOURCE_PHASE_ANNOTATION } from "../api/names.ts";
import type { ToolObjects } from "../api/tools.ts";
import type { Json, JsonObject } from "../json/json.ts";
import { valueAt, withValue } from "../json/pointer.ts";
import { ManifestError } from "../manifest/error.ts";
import { isTarget } from "../manifest/identity.ts";
import { writtenRef } from "../manifest/objects.ts";
import type { SourceObject } from "../manifest/parse.ts";
import { bundleScope, type Scope } from "../manifest/scope.ts";
import { feedOnlySecrets } from "../manifest/tree/kustomization.ts";
import { type Content, contentFrom } from "./content.ts";
import { withGeneratedFields } from "./generated-fields.ts";
import { hiddenChanges } from "./hidden-changes.ts";
import type { Layers } from "./layers.ts";
import { escaped } from "./placeholders.ts";
import type { Recipe, SourceSettings } from "./recipe.ts";
import { createRenderer, type Renderer } from "./renderer.ts";
import { createdNamespace } from "./role-checks.ts";
import { memoryFor, sizeOf } from "./size.ts";
import type { SpokeValues } from "./spoke-values.ts";
import { filledRef, identityFields } from "./template.ts";
import { UNKNOWN } from "./unknown.ts";
import { resolve, type SpokeFacts } from "./values.ts";
import type { RenderJob, VariantInputs } from "./variant-inputs.ts";

/** An object of a variant. `again` is what a second run of Helm made of it, if that differs. */
export type VariantObject = ToolObjects["objects"][number];

export interface BuiltVariant {
  renderer: Renderer;
  /** False if a chart generates a field that `ignoreFields` does not name. @throws ManifestError */
  keepsAllGenerated(spoke: SpokeFacts): boolean;
  /** About its chart, overlay or files. */
  warnings: string[];
  /** About the Bundle's patches and images. One that matches nothing here may match in another variant. */
  layerWarnings: string[];
  memoryBytes: number;
}

/** A shorter value could appear in a name by chance. */
const MIN_SECRET_LENGTH = 6;

/** Converts Helm's or Kustomize's output to source objects. Placeholders in Helm's output are not filled in. */
export function sourceObjects(job: RenderJob, { objects }: ToolObjects): VariantObject[] {
  const { kind, secrets, secretFiles, tree } = job;
  if (kind === "Overlay" && secretFiles && !feedOnlySecrets(tree, secretFiles))
    return objects.map((object) => ({ ...object, isSecret: true }));
  if (kind !== "Chart") return objects;
  const shown = secrets.filter(({ length }) => length >= MIN_SECRET_LENGTH).map((secret) => secret.toLowerCase());
  return objects.map((object) => {
    const { manifest, again, origin, isSecret } = object;
    const { name, namespace } = writtenRef(manifest, origin);
    if (isSecret && shown.some((secret) => `${namespace} ${name}`.toLowerCase().includes(secret)))
      throw new ManifestError(`${origin}: an object's name contains a secret value. Move that value to a ConfigMap.`);
    return { ...object, manifest: escaped(manifest), again: again && escaped(again) };
  });
}

/** Gives an object its source's namespace, unless it names one, and marks it with its source's phase. */
export function withSourceSettings(object: VariantObject, { namespace, phase }: SourceSettings): VariantObject {
  const placed = (manifest: JsonObject): JsonObject => {
    const isToPlace = namespace !== undefined && !valueAt(manifest, ["metadata", "namespace"]);
    const inNamespace = isToPlace ? withValue(manifest, ["metadata", "namespace"], namespace) : manifest;
    return phase
      ? withValue(inNamespace, ["metadata", "annotations", SOURCE_PHASE_ANNOTATION], String(phase))
      : inNamespace;
  };
  return { ...object, manifest: placed(object.manifest), again: object.again && placed(object.again) };
}

function isDeleted(
  { manifest, origin }: SourceObject,
  { deletions }: VariantInputs,
  { spoke, definitions }: SpokeValues,
  scope: Scope,
): boolean {
  if (deletions.length === 0) return false;
  const lookup = (placeholder: string): Json => resolve(placeholder, definitions, spoke)?.value ?? UNKNOWN;
  const ref = filledRef(identityFields(manifest), lookup, scope, origin);
  return deletions.some(({ target }) => isTarget(target, ref));
}

/** Builds a variant from rendered objects, which are then treated like plain manifests. @throws ManifestError */
export function buildVariant(
  { rules, secrecyChanges }: Content,
  recipe: Recipe,
  inputs: VariantInputs,
  values: SpokeValues,
  made: { objects: VariantObject[]; warnings: string[] },
): BuiltVariant {
  const { defaultNamespace, parts } = inputs;
  const scope = bundleScope(
    made.objects.map(({ manifest }) => manifest),
    defaultNamespace,
  );
  const kept = made.objects.filter((object) => !isDeleted(object, inputs, values, scope));
  if (kept.length === 0 && !recipe.allowEmpty)
    throw new ManifestError("the sources give this spoke no object. If that is meant, set spec.allowEmpty.");
  const layers: Layers = {
    definitions: values.definitions,
    patches: recipe.patches.filter((patch) => !patch.delete),
    images: recipe.images.map(({ rule }) => rule),
    imageFields: new Map(recipe.images.map(({ rule, field }) => [rule, field])),
  };
  const build = (objects: SourceObject[]): ReturnType<typeof contentFrom> =>
    contentFrom(objects, layers, { scope, rules }, recipe.foreignAnnotations);
  const firstRun = ({ again: _again, renewedPaths: _renewed, ...object }: VariantObject): SourceObject => object;
  const names = new Set(
    parts.length > 0 ? parts.map(({ namespace }) => namespace ?? defaultNamespace) : [defaultNamespace],
  );
  const namespaces = [...names].flatMap((name) => createdNamespace({ ...recipe, defaultNamespace: name }, kept));
  const { content, warnings } = build([...namespaces, ...kept.map(firstRun)]);
  const renderer = createRenderer({ ...content, secrecyChanges });
  const generating = kept.filter(({ again }) => again);
  const secondRun = generating.map((object) => ({ ...firstRun(object), manifest: object.again ?? object.manifest }));
  const twins = (objects: SourceObject[]): Renderer => createRenderer(build(objects).content);
  const idle = inputs.deletions.filter(
    (patch) => !made.objects.some((object) => isDeleted(object, { ...inputs, deletions: [patch] }, values, scope)),
  );
  return {
    ...(generating.length > 0
      ? withGeneratedFields(renderer, twins(generating.map(firstRun)), twins(secondRun))
      : { renderer, keepsAllGenerated: () => true }),
    warnings: [
      ...made.warnings,
      ...(inputs.parts.some((part) => "helm" in part) ? hiddenChanges(kept, rules, scope) : []),
    ],
    layerWarnings: [...idle.map(({ field }) => `${field} matches no object. Check its target.`), ...warnings],
    memoryBytes: memoryFor(sizeOf(content.objects)),
  };
}
