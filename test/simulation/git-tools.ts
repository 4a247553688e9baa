import { hash } from "node:crypto";
import type { Tools } from "../../shared/api/tools.ts";
import { ManifestError } from "../../shared/manifest/error.ts";
import { collectDefinitionFiles } from "../../shared/manifest/tree/definition-files.ts";
import { givesSameFiles } from "../../shared/manifest/tree/same-files.ts";
import { filesOf, packTree, type Tree } from "../../shared/manifest/tree/tree.ts";
import { filesForAnySpoke } from "../../shared/manifest/tree/used-files.ts";

/** A repository with one branch. test/integration/git-hosts.test.ts holds the real client to real Git. */
export class MemoryRepository {
  readonly url = "https://git.example.test/acme/ops.git";
  readonly trees = new Map<string, Tree>();
  head = "";
  isDown = false;

  /** Null removes a file, or all that is in a folder. Returns the commit's id. */
  commit(files: Record<string, string | Buffer | object | null>): string {
    const tree = new Map(this.trees.get(this.head));
    for (const [path, content] of Object.entries(files)) {
      for (const each of tree.keys()) if (`${each}/`.startsWith(`${path}/`)) tree.delete(each);
      const isText = typeof content === "string" || Buffer.isBuffer(content);
      if (content !== null) tree.set(path, Buffer.from(isText ? content : JSON.stringify(content)));
    }
    this.head = hash("sha1", `commit ${this.trees.size}`);
    this.trees.set(this.head, tree);
    return this.head;
  }
}

type Call = <T>(label: string, effect: () => Promise<T>) => Promise<T>;

const DOWN = { error: "git.example.test cannot be reached.", isTransient: true };
const NO_DEPENDENCIES = () => Promise.reject(new Error("The stand-in fetches no dependencies."));

/** Adds Git sources to the other tools. */
export function withGit(tools: Tools, call: Call, repository: MemoryRepository): Tools {
  const read = (label: string, pin: string, work) =>
    call(`tools ${label}`, async () => {
      if (repository.isDown) return DOWN;
      return work(filesOf(repository.trees.get(pin))).catch((error) => {
        if (error instanceof ManifestError) return { error: error.message, isInvalid: true };
        throw error;
      });
    });
  const resolveOne = ({ commit }) => {
    if (commit) return { pin: commit, label: commit };
    return repository.isDown ? DOWN : { pin: repository.head, label: `main@${repository.head}` };
  };
  return {
    ...tools,
    async resolve(namespace, remotes) {
      const others = remotes.filter(({ source }) => !source.git);
      const answers = await tools.resolve(namespace, others);
      return remotes.map((remote) => answers[others.indexOf(remote)] ?? resolveOne(remote.source.git));
    },
    download(request) {
      if (!request.remote.source.git) return tools.download(request);
      return read("download", request.resolved.pin, async (files) => ({
        archive: packTree(await filesForAnySpoke(files, request.selection, NO_DEPENDENCIES)).toString("base64"),
        used: { paths: [""], digest: request.resolved.pin },
      }));
    },
    definitions: ({ resolved, places }) =>
      read("definitions", resolved.pin, (files) => collectDefinitionFiles(files, places)),
    compare: ({ resolved, downloads }) =>
      read("compare", resolved.pin, (files) =>
        Promise.all(downloads.map((each) => givesSameFiles(files, each, NO_DEPENDENCIES))),
      ),
  };
}
