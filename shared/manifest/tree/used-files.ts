import { posix } from "node:path";
import { ManifestError } from "../error.ts";
import { MANIFEST_NAME, PACKAGED_CHART_NAME, refuseUnreadManifests } from "../file-names.ts";
import { ChartCollector, type FetchDependency } from "./chart.ts";
import { KUSTOMIZATION_NAMES, OverlayCollector } from "./kustomization.ts";
import { matchingPaths, WILDCARD } from "./matching-paths.ts";
import { faultFileIn, faultFilesFor, refuseRecordedFault } from "./recorded-faults.ts";
import { type Files, joinInside, pathIn, relativeTo, sorted, type Tree, TreeBuilder } from "./tree.ts";

export type TreeKind = "Chart" | "Overlay" | "Plain";

const PLACEHOLDER = /\$\{hashgate:[^{}]*\}/g;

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

async function addUsed(files: Files, path: string, builder: TreeBuilder, fetch?: FetchDependency): Promise<void> {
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
  const visible = all.filter((each) => !/(^|\/)\./.test(relativeTo(path, each)));
  refuseUnreadManifests(visible);
  for (const file of visible) {
    if (MANIFEST_NAME.test(file)) builder.add(file, (await files.read(file)) as Buffer);
    // A broken link or a submodule may hide a folder of manifests, whose objects would then be pruned.
    else await files.checkLinks?.(file);
  }
}

/** The chart with its dependencies, the overlay with its bases, or the manifests that are at `path`. */
export async function usedFiles(files: Files, path: string, fetch?: FetchDependency): Promise<Tree> {
  const builder = new TreeBuilder();
  await addUsed(files, path, builder, fetch);
  return sorted(builder.tree);
}

/** Collects the files that any spoke may use. An error under a path with placeholders fails only its spokes. */
export async function filesForAnySpoke(
  files: Files,
  written: string,
  valuesFiles: string[],
  fetch: FetchDependency,
): Promise<Tree> {
  const builder = new TreeBuilder();
  const patternOf = (path: string): string => path.replace(PLACEHOLDER, WILDCARD);
  const variesBySpoke = hasPlaceholder(written);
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
    if (!isOtherFile) await addUsed(files, path, builder, fetch);
  }
  async function addValuesFile(path: string): Promise<void> {
    const bytes = await files.read(path);
    if (bytes) builder.add(path, bytes);
  }

  const paths = await pathsFor(patternOf(cleanPath(written)));
  for (const path of paths)
    await (variesBySpoke ? addIfSource(path).catch(recordFaultAt(path)) : addUsed(files, path, builder, fetch));
  for (const chart of paths.filter((path) => kindIn(builder.tree, path) === "Chart")) {
    const patterns = valuesFiles.map((name) => posix.join(chart, patternOf(name)));
    for (const pattern of patterns.filter((each) => !each.startsWith("../"))) {
      for (const path of await pathsFor(pattern)) await addValuesFile(path).catch(recordFaultAt(path));
    }
  }
  return sorted(builder.tree);
}
