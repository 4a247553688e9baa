import type { GitSource } from "../../../api/sources.ts";
import type { Resolved } from "../../../api/tools.ts";
import type { Credentials } from "../credentials.ts";
import { FetchError } from "../errors.ts";
import type { Http } from "../http.ts";
import { highestVersion } from "../versions.ts";
import { GitConnection } from "./connection.ts";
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
