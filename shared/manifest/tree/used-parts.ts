import type { UsedParts } from "../../api/tools.ts";
import { hashJson } from "../../json/hash.ts";
import type { Json } from "../../json/json.ts";
import { ManifestError } from "../error.ts";
import { type Entry, type Folder, followingLinks } from "./links.ts";
import { matchesPattern, nameFits, WILDCARD } from "./matching-paths.ts";
import type { Files } from "./tree.ts";

// Which parts of a commit a source has read. It takes only the trees along those paths to tell whether another commit
// has the same there.

/** These are stored in the Bundle's row. */
const MAX_USED_PATHS = 32;

const parentOf = (path: string): string => path.slice(0, Math.max(path.lastIndexOf("/"), 0));
const isPattern = (path: string): boolean => path.includes(WILDCARD);

/** A few files, folders and patterns that contain all the paths. */
function covering(paths: Set<string>): string[] {
  const patterns = [...paths].filter(isPattern);
  const isMatched = (path: string): boolean => !isPattern(path) && patterns.some((each) => matchesPattern(path, each));
  const isCovered = (path: string): boolean =>
    path !== "" && (isMatched(path) || paths.has(parentOf(path)) || isCovered(parentOf(path)));
  const outermost = [...paths].filter((path) => !isCovered(path));
  if (outermost.length <= MAX_USED_PATHS) return outermost.sort();
  const depthOf = (path: string): number => path.split("/").length;
  const deepest = outermost.reduce((most, path) => Math.max(most, depthOf(path)), 0);
  return covering(new Set(outermost.map((path) => (depthOf(path) === deepest ? parentOf(path) : path))));
}

async function entriesOf(entry: Entry, isDeep: boolean): Promise<Map<string, Entry> | undefined> {
  if (!("list" in entry) || entry.isSubmodule) return undefined;
  return entry.list(isDeep).catch((error: unknown) => {
    if (error instanceof ManifestError) return undefined;
    throw error;
  });
}

/** The ids of what is at a path or a pattern, or of the link, submodule or unreadable folder that it runs into. */
async function idsAt(entry: Entry, [name, ...rest]: string[]): Promise<Json | undefined> {
  if (name === undefined) return entry.id;
  if (!("list" in entry) && !entry.isLink) return undefined;
  const entries = await entriesOf(entry, isPattern(name) && rest.length > 0);
  if (!entries) return entry.id;
  if (!isPattern(name)) {
    const child = entries.get(name);
    return child && idsAt(child, rest);
  }
  const matching = [...entries.keys()].filter((each) => nameFits(each, name)).sort();
  const found: Json[] = [];
  for (const each of matching) {
    const ids = await idsAt(entries.get(each) as Entry, rest);
    if (ids !== undefined) found.push([each, ids]);
  }
  return found.length > 0 ? found : undefined;
}

async function digestOf(top: Folder, paths: string[]): Promise<string> {
  const ids: Json[] = [];
  for (const path of paths) {
    const found =
      path === ""
        ? [...(await top.list(false))].map(([name, { id = "" }]) => [name, id])
        : await idsAt(top, path.split("/"));
    ids.push(found ?? "");
  }
  return hashJson(ids).slice(-32);
}

/** Whether this commit has what the one that was read had, in those parts. */
export async function hasSameParts(top: Folder, { paths, digest }: UsedParts): Promise<boolean> {
  return (await digestOf(top, paths)) === digest;
}

/** A commit's files, with a record of which of them have been read. */
export function trackingUse(top: Folder): { files: Files; used(): Promise<UsedParts> } {
  const usedPaths = new Set<string>();
  const files = followingLinks(top, (path) => usedPaths.add(path));

  /** For a look at a path that a pattern or a whole folder already stands for. */
  async function withoutUsing<T>(path: string, look: () => Promise<T>): Promise<T> {
    const wasUsed = usedPaths.has(path);
    try {
      return await look();
    } finally {
      if (!wasUsed) usedPaths.delete(path);
    }
  }

  return {
    files: {
      ...files,
      under(folder, pattern) {
        if (pattern === undefined) return files.under(folder);
        usedPaths.add(pattern);
        return withoutUsing(folder, () => files.under(folder));
      },
      checkLinks: (path) => withoutUsing(path, async () => files.checkLinks?.(path)),
    },
    async used() {
      const paths = covering(usedPaths);
      return { paths, digest: await digestOf(top, paths) };
    },
  };
}
