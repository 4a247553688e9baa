import pMap from "p-map";
import {
  type ChartSource,
  type GitSource,
  hostOf,
  type RemoteSource,
  remoteFields,
  repositoryUrl,
} from "../../api/sources.ts";
import type { Downloaded, DownloadRequest, FetchFailure, Remote, Resolved } from "../../api/tools.ts";
import { SECOND_MS } from "../../api/units.ts";
import { ManifestError } from "../../manifest/error.ts";
import type { FetchDependency } from "../../manifest/tree/chart.ts";
import { type Files, packWithinLimit } from "../../manifest/tree/tree.ts";
import { filesForAnySpoke, usedFiles } from "../../manifest/tree/used-files.ts";
import { isInRange } from "../../manifest/versions.ts";
import { ChartRepository } from "./chart-repository.ts";
import type { Credentials } from "./credentials.ts";
import { FetchError, HostHangs, HostUnavailable, rethrowAbout } from "./errors.ts";
import { Commit } from "./git/commit.ts";
import { GitConnection } from "./git/connection.ts";
import { resolveGit } from "./git/refs.ts";
import { Http, isSameSite, type Reach } from "./http.ts";
import { Registry } from "./registry.ts";

const RESOLVE_MS = 15 * SECOND_MS;
const DOWNLOAD_MS = 45 * SECOND_MS;
/** GitHub allows 100 requests at once, and a poll makes up to four calls of this function at a time. */
const REFS_AT_ONCE_PER_HOST = 20;

function asFailure(error: unknown): FetchFailure {
  if (error instanceof HostHangs) return { error: error.message, isTransient: true, hasTimedOut: true };
  if (error instanceof HostUnavailable) return { error: error.message, isTransient: true };
  if (error instanceof FetchError) return { error: error.message };
  if (error instanceof ManifestError) return { error: error.message, isInvalid: true };
  // A bad response fails only its own ref. The error's message is left out, since it may quote credentials.
  const { code, name } = error as NodeJS.ErrnoException;
  return { error: `what the host sent could not be read (${code ?? name}). Check the url.` };
}

const isInRegistry = ({ url }: ChartSource): boolean => url.startsWith("oci:");

async function resolve(http: Http, { source, credentials }: Remote): Promise<Resolved> {
  if ("git" in source) return resolveGit(http, source.git, credentials);
  if ("oci" in source) return new Registry(http, source.oci.url, credentials).resolve(source.oci);
  const { version = "*" } = source.chart;
  return isInRegistry(source.chart)
    ? new Registry(http, repositoryUrl(source), credentials).resolve({ version })
    : new ChartRepository(http, source.chart, credentials).resolve(version);
}

/** For a source that comes as one archive. */
function pull(
  http: Http,
  source: Exclude<RemoteSource, { git: GitSource }>,
  credentials: Credentials,
  pin: string,
): Promise<Files> {
  return "oci" in source || isInRegistry(source.chart)
    ? new Registry(http, repositoryUrl(source), credentials).pull(pin)
    : new ChartRepository(http, source.chart, credentials).pull(pin);
}

/** A dependency gets the source's credentials only if it is on the source's own host. */
function dependencyFetcher(http: Http, parent: Remote): FetchDependency {
  return async ({ name, version, repository }, locked) => {
    const what = `the chart's dependency ${JSON.stringify(name.slice(0, 100))}`;
    const isOwnHost = isSameSite(repository, remoteFields(parent.source).url);
    const remote = {
      source: { chart: { url: repository, name, version: (locked?.version ?? version) || undefined } },
      credentials: isOwnHost && !parent.credentials?.githubAppID ? parent.credentials : undefined,
    };
    try {
      if (locked && (locked.repository !== repository || (version && !isInRange(locked.version, version))))
        throw new ManifestError(`${what}: the lock file does not fit Chart.yaml. Run \`helm dependency update\`.`);
      const { pin } = await resolve(http, remote);
      return await usedFiles(await pull(http, remote.source, remote.credentials, pin), "");
    } catch (error) {
      return rethrowAbout(what, error);
    }
  };
}

/** Resolves each ref to its current commit or digest, without downloading any content. */
export async function resolveAll(
  reach: Reach,
  remotes: Remote[],
  timeMs = RESOLVE_MS,
): Promise<(Resolved | FetchFailure)[]> {
  const deadlineMs = Date.now() + timeMs;
  const answers = new Map<Remote, Resolved | FetchFailure>();
  const resolveOne = async (remote: Remote): Promise<Resolved> =>
    resolve(Http.within(timeMs, reach, remote.credentials, deadlineMs), remote);
  const record = async (remote: Remote): Promise<unknown> =>
    answers.set(remote, await resolveOne(remote).catch(asFailure));
  const byHost = Map.groupBy(remotes, ({ source }) => hostOf(source));
  await pMap(byHost.values(), (ofHost) => pMap(ofHost, record, { concurrency: REFS_AT_ONCE_PER_HOST }));
  return remotes.map((remote) => answers.get(remote) as Resolved | FetchFailure);
}

export async function download(
  reach: Reach,
  { remote, resolved: { pin }, selection, usedBefore }: Omit<DownloadRequest, "namespace">,
): Promise<Downloaded> {
  const { source, credentials } = remote;
  let commit: Commit | undefined;
  try {
    const http = Http.within(DOWNLOAD_MS, reach, credentials);
    const pack = async (files: Files): Promise<string> => {
      const tree = await filesForAnySpoke(files, selection, dependencyFetcher(http, remote));
      return packWithinLimit(tree, selection.path || ".").toString("base64");
    };
    if (!("git" in source)) return { archive: await pack(await pull(http, source, credentials, pin)) };
    commit = new Commit(new GitConnection(http, source.git.url, credentials), pin);
    if (usedBefore && (await commit.hasSame(usedBefore))) return { isUnchanged: true };
    return { archive: await pack(commit.files), used: await commit.used() };
  } catch (error) {
    return asFailure(error);
  } finally {
    commit?.close();
  }
}
