import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { API_VERSION } from "../../shared/api/names.ts";
import type { Json } from "../../shared/json/json.ts";
import type { KubeApi, KubeRequest } from "../../shared/kubernetes/api.ts";
import { bundlePath } from "../bundles.ts";
import { customResourceDefinitions } from "../hub/crds.ts";
import { hubManifests } from "../hub/manifests.ts";
import { REGION } from "./aws/account.ts";
import type { LocalCluster } from "./cluster.ts";

/** The user that the functions sign in as, on the hub and on every spoke. */
export const FUNCTIONS_USER = "hashgate";

/** The body of a successful answer. */
export async function expectOk<T = Json>(api: KubeApi, request: KubeRequest): Promise<T> {
  const { status, body } = await api.request(request);
  if (status >= 300) throw new Error(`${request.method} ${request.path} gave ${status}: ${JSON.stringify(body)}`);
  return body as T;
}

/** Does what `hashgate install | kubectl apply -f -` does, and waits until the kinds are served. */
export async function installHub(hub: LocalCluster, namespaces: string[], busName: string): Promise<void> {
  const forwarderCode = readFileSync(bundlePath("forwarder"), "utf8");
  const items = hubManifests({ namespaces, teams: namespaces.slice(1), busName, region: REGION, forwarderCode });
  // Otherwise kubectl would have the new API server build its OpenAPI documents, which takes seconds.
  const flags = ["--server-side", "--validate=false"];
  await hub.kubectl(["apply", ...flags, "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  await kindsServed(hub);
}

/** `kubectl wait` would fail at once on a CRD that has no conditions yet. */
export async function kindsServed(hub: LocalCluster): Promise<void> {
  for (let attempt = 0; attempt < 300; attempt++) {
    const { body } = await hub.api.request({ method: "GET", path: `/apis/${API_VERSION}` });
    const served = (body as { resources?: { name: string }[] }).resources?.map(({ name }) => name) ?? [];
    if (served.filter((name) => !name.includes("/")).length === customResourceDefinitions().length) return;
    await sleep(100);
  }
  throw new Error(`The hub does not serve ${API_VERSION} after 30 s.`);
}

/** Lets the functions into the cluster, and makes its Secret and its Spoke on the hub. */
export async function registerSpoke(
  hub: LocalCluster,
  spoke: LocalCluster,
  namespace: string,
  labels: Record<string, string>,
): Promise<void> {
  const create = (cluster: LocalCluster, path: string, body: Json): Promise<Json> =>
    expectOk(cluster.api, { method: "POST", path, body });
  const secretName = `${spoke.name}-kubeconfig`;
  await create(spoke, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
    metadata: { name: FUNCTIONS_USER },
    roleRef: { kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ kind: "User", name: FUNCTIONS_USER }],
  });
  await create(hub, `/api/v1/namespaces/${namespace}/secrets`, {
    metadata: { name: secretName },
    stringData: { value: spoke.kubeconfig(FUNCTIONS_USER) },
  });
  await create(hub, `/apis/${API_VERSION}/namespaces/${namespace}/spokes`, {
    apiVersion: API_VERSION,
    kind: "Spoke",
    metadata: { name: spoke.name, labels },
    spec: { kubeconfig: { secretName } },
  });
}
