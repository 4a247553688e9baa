import { describe, expect, it } from "vitest";
import { makeKubeconfig } from "../../infra/local/kubeconfig.ts";
import { GENERATED } from "../simulation/chart-tools.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, secret, wave } from "../support/memory/manifests.ts";

const statusOf = (fleet: MemoryFleet) => fleet.setStatus("fleet", "SpokeSet");
const problemsOf = (fleet: MemoryFleet) => statusOf(fleet).problems?.map(({ message }) => message);

async function withClusters(...names: string[]) {
  const fleet = await MemoryFleet.with();
  for (const name of names) fleet.createEksCluster(name);
  await fleet.putSpokeSet();
  await fleet.push("app", [configMap("app", { v: "1" })]);
  return fleet;
}

describe("from EKS", () => {
  it("fills a cluster that has its tags once it is active, and copies only the tags that are named", async () => {
    const fleet = await MemoryFleet.with();
    const tags = { fleet: "main", domain: "a.example.test", owner: "anyone" };
    fleet.createEksCluster("prod-1", { tags, status: "CREATING" });
    fleet.createEksCluster("other");
    const eks = {
      regions: ["eu-west-1"],
      matchTags: { fleet: "main" },
      labelsFromTags: ["env"],
      valuesFromTags: ["domain"],
    };
    await fleet.putSpokeSet({ eks, labels: { cloud: "aws" }, values: { domain: "none", size: 1 } });
    await fleet.push("app", [configMap("app", { v: "${hashgate:spoke.values.domain}" })]);
    expect(statusOf(fleet)).toMatchObject({ spokes: 0, warnings: ["eu-west-1/prod-1 is waited for: it is CREATING"] });

    fleet.world.eks.clusters.get("eu-west-1/prod-1").status = "ACTIVE";
    await fleet.sweep();
    const { metadata, spec } = fleet.onHub("Spoke", "prod-1");
    expect(metadata.labels).toEqual({ env: "prod", cloud: "aws", "hashgate.dev/spoke-set": "fleet" });
    expect(spec).toEqual({
      eks: { name: "prod-1", region: "eu-west-1" },
      values: { domain: "a.example.test", size: 1 },
    });
    expect(fleet.values("app")).toEqual(["a.example.test", undefined]);
    expect(statusOf(fleet).state).toBe("Ready");
  });

  it("writes nothing for a poll that finds nothing new", async () => {
    const fleet = await withClusters("dev", "prod");
    const before = fleet.world.story.length;
    await fleet.sweep();
    const calls = fleet.world.story.slice(before);
    expect(calls.filter((line) => line.includes("list EKS"))).toHaveLength(2);
    expect(calls.filter((line) => /hub (?!GET)|(table|bucket) (put|remove)/.test(line))).toEqual([]);
  });

  it("keeps what people add, and takes away a label whose tag has gone", async () => {
    const fleet = await withClusters("dev");
    const { metadata, spec } = fleet.onHub("Spoke", "dev");
    fleet.put("Spoke", "dev", {
      metadata: { labels: { ...metadata.labels, ring: "canary" } },
      spec: { ...spec, paused: true, values: { a: 1 } },
    });
    fleet.world.eks.clusters.get("eu-west-1/dev").tags = {};
    await fleet.sweep();
    const after = fleet.onHub("Spoke", "dev");
    expect([Object.keys(after.metadata.labels).sort(), after.spec]).toEqual([
      ["hashgate.dev/spoke-set", "ring"],
      { ...spec, paused: true, values: { a: 1 } },
    ]);
  });

  it("names what cannot be used, and takes the rest", async () => {
    const fleet = await withClusters("twin");
    fleet.putSpoke("by-hand");
    fleet.createEksCluster("by-hand");
    fleet.world.eks.clusters.set("us-east-1/twin", {});
    fleet.createEksCluster("spaced", { tags: { env: "my team" } });
    fleet.createEksCluster("Mixed_Case", { tags: { env: "dev" } });
    await fleet.sweep();
    expect(problemsOf(fleet).sort()).toEqual([
      "eu-west-1/by-hand: the name by-hand is taken by a Spoke that this set did not make",
      "eu-west-1/spaced: env=my team is not a valid label",
      "us-east-1/twin: the name twin is taken by eu-west-1/twin",
    ]);
    expect(fleet.names("Spoke")).toEqual(["by-hand", "mixed-case", "twin"]);
    expect(fleet.onHub("Spoke", "by-hand").spec.eks).toBeUndefined();
  });

  it("forgets a cluster that goes, which then holds no rollout", async () => {
    const fleet = await withClusters("dev-1", "dev-2", "prod");
    fleet.world.down.add("dev-2");
    await fleet.push("app", [configMap("app", { v: "2" })], { rollout: { waves: [wave("dev"), wave("prod")] } });
    expect(fleet.status("app").reason).toBe("TooManyUnreachable");
    fleet.world.eks.clusters.get("eu-west-1/dev-2").status = "DELETING";
    await fleet.sweep();
    expect(fleet.status("app")).toMatchObject({ state: "Ready", spokes: { total: 2 } });
  });

  it("fills a cluster that is made again under its name, with secrets of its own", async () => {
    const fleet = await withClusters("dev");
    await fleet.pushChart("db", [secret("db", { password: GENERATED })]);
    const password = () => JSON.stringify(fleet.live("dev", "Secret", "db").data);
    const first = password();
    await fleet.wait(1000);
    fleet.createEksCluster("dev");
    await fleet.sweep();
    expect(fleet.values("app")).toEqual(["1"]);
    expect(password()).not.toBe(first);
  });

  it("fills a cluster that is made again, although the planner fails between the Spoke's row and its probe", async () => {
    const fleet = await withClusters("dev");
    await fleet.wait(1000);
    fleet.createEksCluster("dev");
    let reads = 0;
    const restore = fleet.failOnHub(
      ({ method, path }) => method === "GET" && path.endsWith("/spokes/dev") && ++reads > 1,
      500,
    );
    await fleet.sweep();
    expect(fleet.data("dev", "app")).toBeUndefined();
    restore();
    await fleet.sweep();
    expect(fleet.values("app")).toEqual(["1"]);
  });

  it("removes nothing while a listing fails, and still adds", async () => {
    const fleet = await withClusters("dev", "prod");
    fleet.world.eks.clusters.delete("eu-west-1/dev");
    fleet.world.eks.failing.add("us-east-1");
    fleet.createEksCluster("new");
    await fleet.sweep();
    expect(fleet.names("Spoke")).toEqual(["dev", "new", "prod"]);
    expect(statusOf(fleet)).toMatchObject({
      state: "Stalled",
      message: expect.stringContaining("us-east-1 of the stack's account could not be listed"),
    });
    fleet.world.eks.failing.clear();
    await fleet.sweep();
    expect(fleet.names("Spoke")).toEqual(["new", "prod"]);
  });

  it.each([
    ["all of two", 2, 2],
    ["six of ten", 10, 6],
  ])("waits for an approval before it removes %s", async (_, total, going) => {
    const names = Array.from({ length: total }, (_, index) => `dev-${index}`);
    const fleet = await withClusters(...names);
    for (const name of names.slice(0, going)) fleet.world.eks.clusters.delete(`eu-west-1/${name}`);
    await fleet.sweep();
    expect(statusOf(fleet)).toMatchObject({ reason: "AwaitingApproval", spokes: total });
    await fleet.command({ action: "approveSet", kind: "SpokeSet", name: "fleet" });
    expect(fleet.names("Spoke")).toHaveLength(total - going);
  });
});

describe("from Argo CD", () => {
  const TOKEN = "a-planted-token";
  const EKS_HOST = "https://ABC.gr7.eu-west-1.eks.amazonaws.com";
  const ROLE = "arn:aws:iam::222222222222:role/argo";

  async function withSecret(server: string, config: object | string, metadata: object = {}) {
    const fleet = await MemoryFleet.with();
    const data = {
      name: btoa("Prod EU"),
      server: btoa(server),
      config: btoa(typeof config === "string" ? config : JSON.stringify(config)),
    };
    const labels = {
      "argocd.argoproj.io/secret-type": "cluster",
      "app.kubernetes.io/instance": "clusters",
      env: "prod",
    };
    fleet.put("Secret", "cluster-1", { metadata: { labels, ...metadata }, data });
    await fleet.putSpokeSet({ argoCD: {} });
    return fleet;
  }

  it("takes labels and annotations, and no copy of the credentials among them", async () => {
    const annotations = {
      domain: "eu.example.test",
      "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify({ stringData: { config: TOKEN } }),
    };
    const fleet = await withSecret("https://prod.invalid", { bearerToken: TOKEN }, { annotations });
    fleet.buildCluster("prod");
    await fleet.push("app", [configMap("app", { v: "${hashgate:spoke.name} ${hashgate:spoke.values.domain}" })]);
    expect(fleet.values("app")).toEqual(["prod-eu eu.example.test"]);
    const spoke = fleet.onHub("Spoke", "prod-eu");
    expect(spoke.metadata.labels).toEqual({ env: "prod", cluster: "prod-eu", "hashgate.dev/spoke-set": "fleet" });
    expect(JSON.stringify(spoke)).not.toContain(TOKEN);
  });

  it.each([
    ["awsAuthConfig", EKS_HOST, { awsAuthConfig: { clusterName: "eu", roleARN: ROLE } }, ROLE],
    [
      "argocd-k8s-auth",
      EKS_HOST,
      {
        execProviderConfig: { command: "argocd-k8s-auth", args: ["aws", "--cluster-name", "eu", `--role-arn=${ROLE}`] },
      },
      ROLE,
    ],
    ["an ARN", "arn:aws:eks:eu-west-1:111111111111:cluster/eu", "", undefined],
  ])("makes an EKS Spoke of %s", async (_, server, config, roleArn) => {
    const fleet = await withSecret(server, config);
    expect(fleet.onHub("Spoke", "prod-eu").spec).toEqual({ eks: { name: "eu", region: "eu-west-1", roleArn } });
  });

  it.each([
    ["an exec plugin", "https://prod.invalid", { execProviderConfig: { command: "gcloud" } }, "exec is refused"],
    [
      "unverified TLS",
      "https://prod.invalid",
      { bearerToken: TOKEN, tlsClientConfig: { insecure: true } },
      "TLS is always verified",
    ],
    ["the hub's own address", "https://kubernetes.default.svc", {}, "only inside the hub"],
    ["a config that is not JSON", "https://prod.invalid", `{${TOKEN}`, "not the JSON"],
    [
      "a cluster that the namespace was not given",
      EKS_HOST,
      { awsAuthConfig: { clusterName: "foreign" } },
      "not given",
    ],
  ])("names %s", async (_, server, config, message) => {
    const fleet = await withSecret(server, config);
    expect(problemsOf(fleet)).toEqual([expect.stringContaining(message)]);
    expect([fleet.names("Spoke"), fleet.names("Secret")]).toEqual([[], ["cluster-1"]]);
    expect(JSON.stringify(statusOf(fleet))).not.toContain(TOKEN);
  });
});

it("follows Cluster API's kubeconfig, and deletes the copy with the Spoke", async () => {
  const fleet = await MemoryFleet.with();
  const putKubeconfig = (name: string, token: string) => {
    const value = btoa(makeKubeconfig([{ name, server: `https://${name}.invalid`, ca: "CA", token }]));
    fleet.put("Secret", `${name}-kubeconfig`, {
      metadata: { labels: { "cluster.x-k8s.io/cluster-name": name } },
      data: { value },
    });
    return value;
  };
  for (const [name, status] of Object.entries({ a: "True", b: "True", starting: "False" })) {
    fleet.put("Cluster", name, { status: { conditions: [{ type: "ControlPlaneInitialized", status }] } });
    putKubeconfig(name, "first");
  }
  await fleet.putSpokeSet({ clusterAPI: {} });
  expect(fleet.names("Spoke")).toEqual(["a", "b"]);

  const renewed = putKubeconfig("a", "second");
  fleet.remove("Cluster", "b");
  await fleet.sweep();
  expect(fleet.onHub("Secret", "a-discovered-kubeconfig").data.value).toBe(renewed);
  expect([fleet.names("Spoke"), fleet.onHub("Secret", "b-discovered-kubeconfig")]).toEqual([["a"], undefined]);
});

describe("on doubt", () => {
  it("asks before it deletes all of its Spokes, though another cluster is listed", async () => {
    const fleet = await withClusters("dev", "prod");
    fleet.world.eks.clusters.clear();
    fleet.createEksCluster("other", { status: "CREATING" });
    await fleet.sweep();
    expect([fleet.names("Spoke"), statusOf(fleet).reason]).toEqual([["dev", "prod"], "AwaitingApproval"]);
  });

  it("goes on with other clusters while the hub refuses to delete one Spoke, and says so", async () => {
    const fleet = await withClusters("dev", "prod");
    fleet.failOnHub(({ method }) => method === "DELETE", 403);
    fleet.world.eks.clusters.delete("eu-west-1/dev");
    fleet.createEksCluster("new");
    await fleet.sweep();
    expect(fleet.names("Spoke")).toEqual(["dev", "new", "prod"]);
    expect(problemsOf(fleet)).toEqual([expect.stringContaining("Spoke/dev is to be deleted")]);
  });

  it("is stalled while the hub cannot list Cluster API's clusters", async () => {
    const fleet = await MemoryFleet.with();
    fleet.failOnHub(({ path }) => path.includes("cluster.x-k8s.io"), 500);
    await fleet.putSpokeSet({ clusterAPI: {} });
    expect(statusOf(fleet)).toMatchObject({ state: "Stalled", message: expect.stringContaining("answered 500") });
  });
});
