import { posix } from "node:path";
import { Minimatch } from "minimatch";
import { ManifestError } from "../error.ts";
import { decodeText } from "../text.ts";

export const HELMIGNORE = ".helmignore";

/** Go's patterns have `*`, `?` and `[…]`, and nothing else. */
const AS_IN_GO = { dot: true, nobrace: true, noext: true, nonegate: true, nocomment: true };

type Rule = (path: string, isFolder: boolean) => boolean;

function parseRule(line: string): Rule {
  const [, negation, pattern = "", folderMark] = /^(!?)(.*?)(\/?)$/.exec(line) ?? [];
  const glob = new Minimatch(pattern.replace(/^\//, ""), AS_IN_GO);
  return (path, isFolder) => {
    const matches = (isFolder || !folderMark) && glob.match(pattern.includes("/") ? path : posix.basename(path));
    // Unlike in Git, `!` does not re-include anything. It excludes everything that does not match.
    return negation ? !matches : matches;
  };
}

/** Tells which files of a chart's folder Helm would not read. Paths are relative to that folder. */
export function readHelmignore(bytes: Buffer, name: string): (path: string, isFolder?: boolean) => boolean {
  const lines = decodeText(bytes, name)
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line !== "" && !line.startsWith("#"));
  if (lines.some((line) => line.includes("**"))) throw new ManifestError(`${name}: Helm does not take **. Use *.`);
  const rules = lines.map(parseRule);
  return (path, isFolder = false) =>
    path.split("/").some((_, index, names) => {
      const start = names.slice(0, index + 1).join("/");
      return rules.some((rule) => rule(start, isFolder || start !== path));
    });
}
