import pMap from "p-map";
import {
  type ChartSource,
  type GitSource,
  hostOf,
  type RemoteSource,
  remoteFields,
  repositoryUrl,
} from "../../api/sources.ts";
import type {
  DefinitionFiles,
  Downloaded,
  DownloadRequest,
  EarlierDownload,
  FetchFailure,
  FetchRequestTo,
  Remote,
  Resolved,
} from "../../api/tools.ts";
import { SECOND_MS } from "../../api/units.ts";
import { ManifestError } from "../../manifest/error.ts";
import type { FetchDependency } from "../../manifest/tree/chart.ts";
import { collectDefinitionFiles } from "../../manifest/tree/definition-files.ts";
import { followingLinks } from "../../manifest/tree/links.ts";
import { givesSameFiles } from "../../manifest/tree/same-files.ts";
import { type Files, packWithinLimit } from "../../manifest/tree/tree.ts";
import { filesForAnySpoke, usedFiles } from "../../manifest/tree/used-files.ts";
import { hasSameParts, trackingUse } from "../../manifest/tree/used-parts.ts";
import { dependencyFetcher } from "./chart-dependencies.ts";
import { ChartRepository } from "./chart-repository.ts";
import type { Credentials } from "./credentials.ts";
import { FetchError, HostHangs, HostUnavailable } from "./errors.ts";
import { Commit } from "./git/commit.ts";
import { GitConnection } from "./git/connection.ts";
import { resolveGit, resolveMerge } from "./git/refs.ts";
import { Http, type Reach } from "./http.ts";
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

function dependenciesOf(http: Http, parent: Remote): FetchDependency {
  return dependencyFetcher(parent, async (chart) => {
    const { pin } = await resolve(http, chart);
    return usedFiles(await pull(http, chart.source as { chart: ChartSource }, chart.credentials, pin), "");
  });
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

type Request<Action> = Omit<FetchRequestTo<Action>, "namespace">;

export async function resolveMerged(
  reach: Reach,
  { remote: { source, credentials }, ref }: Request<"merge">,
): Promise<Resolved | FetchFailure> {
  if (!("git" in source)) return { error: "only a Git source has branches to merge." };
  try {
    return await resolveMerge(Http.within(DOWNLOAD_MS, reach, credentials), source.git, credentials, ref);
  } catch (error) {
    return asFailure(error);
  }
}

/** Gives the work a Git source's commit, and closes it. */
async function inCommit<T>(
  reach: Reach,
  { remote: { source, credentials }, resolved }: Pick<DownloadRequest, "remote" | "resolved">,
  work: (commit: Commit, http: Http) => Promise<T>,
): Promise<T | FetchFailure> {
  let commit: Commit | undefined;
  try {
    const http = Http.within(DOWNLOAD_MS, reach, credentials);
    commit = new Commit(new GitConnection(http, remoteFields(source).url, credentials), resolved.pin);
    return await work(commit, http);
  } catch (error) {
    return asFailure(error);
  } finally {
    commit?.close();
  }
}

export async function download(reach: Reach, request: Request<"download">): Promise<Downloaded> {
  const { remote, resolved, selection, usedBefore } = request;
  const { source, credentials } = remote;
  const pack = async (files: Files, http: Http): Promise<{ archive: string }> => {
    const tree = await filesForAnySpoke(files, selection, dependenciesOf(http, remote));
    return { archive: packWithinLimit(tree, selection.path || ".").toString("base64") };
  };
  if ("git" in source) {
    return inCommit(reach, request, async (commit, http): Promise<Downloaded> => {
      const { top } = commit;
      if (usedBefore && (await hasSameParts(top, usedBefore))) return { isUnchanged: true };
      const { files, used } = trackingUse(top);
      const result = await pack(files, http).catch(asFailure);
      return "error" in result && !result.isInvalid
        ? result
        : { ...result, used: await used(), note: await commit.note() };
    });
  }
  try {
    const http = Http.within(DOWNLOAD_MS, reach, credentials);
    return await pack(await pull(http, source, credentials, resolved.pin), http);
  } catch (error) {
    return asFailure(error);
  }
}

export function downloadDefinitions(
  reach: Reach,
  request: Request<"definitions">,
): Promise<DefinitionFiles | FetchFailure> {
  return inCommit(reach, request, async (commit) => ({
    ...(await collectDefinitionFiles(followingLinks(commit.top), request.places)),
    note: await commit.note(),
  }));
}

/** Files are fetched only where the trees differ, since the difference may be in a file that the source leaves out. */
export function compareDownloads(reach: Reach, request: Request<"compare">): Promise<boolean[] | FetchFailure> {
  return inCommit(reach, request, ({ top }, http) => {
    const isSame = async (earlier: EarlierDownload): Promise<boolean> =>
      (await hasSameParts(top, earlier.used)) ||
      givesSameFiles(followingLinks(top), earlier, dependenciesOf(http, request.remote)).catch((error: unknown) => {
        // One chart's dependency must not stop the others. Its Bundle then tries for itself, and says what is wrong.
        if (error instanceof FetchError && !http.signal.aborted) return false;
        throw error;
      });
    return pMap(request.downloads, isSame, { concurrency: 1 });
  });
}
