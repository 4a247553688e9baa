import type { Source } from "../api/bundle-content.ts";
import { GROUP, PLAIN_CHUNK_LABEL } from "../api/names.ts";
import { allOf } from "../api/selector.ts";
import { type SourceVariant, sourceVariants } from "../api/source-variants.ts";
import { asRemote, type ValuesFileRef } from "../api/sources.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import type { SourceFile } from "../manifest/parse.ts";
import { joinParts, pushedName } from "../manifest/tree/pushed.ts";
import type { Tree } from "../manifest/tree/tree.ts";
import { cleanPath, hasPlaceholder, kindIn } from "../manifest/tree/used-files.ts";
import type { GivenSource } from "../render/build-recipe.ts";
import { nameInRecipe } from "../render/layered-helm.ts";
import { canonicalCondition } from "../render/layers.ts";
import type { SourceSettings, ValuesFilesSource } from "../render/recipe.ts";
import type { Conditional } from "../render/values.ts";
import { ownValuesFiles, pathOf, valuesFilesFrom } from "./downloads.ts";
import { dataEntries, inputName, type ValidInputs } from "./hub-inputs.ts";
import { type Decrypt, openFiles, openTree, type SortedValues, sortValuesFiles } from "./opening.ts";
/** The values files of one variant of a source that belong to no revision. */
export type LooseFiles = Conditional<{ name?: string }> & Omit<SortedValues, "inRevision">;

export interface OpenSources {
  sources: GivenSource[];
  valuesSources: Conditional<ValuesFilesSource>[];
  looseFiles: LooseFiles[];
}

/** A source's files as they came: a chart, an overlay or a folder for each spoke, or else manifests. */
type RawSource = { files: SourceFile[] } | { tree: Tree; path: string };

/** A folder of manifests at a fixed path is like any other files. */
function fromTree(tree: Tree, path: string): RawSource {
  if (hasPlaceholder(path) || kindIn(tree, cleanPath(path)) !== "Plain") return { tree, path };
  return { files: [...tree].map(([name, bytes]) => ({ name, bytes, isSecret: false, isInRepository: true })) };
}

function filesOnHub(object: LiveObject, isSecret: boolean): SourceFile[] {
  // The keys of a pushed chunk are the user's own file names. The chunk's name would mean nothing to them.
  const isChunk = Object.keys(object.metadata.labels ?? {}).some((label) => label.startsWith(`${GROUP}/`));
  return dataEntries(object, isSecret).map(([key, bytes]) => ({
    name: isChunk ? key : `${object.metadata.name}/${key}`,
    bytes,
    isSecret: isSecret && object.metadata.labels?.[PLAIN_CHUNK_LABEL] !== "true",
  }));
}

const isPushedPart = ({ name }: SourceFile): boolean => pushedName(name) !== undefined;

/** A pushed chart or overlay is cut into parts, which `push` lists in order. They become one source again. */
function pushedTrees(parts: SourceFile[]): RawSource[] {
  const byTree = Map.groupBy(parts, ({ name }) => pushedName(name) ?? "");
  return [...byTree].map(([name, files]) =>
    joinParts(
      files.map(({ bytes }) => bytes),
      name,
    ),
  );
}

/** Reads and decrypts each variant of each source. @throws ManifestError */
export async function openSources(
  { spec, objects }: ValidInputs,
  { fetched, localFiles }: { fetched: Tree[]; localFiles: SourceFile[] },
  decrypt: Decrypt,
): Promise<OpenSources> {
  const result: OpenSources = { sources: [], valuesSources: [], looseFiles: [] };
  const pushedParts: SourceFile[] = [];
  const downloaded = fetched.values();
  const nextDownload = (): Tree => {
    const tree = downloaded.next().value;
    if (!tree) throw new Error("a source has not been fetched");
    return tree;
  };
  const onHub = (source: Source): LiveObject => objects.get(inputName(source)) as LiveObject;

  function rawSource({ source, index }: SourceVariant): RawSource {
    if (asRemote(source)) return fromTree(nextDownload(), pathOf(source));
    if (source.inline === undefined) return { files: filesOnHub(onHub(source), Boolean(source.secret)) };
    return { files: [{ name: `spec.sources[${index}].inline`, bytes: Buffer.from(source.inline), isSecret: false }] };
  }

  async function addObjects(raw: RawSource, source: Source, settings: Conditional<SourceSettings>): Promise<void> {
    if ("tree" in raw) {
      const opened = await openTree(raw.tree, raw.path, ownValuesFiles(spec, source), decrypt);
      result.sources.push({ ...settings, ...opened.source });
      result.looseFiles.push({ name: settings.name, when: settings.when, ...opened.values });
      return;
    }
    pushedParts.push(...raw.files.filter(isPushedPart));
    const files = await openFiles(
      raw.files.filter((file) => !isPushedPart(file)),
      decrypt,
    );
    // A variant without files still takes the place of the one before it.
    if (files.length > 0 || settings.name) result.sources.push({ ...settings, files });
  }

  async function addValues(source: Source, named: Conditional<{ name: string }>, refs: ValuesFileRef[]): Promise<void> {
    const isSecret = Boolean(source.secret);
    const tree = asRemote(source) ? nextDownload() : new Map(dataEntries(onHub(source), isSecret));
    const { inRevision, ...loose } = await sortValuesFiles(tree, refs, { isSecret, decrypt });
    result.valuesSources.push({ ...named, path: pathOf(source), files: inRevision });
    result.looseFiles.push({ ...named, ...loose });
  }

  // In the order of `downloadsOf`.
  for (const variant of sourceVariants(spec)) {
    const { source, index, selectors } = variant;
    const [{ name, namespace, phase }, condition] = [source, canonicalCondition(allOf(selectors))];
    const settings = { ...condition, name: nameInRecipe(source, index), namespace, phase: phase || undefined };
    if (!source.valuesOnly) await addObjects(rawSource(variant), source, settings);
    const refs = valuesFilesFrom(spec, source);
    if (name && refs.length > 0) await addValues(source, { ...condition, name }, refs);
  }
  await addObjects({ files: localFiles }, {}, {});
  for (const raw of pushedTrees(pushedParts)) await addObjects(raw, {}, {});
  return result;
}
