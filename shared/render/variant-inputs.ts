import type { HelmRun } from "../api/tools.ts";
import { hashJson } from "../json/hash.ts";
import { ManifestError } from "../manifest/error.ts";
import type { SourceObject } from "../manifest/parse.ts";
import { type Tree, unpackTree } from "../manifest/tree/tree.ts";
import { kindIn, type TreeKind } from "../manifest/tree/used-files.ts";
import type { Content } from "./content.ts";
import { helmInputs } from "./helm-inputs.ts";
import { placeholdersIn } from "./placeholders.ts";
import { type Recipe, type SourceSettings, sourcesFor, type TreeSource } from "./recipe.ts";
import { fillNamespace, fillSourcePath, type SpokeValues } from "./spoke-values.ts";
import { identityFields } from "./template.ts";
import { appliesTo, type Conditional } from "./values.ts";

/** A chart, overlay or folder with all that rendering it reads. */
export interface RenderJob {
  /** A hash of all the inputs. */
  id: string;
  kind: TreeKind;
  archive: string;
  tree: Tree;
  path: string;
  helm?: Omit<HelmRun, "apiVersions" | "release"> & { apisKey?: string; hiddenApis?: string[] };
  /** For a chart that may look things up, which takes the cluster's APIs although its shared render does not depend on them. */
  apisKeyForLookups?: string;
  digest: string;
  secrets: string[];
  /** The files of an overlay or a folder that were decrypted. */
  secretFiles?: string[];
}

/** The parts of a recipe that apply to one spoke. */
export interface VariantInputs {
  /** Spokes with the same id share a variant. */
  id: string;
  defaultNamespace: string;
  /** With the source's namespace filled in. */
  parts: ((RenderJob | { objects: SourceObject[] }) & Pick<SourceSettings, "namespace" | "phase">)[];
  /** The patches that take objects out. */
  deletions: Recipe["patches"];
}

/** Lambda passes 6 MB to a function. */
const MAX_REQUEST_BYTES = 5_900_000;

interface Opened {
  tree: Tree;
  asksForApis: boolean;
  mayLookUp: boolean;
  hasPlaceholders: boolean;
}

const opened = new WeakMap<TreeSource, Opened>();

function open(source: TreeSource): Opened {
  const known = opened.get(source);
  if (known) return known;
  const tree = unpackTree(Buffer.from(source.archive, "base64"), source.path);
  const has = (text: string): boolean => tree.values().some((bytes) => bytes.includes(text));
  const result = {
    tree,
    asksForApis: has("Capabilities"),
    mayLookUp: has("lookup"),
    hasPlaceholders: has("${hashgate:"),
  };
  opened.set(source, result);
  return result;
}

function jobFor(recipe: Recipe, source: Conditional<TreeSource>, namespace: string, values: SpokeValues): RenderJob {
  const { tree, asksForApis, mayLookUp } = open(source);
  const { archive, digest, secretFiles } = source;
  const path = fillSourcePath(source.path, values);
  const kind = kindIn(tree, path);
  if (kind !== "Chart")
    return { id: hashJson([digest, path]), digest, kind, archive, tree, path, secrets: [], secretFiles };
  const { secrets, ...inputs } = helmInputs(recipe, { source, tree, path }, values);
  const texts = [...inputs.values, ...(inputs.decoyValues ?? []), ...(inputs.paddedDecoyValues ?? [])];
  if (archive.length + Buffer.byteLength(JSON.stringify(texts)) > MAX_REQUEST_BYTES)
    throw new ManifestError("the chart and its values together pass the limit of 5.9 MB. Make the values smaller.");
  const { capabilities } = values.spoke;
  // A value may be a template too.
  const needsApis = asksForApis || texts.some((text) => text.includes("Capabilities"));
  const helm = {
    ...inputs,
    namespace,
    kubeVersion: capabilities?.version,
    apisKey: needsApis ? capabilities?.apisKey : undefined,
    hiddenApis: needsApis ? values.hiddenApis : undefined,
  };
  const apisKeyForLookups =
    mayLookUp || texts.some((text) => text.includes("lookup")) ? capabilities?.apisKey : undefined;
  return { id: hashJson([digest, path, helm]), digest, kind, archive, tree, path, helm, secrets, apisKeyForLookups };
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
  const defaultNamespace = fillNamespace(content.scope.defaultNamespace, values, "spec.defaultNamespace");
  const sources = sourcesFor(recipe.sources, values.spoke);
  const parts = sources.map((source): VariantInputs["parts"][number] => {
    const namespace = source.namespace && fillNamespace(source.namespace, values, "a source's namespace");
    const part = "objects" in source ? source : jobFor(recipe, source, namespace ?? defaultNamespace, values);
    return { ...part, namespace, phase: source.phase };
  });
  const jobs = parts.filter((part) => "id" in part);
  const releases = jobs.flatMap(({ helm }) => (helm ? `${helm.namespace}/${helm.releaseName}` : []));
  const repeated = releases.find((release, index) => releases.indexOf(release) < index);
  if (repeated)
    throw new ManifestError(
      `two charts would both be the release ${repeated}. Give each source a name, or a helm.releaseName.`,
    );
  const deletions = recipe.patches.filter((patch) => patch.delete && appliesTo(patch, values.spoke));
  const { name, labels, values: own } = values.spoke;
  const facts = deletions.length > 0 && mayNamesDiffer(recipe) ? [name, labels, own] : undefined;
  const id = hashJson([
    sources.map((source) => recipe.sources.indexOf(source)),
    [defaultNamespace, ...parts.map(({ namespace }) => namespace ?? "")],
    jobs.map((job) => job.id),
    deletions.map(({ field }) => field),
    facts,
  ]);
  return { id, defaultNamespace, parts, deletions };
}
