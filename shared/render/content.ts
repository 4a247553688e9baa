import type { BundleSpec } from "../api/bundle.ts";
import { parseManifests, type SourceFile, type SourceObject } from "../manifest/parse.ts";
import type { ForeignAnnotations } from "../manifest/roles.ts";
import { bundleScope } from "../manifest/scope.ts";
import { buildLayers, type Layers, type ValuesSource } from "./layers.ts";
import { hashLine, hashObjectList, type RenderedObject, type Setting, withoutCopies } from "./object.ts";
import { type Prepared, prepare } from "./prepare.ts";
import type { Recipe } from "./recipe.ts";
import { checkRoles, createdNamespace } from "./role-checks.ts";
import { BundleSize } from "./size.ts";
import { isTemplate, type Template, templatePlaceholders } from "./template.ts";
import { type Definitions, withoutDefault } from "./values.ts";
import { warningsAbout } from "./warnings.ts";

/** What a revision stores: plain data, from which any spoke's manifests can be made. It may hold secret values. */
export interface Content extends Setting {
  /** Changes only if some spoke that might exist would be given something else. */
  hash: string;
  /** In the order of the sources. Those that are the same on every spoke are rendered already. */
  objects: (RenderedObject | Template)[];
  /** Only the values that a template still needs. */
  definitions: Definitions;
  /** How often objects of this Bundle have become secret. It is part of every spoke's hash: see `withSecrecyChanges`. */
  secrecyChanges?: number;
  /** False for a revision that was made before hooks and phases existed, and delivers them as plain objects. Not hashed. */
  hasRoles: boolean;
  /** Present if even the list of objects depends on the spoke, as with a chart. `objects` is then empty. */
  recipe?: Recipe;
}

export function settingFor(spec: BundleSpec, sources: SourceObject[]): Setting {
  const { defaultNamespace, ignoreFields, embeddedDocuments, generatedNames } = spec;
  const manifests = sources.map(({ manifest }) => manifest);
  return {
    scope: bundleScope(manifests, defaultNamespace),
    rules: { ignoreFields, embeddedDocuments, generatedNames },
  };
}

/** @throws ManifestError for a fault that no spoke could escape. */
export function buildContent(
  spec: BundleSpec,
  files: SourceFile[],
  valuesFrom: ValuesSource[],
): { content: Content; warnings: string[] } {
  const { objects: parsed, warnings } = parseManifests(files);
  // Sources that are empty by mistake must still count as empty.
  const sources = parsed.length > 0 || spec.allowEmpty ? [...createdNamespace(spec, parsed), ...parsed] : parsed;
  const made = contentFrom(sources, buildLayers(spec, valuesFrom), settingFor(spec, sources), spec.foreignAnnotations);
  return { content: made.content, warnings: [...warnings, ...made.warnings] };
}

/** @throws ManifestError */
export function contentFrom(
  sources: SourceObject[],
  layers: Layers,
  setting: Setting,
  foreignAnnotations: ForeignAnnotations = "Honor",
): { content: Content; warnings: string[] } {
  const total = new BundleSize();
  const all = sources.map((source) => {
    const result = prepare(source, layers, setting);
    total.add(result.size, source.origin);
    return result;
  });
  // A patch that waits for the spoke may still rename an object, so the renderer judges those.
  const mayBeRenamed = ({ object }: Prepared): boolean => isTemplate(object) && object.patches.length > 0;
  const distinct = new Set(withoutCopies(all.filter((each) => !mayBeRenamed(each))));
  const prepared = all.filter((each) => mayBeRenamed(each) || distinct.has(each));

  const objects = prepared.map(({ object }) => object);
  const warnings = checkRoles(objects, foreignAnnotations);
  const placeholders = objects.filter(isTemplate).flatMap(templatePlaceholders);
  const needed = new Set(placeholders.flatMap((name) => [name, withoutDefault(name)]));
  const definitions = Object.fromEntries(Object.entries(layers.definitions).filter(([name]) => needed.has(name)));

  return {
    content: {
      hash: hashObjectList(prepared.map(hashLine)),
      ...setting,
      objects,
      definitions,
      hasRoles: true,
    },
    warnings: [...warnings, ...warningsAbout(prepared, layers)],
  };
}
