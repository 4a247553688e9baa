import { remoteFields } from "../../api/sources.ts";
import type { Remote } from "../../api/tools.ts";
import { isSameSite } from "../../api/urls.ts";
import { ManifestError } from "../../manifest/error.ts";
import type { FetchDependency } from "../../manifest/tree/chart.ts";
import type { Tree } from "../../manifest/tree/tree.ts";
import { isInRange } from "../../manifest/versions.ts";
import { rethrowAbout } from "./errors.ts";

/** A dependency gets the source's credentials only if it is on the source's own host. */
export function dependencyFetcher(parent: Remote, pullChart: (chart: Remote) => Promise<Tree>): FetchDependency {
  return async ({ name, version, repository }, locked) => {
    const what = `the chart's dependency ${JSON.stringify(name.slice(0, 100))}`;
    if (locked && (locked.repository !== repository || (version && !isInRange(locked.version, version))))
      throw new ManifestError(`${what}: the lock file does not fit Chart.yaml. Run \`helm dependency update\`.`);
    const isOwnHost = isSameSite(repository, remoteFields(parent.source).url);
    const chart = {
      source: { chart: { url: repository, name, version: (locked?.version ?? version) || undefined } },
      credentials: isOwnHost && !parent.credentials?.githubAppID ? parent.credentials : undefined,
    };
    return pullChart(chart).catch((error: unknown) => rethrowAbout(what, error));
  };
}
