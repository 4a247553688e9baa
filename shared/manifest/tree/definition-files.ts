import { errorMessage } from "../../api/error-message.ts";
import type { DefinitionFiles, DefinitionPlaces } from "../../api/tools.ts";
import { ManifestError } from "../error.ts";
import { MANIFEST_NAME } from "../file-names.ts";
import { matchingPaths, WILDCARD } from "./matching-paths.ts";
import { type Files, packWithinLimit, relativeTo, sorted, TreeBuilder } from "./tree.ts";
import { cleanPath, isExcluded } from "./used-files.ts";

/** Why a link or a submodule cannot be followed, if it cannot. It may then hide files or folders. */
function linkFault(files: Files, path: string): Promise<string | undefined> {
  return Promise.resolve(files.checkLinks?.(path)).then(() => undefined, errorMessage);
}

/** What a BundleSet reads of its repository: the files that define Bundles, and the names of the folders that are Bundles. */
export async function collectDefinitionFiles(files: Files, places: DefinitionPlaces): Promise<DefinitionFiles> {
  const { exclude } = places;
  const builder = new TreeBuilder();
  const unreadable: DefinitionFiles["unreadable"] = [];
  const noteIfUnreadable = async (path: string): Promise<boolean> => {
    const error = await linkFault(files, path);
    if (error) unreadable.push({ path, error });
    return error !== undefined;
  };

  const top = places.path === undefined ? undefined : cleanPath(places.path);
  if (top !== undefined) {
    const isVisible = (name: string): boolean => !/(^|\/)\./.test(name) && !isExcluded(name, exclude);
    const isOneFile = (await files.read(top)) !== undefined;
    const paths = isOneFile ? [top] : (await files.under(top)).filter((path) => isVisible(relativeTo(top, path)));
    await files.willRead?.(paths.filter((path) => MANIFEST_NAME.test(path)));
    for (const path of paths) {
      if (!(await noteIfUnreadable(path)) && MANIFEST_NAME.test(path))
        builder.add(path, (await files.read(path)) as Buffer);
    }
  }

  const folders: string[] = [];
  if (places.folders !== undefined) {
    const pattern = cleanPath(places.folders).replaceAll("*", WILDCARD);
    if (pattern === "")
      throw new ManifestError("folders names the top of the repository. Give a pattern such as apps/*.");
    const { whole, partial } = await matchingPaths(files, pattern);
    for (const path of partial) await noteIfUnreadable(path);
    for (const path of whole.filter((each) => each !== top && !isExcluded(each, exclude))) {
      // A broken link counts as a folder. Its Bundle then stalls and says why, where it would otherwise be deleted.
      if ((await linkFault(files, path)) || (await files.under(path)).length > 0) folders.push(path);
    }
  }
  const archive = packWithinLimit(sorted(builder.tree), top || ".").toString("base64");
  return { archive, folders: folders.sort(), unreadable };
}
