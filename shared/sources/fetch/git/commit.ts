import * as git from "isomorphic-git";
import type { CommitNote } from "../../../api/tools.ts";
import { ManifestError } from "../../../manifest/error.ts";
import { type Entry, type Folder, followingLinks } from "../../../manifest/tree/links.ts";
import { pathIn, relativeTo } from "../../../manifest/tree/tree.ts";
import { rethrowAbout } from "../errors.ts";
import type { GitConnection } from "./connection.ts";
import { mergedFolder, readMergePin } from "./merge.ts";
import { CommitObjects } from "./objects.ts";
import { reachedLike, submoduleUrl } from "./submodules.ts";

const LINK_MODE = "120000";
const MAX_SUBMODULE_DEPTH = 5;
const MAX_SUBMODULES = 50;

/** One commit's files, or those of a merge, fetched as they are read. Nothing is checked out. Its owner closes it. */
export class Commit {
  readonly top: Folder;
  readonly #opened: CommitObjects[] = [];

  constructor(connection: GitConnection, pin: string) {
    const open = (oid: string): Folder => this.#open(connection, oid, "", 0);
    const merge = readMergePin(pin);
    this.top = merge ? mergedFolder("", open(merge.base), open(merge.ours), open(merge.theirs)) : open(pin);
  }

  /** It costs no request once a file has been read. */
  async note(): Promise<CommitNote | undefined> {
    return (await this.#opened[0]?.header())?.note;
  }

  close(): void {
    for (const objects of this.#opened) objects.close();
  }

  /** The commit itself, or a submodule at `root`. */
  #open(connection: GitConnection, commit: string, root: string, depth: number): Folder {
    const objects = new CommitObjects(connection, commit);
    this.#opened.push(objects);

    const submodule = (path: string, oid: string): Folder => {
      let opening: Promise<Folder> | undefined;
      const open = async (): Promise<Folder> => {
        if (depth >= MAX_SUBMODULE_DEPTH || this.#opened.length > MAX_SUBMODULES)
          throw new ManifestError(
            `${path}: submodules pass the limit of ${MAX_SUBMODULES}, nested ${MAX_SUBMODULE_DEPTH} deep.`,
          );
        const gitmodules = await followingLinks(top).read(".gitmodules");
        const url = submoduleUrl(String(gitmodules ?? ""), relativeTo(root, path), connection.url);
        if (!url)
          throw new ManifestError(`${path}: this is a Git submodule, and .gitmodules has no url for it. Add that.`);
        return this.#open(reachedLike(connection, url), oid, path, depth + 1);
      };
      const list = async (isDeep: boolean): Promise<Map<string, Entry>> => {
        opening ??= open();
        return opening
          .then((top) => top.list(isDeep))
          .catch((error: unknown) => rethrowAbout(`the submodule ${path}`, error));
      };
      return { list, isSubmodule: true };
    };

    const entryFor = (path: string, { type, mode, oid }: git.TreeEntry): Entry => {
      const id = `${mode} ${oid}`;
      if (type === "commit") return { ...submodule(path, oid), id };
      if (type === "tree") return { ...folder(path, async () => oid), id, want: () => objects.want("tree", oid) };
      return { id, isLink: mode === LINK_MODE, load: () => objects.blob(oid), want: () => objects.want("blob", oid) };
    };

    const folder = (path: string, treeId: () => Promise<string>): Folder => {
      let listing: Promise<Map<string, Entry>> | undefined;
      const list = async (isDeep: boolean): Promise<Map<string, Entry>> => {
        const entries = await readableTree(objects, await treeId(), isDeep);
        if (!entries)
          throw new ManifestError(`${path || "."}: a name in this folder cannot be read. Look for a backslash.`);
        return new Map(entries.map((entry) => [entry.path, entryFor(pathIn(path, entry.path), entry)]));
      };
      return {
        list(isDeep) {
          listing ??= list(isDeep);
          return listing;
        },
      };
    };

    const top = folder(root, async () => (await objects.header()).tree);
    return top;
  }
}

/** Undefined for a tree with a name that could not be checked out safely. */
async function readableTree(
  objects: CommitObjects,
  oid: string,
  isDeep: boolean,
): Promise<git.TreeEntry[] | undefined> {
  try {
    return await objects.tree(oid, isDeep);
  } catch (error) {
    if (error instanceof git.Errors.UnsafeFilepathError) return undefined;
    throw error;
  }
}
