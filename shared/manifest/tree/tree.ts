import { posix } from "node:path";
import { gzipSync } from "node:zlib";
import * as z from "zod";
import { hashPieces } from "../../json/hash.ts";
import { ManifestError } from "../error.ts";
import { MAX_SOURCE_BYTES, MIB } from "../limits.ts";
import { tooLarge, unpack } from "../text.ts";

/** Files by path. A path has no `..` and no leading slash, and there are no links. */
export type Tree = Map<string, Buffer>;

/** Lazy access to a source's files, since few of them may be needed. The top folder is "". */
export interface Files {
  /** Undefined for a folder, and for what does not exist. */
  read(path: string): Promise<Buffer | undefined>;
  /** The files at every depth. `pattern` says that the caller uses only those which match it. */
  under(folder: string, pattern?: string): Promise<string[]>;
  /** Throws for a link that cannot be followed, without reading a file. */
  checkLinks?(path: string): Promise<unknown>;
  /** Lets a source whose files are far away fetch these together. */
  willRead?(paths: string[]): Promise<void>;
}

export const MAX_FILES = 20_000;
/** Lambda passes 6 MB to a function and back, and base64 adds a third. */
export const MAX_PACKED_BYTES = 4 * MIB;

export function tooManyFiles(name: string): ManifestError {
  return new ManifestError(`${name}: the source passes the limit of ${MAX_FILES} files. Narrow its path.`);
}

export const brokenLink = (name: string): ManifestError =>
  new ManifestError(`${name}: this link leads to nothing. Correct it, or remove it.`);

/** Undefined if the reference leads out of the top folder. */
export function joinInside(folder: string, reference: string): string | undefined {
  const path = posix.join(folder, reference).replace(/\/$/, "");
  if (reference.startsWith("/") || /^\.\.(\/|$)|[\0\\]/.test(path)) return undefined;
  return path === "." ? "" : path;
}

export const pathIn = (folder: string, name: string): string => (folder ? `${folder}/${name}` : name);
export const isWithin = (path: string, folder: string): boolean => `${path}/`.startsWith(pathIn(folder, ""));
export const relativeTo = (folder: string, path: string): string => path.slice(pathIn(folder, "").length);

/** The paths are sorted once, so that listing a folder takes no longer than its own files do. */
export function filesOf(tree: Tree): Files {
  let paths: string[] | undefined;
  return {
    read: async (path) => tree.get(path),
    async under(folder) {
      paths ??= [...tree.keys()].sort();
      return pathsUnder(paths, folder);
    },
  };
}

function pathsUnder(sortedPaths: string[], folder: string): string[] {
  const prefix = pathIn(folder, "");
  let [start, end] = [0, sortedPaths.length];
  while (start < end) {
    const middle = (start + end) >> 1;
    if ((sortedPaths[middle] as string) < prefix) start = middle + 1;
    else end = middle;
  }
  while (sortedPaths[end]?.startsWith(prefix)) end++;
  return sortedPaths.slice(start, end);
}

export class TreeBuilder {
  readonly tree: Tree = new Map();
  roomBytes = MAX_SOURCE_BYTES;

  add(path: string, bytes: Buffer): void {
    this.roomBytes -= bytes.length - (this.tree.get(path)?.length ?? 0);
    if (this.roomBytes < 0) throw tooLarge(path);
    if (this.tree.set(path, bytes).size > MAX_FILES) throw tooManyFiles(path);
  }
}

const listing = (tree: Tree): string => `${JSON.stringify([...tree].map(([path, { length }]) => [path, length]))}\n`;

export function sorted(tree: Tree): Tree {
  return new Map([...tree].sort(([a], [b]) => (a < b ? -1 : 1)));
}

export const treeDigest = (tree: Tree): string => hashPieces([listing(tree), ...tree.values()]);

/** Gzip of a line that lists the files, and then their bytes. */
export function packTree(tree: Tree): Buffer {
  return gzipSync(Buffer.concat([Buffer.from(listing(tree)), ...tree.values()]));
}

/** For a tree that has to go to a function, or come from one. */
export function packWithinLimit(tree: Tree, name: string): Buffer {
  const packed = packTree(tree);
  if (packed.length <= MAX_PACKED_BYTES) return packed;
  throw new ManifestError(
    `${name}: the files pass the limit of ${MAX_PACKED_BYTES / MIB} MiB, compressed. Narrow the path, or split the source.`,
  );
}

const listingSchema = z.array(z.tuple([z.string(), z.int().min(0)]));

export function unpackTree(packed: Uint8Array, name: string): Tree {
  const plain = unpack(packed, name, MAX_SOURCE_BYTES + MAX_PACKED_BYTES);
  const bytes = Buffer.from(plain.buffer, plain.byteOffset, plain.length);
  let end = bytes.indexOf("\n") + 1;
  try {
    const entries = listingSchema.parse(JSON.parse(bytes.toString("utf8", 0, end)));
    return new Map(
      entries.map(([path, length]) => {
        end += length;
        return [path, bytes.subarray(end - length, end)];
      }),
    );
  } catch {
    throw new ManifestError(`${name}: the stored files are damaged. Push them again.`);
  }
}
