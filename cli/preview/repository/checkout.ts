import { execFile } from "node:child_process";
import { readdir, readFile, readlink, stat } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import pMap from "p-map";
import type { FetchFailure, Remote, Tools } from "../../../shared/api/tools.ts";
import { ManifestError } from "../../../shared/manifest/error.ts";
import { MAX_SOURCE_BYTES } from "../../../shared/manifest/limits.ts";
import { tooLarge } from "../../../shared/manifest/text.ts";
import { collectDefinitionFiles } from "../../../shared/manifest/tree/definition-files.ts";
import { type Entry, type Folder, followingLinks } from "../../../shared/manifest/tree/links.ts";
import { givesSameFiles } from "../../../shared/manifest/tree/same-files.ts";
import { packWithinLimit, type Tree, unpackTree } from "../../../shared/manifest/tree/tree.ts";
import { filesForAnySpoke } from "../../../shared/manifest/tree/used-files.ts";
import { commitIn } from "../../../shared/model/commits.ts";
import { dependencyFetcher } from "../../../shared/sources/fetch/chart-dependencies.ts";
import { FetchError } from "../../../shared/sources/fetch/errors.ts";
import { refuseEmptySubmodule } from "../../input/submodules.ts";
import { type CommitReader, type ProposedCommit, proposedCommit } from "./proposed-commit.ts";
import type { Branch } from "./readers.ts";

// Reads a working tree as the `fetch` function reads a commit.

function folderOnDisk(path: string): Folder {
  let listing: Promise<Map<string, Entry>> | undefined;
  const entryAt = (child: string, isLink: boolean): Entry => ({
    isLink,
    async load() {
      if (isLink) return readlink(child, "buffer");
      if ((await stat(child)).size > MAX_SOURCE_BYTES) throw tooLarge(child);
      return readFile(child);
    },
  });
  async function list(): Promise<Map<string, Entry>> {
    refuseEmptySubmodule(path);
    const found = (await readdir(path, { withFileTypes: true })).filter(({ name }) => name !== ".git");
    const kept = found.filter((each) => each.isDirectory() || each.isFile() || each.isSymbolicLink());
    return new Map(
      kept.map((each) => [
        each.name,
        each.isDirectory()
          ? folderOnDisk(join(path, each.name))
          : entryAt(join(path, each.name), each.isSymbolicLink()),
      ]),
    );
  }
  return {
    list() {
      listing ??= list();
      return listing;
    },
  };
}

function asFailure(error: unknown): FetchFailure {
  if (error instanceof ManifestError) return { error: error.message, isInvalid: true };
  if (error instanceof FetchError) return { error: error.message };
  throw error;
}

/** A shallow clone of a pull request's merge lacks the branch's commit, and still names it as a parent. */
async function containsCommit(folder: string, commit: string): Promise<boolean> {
  const git = (...args: string[]): Promise<string | undefined> =>
    promisify(execFile)("git", ["-C", folder, ...args]).then(
      ({ stdout }) => stdout,
      () => undefined,
    );
  if ((await git("merge-base", "--is-ancestor", commit, "HEAD")) !== undefined) return true;
  return (await git("cat-file", "commit", "HEAD"))?.includes(`\nparent ${commit}\n`) ?? false;
}

export async function workingTree(
  tools: Tools,
  namespace: string,
  branch: Branch,
  folder: string,
): Promise<ProposedCommit> {
  if (!(await stat(folder).catch(() => undefined))?.isDirectory())
    throw new Error(`--checkout: there is no folder ${folder}.`);
  const files = followingLinks(folderOnDisk(folder));

  // The deployment fetches a chart's dependencies, as it would after the merge.
  async function pullChart(remote: Remote): Promise<Tree> {
    const [resolved = { error: "the fetch function gave no answer" }] = await tools.resolve(namespace, [remote]);
    const selection = { path: "", exclude: [], valuesFiles: [] };
    const result = "error" in resolved ? resolved : await tools.download({ namespace, remote, resolved, selection });
    if ("archive" in result) return unpackTree(Buffer.from(result.archive, "base64"), "the chart");
    throw new FetchError("error" in result ? result.error : "it was not downloaded.");
  }

  const reader: CommitReader = {
    download: ({ remote, selection }) =>
      filesForAnySpoke(files, selection, dependencyFetcher(remote, pullChart))
        .then((tree) => ({ archive: packWithinLimit(tree, selection.path || ".").toString("base64") }))
        .catch(asFailure),
    definitions: ({ places }) => collectDefinitionFiles(files, places).catch(asFailure),
    compare: ({ remote, downloads }) =>
      pMap(downloads, (earlier) => givesSameFiles(files, earlier, dependencyFetcher(remote, pullChart)), {
        concurrency: 4,
      }).catch(asFailure),
  };
  const isUpToDate = await containsCommit(folder, commitIn(branch.label) ?? "");
  const behind =
    "The working tree is not known to contain the branch's newest commit. Anything of the branch that it lacks shows as undone.";
  return proposedCommit(tools, branch, reader, isUpToDate ? [] : [behind]);
}
