import { hash, randomUUID } from "node:crypto";
import { gitRef, type Resolved, type Tools } from "../../../shared/api/tools.ts";
import type { Branch } from "./readers.ts";

/** The part of the `fetch` function that reads a commit's files. */
export type CommitReader = Pick<Tools, "download" | "definitions" | "compare">;

/** What the branch would hold after the merge. */
export interface ProposedCommit {
  /** The id of no real commit, so that nothing which is stored is taken for it. */
  resolved: Resolved;
  /** The deployment's tools, for which the branch is at this commit. */
  tools: Tools;
  notes: string[];
}

export function proposedCommit(
  tools: Tools,
  branch: Branch,
  reader: CommitReader,
  notes: string[] = [],
): ProposedCommit {
  const id = hash("sha1", randomUUID());
  const resolved = { pin: id, label: id };
  const from = ({ resolved: { pin } }: { resolved: Resolved }): CommitReader => (pin === id ? reader : tools);
  return {
    resolved,
    notes,
    tools: {
      ...tools,
      async resolve(namespace, remotes) {
        const others = remotes.filter(({ source }) => !branch.isFollowedBy(source));
        const answers = others.length > 0 ? await tools.resolve(namespace, others) : [];
        return remotes.map((remote) => answers[others.indexOf(remote)] ?? resolved);
      },
      download: (request) => from(request).download(request),
      definitions: (request) => from(request).definitions(request),
      compare: (request) => from(request).compare(request),
    },
  };
}

export async function mergedRef(tools: Tools, namespace: string, branch: Branch, ref: string): Promise<ProposedCommit> {
  if (!gitRef.safeParse(ref).success)
    throw new Error("--ref takes a branch, a tag, a ref in full, or all 40 digits of a commit.");
  const resolved = await tools.merge({ namespace, remote: branch.remote, ref });
  if ("error" in resolved) throw new Error(`${branch.remote.source.git.url}: ${resolved.error}`);
  return proposedCommit(tools, branch, {
    download: (request) => tools.download({ ...request, resolved }),
    definitions: (request) => tools.definitions({ ...request, resolved }),
    compare: (request) => tools.compare({ ...request, resolved }),
  });
}
