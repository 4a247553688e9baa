import pMap from "p-map";
import { type ChartSource, remoteFields, repositoryUrl } from "../../api/sources.ts";
import type { DownloadRequest, FetchFailure, Remote, Resolved } from "../../api/tools.ts";
import { SECOND_MS } from "../../api/units.ts";
import { ManifestError } from "../../manifest/error.ts";
import type { FetchDependency } from "../../manifest/tree/chart.ts";
import { type Files, packWithinLimit, type Tree } from "../../manifest/tree/tree.ts";
import { filesForAnySpoke, usedFiles } from "../../manifest/tree/used-files.ts";
import { isInRange } from "../../manifest/versions.ts";
import { ChartRepository } from "./chart-repository.ts";
import { resolveGit, withCommit } from "./git.ts";
import { FetchError, HostUnavailable, Http, isSameSite, type Reach } from "./http.ts";
import { Registry } from "./registry.ts";

const RESOLVE_MS = 15 * SECOND_MS;
const DOWNLOAD_MS = 45 * SECOND_MS;

function asFailure(error: unknown): FetchFailure {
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

async function withFiles<T>(
  http: Http,
  { source, credentials }: Remote,
  { pin }: Resolved,
  use: (files: Files) => Promise<T>,
): Promise<T> {
  if ("git" in source) return withCommit(http, source.git, credentials, pin, use);
  if ("oci" in source || isInRegistry(source.chart))
    return use(await new Registry(http, repositoryUrl(source), credentials).pull(pin));
  return use(await new ChartRepository(http, source.chart, credentials).pull(pin));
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
      return await withFiles(http, remote, await resolve(http, remote), (files) => usedFiles(files, ""));
    } catch (error) {
      if (!(error instanceof FetchError)) throw error;
      const message = `${what}: ${error.message}`;
      throw error instanceof HostUnavailable ? new HostUnavailable(message) : new FetchError(message);
    }
  };
}

/** Resolves each ref to its current commit or digest, without downloading any content. */
export function resolveAll(reach: Reach, remotes: Remote[], timeMs = RESOLVE_MS): Promise<(Resolved | FetchFailure)[]> {
  const resolveOne = async (remote: Remote): Promise<Resolved> =>
    resolve(Http.within(timeMs, reach, remote.credentials), remote);
  return pMap(remotes, (remote) => resolveOne(remote).catch(asFailure));
}

export async function download(
  reach: Reach,
  { remote, resolved, valuesFiles }: Omit<DownloadRequest, "namespace">,
): Promise<{ archive: string } | FetchFailure> {
  const { path = "" } = remoteFields(remote.source);
  try {
    const http = Http.within(DOWNLOAD_MS, reach, remote.credentials);
    const select = (files: Files): Promise<Tree> =>
      filesForAnySpoke(files, path, valuesFiles, dependencyFetcher(http, remote));
    const tree = await withFiles(http, remote, resolved, select);
    return { archive: packWithinLimit(tree, path || ".").toString("base64") };
  } catch (error) {
    return asFailure(error);
  }
}
