import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { crowd } from "../support/crowd.ts";
import { eventually } from "../support/eventually.ts";
import { faultyProxy } from "../support/faulty-proxy.ts";
import { sendJson } from "../support/loopback.ts";
import { caseFile, configMap, deployment, useStage } from "../support/stage.ts";

const stage = useStage({
  spokes: 2,
  accountConcurrency: 10,
  stack: { namespaces: { hashgate: { clusterArns: ["arn:aws:eks:*:*:cluster/*"] } } },
});
const { hub, until, deliver, put, rest } = stage;
const [one, two] = [stage.spoke(1), stage.spoke(2)];

let proxy: Awaited<ReturnType<typeof faultyProxy>>;
beforeAll(async () => {
  proxy = await faultyProxy(stage.fleet.cluster("spoke-1"), "hashgate");
  await crowd(stage.fleet.cluster("spoke-2"), 600);
  await hub.patch("secrets/spoke-1-kubeconfig", { stringData: { value: proxy.kubeconfig } });
  await rest();
});
afterEach(() => {
  proxy.fault = undefined;
});
afterAll(() => proxy.close());

const note = (name: string, v: string) => [configMap(name, { v })];
const noteOn = async (spoke: typeof one, name: string) => (await spoke.get(`configmaps/${name}`))?.data.v;
const rowOf = (name: string, spoke = "spoke-1") => stage.fleet.store.delivery({ namespace: "hashgate", name }, spoke);

/** Lets the next write land, and never gives its answer. */
function swallowAnswer() {
  proxy.fault = (request, response, pass) => {
    if (request.method === "PATCH")
      Object.assign(response, { writeHead: () => response, write: () => true, end: () => response });
    pass();
  };
}

it("prunes what a worker wrote just before it was killed", async () => {
  swallowAnswer();
  await put("fast", caseFile("fast-change/1.yaml"));
  await eventually(async () => expect(await one.get("configmaps/moth")).toBeDefined());
  await eventually(async () => expect((await rowOf("fast", "spoke-2").read()).contents.state).toBe("Applied"));
  expect(await stage.fleet.kill("deliver")).toBe(1);
  proxy.fault = undefined;

  await put("fast", caseFile("fast-change/2.yaml"));
  await until("fast", "Progressing", { revision: 2, spokes: { ready: 1 } });
  expect(await one.get("configmaps/moth")).toBeDefined();
  // The dead worker's lease would run out after three and a half minutes.
  await rowOf("fast").update((row) => ({ ...row, lease: { ...row.lease, untilMs: Date.now() } }));
  await until("fast", "UpToDate");
  expect([await one.get("configmaps/moth"), await two.get("configmaps/moth")]).toEqual([undefined, undefined]);
  expect(await one.get("configmaps/wasp")).toBeDefined();
});

it("replaces an execution that was killed", async () => {
  const { fleet } = stage;
  const waves = [{ name: "first", spokeSelector: { matchLabels: { first: "yes" } } }];
  await hub.patch("spokes/spoke-1", { metadata: { labels: { first: "yes" } } });
  await rest();
  const since = fleet.mark();
  proxy.fault = (_request, _response, pass) => {
    since.executions()[0].abort();
    pass();
  };
  await put("orphaned", note("orphaned", "1"), { rollout: { waves } });
  await eventually(async () => expect(await noteOn(one, "orphaned")).toBe("1"));
  await rest();
  expect(await noteOn(two, "orphaned")).toBeUndefined();
  await eventually(async () => {
    // A new execution counts as alive for its first ten seconds.
    await fleet.tick("sweep");
    await rest();
    expect(await noteOn(two, "orphaned")).toBe("1");
  });
  await until("orphaned", "UpToDate");
  expect(since.executions().map(({ status }) => status)[0]).toBe("ABORTED");
});

it("makes no more connections to an HTTP/1.1 spoke than it has requests under way", async () => {
  const before = proxy.connections();
  await deliver(
    "single",
    ["a", "b", "c"].map((name) => configMap(`single-${name}`)),
  );
  expect([1, 2, 3]).toContain(proxy.connections() - before);
});

describe("a spoke", () => {
  it("that hangs holds back no other, not even for the next change", async () => {
    await deliver("hang", note("hang", "1"));
    const hanging: (() => void)[] = [];
    proxy.fault = (_request, _response, pass) => hanging.push(pass);
    for (const v of ["2", "3"]) {
      await put("hang", note("hang", v));
      await eventually(async () => expect(await noteOn(two, "hang")).toBe(v));
    }
    expect([await noteOn(one, "hang"), (await rowOf("hang").read()).lastError]).toEqual(["1", undefined]);
    proxy.fault = undefined;
    for (const pass of hanging) pass();
    await until("hang", "UpToDate");
    expect(await noteOn(one, "hang")).toBe("3");
  });

  it("that resets a write gets it again, and is looked at once more later", async () => {
    let resets = 0;
    proxy.fault = (request, response, pass) =>
      request.method === "PATCH" && resets++ === 0 ? response.socket.destroy() : pass();
    await deliver("reset", note("reset", "1"));
    expect(await noteOn(one, "reset")).toBe("1");
    expect((await rowOf("reset").read()).lateWriteUntilMs).toBeGreaterThan(Date.now());
  });

  it("that answers 429 is asked again within the same delivery", async () => {
    let refusals = 0;
    proxy.fault = (request, response, pass) =>
      request.method === "PATCH" && refusals++ < 2 ? sendJson(response.setHeader("retry-after", "1"), {}, 429) : pass();
    const since = stage.fleet.mark();
    await deliver("busy", note("busy", "1"));
    expect([refusals, since.invocations("deliver").length]).toEqual([3, 1]);
  });
});

it("prunes an object although a proxy said for a while that its kind was gone", async () => {
  const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "leaving" } };
  await deliver("lied-to", [role, configMap("lied-to")]);
  proxy.fault = (request, response, pass) =>
    request.url.startsWith("/apis/") ? response.writeHead(404).end("<h1>Not Found</h1>") : pass();
  await put("lied-to", [configMap("lied-to")]);
  await rest();
  await until("lied-to", "Progressing", { failures: [{ spoke: "spoke-1", reason: "ServerError" }] });
  proxy.fault = undefined;
  await until("lied-to", "UpToDate");
  expect(await one.get("clusterroles/leaving")).toBeUndefined();
});

describe("credentials for two namespaces only", () => {
  const kubectl = (line: string) => two.kubectl(line.split(" "));
  const inEach = (name: string) => ["left", "right"].map((namespace) => configMap(name, undefined, { namespace }));
  beforeAll(async () => {
    await kubectl("create role identify -n kube-system --verb get --resource namespaces --resource-name kube-system");
    await kubectl("create rolebinding identify -n kube-system --role identify --user hashgate");
    for (const name of ["left", "right"]) {
      await kubectl(`create namespace ${name}`);
      await kubectl(`create role own -n ${name} --verb get,list,create,patch,delete --resource configmaps,deployments`);
      await kubectl(`create rolebinding own -n ${name} --role own --user hashgate`);
      await one.kubectl(["create", "namespace", name]);
    }
    await kubectl("delete clusterrolebinding hashgate");
    return () => kubectl("create clusterrolebinding hashgate --clusterrole cluster-admin --user hashgate");
  });

  it("are enough to deliver, check health, audit and prune", async () => {
    const webs = ["left", "right"].map((namespace) => ({ ...deployment("web"), metadata: { name: "web", namespace } }));
    await put("tenant", [...inEach("a"), ...inEach("b"), ...webs], { health: {} });
    await rest();
    expect((await rowOf("tenant", "spoke-2").read()).lastError).toBeUndefined();
    for (const spoke of [one, two]) {
      for (const namespace of ["left", "right"]) await spoke.report(`${namespace}:deployments/web`, true);
    }
    await until("tenant", "UpToDate");
    await deliver("tenant", inEach("a"), { maxPrune: 100 });
    expect([await two.get("left:configmaps/b"), await two.get("right:configmaps/b")]).toEqual([undefined, undefined]);
    await two.patch("right:configmaps/a", { data: { k: "edited" } });
    expect((await stage.fleet.cli(["audit"])).stdout).toMatch(/spoke-2.*right\/a/s);
    expect((await stage.json(["doctor", "--spoke", "spoke-2"])).code).toBe(0);
  });

  it("fail the doctor's check when a Bundle needs more, with the rights that they lack", async () => {
    await kubectl("create role reader -n default --verb get,list --resource configmaps");
    await kubectl("create rolebinding reader -n default --role reader --user hashgate");
    const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "wide" } };
    await put("wider", [...inEach("c"), configMap("c"), role]);
    await rest();
    const { code, data } = await stage.json(["doctor", "--spoke", "spoke-2"]);
    expect([code, data.checks.at(-1).message]).toEqual([
      1,
      "the credentials may not: get, list, create, patch, delete clusterroles.rbac.authorization.k8s.io; " +
        "create, patch, delete configmaps in default",
    ]);
  });
});

describe("a spoke on EKS", () => {
  const spec = async (access: object) => {
    await hub.patch("spokes/spoke-1", { spec: { eks: null, kubeconfig: null, ...access } });
    await rest();
  };
  afterAll(() => spec({ kubeconfig: { secretName: "spoke-1-kubeconfig" } }));

  it("is not blamed while EKS throttles us, and is described once for all functions", async () => {
    const { eks } = stage.fleet.runner;
    const { token } = stage.fleet.cluster("spoke-1").access("hashgate");
    proxy.fault = (request, _response, pass) => {
      request.headers.authorization = `Bearer ${token}`;
      pass();
    };
    eks.clusters.set("one", { endpoint: proxy.url, ca: proxy.ca });
    eks.callsPerSecond = 0;
    await spec({ eks: { name: "one", region: "us-east-1" } });
    const throttled = stage.fleet.mark();
    await put("throttled", note("throttled", "1"));
    await eventually(() => expect(throttled.invocations("deliver")[0]?.outcome).toBeDefined());
    expect((await hub.get("spokes/spoke-1")).status.conditions).toMatchObject([{ reason: "Answered" }]);
    expect((await rowOf("throttled").read())?.lastError).toBeUndefined();
    eks.callsPerSecond = 10;
    await until("throttled", "UpToDate");

    const since = stage.fleet.mark();
    expect((await stage.fleet.cli(["audit"])).code).toBe(0);
    await stage.control("doctor");
    expect(since.callCounts()).not.toHaveProperty("eks:DescribeCluster");
  });
});

it("loses nothing when PutEvents fails in part", async () => {
  stage.fleet.failEntries(2);
  await deliver("partial", note("partial", "1"));
  expect(stage.fleet.runner.bus.entriesToFail).toBe(0);
});

it("moves a poison message to the dead-letter queue, and is not held up by it", async () => {
  await stage.fleet.setVisibilityTimeout(1);
  await stage.fleet.enqueue("{not an event");
  await deliver("poison", note("poison", "1"));
  await eventually(async () => expect(await stage.fleet.deadLetterCount()).toBe(1));
});
