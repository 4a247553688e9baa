import { hashJson } from "../../json/hash.ts";
import { ManifestError } from "../error.ts";
import { compareVersions } from "../versions.ts";
import { gatheredFolder, REMOTE_REPOSITORY, requirementsOf, type Subchart, subchartsOf } from "./subcharts.ts";
import { isWithin, pathIn, relativeTo, sorted, type Tree } from "./tree.ts";

// A dependency without a lock file is resolved again for every commit, so any commit could downgrade it.

interface Floating extends Subchart {
  /** The same for as long as the chart asks for the same range from the same repository. */
  id: string;
}

function floatingIn(tree: Tree, chart: string): Floating[] {
  const subcharts = subchartsOf(tree, chart);
  return requirementsOf(tree, chart).flatMap(({ dependency, locked }, index) => {
    const found = subcharts.find(({ folder }) => folder === gatheredFolder(chart, dependency.name, index));
    const isFloating = found && !locked && REMOTE_REPOSITORY.test(dependency.repository);
    return isFloating ? [{ ...found, id: hashJson([chart, dependency]) }] : [];
  });
}

export function floatingDependencies(tree: Tree): Floating[] {
  const charts = [...tree.keys()].flatMap((path) => /^(?:(.*)\/)?Chart\.yaml$/.exec(path)?.slice(1) ?? []);
  return charts.flatMap((chart = "") => {
    try {
      return floatingIn(tree, chart);
    } catch (error) {
      // An unreadable chart is not rendered, and fails only the spokes that use it.
      if (error instanceof ManifestError) return [];
      throw error;
    }
  });
}

/** Returns the tree, with the earlier version of each dependency that would otherwise be downgraded. */
export function keepingDependencies(given: Tree, earlierTrees: Tree[]): { tree: Tree; warning?: string } {
  const earlier = earlierTrees.flatMap((tree) => floatingDependencies(tree).map((each) => ({ ...each, tree })));
  const tree = new Map(given);
  let warning: string | undefined;
  for (const { id, name, version, folder } of floatingDependencies(given)) {
    const higher = earlier.find((each) => each.id === id && compareVersions(version, each.version) < 0);
    if (!higher) continue;
    for (const path of given.keys()) if (isWithin(path, folder)) tree.delete(path);
    for (const [path, bytes] of higher.tree) {
      if (isWithin(path, higher.folder)) tree.set(pathIn(folder, relativeTo(higher.folder, path)), bytes);
    }
    warning ??= `the host of the dependency ${name} had withdrawn ${higher.version} when this was fetched, so it is kept. To go down to ${version}, edit Chart.yaml.`;
  }
  return { tree: sorted(tree), warning: warning?.slice(0, 300) };
}
