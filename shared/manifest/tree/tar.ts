import { buffer } from "node:stream/consumers";
import { extract } from "tar-stream";
import { ManifestError } from "../error.ts";
import { MAX_SOURCE_BYTES } from "../limits.ts";
import { unpack } from "../text.ts";
import { HELMIGNORE } from "./helmignore.ts";
import { type FileEntry, folderWith, followingLinks, unreadableEntry } from "./links.ts";
import { type Files, joinInside, MAX_FILES, type Tree, TreeBuilder, tooManyFiles } from "./tree.ts";

const specialFile = (path: string): ManifestError =>
  new ManifestError(`${path}: this is a sparse or special file in the archive. Package it as a regular one.`);

/** Reads a tar archive, with or without gzip, into memory. */
export async function readTar(bytes: Uint8Array, name: string, roomBytes = MAX_SOURCE_BYTES): Promise<Files> {
  const entries = new Map<string, FileEntry>();
  const archive = extract();
  archive.end(unpack(bytes, name, roomBytes));
  try {
    for await (const entry of archive) {
      const { name: written, type, linkname } = entry.header;
      const [path, content] = [joinInside("", written), await buffer(entry)];
      if (path === undefined) throw new ManifestError(`${name}: a file in it has a path that leads outside of it.`);
      // A hard link's target is given from the top of the archive.
      const target = type === "link" ? "../".repeat(path.split("/").length - 1) + linkname : linkname;
      if (type === "file" || type === "contiguous-file")
        entries.set(path, { isLink: false, load: async () => content });
      else if (type === "symlink" || type === "link")
        entries.set(path, { isLink: true, load: async () => Buffer.from(target ?? "") });
      else if (type !== "directory") entries.set(path, unreadableEntry(specialFile(path)));
      if (entries.size > MAX_FILES) throw tooManyFiles(name);
    }
  } catch (error) {
    if (error instanceof ManifestError) throw error;
    throw new ManifestError(`${name}: this is not a tar archive, or it is cut short. Package it again.`);
  }
  return followingLinks(folderWith(entries));
}

/** The files of what `helm package` made, without the folder that it puts them in. */
export async function readPackagedChart(bytes: Uint8Array, name: string, roomBytes?: number): Promise<Tree> {
  const files = await readTar(bytes, name, roomBytes);
  const builder = new TreeBuilder();
  for (const path of await files.under("")) {
    const inner = path.slice(path.indexOf("/") + 1);
    // Packaging has already applied .helmignore, and Helm reads it only in a folder. macOS's tar adds the ._ files.
    if (inner !== HELMIGNORE && !/(^|\/)\._/.test(path)) builder.add(inner, (await files.read(path)) as Buffer);
  }
  if (builder.tree.has("Chart.yaml")) return builder.tree;
  throw new ManifestError(`${name}: the archive has no Chart.yaml. Make it with \`helm package\`.`);
}
