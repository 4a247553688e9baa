import { describe, expect, it } from "vitest";
import { eventually } from "../support/eventually.ts";
import { caseFile, configMap, deployment, secret, targetsOf, useStage, WITHOUT_HEALTH } from "../support/stage.ts";

const stage = useStage({ spokes: 1 });
const { until, deliver, put, rest } = stage;
const spoke = stage.spoke(1);

const RECREATE = { "hashgate.dev/on-immutable-change": "recreate" };

/** Most cases name their Deployment `web`. Here it gets the case's name. */
const step = (name: string, file: number | string) =>
  String(caseFile(`${name}/${file}.yaml`)).replace("{name: web", `{name: ${name}`);
const get = async (object: string) =>
  JSON.parse(await spoke.kubectl(["get", object, "-o", "json", "--show-managed-fields"]));
const podOf = async (name: string) => (await spoke.get(`deployments/${name}`)).spec.template.spec;
const why = async (name: string) => (await stage.fleet.cli(["why", name, "--spoke", "spoke-1"])).stdout;

async function install(crd: string) {
  await spoke.kubectl(["apply", "-f", "-"], crd);
  await spoke.kubectl(["wait", "--for=condition=Established", "-f", "-"], crd);
}

async function failureOf(name: string, objects: object[] | string, spec = {}) {
  await put(name, objects, spec);
  return (await until(name, "SpokesFailed")).failures[0];
}

describe("leftovers", () => {
  it("are cleared in place, and others' fields stay", async () => {
    const name = "recreate-strategy";
    await deliver(name, step(name, 1));
    const { metadata } = await spoke.patch(`deployments/${name}`, { spec: { replicas: 5 } }, "autoscaler");
    await deliver(name, step(name, 2));
    expect(await why(name)).toMatch(/configured Deployment.*\n +cleared \/spec\/strategy\/rollingUpdate\n\n/);
    for (const number of [3, 4]) await deliver(name, step(name, number));
    const live = await spoke.get(`deployments/${name}`);
    expect([live.metadata.uid, live.spec.replicas, live.spec.strategy]).toEqual([
      metadata.uid,
      5,
      { type: "Recreate" },
    ]);
    expect(live.metadata.managedFields.map(({ manager }) => manager).sort()).toEqual(["autoscaler", "hashgate"]);
  });

  it("of a hand edit give way to a correction, and to the next push", async () => {
    const name = "hand-switched-volume";
    const value = { name: "v", configMap: { name: "c" } };
    const edit = () =>
      spoke.patch(`deployments/${name}`, [{ op: "replace", path: "/spec/template/spec/volumes/0", value }]);
    const volumes = [{ name: "v", emptyDir: {} }];
    await deliver(name, step(name, 1), { drift: "Correct" });
    await edit();
    await stage.fleet.cli(["audit"]);
    await eventually(async () => expect((await podOf(name)).volumes).toEqual(volumes));
    await rest();
    await edit();
    await deliver(name, step(name, 2));
    expect(await podOf(name)).toMatchObject({ volumes, containers: [{ image: expect.stringMatching(/:2$/) }] });
  });

  it("of another manager go with the block that they are in", async () => {
    const crd = "customresourcedefinitions/lamps.cd.example.test";
    const caBundle = btoa(stage.fleet.cluster("spoke-1").access().ca);
    await deliver("conversion", step("conversion-dropped", 1));
    await spoke.patch(crd, { spec: { conversion: { webhook: { clientConfig: { caBundle } } } } }, "injector");
    await deliver("conversion", step("conversion-dropped", 2));
    expect((await spoke.get(crd)).spec.conversion).toEqual({ strategy: "None" });
  });

  it("stay if they are ignored, and then nothing is made again", async () => {
    const spec = { ignoreFields: [{ target: {}, paths: ["/spec/strategy/rollingUpdate"] }] };
    const app = (strategy: object) => ({
      ...deployment("ignoring", "app", { strategy }),
      metadata: { name: "ignoring", annotations: RECREATE },
    });
    await deliver("ignoring", [app({})], spec);
    expect(await failureOf("ignoring", [app({ type: "Recreate" })], spec)).toMatchObject({ reason: "Rejected" });
  });
});

describe("a custom resource", () => {
  const name = "version-bump-default";

  it("moves to a version with a new default", async () => {
    await install(step(name, "0-crd"));
    for (const number of [1, 2, 3]) await deliver(name, step(name, number));
    expect((await get("lamps.vb.example.test/l")).spec).toEqual({ a: "x", policy: "allow" });
  });

  it("loses a dropped field although the version that it was applied in is gone", async () => {
    const crd = step(name, "0-crd").replaceAll("vb.", "gone.");
    const lamps = (version: string, spec: object) =>
      ["quiet", "busy"].map((lamp) => ({
        apiVersion: `gone.example.test/${version}`,
        kind: "Lamp",
        metadata: { name: lamp },
        spec,
      }));
    await install(crd);
    await deliver("gone", lamps("v1beta1", { a: "x" }));
    await install(crd.replace(/.*name: v1beta1.*\n/, ""));
    // Anyone's write now wipes the object's managedFields.
    let count = 0;
    await eventually(async () => {
      await spoke.kubectl(["label", "--overwrite", "lamps.gone.example.test/busy", `seen=${count++}`]);
      expect((await get("lamps.gone.example.test/busy")).metadata.managedFields).toBeUndefined();
    });
    await deliver("gone", lamps("v1beta3", {}));
    const { items } = await get("lamps.gone.example.test");
    expect(items.map(({ spec }) => spec)).toEqual([{ policy: "deny" }, { policy: "deny" }]);
    expect(items[0].metadata.labels).toHaveProperty("seen");
  });
});

describe("what kubectl apply takes", () => {
  it("is delivered without its nulls, and adopted from kubectl", async () => {
    await install(step("null-in-cr", "0-crd"));
    const builtIn = step("null-builtin", 1);
    await spoke.kubectl(["apply", "-f", "-"], builtIn.replace("{name: null-builtin", "{name: adopted").split("---")[0]);
    const adopted = builtIn.replace("{name: null-builtin", "{name: adopted").split("---")[0];
    const others = [builtIn, adopted, JSON.stringify(secret("nulls", { gone: null, k: "v" }))];
    for (const number of [1, 2]) await deliver("nulls", [step("null-in-cr", number), ...others].join("\n---\n"));
    expect((await get("kettles/k")).spec).toEqual({ size: 2 });
    expect(await podOf("null-builtin")).toEqual(await podOf("adopted"));
    expect((await podOf("null-builtin")).containers[0].resources.limits).toEqual({ memory: "64Mi" });
    expect((await spoke.get("configmaps/c")).data).toEqual({ k: "v" });
    expect((await spoke.get("secrets/nulls")).data).toEqual({ k: btoa("v") });
  });

  it("is delivered with its repeated keys, and audited", async () => {
    const name = "duplicate-env";
    const { warnings } = await deliver(name, step(name, 1));
    expect(warnings).toEqual([
      expect.stringContaining("in env, items 1 and 2"),
      expect.stringContaining("in ports, items 1 and 2"),
    ]);
    expect((await podOf("twin")).containers[0].ports.map((port) => port.name)).toEqual(["http", "metrics"]);
    await deliver(name, step(name, 1).replace("mine", "ours"));
    expect((await podOf(name)).containers[0].env.map(({ value }) => value)).toEqual(["chart-default", "ours"]);
    await spoke.kubectl(["set", "image", "deployment/twin", "main=other"]);
    const { data } = await stage.json(["audit"]);
    expect(JSON.stringify(data).match(/"id":.*?\]\/image"\]/g)).toEqual([
      expect.stringMatching(/^"id":"Deployment.apps\/default\/twin"/),
    ]);
  });

  it("counts identical copies as one", async () => {
    const pushed = await stage.fleet.cli(["push", "twice", "-f", "-", "--all", "--wait"], {
      stdin: step("identical-twice", 1),
    });
    expect(pushed).toMatchObject({ code: 0, stdout: expect.stringContaining("(3 objects)") });
  });
});

describe("a value that the server keeps", () => {
  it("is removed", async () => {
    const name = "service-account-removed";
    for (const number of [1, 2]) await deliver(name, step(name, number));
    expect(JSON.stringify(await podOf(name))).not.toContain("powerful");
    expect(await why(name)).toContain("cleared /spec/template/spec/serviceAccountName");
  });

  it("is Immutable if it cannot change, on every try, until the object may be made again", async () => {
    const service = (spec: object, annotations = {}) => [
      {
        apiVersion: "v1",
        kind: "Service",
        metadata: { name: "headless", annotations },
        spec: { ports: [{ port: 80 }], ...spec },
      },
    ];
    await deliver("headless", service({ clusterIP: "None" }));
    expect(await failureOf("headless", service({}))).toMatchObject({
      reason: "Immutable",
      message: expect.stringContaining("/spec/clusterIP"),
    });
    expect(await failureOf("headless", service({}, { a: "b" }))).toMatchObject({ reason: "Immutable" });
    await deliver("headless", service({}, RECREATE));
    expect((await spoke.get("services/headless")).spec.clusterIP).not.toBe("None");
  });
});

describe("immutability", () => {
  it("is known in any words", async () => {
    const name = "recreate-wordings";
    await install(step(name, "0-crd"));
    const uids = async () =>
      (await spoke.kubectl(["get", "-f", "-", "-o", "jsonpath={..metadata.uid}"], `---\n${step(name, 1)}`)).split(" ");
    await deliver(name, step(name, 1));
    const before = await uids();
    await deliver(name, step(name, 2));
    expect(new Set([...before, ...(await uids())]).size).toBe(18);
  });

  it("is not a port that is taken, a mistake behind one's own port, or a policy against updates", async () => {
    const service = (name: string, nodePort: number, spec = {}) => ({
      apiVersion: "v1",
      kind: "Service",
      metadata: { name, annotations: RECREATE },
      spec: { type: "NodePort", ports: [{ port: 80, nodePort }], ...spec },
    });
    const frozen = (k: string) => configMap("policed", { k }, { annotations: RECREATE });
    const objects = [service("holder", 31001), service("taker", 31002), service("mistaken", 31003), frozen("1")];
    await deliver("mistakes", objects);
    const policy = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name: "freeze" } };
    const resourceRules = [
      {
        apiGroups: [""],
        apiVersions: ["v1"],
        operations: ["UPDATE"],
        resources: ["configmaps"],
        resourceNames: ["policed"],
      },
    ];
    await spoke.kubectl(
      ["apply", "-f", "-"],
      JSON.stringify({
        ...policy,
        kind: "ValidatingAdmissionPolicy",
        spec: {
          matchConstraints: { resourceRules },
          validations: [{ expression: "false", message: "it is immutable" }],
        },
      }) +
        JSON.stringify({
          ...policy,
          kind: "ValidatingAdmissionPolicyBinding",
          spec: { policyName: "freeze", validationActions: ["Deny"] },
        }),
    );
    await eventually(() => expect(spoke.patch("configmaps/policed", { data: { k: "1" } })).rejects.toThrow("freeze"));
    const since = stage.fleet.mark();
    const edited = [
      objects[0],
      service("taker", 31001),
      service("mistaken", 31003, { sessionAffinity: "Sticky" }),
      frozen("2"),
    ];
    expect(await failureOf("mistakes", edited)).toMatchObject({ reason: "Rejected" });
    const { data } = await stage.json(["why", "mistakes", "--spoke", "spoke-1"]);
    for (const cause of ["already allocated", "sessionAffinity", "'freeze'"])
      expect(data.deliveries[0].message).toContain(cause);
    expect(targetsOf(await since.writes("spoke-1")).filter((write) => write.startsWith("delete"))).toEqual([]);
  });
});

it("makes one request for an ordinary edit, whatever it adds or removes", async () => {
  const app = (image: string, container: object) => [deployment("ordinary", image, {}, container)];
  const requestsFor = async (objects: object[]) => {
    await rest();
    const since = stage.fleet.mark();
    await deliver("ordinary", objects);
    return targetsOf(await since.requests("spoke-1")).filter(
      (request) => request.includes("deployments/") && !request.startsWith("list"),
    );
  };
  await deliver("ordinary", app("app:1", { env: [{ name: "A", value: "1" }], resources: { limits: { cpu: "1" } } }));
  expect(await requestsFor(app("app:2", { args: ["a"] }))).toEqual(["patch deployments/ordinary"]);
});

it("warns in diff and push of what will surprise", async () => {
  const encoded = { ...secret("encoded", {}), data: { url: btoa("db://${hashgate:spoke.name}") } };
  const spec = {
    images: [{ name: "registry.example.test/absent", newTag: "2" }],
    patches: [{ target: { kind: "Deployment" }, mergePatch: { spec: { strategy: { $patch: "delete" } } } }],
    paused: true,
  };
  await stage.fleet.cli(["push", "stoat", "-f", "-", ...WITHOUT_HEALTH, "--wait"], { stdin: step("replicas", 1) });
  await stage.hub.patch("bundles/stoat", { spec });
  await until("stoat", "Paused");
  const stdin = `${step("replicas", 2)}\n---\n${JSON.stringify(encoded)}`;
  const diff = await stage.fleet.cli(["diff", "stoat", "-f", "-", "-o", "markdown"], { stdin });
  const push = await stage.fleet.cli(["push", "stoat", "-f", "-"], { stdin });
  for (const text of [diff.stdout, diff.stderr, push.stderr]) {
    expect(text).toMatch(/inside base64.*images\[0\] matches no.*patches\[0\] has \$patch.*drops to 1.*ignoreFields/s);
  }
});
