import { minimatch } from "minimatch";
import { ManifestError } from "../error.ts";
import { causeInFile } from "../unreadable.ts";
import { isWithin, relativeTo, type Tree } from "./tree.ts";

const ALWAYS_READ = /^(values\.yaml$|values\.schema\.json$|templates\/|crds\/.*\.(ya?ml|json)$)/;
/** Such as `.Files.Get "a.conf"`, `.Files.Glob "files/**"` and `.Files.Get (printf "envs/%s.yaml" …)`. */
const FILES_CALL = /\.Files\.(?:Get|GetBytes|GetString|Glob|Lines)\s+(?:\(\s*printf\s+)?["`]([^"`\n]{1,200})["`]/g;

function patternsIn(template: Buffer): string[] {
  const names = [...String(template).matchAll(FILES_CALL)].map(([, name = ""]) => name);
  return names.map((name) => name.replace(/%[sv]/g, "*"));
}

/** Unlike minimatch, Helm lets `**` cross folders in the middle of a name too. */
function isMatch(path: string, pattern: string): boolean {
  return [pattern, pattern.replace("**", "*/**/*")].some((each) => minimatch(path, each, { dot: true, noext: true }));
}

/**
 * Rejects encrypted files and LFS-style pointers that Helm reads or that a template names. Unused ones are allowed,
 * such as an encrypted values file that is not listed. One that is reached by a computed name is caught in Helm's
 * output.
 */
export function refuseUnreadableChartFiles(tree: Tree, chart: string): void {
  const own = [...tree]
    .filter(([path]) => isWithin(path, chart))
    .map(([path, bytes]) => ({ path, name: relativeTo(chart, path), bytes }))
    .filter(({ name }) => !name.startsWith("charts/"));
  const templates = own.filter(({ name }) => name.startsWith("templates/"));
  const isNamed = (name: string): boolean =>
    templates.some(({ bytes }) => patternsIn(bytes).some((pattern) => isMatch(name, pattern)));
  for (const { path, name, bytes } of own) {
    const cause = causeInFile(bytes);
    if (cause && (ALWAYS_READ.test(name) || isNamed(name))) throw new ManifestError(`${path}: ${cause}`);
  }
}
