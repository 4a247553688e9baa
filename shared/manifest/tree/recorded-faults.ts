import { ManifestError } from "../error.ts";
import { pathIn } from "./tree.ts";

// An error in files that only some spokes use is recorded in the tree, so that it fails only those spokes.

export const faultFileIn = (path: string): string => pathIn(path, ".hashgate-fault");

/** The files in which an error for this path, or for a parent folder, would be recorded. */
export function faultFilesFor(path: string): string[] {
  return path.split("/").map((_, at, names) => faultFileIn(names.slice(0, at + 1).join("/")));
}

export function refuseRecordedFault(record: Buffer | undefined): void {
  if (record) throw new ManifestError(record.toString("utf8", 0, 1000));
}
