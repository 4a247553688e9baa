import { createReadStream } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join, relative } from "node:path";
import { getSystemErrorMessage } from "node:util";
import { MANIFEST_NAME, refuseUnreadManifests } from "../../shared/manifest/file-names.ts";
import { MAX_SOURCE_BYTES } from "../../shared/manifest/limits.ts";
import type { SourceFile } from "../../shared/manifest/parse.ts";
import { tooLarge } from "../../shared/manifest/text.ts";
import { warn } from "../output/terminal.ts";
import { refuseEmptySubmodule } from "./submodules.ts";

export interface LocalFile extends SourceFile {
  /** The name without the folder that it was found under, so that it is the same in every checkout. */
  shortName: string;
}

/** Hidden entries (.git, .github) are skipped. Links are followed, and a folder is read only once. */
async function filesUnder(folder: string, visited: Set<string>): Promise<string[]> {
  const real = await realpath(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  refuseEmptySubmodule(folder);
  const paths: string[] = [];
  for (const name of (await readdir(folder)).filter((entry) => !entry.startsWith(".")).sort()) {
    const path = join(folder, name);
    if ((await stat(path)).isDirectory()) paths.push(...(await filesUnder(path, visited)));
    else paths.push(path);
  }
  return paths;
}

async function namesFor(path: string): Promise<{ name: string; shortName: string }[]> {
  if (path === "-") return [{ name: "-", shortName: "stdin" }];
  if (/^https?:\/\//.test(path)) throw new Error("-f takes no URL. Download the file, or pipe it into `-f -`.");
  if (!(await stat(path)).isDirectory()) return [{ name: path, shortName: relative(join(path, ".."), path) }];
  const all = await filesUnder(path, new Set());
  refuseUnreadManifests(all);
  const names = all.filter((name) => MANIFEST_NAME.test(name));
  if (names.length === 0) warn(`${path} contains no .yaml, .yml or .json file.`);
  return names.map((name) => ({ name, shortName: relative(path, name) }));
}

async function readWithin(name: string, roomBytes: number): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of name === "-" ? process.stdin : createReadStream(name)) {
    size += piece.length;
    if (size > roomBytes) throw tooLarge(name === "-" ? "stdin" : name);
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

/** Each path is a file, a folder (read at every depth) or `-` for stdin. */
export async function readFiles(paths: string[]): Promise<LocalFile[]> {
  const files: LocalFile[] = [];
  let roomBytes = MAX_SOURCE_BYTES;
  try {
    for (const { name, shortName } of (await Promise.all([...new Set(paths)].map(namesFor))).flat()) {
      const bytes = await readWithin(name, roomBytes);
      roomBytes -= bytes.length;
      files.push({ name: name === "-" ? shortName : name, shortName, bytes, isSecret: false });
    }
  } catch (error) {
    const { errno, path } = error as NodeJS.ErrnoException;
    throw errno && path ? new Error(`Cannot read ${path}: ${getSystemErrorMessage(errno)}.`) : error;
  }
  return files;
}
