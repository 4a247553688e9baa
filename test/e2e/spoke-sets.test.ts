import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, expect, it } from "vitest";
import { hubManifests } from "../../infra/hub/manifests.ts";
import { REGION } from "../../infra/local/aws/account.ts";
import { makeKubeconfig } from "../../infra/local/kubeconfig.ts";
import { LOOPBACK_URLS } from "../../shared/api/urls.ts";
import { eventually } from "../support/eventually.ts";
import { chartFiles, folderOf, serveGit, under } from "../support/hosts.ts";
import { newCertificate, sendJson, serveHttps } from "../support/loopback.ts";
import { bundleFile } from "../support/memory/manifests.ts";
import { blob, caseFile, useStage } from "../support/stage.ts";

// A cluster appears in each of the three sources, and nobody runs a command. One API server plays each in turn.

const ROLE = "arn:aws:iam::222222222222:role/hashgate";
const tls = newCertificate();
let hasAccessEntry = false;
const authenticator = await serveHttps(tls, async (request, response) => {
  const review = await json(request);
  const authenticated = hasAccessEntry && review.spec.token.startsWith("k8s-aws-v1.");
  sendJson(response, {
    ...review,
    status: { authenticated, user: { username: "hashgate", groups: ["system:masters"] } },
  });
});
const webhookFile = join(
  folderOf({ config: makeKubeconfig([{ name: "eks", server: authenticator.url, ca: tls.cert, token: "none" }]) }),
  "config",
);
const flags = [
  `--authentication-token-webhook-config-file=${webhookFile}`,
  "--authentication-token-webhook-cache-ttl=0s",
];

const stage = useStage({
  spokes: [{ name: "cluster", isRegistered: false, flags }],
  stack: {
    namespaces: {
      hashgate: { urls: LOOPBACK_URLS, roleArns: [ROLE], clusterArns: ["arn:aws:eks:*:222222222222:cluster/*"] },
    },
  },
  keepsBundles: true,
});
const { hub } = stage;
const cluster = stage.spoke("cluster");
const access = () => stage.fleet.cluster("cluster").access();
const applyOnHub = (...items: object[]) =>
  hub.kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
const spokeSet = (name: string, spec: object) => ({
  ...bundleFile(name, spec, { namespace: "hashgate" }),
  kind: "SpokeSet",
});
const secretIn = (name: string, labels: object, stringData: object) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace: "clusters", labels },
  stringData,
});
const spokeNames = async () => (await hub.get("spokes")).items.map(({ metadata }) => metadata.name);

let git: Awaited<ReturnType<typeof serveGit>>;
beforeAll(async () => {
  git = await serveGit();
  const repository = git.repository("ops.git");
  const template = JSON.stringify(blob("{{ .Values.cluster }}", { size: "{{ .Values.size }}" }));
  const valuesFiles = ["../../clusters/${hashgate:spoke.name}.yaml"];
  repository.commit({
    "apps/operator/crd.yaml": caseFile("blob-crd.yaml"),
    ...under("apps/app", chartFiles("app", "1.0.0", { "blob.yaml": template })),
    "bundles/app.yaml": bundleFile("app", { after: ["operator"], helm: { valuesFiles } }),
    ...Object.fromEntries(
      ["argo", "capi", "eks"].map((name) => [`clusters/${name}.yaml`, { cluster: name, size: `for-${name}` }]),
    ),
  });
  const defaults = {
    spokeSelector: {},
    rollout: { waves: [{ name: "dev", optional: true, spokeSelector: { matchLabels: { env: "dev" } } }] },
  };
  const discovery = hubManifests({
    namespaces: ["hashgate"],
    discover: ["clusters"],
    busName: "hashgate",
    region: REGION,
    forwarderCode: "",
  });
  await applyOnHub(
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "clusters" } },
    ...discovery.filter(({ metadata }) => metadata.namespace === "clusters"),
    {
      ...bundleFile(
        "platform",
        { git: { url: repository.url, path: "bundles" }, folders: "apps/*", defaults },
        { namespace: "hashgate" },
      ),
      kind: "BundleSet",
    },
  );
});
afterAll(() => Promise.all([git.close(), authenticator.close()]));

async function expectFilled(name: string) {
  await eventually(async () => expect((await cluster.get(`blobs/${name}`))?.spec).toEqual({ size: `for-${name}` }));
  await stage.until("app", "UpToDate", { spokes: { total: 1, ready: 1 } });
}

it("fills a cluster of Argo CD's, and keeps it through an empty listing", async () => {
  await applyOnHub(spokeSet("argo", { argoCD: { namespace: "clusters" } }));
  await eventually(async () => expect((await hub.get("spokesets/argo")).status?.spokes).toBe(0));
  const { server, ca, token } = access();
  const config = JSON.stringify({ bearerToken: token, tlsClientConfig: { caData: btoa(ca) } });
  await applyOnHub(
    secretIn("cluster-1", { "argocd.argoproj.io/secret-type": "cluster" }, { name: "argo", server, config }),
  );
  await expectFilled("argo");
  expect(JSON.stringify(await hub.get("spokes/argo"))).not.toContain(token);

  await hub.remove("clusters:secrets/cluster-1");
  await hub.kubectl([
    "-n",
    "hashgate",
    "wait",
    "--for=jsonpath={.status.conditions[0].reason}=AwaitingApproval",
    "spokeset/argo",
  ]);
  expect(await spokeNames()).toEqual(["argo"]);
  expect(await stage.fleet.cli(["approve", "spokeset/argo"])).toMatchObject({
    code: 0,
    stdout: "approved deleting Spoke/argo\n",
  });
  expect([await spokeNames(), await hub.get("secrets/argo-discovered-kubeconfig")]).toEqual([[], undefined]);
});

it("fills a cluster of Cluster API's once its control plane is up, and forgets it when it is deleted", async () => {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const names = { kind: "Cluster", plural: "clusters" };
  const spec = {
    group: "cluster.x-k8s.io",
    scope: "Namespaced",
    names,
    versions: [{ name: "v1beta2", served: true, storage: true, schema }],
  };
  await applyOnHub({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "clusters.cluster.x-k8s.io" },
    spec,
  });
  const metadata = { name: "capi", namespace: "clusters", finalizers: ["cluster.cluster.x-k8s.io"] };
  const object = { apiVersion: "cluster.x-k8s.io/v1beta2", kind: "Cluster", metadata };
  await eventually(() => applyOnHub(object));
  await applyOnHub(
    secretIn("capi-kubeconfig", { "cluster.x-k8s.io/cluster-name": "capi" }, { value: makeKubeconfig([access()]) }),
    spokeSet("capi", { clusterAPI: { namespace: "clusters" } }),
  );
  await eventually(async () =>
    expect((await hub.get("spokesets/capi")).status?.warnings).toEqual([expect.stringContaining("not initialized")]),
  );
  await applyOnHub({ ...object, status: { initialization: { controlPlaneInitialized: true } } });
  await expectFilled("capi");

  await hub.kubectl(["-n", "clusters", "delete", "cluster", "capi", "--wait=false"]);
  await eventually(async () => expect(await spokeNames()).toEqual([]));
});

it("fills a cluster of another account's EKS, past paging and throttling, once it has an access entry", async () => {
  const { eks, roles } = stage.fleet.runner;
  const { server: endpoint, ca } = access();
  const place = { account: "222222222222", endpoint, ca };
  for (let index = 0; index < 101; index++) eks.clusters.set(`a-${index}`, { ...place, region: "eu-west-1" });
  eks.clusters.set("eks", { ...place, region: "eu-west-1", tags: { fleet: "main" } });
  await applyOnHub(
    spokeSet("eks", { eks: { regions: ["eu-west-1", REGION], roleArns: [ROLE], matchTags: { fleet: "main" } } }),
  );
  await eventually(async () =>
    expect((await hub.get("spokesets/eks")).status?.problems?.[0].message).toMatch(
      /could not be listed in full: .*AccessDenied/,
    ),
  );

  roles.set(ROLE, {
    statements: [{ Effect: "Allow", Action: ["eks:ListClusters", "eks:DescribeCluster"], Resource: ["*"] }],
  });
  await stage.fleet.tick("sweep");
  for (let index = 0; index < 101; index++) eks.clusters.delete(`a-${index}`);
  await eventually(async () =>
    expect((await hub.get("spokes/eks"))?.status?.conditions[0].reason).toBe("Unauthorized"),
  );
  const { data } = await stage.json(["doctor", "--spoke", "eks"]);
  expect(JSON.stringify(data)).toContain(
    `create-access-entry --region eu-west-1 --cluster-name eks --principal-arn ${ROLE}`,
  );

  hasAccessEntry = true;
  await stage.fleet.tick("sweep");
  await expectFilled("eks");
});
