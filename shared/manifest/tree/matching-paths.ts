import type { Files } from "./tree.ts";

/** Stands for a placeholder: any text within one name of a path. */
export const WILDCARD = "\0";

export function nameFits(name: string, pattern: string): boolean {
  const [start = "", ...rest] = pattern.split(WILDCARD);
  if (rest.length === 0) return name === pattern;
  if (!name.startsWith(start) || (start === "" && name.startsWith("."))) return false;
  let at = start.length;
  for (const piece of rest.slice(0, -1)) {
    const found = name.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return name.slice(at).endsWith(rest.at(-1) ?? "");
}

export function matchesPattern(path: string, pattern: string): boolean {
  const [names, patterns] = [path.split("/"), pattern.split("/")];
  return names.length === patterns.length && names.every((name, at) => nameFits(name, patterns[at] ?? ""));
}

/**
 * Finds the files and folders that match a pattern. `partial` lists files that match only its leading segments. Any of
 * those may be a submodule or a broken link that hides a full match.
 */
export async function matchingPaths(files: Files, pattern: string): Promise<{ whole: string[]; partial: string[] }> {
  const patterns = pattern.split("/");
  const firstOpen = patterns.findIndex((each) => each.includes(WILDCARD));
  if (firstOpen < 0) return { whole: [pattern], partial: [] };
  const [whole, partial] = [new Set<string>(), new Set<string>()];
  for (const path of await files.under(patterns.slice(0, firstOpen).join("/"), pattern)) {
    const names = path.split("/").slice(0, patterns.length);
    if (!names.every((name, at) => nameFits(name, patterns[at] ?? ""))) continue;
    (names.length === patterns.length ? whole : partial).add(names.join("/"));
  }
  return { whole: [...whole], partial: [...partial] };
}
