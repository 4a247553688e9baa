import type { Helm, ValuesFileRef } from "../api/sources.ts";
import { parseJson } from "../json/json.ts";
import { ManifestError } from "../manifest/error.ts";
import { faultFilesFor, refuseRecordedFault } from "../manifest/tree/recorded-faults.ts";
import { joinInside, type Tree } from "../manifest/tree/tree.ts";
import { fillPath } from "./placeholders.ts";
import { type Recipe, sourcesFor, type TreeSource, type ValuesFilesSource } from "./recipe.ts";
import { fillName, fillSourcePath, type SpokeValues } from "./spoke-values.ts";
import { appliesTo, type Conditional, type SpokeFacts } from "./values.ts";
import {
  followedFilesKey,
  type LaterFile,
  laterFilesKey,
  readValuesFile,
  type ValuesDocument,
  type ValuesFile,
} from "./values-files.ts";

// Finds one of a chart's values files for one spoke: in the revision, among the followed files, or among the later ones.

const ORIGIN = "helm.valuesFiles";

/** A chart's source, opened for one spoke. */
export interface OpenChart {
  source: Conditional<TreeSource>;
  tree: Tree;
  path: string;
}

/** Where a values file would be. */
export interface ValuesPlace {
  source: Conditional<TreeSource | ValuesFilesSource>;
  /** From the top of the source. */
  path: string;
  /** As the Bundle names it, with its placeholders filled in. */
  name: string;
}

/** The Helm settings of one chart for one spoke, in the order in which they are layered. */
export function helmLayers({ helm }: Recipe, { name }: TreeSource, spoke: SpokeFacts): Helm[] {
  return helm.filter((each) => appliesTo(each, spoke) && (each.source ?? name) === name);
}

/** Undefined if the spoke does not get the source that it is to come from. @throws ManifestError */
export function placeOfValuesFile(
  recipe: Recipe,
  chart: Conditional<TreeSource>,
  ref: ValuesFileRef,
  values: SpokeValues,
): ValuesPlace | undefined {
  const source = ref.from
    ? sourcesFor(recipe.valuesSources ?? [], values.spoke).find(({ name }) => name === ref.from)
    : chart;
  if (!source) return undefined;
  const name = fillPath(ref.path, (text) => fillName(text, values, ORIGIN), ORIGIN);
  const path = joinInside(fillSourcePath(source.path, values), name);
  if (path === undefined) throw new ManifestError(`${ORIGIN}: ${name} leads outside the source. Correct it.`);
  return { source, path, name };
}

const parsedFiles = new WeakMap<Buffer, ValuesFile>();

function inTree(tree: Tree, { path, name }: ValuesPlace): ValuesFile | undefined {
  const bytes = tree.get(path);
  if (!bytes) {
    for (const place of faultFilesFor(path)) refuseRecordedFault(tree.get(place));
    return undefined;
  }
  const file = parsedFiles.get(bytes) ?? readValuesFile(bytes, name);
  parsedFiles.set(bytes, file);
  return file;
}

/** The file, or the error that was recorded for it or for a folder above it. */
function among<T>(files: Record<string, T> | undefined, path: string): T | undefined {
  const found = [path, ...faultFilesFor(path)].find((each) => files && Object.hasOwn(files, each));
  return found === undefined ? undefined : files?.[found];
}

function fileAt(
  place: ValuesPlace,
  ref: ValuesFileRef,
  tree: Tree,
  { followed, revision }: SpokeValues,
): ValuesFile | undefined {
  const { source, path } = place;
  if (ref.follow) {
    const text = among(followed[followedFilesKey(source)], path);
    return text === undefined ? undefined : (parseJson(text) as ValuesFile);
  }
  const own = "files" in source ? among(source.files, path) : (among(source.secretValues, path) ?? inTree(tree, place));
  const laterText = own ? undefined : among(followed[laterFilesKey(source)], path);
  const later = laterText === undefined ? undefined : (parseJson(laterText) as unknown as LaterFile);
  return later && revision <= later.upTo ? later.file : own;
}

/** Empty for an optional file that is not there. @throws ManifestError */
export function findValuesFile(
  recipe: Recipe,
  chart: OpenChart,
  ref: ValuesFileRef,
  values: SpokeValues,
): (ValuesDocument & { origin: string })[] {
  const place = placeOfValuesFile(recipe, chart.source, ref, values);
  const file = place && fileAt(place, ref, chart.tree, values);
  if (file && "error" in file) throw new ManifestError(file.error);
  if (file) return file.documents.map((document) => ({ ...document, origin: place.name }));
  if (ref.optional) return [];
  if (!place)
    throw new ManifestError(`${ORIGIN}: the source ${ref.from} does not select this spoke. Widen its spokeSelector.`);
  const advice = ref.from ? "Check the name" : "Check the name and, for a pushed chart, its .helmignore";
  throw new ManifestError(
    `${ORIGIN}: the source ${ref.from ? `${ref.from} ` : ""}has no file ${place.name}. ${advice}, or give it optional: true.`,
  );
}
