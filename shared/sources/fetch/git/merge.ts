import { merge } from "node-diff3";
import { hashJson } from "../../../json/hash.ts";
import { ManifestError } from "../../../manifest/error.ts";
import { type Entry, type FileEntry, type Folder, unreadableEntry } from "../../../manifest/tree/links.ts";
import { pathIn } from "../../../manifest/tree/tree.ts";

// The files that merging a branch would leave, for previews. Unlike Git, it does not follow a file that was renamed.

/** Two commits, and the newest one that both have. */
export interface Merge {
  base: string;
  ours: string;
  theirs: string;
}

/** Stands where a commit's id would. A merge that needs no work has the id of the commit that it ends at. */
export function mergePin({ base, ours, theirs }: Merge): string {
  if (base === theirs) return ours;
  return base === ours ? theirs : [base, ours, theirs].join("+");
}

export function readMergePin(pin: string): Merge | undefined {
  const [base, ours, theirs] = pin.split("+");
  return base && ours && theirs ? { base, ours, theirs } : undefined;
}

const conflictAt = (path: string): ManifestError =>
  new ManifestError(`${path}: both branches have changed this, and it does not merge. Bring the branch up to date.`);

const isFolder = (entry: Entry | undefined): entry is Folder | undefined =>
  entry === undefined || ("list" in entry && !entry.isSubmodule);

const isFile = (entry: Entry | undefined): entry is FileEntry =>
  entry !== undefined && "load" in entry && !entry.isLink;

/** As latin1, so that every byte comes back as it was. */
const linesOf = async (file: FileEntry): Promise<string[]> => (await file.load()).toString("latin1").split(/(?<=\n)/);

async function mergedBytes(path: string, base: FileEntry, ours: FileEntry, theirs: FileEntry): Promise<Buffer> {
  const { conflict, result } = merge(await linesOf(ours), await linesOf(base), await linesOf(theirs));
  if (conflict) throw conflictAt(path);
  return Buffer.from(result.join(""), "latin1");
}

function mergedEntry(path: string, base?: Entry, ours?: Entry, theirs?: Entry): Entry | undefined {
  if (ours?.id === theirs?.id || base?.id === theirs?.id) return ours;
  if (base?.id === ours?.id) return theirs;
  const id = hashJson([base?.id, ours?.id, theirs?.id]);
  if (isFolder(base) && isFolder(ours) && isFolder(theirs)) return { ...mergedFolder(path, base, ours, theirs), id };
  if (isFile(base) && isFile(ours) && isFile(theirs))
    return { id, isLink: false, load: () => mergedBytes(path, base, ours, theirs) };
  return { ...unreadableEntry(conflictAt(path)), id };
}

export function mergedFolder(path: string, base?: Folder, ours?: Folder, theirs?: Folder): Folder {
  let listing: Promise<Map<string, Entry>> | undefined;
  async function list(isDeep: boolean): Promise<Map<string, Entry>> {
    const sides = [await base?.list(isDeep), await ours?.list(isDeep), await theirs?.list(isDeep)];
    const names = [...new Set(sides.flatMap((side) => [...(side?.keys() ?? [])]))].sort();
    const merged = new Map<string, Entry>();
    for (const name of names) {
      const entry = mergedEntry(pathIn(path, name), ...sides.map((side) => side?.get(name)));
      if (entry) merged.set(name, entry);
    }
    return merged;
  }
  return {
    list(isDeep) {
      listing ??= list(isDeep);
      return listing;
    },
  };
}
