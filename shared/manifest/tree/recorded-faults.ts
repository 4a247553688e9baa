import { ManifestError } from "../error.ts";
import { pathIn } from "./tree.ts";

// What could not be gathered for some spokes is recorded in the tree, so that it fails only those that come to it.

export const faultFileIn = (path: string): string => pathIn(path, ".hashgate-fault");

/** Where a fault of this path, or of a folder above it, would be recorded. */
export function faultFilesFor(path: string): string[] {
  return path.split("/").map((_, at, names) => faultFileIn(names.slice(0, at + 1).join("/")));
}

export function refuseRecordedFault(record: Buffer | undefined): void {
  if (record) throw new ManifestError(record.toString("utf8", 0, 1000));
}
