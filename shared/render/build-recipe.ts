import type { BundleSpec } from "../api/bundle.ts";
import { hashJson } from "../json/hash.ts";
import { type Json, stringifyJson } from "../json/json.ts";
import { MANIFEST_NAME } from "../manifest/file-names.ts";
import { MAX_SOURCE_BYTES } from "../manifest/limits.ts";
import { parseManifests, type SourceFile, unpackAll } from "../manifest/parse.ts";
import { tooLarge, unpack } from "../manifest/text.ts";
import { packWithinLimit, type Tree, treeDigest } from "../manifest/tree/tree.ts";
import { hasPlaceholder } from "../manifest/tree/used-files.ts";
import { refuseUnreadableValue } from "../manifest/unreadable.ts";
import { buildContent, type Content, settingFor } from "./content.ts";
import { layeredHelm } from "./layered-helm.ts";
import { buildLayers, type ValuesSource } from "./layers.ts";
import { placeholdersInText } from "./placeholders.ts";
import { followedFiles, type Recipe, type SourceSettings, type TreeSource, type ValuesFilesSource } from "./recipe.ts";
import { isTemplate, templatePlaceholders } from "./template.ts";
import { type Conditional, KUBERNETES_VERSION } from "./values.ts";

export type GivenTree = { tree: Tree } & Pick<TreeSource, "path" | "secretFiles" | "secretValues">;

/** One variant of a source, as it was read and decrypted. */
export type GivenSource = Conditional<SourceSettings & ({ files: SourceFile[] } | GivenTree)>;

type Built = { content: Content; warnings: string[] };

const hasChart = (tree: Tree): boolean => [...tree.keys()].some((path) => /(^|\/)Chart\.yaml$/.test(path));

const isChart = (source: GivenSource): boolean => "tree" in source && hasChart(source.tree);

/** Plain content if every spoke gets the same list of objects, and otherwise a recipe. @throws ManifestError */
export function buildRevision(
  name: string,
  spec: BundleSpec,
  sources: GivenSource[],
  valuesFrom: ValuesSource[],
  valuesSources: Conditional<ValuesFilesSource>[] = [],
): Built {
  const parts = [spec, ...spec.overrides];
  for (const [index, { helm, patches, sources: own = [] }] of parts.entries()) {
    const values = [helm, patches, own.map((each) => each.helm)] as Json;
    refuseUnreadableValue(values, index === 0 ? "spec" : `spec.overrides[${index - 1}]`);
  }
  const files = sources.flatMap((source) => ("files" in source ? source.files : []));
  const helm = layeredHelm(name, spec, sources.filter(isChart));
  const hasDeletions = parts.some(({ patches }) => patches?.some((patch) => patch.delete));
  const isAlike = (source: GivenSource): boolean =>
    "files" in source && !source.when && !source.namespace && !source.phase;
  // An override for every spoke replaces a source without selecting some.
  const hasVariants = sources.some(({ name }, index) => name && sources[index + 1]?.name === name);
  if (!hasDeletions && !hasVariants && sources.every(isAlike) && !hasPlaceholder(spec.defaultNamespace)) {
    const plain = buildContent(spec, files, valuesFrom);
    const placeholders = plain.content.objects.filter(isTemplate).flatMap(templatePlaceholders);
    if (!placeholders.some((placeholder) => placeholder.startsWith(KUBERNETES_VERSION))) return plain;
  }
  checkTotalSize(unpackAll(files), sources);
  return buildRecipe(spec, sources, valuesFrom, {
    helm,
    valuesSources: valuesSources.length > 0 ? valuesSources : undefined,
  });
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
  spec: BundleSpec,
  given: GivenSource[],
  valuesFrom: ValuesSource[],
  forCharts: Pick<Recipe, "helm" | "valuesSources">,
): Built {
  const warnings: string[] = [];
  const sources = given.map((source): Recipe["sources"][number] => {
    if ("tree" in source) {
      const { tree, ...rest } = source;
      return { ...rest, digest: treeDigest(tree), archive: packWithinLimit(tree, rest.path || ".").toString("base64") };
    }
    const { files, ...rest } = source;
    const parsed = parseManifests(files);
    warnings.push(...parsed.warnings);
    return { ...rest, objects: parsed.objects };
  });
  const layers = buildLayers(spec, valuesFrom);
  const settings = {
    ...forCharts,
    patches: layers.patches,
    images: [...layers.imageFields].map(([rule, field]) => ({ field, rule })),
    createNamespace: spec.createNamespace,
    allowEmpty: spec.allowEmpty,
    foreignAnnotations: spec.foreignAnnotations,
  };
  const hashed = { ...settings, sources: sources.map((source) => ({ ...source, archive: undefined })) };
  const needed = new Set([
    ...placeholdersInText(stringifyJson(hashed) + spec.defaultNamespace),
    ...given.flatMap((source) => ("tree" in source ? placeholdersInTree(source.tree) : [])),
  ]);
  const recipe = { ...settings, sources, needsCapabilities: given.some(isChart) || needed.has(KUBERNETES_VERSION) };
  // A followed file may come to use any value.
  const hasFollowedFiles = followedFiles(recipe).length > 0;
  const definitions = Object.fromEntries(
    Object.entries(layers.definitions).filter(([key]) => hasFollowedFiles || needed.has(key)),
  );
  const setting = settingFor(spec, []);
  const hash = hashJson([hashed, setting, definitions]);
  return { content: { hash, ...setting, objects: [], definitions, hasRoles: true, recipe }, warnings };
}
