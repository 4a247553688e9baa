import fs from "node:fs";
import * as git from "isomorphic-git";
import type { GitSource } from "../../api/sources.ts";
import type { Resolved } from "../../api/tools.ts";
import { urlRefusal } from "../../api/urls.ts";
import { ManifestError } from "../../manifest/error.ts";
import { MIB } from "../../manifest/limits.ts";
import { type Entry, followingLinks, unreadableEntry } from "../../manifest/tree/links.ts";
import { type Files, MAX_FILES, pathIn, tooManyFiles } from "../../manifest/tree/tree.ts";
import { scratchFolder } from "../scratch.ts";
import { type Credentials, gitAuthorization } from "./credentials.ts";
import { expectOk, FetchError, type Http } from "./http.ts";
import { highestVersion } from "./versions.ts";

/** One commit, without its history. Indexing takes about five times as much memory. */
const MAX_PACK_BYTES = 128 * MIB;
const LINK_MODE = "120000";

/** Git's own server fails on a doubled slash. */
const rootOf = ({ url }: GitSource): string => url.replace(/(?<!\/)\/+$/, "");

async function connect(http: Http, { url }: GitSource, credentials: Credentials): Promise<git.HttpClient> {
  // Check the URL before signing in, because signing in sends a request too.
  const refusal = urlRefusal(url, http.reach.namespace, http.reach.urls);
  if (refusal) throw new FetchError(refusal);
  const value = await gitAuthorization(http, credentials, new URL(url));
  const authorization = value === undefined ? undefined : { origin: new URL(url).origin, value };
  return {
    async request({ url: address, method, headers, body }) {
      const sent = body && Buffer.concat(await Array.fromAsync(body));
      const request = { method, headers, body: sent, authorization, maxBytes: MAX_PACK_BYTES };
      const response = expectOk(await http.send(address, request), "the repository");
      async function* received(): AsyncIterableIterator<Uint8Array> {
        yield response.body;
      }
      return {
        url: address,
        statusCode: response.status,
        statusMessage: "OK",
        headers: { "content-type": response.headers["content-type"] ?? "" },
        body: received(),
      };
    },
  };
}

/** The library's own messages quote what the server sent. */
function asFetchError(error: unknown): never {
  if (error instanceof FetchError) throw error;
  const { code = "unknown" } = error as { code?: string };
  throw new FetchError(`it is not a Git repository, or the commit is missing (${code}). Check the url.`);
}

export async function resolveGit(http: Http, source: GitSource, credentials: Credentials): Promise<Resolved> {
  const { branch, tag, version, commit } = source;
  if (commit) return { pin: commit, label: commit };
  const prefix = branch ? `refs/heads/${branch}` : tag || version ? `refs/tags/${tag ?? ""}` : "HEAD";
  const client = await connect(http, source, credentials);
  const refs = await git
    .listServerRefs({ http: client, url: rootOf(source), prefix, protocolVersion: 2, peelTags: true })
    .catch(asFetchError);
  const tags = refs.map(({ ref }) => ref.slice(prefix.length));
  const name = version ? prefix + highestVersion(tags, version) : prefix;
  const found = refs.find(({ ref }) => ref === name);
  if (!found) throw new FetchError(`it has no such ${tag ? "tag" : "branch"}. Restore it, or name another.`);
  return { pin: found.oid, label: `${name.replace(/^refs\/\w+\//, "")}@${found.peeled ?? found.oid}` };
}

const submoduleFault = (path: string): ManifestError =>
  new ManifestError(
    `${path}: this is a Git submodule, which is not fetched. Make its repository a source of its own, or commit its files here.`,
  );

/** Fetches one commit and passes its files to `use`. Nothing is checked out. */
export async function withCommit<T>(
  http: Http,
  source: GitSource,
  credentials: Credentials,
  commit: string,
  use: (files: Files) => Promise<T>,
): Promise<T> {
  const client = await connect(http, source, credentials);
  const repository = { fs, gitdir: scratchFolder("git"), cache: {} };
  const entries = new Map<string, Entry>();
  let count = 0;
  async function entriesOf(oid: string, folder: string): Promise<git.TreeObject> {
    try {
      return (await git.readTree({ ...repository, oid })).tree;
    } catch (error) {
      if (!(error instanceof git.Errors.UnsafeFilepathError)) asFetchError(error);
      const fault = new ManifestError(`${folder || "."}: a name in this folder cannot be read. Look for a backslash.`);
      if (!folder) throw fault;
      entries.set(folder, unreadableEntry(fault));
      return [];
    }
  }
  async function list(oid: string, folder: string): Promise<void> {
    for (const entry of await entriesOf(oid, folder)) {
      const path = pathIn(folder, entry.path);
      if (++count > 10 * MAX_FILES) throw tooManyFiles(path);
      if (entry.type === "tree") await list(entry.oid, path);
      if (entry.type === "commit") entries.set(path, unreadableEntry(submoduleFault(path)));
      if (entry.type !== "blob") continue;
      const load = async (): Promise<Buffer> =>
        Buffer.from((await git.readBlob({ ...repository, oid: entry.oid })).blob);
      entries.set(path, { isLink: entry.mode === LINK_MODE, load });
    }
  }
  try {
    await git.init({ ...repository, bare: true });
    await git.addRemote({ ...repository, remote: "origin", url: rootOf(source) });
    await git
      .fetch({ ...repository, http: client, ref: commit, remoteRef: commit, depth: 1, singleBranch: true })
      .catch(asFetchError);
    await list(commit, "");
    return await use(followingLinks(entries));
  } finally {
    fs.rmSync(repository.gitdir, { recursive: true, force: true });
  }
}
