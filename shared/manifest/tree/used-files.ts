import { posix } from "node:path";
import { minimatch } from "minimatch";
import { ManifestError } from "../error.ts";
import { MANIFEST_NAME, PACKAGED_CHART_NAME, refuseUnreadManifests } from "../file-names.ts";
import { ChartCollector, type FetchDependency } from "./chart.ts";
import { KUSTOMIZATION_NAMES, OverlayCollector } from "./kustomization.ts";
import { matchingPaths, WILDCARD } from "./matching-paths.ts";
import { faultFileIn, faultFilesFor, refuseRecordedFault } from "./recorded-faults.ts";
import { type Files, joinInside, pathIn, relativeTo, sorted, type Tree, TreeBuilder } from "./tree.ts";

export type TreeKind = "Chart" | "Overlay" | "Plain";

const PLACEHOLDER = /\$\{hashgate:[^{}]*\}/g;

/** For `matchingPaths`. */
export const patternOf = (path: string): string => path.replace(PLACEHOLDER, WILDCARD);

export const hasPlaceholder = (path: string): boolean => path.includes("${hashgate:");

/** A source's path may be written `/apps`, `./apps` or `apps/`. */
export function cleanPath(written: string): string {
  const path = joinInside("", written.replace(/^\/+/, ""));
  if (path === undefined) throw new ManifestError("the path leads outside the source. Correct it.");
  return path;
}

/** For a tree that `usedFiles` has made, in which a packaged chart is a folder. */
export function kindIn(tree: Tree, path: string): TreeKind {
  if (tree.has(pathIn(path, "Chart.yaml"))) return "Chart";
  return KUSTOMIZATION_NAMES.some((name) => tree.has(pathIn(path, name))) ? "Overlay" : "Plain";
}

/** What a source asks of its repository. Any path may contain placeholders. */
export interface Selection {
  /** Where its chart, overlay or manifests are. Absent if only values are wanted. */
  path?: string;
  /** Patterns, relative to `path`, of what is no manifest. */
  exclude: string[];
  /** Relative to the chart or, without `path`, to the top of the repository. */
  valuesFiles: string[];
}

interface Collecting {
  builder: TreeBuilder;
  fetch?: FetchDependency;
  exclude: string[];
}

/** As in .gitignore, a pattern without a slash matches at any depth, and one that matches a folder takes all that is in it. */
export function isExcluded(relativePath: string, patterns: string[]): boolean {
  return patterns.some((written) => {
    const pattern = written.replace(/\/+$/, "");
    const anchored = pattern.includes("/") ? pattern.replace(/^\.?\//, "") : `**/${pattern}`;
    const options = { dot: true, noext: true, nonegate: true, nocomment: true };
    return [anchored, `${anchored}/**`].some((each) => minimatch(relativePath, each, options));
  });
}

async function addUsed(files: Files, path: string, { builder, fetch, exclude }: Collecting): Promise<void> {
  for (const place of faultFilesFor(path)) refuseRecordedFault(await files.read(place));
  const single = await files.read(path);
  const isChart = single ? PACKAGED_CHART_NAME.test(path) : await files.read(pathIn(path, "Chart.yaml"));
  if (isChart) return new ChartCollector(builder, fetch).add(files, path);
  if (single) return builder.add(path, single);
  for (const name of KUSTOMIZATION_NAMES) {
    if (await files.read(pathIn(path, name))) return new OverlayCollector(files, builder).add(path);
  }
  const all = await files.under(path);
  if (all.length === 0) throw new ManifestError(`there is no ${path || "file"} in the source. Correct the path.`);
  const isVisible = (name: string): boolean => !/(^|\/)\./.test(name) && !isExcluded(name, exclude);
  const visible = all.filter((each) => isVisible(relativeTo(path, each)));
  refuseUnreadManifests(visible);
  await files.willRead?.(visible.filter((file) => MANIFEST_NAME.test(file)));
  for (const file of visible) {
    if (MANIFEST_NAME.test(file)) builder.add(file, (await files.read(file)) as Buffer);
    // A broken link or a submodule may hide a folder of manifests, whose objects would then be pruned.
    else await files.checkLinks?.(file);
  }
}

/** The chart with its dependencies, the overlay with its bases, or the manifests that are at `path`. */
export async function usedFiles(files: Files, path: string, fetch?: FetchDependency): Promise<Tree> {
  const builder = new TreeBuilder();
  await addUsed(files, path, { builder, fetch, exclude: [] });
  return sorted(builder.tree);
}

/** Collects the files that any spoke may use. An error under a path with placeholders fails only its spokes. */
export async function filesForAnySpoke(
  files: Files,
  { path: written, exclude, valuesFiles }: Selection,
  fetch: FetchDependency,
): Promise<Tree> {
  const builder = new TreeBuilder();
  const collecting = { builder, fetch, exclude };
  const recordFaultAt =
    (path: string) =>
    (error: unknown): void => {
      if (!(error instanceof ManifestError) || builder.roomBytes < 0) throw error;
      builder.add(faultFileIn(path), Buffer.from(error.message));
    };
  async function pathsFor(pattern: string): Promise<string[]> {
    const { whole, partial } = await matchingPaths(files, pattern);
    for (const path of partial) await files.checkLinks?.(path).catch(recordFaultAt(path));
    return whole;
  }
  async function addIfSource(path: string): Promise<void> {
    const isOtherFile = !MANIFEST_NAME.test(path) && !PACKAGED_CHART_NAME.test(path) && (await files.read(path));
    if (!isOtherFile) await addUsed(files, path, collecting);
  }
  async function addValuesFile(path: string): Promise<void> {
    const bytes = await files.read(path);
    if (bytes) builder.add(path, bytes);
  }

  const variesBySpoke = hasPlaceholder(written ?? "");
  const paths = written === undefined ? [] : await pathsFor(patternOf(cleanPath(written)));
  if (variesBySpoke) await files.willRead?.(await likelyUsed(files, paths));
  for (const path of paths)
    await (variesBySpoke ? addIfSource(path).catch(recordFaultAt(path)) : addUsed(files, path, collecting));

  const bases = written === undefined ? [""] : paths.filter((path) => kindIn(builder.tree, path) === "Chart");
  const patterns = new Set(bases.flatMap((base) => valuesFiles.map((name) => posix.join(base, patternOf(name)))));
  const found: string[][] = [];
  for (const pattern of patterns) if (!pattern.startsWith("../")) found.push(await pathsFor(pattern));
  await files.willRead?.(found.flat());
  for (const path of found.flat()) await addValuesFile(path).catch(recordFaultAt(path));
  return sorted(builder.tree);
}

/** The YAML in a folder for each spoke. Fetching it together saves a request for each folder. */
async function likelyUsed(files: Files, paths: string[]): Promise<string[]> {
  const listed: string[][] = [];
  for (const path of paths) listed.push([path], await files.under(path).catch(() => []));
  return listed.flat().filter((path) => /\.ya?ml$/.test(path));
}
