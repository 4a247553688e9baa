import { posix } from "node:path";
import { ManifestError } from "../error.ts";
import { brokenLink, type Files, isWithin, joinInside, MAX_FILES, pathIn, relativeTo, tooManyFiles } from "./tree.ts";

/** An entry of a commit or an archive. The bytes of a link are its target. */
export interface Entry {
  isLink: boolean;
  load(): Promise<Buffer>;
}

/** A file or folder that cannot be read. Like a broken link, it is an error only if a source uses it. */
export function unreadableEntry(fault: ManifestError): Entry {
  return { isLink: true, load: () => Promise.reject(fault) };
}

const MAX_LINKS = 16;

/** Resolves links in memory, so none is created on disk. A broken or escaping link is rejected when it is used. */
export function followingLinks(entries: Map<string, Entry>): Files {
  const circle = (path: string): ManifestError => new ManifestError(`${path}: its links go in a circle. Remove one.`);

  /** A cache: finding a folder scans all entries, and is repeated for each file under a link to it. */
  const knownFolders = new Set<string>();

  function exists(path: string): boolean {
    if (entries.has(path) || knownFolders.has(path)) return true;
    const isFolder = entries.keys().some((each) => isWithin(each, path));
    if (isFolder) knownFolders.add(path);
    return isFolder;
  }

  async function realPath(path: string, depth = 0): Promise<string> {
    if (depth > MAX_LINKS) throw circle(path);
    const names = path.split("/");
    const index = names.findIndex((_, at) => entries.get(names.slice(0, at + 1).join("/"))?.isLink);
    if (index < 0) return path;
    const link = names.slice(0, index + 1).join("/");
    const target = joinInside(posix.dirname(link), String(await entries.get(link)?.load()));
    if (target === undefined)
      throw new ManifestError(`${link}: this link leads outside the source. Replace it with the file.`);
    const real = await realPath(target, depth + 1);
    if (!exists(real)) throw brokenLink(link);
    const rest = names.slice(index + 1).join("/");
    return rest ? realPath(pathIn(real, rest), depth + 1) : real;
  }

  async function collect(folder: string, found: string[], budget: { folders: number }, depth: number): Promise<void> {
    if (depth > MAX_LINKS || --budget.folders < 0) throw circle(folder);
    const real = await realPath(folder);
    for (const [path, { isLink }] of entries) {
      if (path === real || !isWithin(path, real)) continue;
      const shown = pathIn(folder, relativeTo(real, path));
      // A link that cannot be followed is listed as a file. It is an error only if something reads it.
      const target = isLink ? await realPath(path).catch(() => path) : path;
      if (!entries.has(target)) await collect(shown, found, budget, depth + 1);
      else if (found.push(shown) > 10 * MAX_FILES) throw tooManyFiles(folder || ".");
    }
  }

  return {
    read: async (path) => entries.get(await realPath(path))?.load(),
    checkLinks: (path) => realPath(path),
    async under(folder) {
      const found: string[] = [];
      await collect(folder, found, { folders: 1000 }, 0);
      return found;
    },
  };
}
