import { lstat, readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { ManifestError } from "../../shared/manifest/error.ts";
import { PACKAGED_CHART_NAME } from "../../shared/manifest/file-names.ts";
import { MAX_SOURCE_BYTES } from "../../shared/manifest/limits.ts";
import { tooLarge } from "../../shared/manifest/text.ts";
import { KUSTOMIZATION_NAMES } from "../../shared/manifest/tree/kustomization.ts";
import {
  brokenLink,
  type Files,
  isWithin,
  MAX_FILES,
  pathIn,
  relativeTo,
  type Tree,
  tooManyFiles,
} from "../../shared/manifest/tree/tree.ts";
import { kindIn, usedFiles } from "../../shared/manifest/tree/used-files.ts";
import { isEmptySubmodule, refuseEmptySubmodule } from "./submodules.ts";

/** A chart with its dependencies, or an overlay with its bases. */
export interface LocalTree {
  kind: "chart" | "overlay";
  tree: Tree;
  path: string;
}

const isFile = async (path: string): Promise<boolean> => (await stat(path).catch(() => undefined))?.isFile() ?? false;

export async function isChartOrOverlay(path: string): Promise<boolean> {
  if (PACKAGED_CHART_NAME.test(path) && (await isFile(path))) return true;
  const marks = await Promise.all(["Chart.yaml", ...KUSTOMIZATION_NAMES].map((name) => isFile(join(path, name))));
  return marks.includes(true);
}

function unlessAbsent(error: NodeJS.ErrnoException): undefined {
  if (!["ENOENT", "ENOTDIR", "ENAMETOOLONG"].includes(error.code ?? "")) throw error;
}

/** The top of the Git working tree that has the folder. */
async function repositoryAround(folder: string): Promise<string | undefined> {
  if (await lstat(join(folder, ".git")).catch(unlessAbsent)) return folder;
  return folder === dirname(folder) ? undefined : repositoryAround(dirname(folder));
}

/** The whole disk, since a base may be anywhere. A link may lead only within `top`, or to a file beside itself. */
function diskFiles(top: string): Files {
  async function followed(path: string): Promise<string | undefined> {
    const written = `/${path}`;
    const real = await realpath(written).catch(unlessAbsent);
    if (real === undefined && (await lstat(written).catch(unlessAbsent))) throw brokenLink(relative(".", written));
    if (
      real === undefined ||
      real === written ||
      (isWithin(real, top) && !real.includes("/.git/")) ||
      dirname(real) === dirname(written)
    )
      return real;
    throw new ManifestError(`${relative(".", written)}: this link leads outside the source. Replace it with the file.`);
  }
  async function collect(folder: string, found: string[], above: string[]): Promise<void> {
    const real = await followed(folder);
    if (!real || above.includes(real)) return;
    // A submodule that is not checked out is listed as a file. It is an error only if something reads it.
    if (!(await stat(real)).isDirectory() || isEmptySubmodule(real)) {
      if (found.push(folder) > MAX_FILES) throw tooManyFiles(top);
      return;
    }
    const names = (await readdir(real)).filter((name) => name !== ".git");
    for (const name of names) await collect(pathIn(folder, name), found, [...above, real]);
  }
  return {
    async read(path) {
      const real = await followed(path);
      if (real && (await stat(real)).isDirectory()) refuseEmptySubmodule(real);
      if (!real || !(await isFile(real))) return undefined;
      if ((await stat(real)).size > MAX_SOURCE_BYTES) throw tooLarge(real);
      return readFile(real);
    },
    async under(folder) {
      const found: string[] = [];
      await collect(folder, found, []);
      return found;
    },
  };
}

/** Paths are relative to the deepest folder that contains every file, so that they are the same in every checkout. */
export async function readTree(written: string): Promise<LocalTree> {
  const real = await realpath(resolve(written));
  const path = real.slice(1);
  const found = await usedFiles(diskFiles((await repositoryAround(real)) ?? real), path).catch((error: unknown) => {
    if (error instanceof ManifestError) error.message = error.message.replaceAll(`${process.cwd().slice(1)}/`, "");
    throw error;
  });
  let top = path;
  while (top !== "" && !found.keys().every((file) => isWithin(file, top)))
    top = top.slice(0, -basename(top).length - 1);
  const tree = new Map([...found].map(([file, bytes]) => [relativeTo(top, file), bytes]));
  return { kind: kindIn(found, path) === "Chart" ? "chart" : "overlay", tree, path: relativeTo(top, path) };
}
