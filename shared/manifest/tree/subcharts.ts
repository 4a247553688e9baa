import { getField, type Json } from "../../json/json.ts";
import { readDocuments } from "../documents.ts";
import { ManifestError } from "../error.ts";
import { decodeText } from "../text.ts";
import { refuseUnreadableFile } from "../unreadable.ts";
import { isInRange } from "../versions.ts";
import { isWithin, pathIn, relativeTo, type Tree } from "./tree.ts";

// Helm checks only that the top chart has a subchart with each dependency's name. It accepts any version, and ignores
// missing dependencies of subcharts.

export interface Dependency {
  name: string;
  version: string;
  repository: string;
}

export interface Requirement {
  dependency: Dependency;
  /** The dependency's entry in the chart's lock file. */
  locked: Dependency | undefined;
}

export interface Subchart {
  folder: string;
  name: string;
  version: string;
}

export const REMOTE_REPOSITORY = /^(https?|oci):\/\//;

/** Helm ignores names in `charts/` that begin with `_` or `.`. */
const SUBCHART_FILE = /^charts\/[^/_.][^/]*\/Chart\.yaml$/;
const CHART_FILE = /^(charts\/[^/_.][^/]*\/)*Chart\.yaml$/;

const textOf = (value: Json | undefined, field: string): string => String(getField(value, field) ?? "");

function documentAt(tree: Tree, path: string): Json | undefined {
  const bytes = tree.get(path);
  if (!bytes) return undefined;
  refuseUnreadableFile(bytes, path);
  const [first] = readDocuments(decodeText(bytes, path), path);
  return first?.value;
}

function foldersWith(file: RegExp, tree: Tree, chart: string): string[] {
  const paths = [...tree.keys()].filter((path) => isWithin(path, chart) && file.test(relativeTo(chart, path)));
  return paths.map((path) => path.replace(/\/?Chart\.yaml$/, ""));
}

function describeChart(tree: Tree, folder: string): Subchart {
  const document = documentAt(tree, pathIn(folder, "Chart.yaml"));
  return { folder, name: textOf(document, "name"), version: textOf(document, "version") };
}

/** The folders of the chart and of its subcharts at every depth. */
export const chartsIn = (tree: Tree, chart: string): string[] => foldersWith(CHART_FILE, tree, chart);

/** The folder for a dependency that was not already in `charts/`. */
export function gatheredFolder(chart: string, name: string, index: number): string {
  return pathIn(chart, `charts/${name.replace(/[^-\w]/g, "-")}-${index}`);
}

export function subchartsOf(tree: Tree, chart: string): Subchart[] {
  return foldersWith(SUBCHART_FILE, tree, chart).map((folder) => describeChart(tree, folder));
}

export function requirementsOf(tree: Tree, chart: string): Requirement[] {
  const listedIn = (...names: string[]): Dependency[] =>
    names
      .flatMap((name) => getField(documentAt(tree, pathIn(chart, name)), "dependencies") ?? [])
      .map((item) => ({
        name: textOf(item, "name"),
        version: textOf(item, "version"),
        repository: textOf(item, "repository"),
      }));
  const locks = listedIn("Chart.lock", "requirements.lock");
  return listedIn("Chart.yaml", "requirements.yaml").map((dependency, index) => {
    const { name } = dependency;
    return {
      dependency,
      locked: locks[index]?.name === name ? locks[index] : locks.find((each) => each.name === name),
    };
  });
}

/** The lock file narrows the range, except for a subchart that is taken from the source's own files. */
function wantedVersion({ dependency: { version, repository }, locked }: Requirement): string {
  const isLocked = locked && REMOTE_REPOSITORY.test(repository) && (!version || isInRange(locked.version, version));
  return isLocked ? locked.version : version;
}

export function fits({ name, version }: Subchart, requirement: Requirement): boolean {
  const wanted = wantedVersion(requirement);
  // YAML reads the version 1.0 as the number 1.
  const given = version.replace(/^\d+$/, "$&.0");
  return name === requirement.dependency.name && (!wanted || isInRange(given, wanted));
}

const quoted = (text: string): string => JSON.stringify(text.slice(0, 100));

export function refuseStaleSubcharts(tree: Tree, chart: string): void {
  const requirements = requirementsOf(tree, chart);
  for (const subchart of subchartsOf(tree, chart)) {
    const named = requirements.filter(({ dependency }) => dependency.name === subchart.name);
    if (!named[0] || named.some((requirement) => fits(subchart, requirement))) continue;
    throw new ManifestError(
      `${pathIn(chart, "Chart.yaml")}: the subchart ${quoted(subchart.name)} has version ${quoted(subchart.version)}, ` +
        `and the chart asks for ${quoted(wantedVersion(named[0]))}. Run \`helm dependency update\`.`,
    );
  }
}

export function refuseMissingSubcharts(tree: Tree, top: string): void {
  const charts = chartsIn(tree, top).map((folder) => describeChart(tree, folder));
  // All charts share their named templates, so one copy of a library chart serves them all.
  const libraries = charts.filter(
    ({ folder }) => textOf(documentAt(tree, pathIn(folder, "Chart.yaml")), "type") === "library",
  );
  for (const { folder } of charts) {
    const present = new Set([...subchartsOf(tree, folder), ...libraries].map(({ name }) => name));
    const missing = requirementsOf(tree, folder).find(({ dependency }) => !present.has(dependency.name));
    if (!missing) continue;
    throw new ManifestError(
      `${pathIn(folder, "Chart.yaml")}: the dependency ${quoted(missing.dependency.name)} is not in its charts/. ` +
        "Run `helm dependency build` on that chart.",
    );
  }
}
