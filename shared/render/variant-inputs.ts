import type { HelmRun } from "../api/tools.ts";
import { hashJson } from "../json/hash.ts";
import { ManifestError } from "../manifest/error.ts";
import type { SourceObject } from "../manifest/parse.ts";
import { type Tree, unpackTree } from "../manifest/tree/tree.ts";
import { cleanPath, kindIn, type TreeKind } from "../manifest/tree/used-files.ts";
import type { Content } from "./content.ts";
import { fillName, helmInputs, type SpokeValues } from "./helm-inputs.ts";
import { fillPath, placeholdersIn } from "./placeholders.ts";
import type { Recipe, TreeSource } from "./recipe.ts";
import { identityFields } from "./template.ts";
import { appliesTo } from "./values.ts";

/** A chart, overlay or folder with all that rendering it reads. */
export interface RenderJob {
  /** A hash of all the inputs. */
  id: string;
  kind: TreeKind;
  archive: string;
  tree: Tree;
  path: string;
  helm?: Omit<HelmRun, "apiVersions"> & { apisKey?: string };
  secrets: string[];
}

/** The parts of a recipe that apply to one spoke. */
export interface VariantInputs {
  /** Spokes with the same id share a variant. */
  id: string;
  parts: (RenderJob | { objects: SourceObject[] })[];
  /** The patches that take objects out. */
  deletions: Recipe["patches"];
}

/** Lambda passes 6 MB to a function. */
const MAX_REQUEST_BYTES = 5_900_000;

interface Opened {
  tree: Tree;
  asksForApis: boolean;
  hasPlaceholders: boolean;
}

const opened = new WeakMap<TreeSource, Opened>();

function open(source: TreeSource): Opened {
  const known = opened.get(source);
  if (known) return known;
  const tree = unpackTree(Buffer.from(source.archive, "base64"), source.path);
  const has = (text: string): boolean => tree.values().some((bytes) => bytes.includes(text));
  const result = { tree, asksForApis: has("Capabilities"), hasPlaceholders: has("${hashgate:") };
  opened.set(source, result);
  return result;
}

function jobFor({ scope }: Content, recipe: Recipe, source: TreeSource, values: SpokeValues): RenderJob {
  const { tree, asksForApis } = open(source);
  const { archive, digest } = source;
  const origin = "a source's path";
  const path = cleanPath(fillPath(source.path, (name) => fillName(name, values, origin), origin));
  const kind = kindIn(tree, path);
  if (kind !== "Chart") return { id: hashJson([digest, path]), kind, archive, tree, path, secrets: [] };
  const { secrets, ...inputs } = helmInputs(recipe, { tree, path }, values);
  const texts = [...inputs.values, ...(inputs.decoyValues ?? []), ...(inputs.paddedDecoyValues ?? [])];
  if (archive.length + Buffer.byteLength(JSON.stringify(texts)) > MAX_REQUEST_BYTES)
    throw new ManifestError("the chart and its values together pass the limit of 5.9 MB. Make the values smaller.");
  const { capabilities } = values.spoke;
  // A value may be a template too.
  const needsApis = asksForApis || texts.some((text) => text.includes("Capabilities"));
  const helm = {
    ...inputs,
    namespace: scope.defaultNamespace,
    kubeVersion: capabilities?.version,
    apisKey: needsApis ? capabilities?.apisKey : undefined,
  };
  return { id: hashJson([digest, path, helm]), kind, archive, tree, path, helm, secrets };
}

const namesMayDiffer = new WeakMap<Recipe, boolean>();

/** Whether an object's name may have a placeholder, so that a deletion may match it on one spoke and not on the next. */
function mayNamesDiffer(recipe: Recipe): boolean {
  const hasPlaceholderInName = ({ manifest, origin }: SourceObject): boolean =>
    placeholdersIn(identityFields(manifest), origin).length > 0;
  const answer =
    namesMayDiffer.get(recipe) ??
    recipe.sources.some((source) =>
      "objects" in source ? source.objects.some(hasPlaceholderInName) : open(source).hasPlaceholders,
    );
  namesMayDiffer.set(recipe, answer);
  return answer;
}

/** @throws ManifestError for that spoke alone */
export function variantInputs(content: Content, recipe: Recipe, values: SpokeValues): VariantInputs {
  const isSelected = recipe.sources.map((source) => appliesTo(source, values.spoke));
  const parts = recipe.sources
    .filter((_, index) => isSelected[index])
    .map((source) => ("objects" in source ? source : jobFor(content, recipe, source, values)));
  const jobs = parts.filter((part) => "id" in part);
  if (jobs.filter(({ kind }) => kind === "Chart").length > 1)
    throw new ManifestError("a Bundle gives a spoke one chart at most. Give each chart a Bundle of its own.");
  const deletions = recipe.patches.filter((patch) => patch.delete && appliesTo(patch, values.spoke));
  const { name, labels, values: own } = values.spoke;
  const facts = deletions.length > 0 && mayNamesDiffer(recipe) ? [name, labels, own] : undefined;
  const id = hashJson([isSelected, jobs.map((job) => job.id), deletions.map(({ field }) => field), facts]);
  return { id, parts, deletions };
}
