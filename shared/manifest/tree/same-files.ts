import type { EarlierDownload } from "../../api/tools.ts";
import { ManifestError } from "../error.ts";
import type { FetchDependency } from "./chart.ts";
import { type Files, treeDigest } from "./tree.ts";
import { filesForAnySpoke } from "./used-files.ts";

/** Whether downloading the same selection from these files would give what the earlier download gave. */
export async function givesSameFiles(
  files: Files,
  { selection, digest }: EarlierDownload,
  fetch: FetchDependency,
): Promise<boolean> {
  if (digest === undefined) return false;
  try {
    return treeDigest(await filesForAnySpoke(files, selection, fetch)) === digest;
  } catch (error) {
    if (error instanceof ManifestError) return false;
    throw error;
  }
}
