import type { BundleSpec } from "../api/bundle.ts";
import { hashJson } from "../json/hash.ts";
import { type Json, stringifyJson } from "../json/json.ts";
import { ManifestError } from "../manifest/error.ts";
import { MANIFEST_NAME } from "../manifest/file-names.ts";
import { MAX_SOURCE_BYTES } from "../manifest/limits.ts";
import { parseManifests, type SourceFile, unpackAll } from "../manifest/parse.ts";
import { tooLarge, unpack } from "../manifest/text.ts";
import { packWithinLimit, type Tree, treeDigest } from "../manifest/tree/tree.ts";
import { refuseUnreadableValue } from "../manifest/unreadable.ts";
import { buildContent, type Content, settingFor } from "./content.ts";
import { buildLayers, canonicalCondition, type ValuesSource } from "./layers.ts";
import { placeholdersInText } from "./placeholders.ts";
import type { Recipe } from "./recipe.ts";
import { isTemplate, templatePlaceholders } from "./template.ts";
import { type Conditional, KUBERNETES_VERSION } from "./values.ts";

/** One source of a Bundle, as it was read. */
export type GivenSource = Conditional<{ files: SourceFile[] } | { tree: Tree; path: string }>;

type Built = { content: Content; warnings: string[] };

const hasChart = (tree: Tree): boolean => [...tree.keys()].some((path) => /(^|\/)Chart\.yaml$/.test(path));

/** Plain content if every spoke gets the same list of objects, and otherwise a recipe. @throws ManifestError */
export function buildRevision(name: string, spec: BundleSpec, sources: GivenSource[], values: ValuesSource[]): Built {
  const parts = [spec, ...spec.overrides];
  for (const [index, { helm, patches }] of parts.entries())
    refuseUnreadableValue([helm, patches] as Json, index === 0 ? "spec" : `spec.overrides[${index - 1}]`);
  const isChart = sources.some((source) => "tree" in source && hasChart(source.tree));
  if (!isChart && parts.some(({ helm }) => helm))
    throw new ManifestError("the Bundle has helm settings, and none of its sources is a chart. Check the path.");
  const files = sources.flatMap((source) => ("files" in source ? source.files : []));
  const hasDeletions = parts.some(({ patches }) => patches?.some((patch) => patch.delete));
  if (!hasDeletions && sources.every((source) => "files" in source && !source.when)) {
    const plain = buildContent(spec, files, values);
    const placeholders = plain.content.objects.filter(isTemplate).flatMap(templatePlaceholders);
    if (!placeholders.some((placeholder) => placeholder.startsWith(KUBERNETES_VERSION))) return plain;
  }
  checkTotalSize(unpackAll(files), sources);
  return buildRecipe(name, spec, sources, values, isChart);
}

function checkTotalSize(files: SourceFile[], sources: GivenSource[]): void {
  const inTrees = sources.flatMap((source) => ("tree" in source ? [...source.tree.values()] : []));
  const total = [...files.map(({ bytes }) => bytes), ...inTrees].reduce((sum, { length }) => sum + length, 0);
  if (total > MAX_SOURCE_BYTES) throw tooLarge("spec.sources");
}

function placeholdersInTree(tree: Tree): string[] {
  return [...tree].flatMap(([path, bytes]) => {
    const plain = MANIFEST_NAME.test(path) ? Buffer.from(unpack(bytes, path, MAX_SOURCE_BYTES)) : bytes;
    // Without its NUL bytes, the ASCII of a UTF-16 file can be searched like any other.
    return placeholdersInText(plain.toString().replaceAll("\0", ""));
  });
}

function buildRecipe(
  name: string,
  spec: BundleSpec,
  given: GivenSource[],
  valuesFrom: ValuesSource[],
  isChart: boolean,
): Built {
  const warnings: string[] = [];
  const sources = given.map(({ when, ...source }): Recipe["sources"][number] => {
    if ("tree" in source) {
      const { tree, path } = source;
      return { when, path, digest: treeDigest(tree), archive: packWithinLimit(tree, path || ".").toString("base64") };
    }
    const parsed = parseManifests(source.files);
    warnings.push(...parsed.warnings);
    return { when, objects: parsed.objects };
  });
  const layers = buildLayers(spec, valuesFrom);
  const settings = {
    helm: [
      { releaseName: name, ...spec.helm },
      ...spec.overrides.flatMap(({ helm, spokeSelector }) =>
        helm ? { ...helm, ...canonicalCondition(spokeSelector) } : [],
      ),
    ],
    patches: layers.patches,
    images: [...layers.imageFields].map(([rule, field]) => ({ field, rule })),
    createNamespace: spec.createNamespace,
    allowEmpty: spec.allowEmpty,
    foreignAnnotations: spec.foreignAnnotations,
  };
  const hashed = { ...settings, sources: sources.map((source) => ({ ...source, archive: undefined })) };
  const needed = new Set([
    ...placeholdersInText(stringifyJson(hashed)),
    ...given.flatMap((source) => ("tree" in source ? placeholdersInTree(source.tree) : [])),
  ]);
  const definitions = Object.fromEntries(Object.entries(layers.definitions).filter(([key]) => needed.has(key)));
  const setting = settingFor(spec, []);
  const recipe = { ...settings, sources, needsCapabilities: isChart || needed.has(KUBERNETES_VERSION) };
  const hash = hashJson([hashed, setting, definitions]);
  return { content: { hash, ...setting, objects: [], definitions, hasRoles: true, recipe }, warnings };
}
