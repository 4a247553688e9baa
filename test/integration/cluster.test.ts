import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import type { LocalCluster } from "../../infra/local/cluster.ts";
import { type Clusters, startClusters } from "../../infra/local/clusters.ts";
import { inParallel } from "../../shared/apply/attempt/attempt.ts";
import type { KubeApi, KubeRequest, KubeResponse } from "../../shared/kubernetes/api.ts";
import { BUILT_IN } from "../../shared/kubernetes/built-in.ts";
import { Cluster } from "../../shared/kubernetes/cluster.ts";
import { isNamespaceOrCrdTerminating, listOnHub, readFromHub, writeStatus } from "../../shared/kubernetes/hub.ts";
import { crowd } from "../support/crowd.ts";
import { eventually } from "../support/eventually.ts";
import { newCertificate, serveHttps } from "../support/loopback.ts";
import { configMap } from "../support/stage.ts";

let clusters: Clusters;
let server: LocalCluster;
beforeAll(async () => {
  clusters = await startClusters([{ name: "busy", flags: ["--goaway-chance=0.02"] }]);
  server = clusters.get("busy");
  await crowd(server, 1100);
});
afterAll(() => clusters?.stop());

const at = (name: string, namespace = "default") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  resource: "configmaps",
  namespace,
  name,
});

/** The real server, behind something that may answer in its place. */
const behind = (answer: (request: KubeRequest) => KubeResponse | undefined): KubeApi => ({
  request: async (request) => answer(request) ?? server.api.request(request),
  close: async () => {},
});

test("the kinds that need no discovery are as a real server lists them", async () => {
  for (const [id, resource] of BUILT_IN) {
    const [apiVersion] = id.split(" ");
    const { body } = await server.api.request({
      method: "GET",
      path: `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}`,
    });
    expect(body.resources).toContainEqual(expect.objectContaining(resource));
  }
});

const otherNotFound = (details: object) => ({ kind: "Status", reason: "NotFound", details });

describe.each<[string, KubeResponse]>([
  ["an HTML 404", { status: 404, body: "<h1>Not Found</h1>" }],
  ["a 404 in the API server's own words", { status: 404, body: "404 page not found\n" }],
  ["a Status about something else", { status: 404, body: otherNotFound({ name: "c-1" }) }],
  ["a Status about a namesake", { status: 404, body: otherNotFound({ name: "a", group: "proxy.example.test" }) }],
  ["a sign-in page", { status: 200, body: "<h1>Sign in</h1>" }],
  ["an empty object", { status: 200, body: {} }],
  ["another API's empty list", { status: 200, body: { items: [], resources: [], groups: [] } }],
])("a proxy that answers with %s", (_, lie) => {
  const api = behind(() => lie);
  const storage = { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", name: "a" };
  const name = { namespace: "default", name: "a", uid: "1" };

  test("proves no kind gone", async () => {
    const forOneGroup = behind(({ path }) => (path.startsWith("/apis/") ? lie : undefined));
    await expect(new Cluster(forOneGroup).discovery.locateAtAnyVersion(storage)).rejects.toThrow();
    await expect(new Cluster(api).discovery.locate(storage)).rejects.toThrow();
    await expect(new Cluster(api).discovery.locate({ ...at("a"), kind: "PodTemplate" })).rejects.toThrow();
  });

  test("proves no object gone, written or deleted", async () => {
    const cluster = new Cluster(api);
    await expect(cluster.read(at("a"))).rejects.toThrow();
    await expect(cluster.list([at("a")], {})).rejects.toThrow();
    await expect(cluster.remove(at("a"), { ...name, resourceVersion: "1" })).rejects.toThrow();
    await expect(cluster.apply(at("a"), configMap("a"))).rejects.toThrow();
  });

  test("proves nothing of the hub", async () => {
    await expect(readFromHub(api, "Bundle", name)).rejects.toThrow();
    await expect(listOnHub(api, "Spoke", "default")).rejects.toThrow();
    await expect(writeStatus(api, "Bundle", name, {})).rejects.toThrow();
    await expect(isNamespaceOrCrdTerminating(api, "default")).rejects.toThrow();
  });
});

test("the API server's own list of groups proves a kind gone, or finds its new version", async () => {
  const { discovery } = new Cluster(server.api);
  for (const apiVersion of ["gone.example.test/v1", "apps/v1", "v2"]) {
    expect(await discovery.locateAtAnyVersion({ apiVersion, kind: "Gone", name: "a" })).toBeUndefined();
  }
  const old = { apiVersion: "apps/v1beta1", kind: "Deployment", name: "a" };
  expect(await discovery.locateAtAnyVersion(old)).toMatchObject({ apiVersion: "apps/v1" });
});

describe("among other people's objects", () => {
  async function observe(names: string[]) {
    const requests: KubeRequest[] = [];
    const cluster = new Cluster(behind((request) => void requests.push(request)));
    const addresses = names.map((name) => at(name));
    const found = [...(await cluster.observe(addresses, undefined)).values()].map(({ name }) => name);
    const pages = requests.filter(({ query }) => query?.limit).length;
    return { found: found.sort(), pages, reads: requests.length - pages };
  }

  test("a few are found without listing the rest, and only they are kept", async () => {
    const { found, ...cost } = await observe(["crowd-0", "crowd-999", "new-1", "new-2"]);
    expect(cost).toEqual({ pages: 1, reads: 3 });
    expect(found).toEqual(["crowd-0", "crowd-999"]);
  });

  test("many are found by listing", async () => {
    const names = Array.from({ length: 200 }, (_, index) => `new-${index}`);
    expect(await observe([...names, "crowd-999"])).toEqual({ found: ["crowd-999"], pages: 3, reads: 0 });
  });
});

test("loses no write, large or small, to a server that sends GOAWAY", async () => {
  const cluster = new Cluster(server.api);
  let written = 0;
  await inParallel([...Array(300).keys()], async (index) => {
    const body = configMap("sent", { text: "x".repeat(index % 5 === 0 ? 300_000 : 10) });
    await cluster.apply(at("sent", "kube-public"), body, { isDryRun: true });
    written++;
  });
  expect(written).toBe(300);
});

test("names a webhook that hangs for as long as one may, and waits for it only once", async () => {
  const tls = newCertificate();
  let calls = 0;
  const webhook = await serveHttps(tls, () => calls++);
  onTestFinished(webhook.close);
  const configuration = {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "slow" },
    webhooks: [
      {
        name: "slow.example.test",
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        timeoutSeconds: 30,
        clientConfig: { url: webhook.url, caBundle: btoa(tls.cert) },
        rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["*"], resources: ["configmaps"] }],
      },
    ],
  };
  await server.kubectl(["apply", "-f", "-"], JSON.stringify(configuration));
  const cluster = new Cluster(server.api);
  const refusal = (name: string) => cluster.apply(at(name), configMap(name)).catch((error) => error);
  const named = { status: { message: expect.stringContaining("slow.example.test") } };
  const first = await eventually(async () => {
    const answer = await refusal("held");
    expect(answer).toBeInstanceOf(Error);
    return answer;
  });
  expect(first).toMatchObject(named);
  const callsSoFar = calls;
  expect(await refusal("next")).toMatchObject(named);
  expect(calls).toBe(callsSoFar);
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "free" } };
  await cluster.apply({ ...at("free"), kind: "Secret", resource: "secrets" }, secret);
});
