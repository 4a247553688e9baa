import * as git from "isomorphic-git";
import type { UsedParts } from "../../../api/tools.ts";
import { hashJson } from "../../../json/hash.ts";
import { ManifestError } from "../../../manifest/error.ts";
import { type Entry, type Folder, followingLinks } from "../../../manifest/tree/links.ts";
import { type Files, pathIn, relativeTo } from "../../../manifest/tree/tree.ts";
import { rethrowAbout } from "../errors.ts";
import type { GitConnection } from "./connection.ts";
import { CommitObjects } from "./objects.ts";
import { reachedLike, submoduleUrl } from "./submodules.ts";

const LINK_MODE = "120000";
const MAX_SUBMODULE_DEPTH = 5;
const MAX_SUBMODULES = 50;
/** These are stored in the Bundle's row. */
const MAX_USED_PATHS = 32;

const parentOf = (path: string): string => path.slice(0, Math.max(path.lastIndexOf("/"), 0));

/** A few files and folders that contain all the paths. */
function covering(paths: Set<string>): string[] {
  const isCovered = (path: string): boolean => path !== "" && (paths.has(parentOf(path)) || isCovered(parentOf(path)));
  const outermost = [...paths].filter((path) => !isCovered(path));
  if (outermost.length <= MAX_USED_PATHS) return outermost.sort();
  const depthOf = (path: string): number => path.split("/").length;
  const deepest = outermost.reduce((most, path) => Math.max(most, depthOf(path)), 0);
  return covering(new Set(outermost.map((path) => (depthOf(path) === deepest ? parentOf(path) : path))));
}

/** One commit's files, fetched as they are read. Nothing is checked out. Its owner closes it. */
export class Commit {
  readonly files: Files;
  readonly #objects: CommitObjects;
  readonly #opened: CommitObjects[] = [];
  readonly #usedPaths = new Set<string>();

  constructor(connection: GitConnection, oid: string) {
    const { objects, top } = this.#open(connection, oid, "", 0);
    this.#objects = objects;
    this.files = followingLinks(top, (path) => this.#usedPaths.add(path));
  }

  /** What has been read so far. It takes only the trees along these paths to tell that another commit has the same there. */
  async used(): Promise<UsedParts> {
    const paths = covering(this.#usedPaths);
    return { paths, digest: await this.#digestOf(paths) };
  }

  async hasSame({ paths, digest }: UsedParts): Promise<boolean> {
    return (await this.#digestOf(paths)) === digest;
  }

  close(): void {
    for (const objects of this.#opened) objects.close();
  }

  async #digestOf(paths: string[]): Promise<string> {
    const ids: string[] = [];
    for (const path of paths) ids.push(await this.#idAt(path));
    return hashJson(ids).slice(-32);
  }

  /** Of what is at the path, or of the file, link, submodule or unreadable folder that the path runs into. */
  async #idAt(path: string): Promise<string> {
    let entry: Omit<git.TreeEntry, "path"> = { type: "tree", mode: "", oid: await this.#objects.topTree() };
    for (const name of path === "" ? [] : path.split("/")) {
      const entries = entry.type === "tree" ? await readableTree(this.#objects, entry.oid, false) : undefined;
      if (!entries) break;
      const next = entries.find((each) => each.path === name);
      if (!next) return "";
      entry = next;
    }
    return `${entry.mode} ${entry.oid}`;
  }

  /** The commit itself, or a submodule at `root`. */
  #open(
    connection: GitConnection,
    commit: string,
    root: string,
    depth: number,
  ): { objects: CommitObjects; top: Folder } {
    const objects = new CommitObjects(connection, commit);
    this.#opened.push(objects);

    const submodule = (path: string, oid: string): Folder => {
      let opening: Promise<Folder> | undefined;
      const open = async (): Promise<Folder> => {
        if (depth >= MAX_SUBMODULE_DEPTH || this.#opened.length > MAX_SUBMODULES)
          throw new ManifestError(
            `${path}: submodules pass the limit of ${MAX_SUBMODULES}, nested ${MAX_SUBMODULE_DEPTH} deep.`,
          );
        const gitmodules = await this.files.read(pathIn(root, ".gitmodules"));
        const url = submoduleUrl(String(gitmodules ?? ""), relativeTo(root, path), connection.url);
        if (!url)
          throw new ManifestError(`${path}: this is a Git submodule, and .gitmodules has no url for it. Add that.`);
        return this.#open(reachedLike(connection, url), oid, path, depth + 1).top;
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
      if (type === "commit") return submodule(path, oid);
      if (type === "tree") return { ...folder(path, async () => oid), want: () => objects.want("tree", oid) };
      return { isLink: mode === LINK_MODE, load: () => objects.blob(oid), want: () => objects.want("blob", oid) };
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

    return { objects, top: folder(root, () => objects.topTree()) };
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
