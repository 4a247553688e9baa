import type { GitSource } from "../../../api/sources.ts";
import type { Resolved } from "../../../api/tools.ts";
import type { Credentials } from "../credentials.ts";
import { FetchError } from "../errors.ts";
import type { Http } from "../http.ts";
import { highestVersion } from "../versions.ts";
import { GitConnection } from "./connection.ts";
import { mergePin } from "./merge.ts";
import { CommitObjects } from "./objects.ts";
export async function resolveGit(http: Http, source: GitSource, credentials: Credentials): Promise<Resolved> {
  const { url, branch, tag, version, commit } = source;
  if (commit) return { pin: commit, label: commit };
  const prefix = branch ? `refs/heads/${branch}` : tag || version ? `refs/tags/${tag ?? ""}` : "HEAD";
  const connection = new GitConnection(http, url, credentials);
  const refs = await connection
    .host()
    .then((host) => host.refs(prefix))
    .finally(() => connection.close());
  const tags = refs.map(({ name }) => name.slice(prefix.length));
  const wanted = version ? prefix + highestVersion(tags, version) : prefix;
  const found = refs.find(({ name }) => name === wanted);
  if (!found && wanted === "HEAD") throw new FetchError("it has no default branch. Name one in branch.");
  if (!found) throw new FetchError(`it has no such ${tag ? "tag" : "branch"}. Restore it, or name another.`);
  return { pin: found.oid, label: `${wanted.replace(/^refs\/\w+\//, "")}@${found.peeled ?? found.oid}` };
}

/** A commit, or a ref in full, or the name of a branch or a tag. */
async function commitNamed(connection: GitConnection, ref: string): Promise<string> {
  if (/^[0-9a-f]{40}$/.test(ref)) return ref;
  const host = await connection.host();
  for (const name of ref.startsWith("refs/") ? [ref] : [`refs/heads/${ref}`, `refs/tags/${ref}`]) {
    const found = (await host.refs(name)).find((each) => each.name === name);
    if (found) return found.peeled ?? found.oid;
  }
  throw new FetchError(`it has no branch or tag ${ref}. Push it first, or give all 40 digits of a commit.`);
}

/** What the source's branch would be once `ref` is merged into it. */
export async function resolveMerge(
  http: Http,
  source: GitSource,
  credentials: Credentials,
  ref: string,
): Promise<Resolved> {
  const { pin: ours, label } = await resolveGit(http, source, credentials);
  const connection = new GitConnection(http, source.url, credentials);
  const objects = new CommitObjects(connection, ours);
  try {
    const theirs = await commitNamed(connection, ref);
    const base = theirs === ours ? ours : await objects.mergeBaseWith(theirs);
    if (!base)
      throw new FetchError(`${ref} and ${label} have no recent commit in common. Bring the branch up to date.`);
    return { pin: mergePin({ base, ours, theirs }), label: `${theirs} merged into ${label}` };
  } finally {
    objects.close();
  }
}
