import { type Tree, unpackTree } from "./tree.ts";

// A pushed chart or overlay is a packed tree, cut into parts that each fit into a Secret.

/** The file in the tree that contains the path of the chart or overlay. */
export const PATH_FILE = ".hashgate-path";

const PART_KEY = /^(.+)\.hashgate-part-\d+$/;

export const partKey = (name: string, part: number): string => `${name}.hashgate-part-${part}`;

/** The name of the chart or overlay that this key is a part of. Undefined for any other key. */
export const pushedName = (key: string): string | undefined => PART_KEY.exec(key)?.[1];

export function joinParts(parts: Uint8Array[], name: string): { tree: Tree; path: string } {
  const tree = unpackTree(Buffer.concat(parts), name);
  const path = String(tree.get(PATH_FILE) ?? "");
  tree.delete(PATH_FILE);
  return { tree, path };
}
