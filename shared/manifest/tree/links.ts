import { posix } from "node:path";
import { ManifestError } from "../error.ts";
import { brokenLink, type Files, joinInside, MAX_FILES, pathIn, tooManyFiles } from "./tree.ts";

/** An entry of a commit or an archive. The bytes of a link are its target. */
export type Entry = FileEntry | Folder;

export interface FileEntry {
  /** In Git, the same for two entries only if they have the same mode and content. */
  id?: string;
  isLink: boolean;
  load(): Promise<Buffer>;
  /** Says that it is about to be loaded, so that many files can be fetched in one request. */
  want?(): void;
}

export interface Folder {
  id?: string;
  /** By name. `isDeep` says that everything below it is about to be listed too. */
  list(isDeep: boolean): Promise<Map<string, Entry>>;
  want?(): void;
  /** A submodule may fail to open for any reason. That matters only to a source that uses it. */
  isSubmodule?: boolean;
}

/** A file that cannot be read. Like a broken link, it is an error only if a source uses it. */
export function unreadableEntry(fault: ManifestError): FileEntry {
  return { isLink: true, load: () => Promise.reject(fault) };
}

/** The folder that has these files, which are given by their paths. */
export function folderWith(files: Map<string, FileEntry>): Folder {
  const children = new Map<string, Map<string, Entry>>([["", new Map()]]);
  function entriesOf(folder: string): Map<string, Entry> {
    const known = children.get(folder);
    if (known) return known;
    const entries = new Map<string, Entry>();
    children.set(folder, entries);
    put(folder, { list: async () => entries });
    return entries;
  }
  function put(path: string, entry: Entry): void {
    const slash = path.lastIndexOf("/");
    entriesOf(path.slice(0, Math.max(slash, 0))).set(path.slice(slash + 1), entry);
  }
  for (const [path, file] of files) put(path, file);
  return { list: async () => entriesOf("") };
}

const MAX_LINKS = 16;
const MAX_LINKED_FOLDERS = 1000;

const circle = (path: string): ManifestError => new ManifestError(`${path}: its links go in a circle. Remove one.`);

/**
 * Resolves links in memory, so none is created on disk. A broken or escaping link is rejected when it is used.
 * `onUse` is told of each path that an answer depends on, whether or not anything is there.
 */
export function followingLinks(root: Folder, onUse: (path: string) => void = () => {}): Files {
  async function find(path: string, depth = 0): Promise<{ real: string; entry?: Entry }> {
    if (depth > MAX_LINKS) throw circle(path);
    const names = path === "" ? [] : path.split("/");
    let entry: Entry | undefined = root;
    for (const [index, name] of names.entries()) {
      entry = entry && "list" in entry ? (await entry.list(false)).get(name) : undefined;
      if (!entry || "list" in entry || !entry.isLink) continue;
      const link = names.slice(0, index + 1).join("/");
      onUse(link);
      const target = joinInside(posix.dirname(link), String(await entry.load()));
      if (target === undefined)
        throw new ManifestError(`${link}: this link leads outside the source. Replace it with the file.`);
      const found = await find(target, depth + 1);
      if (!found.entry) throw brokenLink(link);
      const rest = names.slice(index + 1).join("/");
      return rest ? find(pathIn(found.real, rest), depth + 1) : found;
    }
    onUse(path);
    return { real: path, entry };
  }

  /** Throws for a folder that cannot be listed, since it may hide files. */
  async function findFile(path: string): Promise<FileEntry | undefined> {
    const { entry } = await find(path);
    if (!entry || !("list" in entry)) return entry;
    await entry.list(false);
    return undefined;
  }

  async function listIfReadable(folder: Folder): Promise<Map<string, Entry> | undefined> {
    try {
      return await folder.list(true);
    } catch (error) {
      if (folder.isSubmodule || error instanceof ManifestError) return undefined;
      throw error;
    }
  }

  async function under(top: string): Promise<string[]> {
    const found: string[] = [];
    let linkedFolders = 0;
    async function collect(shown: string, real: string, entries: Map<string, Entry>, links: number): Promise<void> {
      if (links > MAX_LINKS || linkedFolders > MAX_LINKED_FOLDERS) throw circle(shown);
      for (const entry of entries.values()) if ("list" in entry || entry.isLink) entry.want?.();
      for (const [name, entry] of entries) {
        const [path, own] = [pathIn(shown, name), { real: pathIn(real, name), entry }];
        const isLink = !("list" in entry) && entry.isLink;
        // What cannot be followed or listed stands as a file. It is an error only if something reads it.
        const target = isLink ? await find(own.real).catch(() => own) : own;
        const inner = target.entry && "list" in target.entry ? await listIfReadable(target.entry) : undefined;
        linkedFolders += Number(isLink && inner !== undefined);
        if (inner) await collect(path, target.real, inner, links + Number(isLink));
        else if (found.push(path) > 10 * MAX_FILES) throw tooManyFiles(top || ".");
      }
    }
    const { real, entry } = await find(top);
    if (entry && "list" in entry) await collect(top, real, await entry.list(true), 0);
    return found;
  }

  return {
    read: async (path) => (await findFile(path))?.load(),
    checkLinks: findFile,
    under,
    async willRead(paths) {
      for (const path of paths) (await findFile(path).catch(() => undefined))?.want?.();
    },
  };
}
