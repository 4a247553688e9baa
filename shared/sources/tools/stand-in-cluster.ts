import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type Lookup, MAX_LOOKUPS } from "../../api/tools.ts";
import { type Json, type JsonObject, stringifyJson } from "../../json/json.ts";
import { lookupId } from "../../kubernetes/lookups.ts";

// An API server on loopback for one run of Helm. It knows only what the request says, so the renderer reaches no cluster.

export interface ClusterFacts {
  version: string;
  /** Such as `apps/v1` and `apps/v1/Deployment`. */
  apis: string[];
  find(lookup: Lookup): JsonObject[];
}

export interface StandInCluster {
  kubeconfig: string;
  /** In the order in which they were first made. There is one more than the limit if the chart passed it. */
  lookups: Map<string, Lookup>;
  /** The chart looked for something in an API that is not served. */
  hasMissedApi: boolean;
  close(): void;
}

const REQUEST_PATH =
  /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+)(?:\/([^/]+))?)?$/;

/** Helm takes a resource's name and scope from discovery alone. Whoever answers a lookup works out the real ones. */
const resourceFor = (kind: string): string => `${kind.toLowerCase()}-objects`;

function kindsByVersion(apis: string[]): Map<string, string[]> {
  const isKind = (api: string): boolean => /\/[A-Z][^/]*$/.test(api);
  const kinds = new Map(apis.filter((api) => !isKind(api)).map((apiVersion): [string, string[]] => [apiVersion, []]));
  for (const api of apis.filter(isKind)) {
    const slash = api.lastIndexOf("/");
    kinds.get(api.slice(0, slash))?.push(api.slice(slash + 1));
  }
  return kinds;
}

function groupList(apiVersions: string[]): JsonObject {
  const byGroup = Map.groupBy(
    apiVersions.filter((apiVersion) => apiVersion.includes("/")),
    (apiVersion) => apiVersion.slice(0, apiVersion.indexOf("/")),
  );
  const groups = [...byGroup].map(([name, members]) => {
    const versions = members.map((groupVersion) => ({ groupVersion, version: groupVersion.slice(name.length + 1) }));
    return { name, versions, preferredVersion: versions[0] ?? null };
  });
  return { apiVersion: "v1", kind: "APIGroupList", groups };
}

export async function serveStandInCluster({ version, apis, find }: ClusterFacts): Promise<StandInCluster> {
  const kinds = kindsByVersion(apis);
  const [, major = "", minor = ""] = /^v?(\d+)\.(\d+)/.exec(version) ?? [];
  const fixed = new Map<string, Json>([
    ["/version", { major, minor, gitVersion: version }],
    ["/api", { kind: "APIVersions", versions: ["v1"] }],
    ["/apis", groupList([...kinds.keys()])],
  ]);

  /** Undefined for a 404. */
  function answerTo(path: string): Json | undefined {
    const [, core, named, namespace, resource, name] = REQUEST_PATH.exec(path) ?? [];
    const apiVersion = core ?? named ?? "";
    const served = kinds.get(apiVersion);
    if (!served) {
      standIn.hasMissedApi = true;
      return undefined;
    }
    if (!resource) {
      const resources = served.map((kind) => ({
        name: resourceFor(kind),
        kind,
        namespaced: true,
        verbs: ["get", "list"],
      }));
      return { apiVersion: "v1", kind: "APIResourceList", groupVersion: apiVersion, resources };
    }
    const kind = served.find((each) => resourceFor(each) === resource);
    if (!kind) return undefined;
    const lookup = {
      apiVersion,
      kind,
      namespace: namespace && decodeURIComponent(namespace),
      name: name && decodeURIComponent(name),
    };
    standIn.lookups.set(lookupId(lookup), lookup);
    const items = find(lookup);
    return name ? items[0] : { apiVersion, kind: `${kind}List`, metadata: {}, items };
  }

  const server = createServer((request, response) => {
    const [path = ""] = (request.url ?? "").split("?");
    const isRefused = standIn.lookups.size > MAX_LOOKUPS;
    const body = isRefused ? undefined : (fixed.get(path) ?? answerTo(path));
    const [code, reason] = isRefused ? [403, "Forbidden"] : [404, "NotFound"];
    const failure = {
      apiVersion: "v1",
      kind: "Status",
      status: "Failure",
      code,
      reason,
      message: "the cluster does not serve this API",
    };
    response.writeHead(body === undefined ? code : 200, { "content-type": "application/json" });
    response.end(stringifyJson(body ?? failure));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const standIn: StandInCluster = {
    kubeconfig: JSON.stringify({
      clusters: [{ name: "spoke", cluster: { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}` } }],
      contexts: [{ name: "spoke", context: { cluster: "spoke" } }],
      "current-context": "spoke",
    }),
    lookups: new Map(),
    hasMissedApi: false,
    close: () => server.close().closeAllConnections(),
  };
  return standIn;
}
