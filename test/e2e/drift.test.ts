import { json } from "node:stream/consumers";
import { beforeAll, describe, expect, it } from "vitest";
import { readAuditReport } from "../../shared/report/audit-report.ts";
import { etcdOf, STORE_AS_JSON } from "../released/etcd.ts";
import { eventually } from "../support/eventually.ts";
import { newCertificate, sendJson, serveHttps } from "../support/loopback.ts";
import {
  blob,
  caseFile,
  configMap,
  deployment,
  secret,
  selfRemovingJob,
  targetsOf,
  useStage,
} from "../support/stage.ts";

const flags = [STORE_AS_JSON];
const stage = useStage({ spokes: [{ name: "spoke-1", flags }] });
const { hub, until, deliver, put, rest, control } = stage;
const spoke = stage.spoke(1);

async function audit() {
  await rest();
  const { auditId } = await control("audit");
  const [result] = await eventually(
    async () => (await readAuditReport(stage.fleet.store, auditId)) ?? Promise.reject(new Error("not ended")),
  );
  await rest();
  return result;
}

const service = (name: string) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name },
  spec: { ports: [{ port: 80 }] },
});
const account = (name: string) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } });

it("audits a clean spoke in four reads, with one Bundle or five, and writes no delivery's row", async () => {
  const shop = (name: string) => [deployment(name), service(name), account(name)];
  for (const count of [1, 5]) {
    const names = Array.from({ length: count }, (_, index) => `shop-${index}`);
    for (const name of names) await put(name, shop(name));
    for (const name of names) await until(name, "UpToDate");
    await rest();
    const since = stage.fleet.mark();
    expect(await stage.fleet.cli(["audit"])).toMatchObject({ code: 0 });
    const verbs = (await since.requests("spoke-1")).map(({ verb }) => verb);
    expect(verbs.sort()).toEqual(["get", "list", "list", "list"]);
    // The one write is the time at which the spoke was verified.
    expect(since.callCounts("audit")["dynamodb:PutItem"]).toBe(1);
  }
});

it("reports every kind of drift, and then corrects just that", async () => {
  const objects = [
    deployment("edited", "app:1", { replicas: 2 }),
    configMap("reduced", { a: "1", b: "2" }),
    secret("edited", { password: "right-password" }),
    ...["deleted", "recreated", "terminating", "untouched"].map((name) => configMap(name)),
  ];
  await deliver("all", objects);
  await spoke.kubectl(["set", "image", "deployment/edited", "main=app:2"]);
  await spoke.kubectl(["scale", "deployment/edited", "--replicas=5"]);
  await spoke.patch("configmaps/reduced", { data: { b: null } });
  await spoke.patch("secrets/edited", { stringData: { password: "wrong-password" } }, "intruder");
  await spoke.patch("configmaps/terminating", { metadata: { finalizers: ["example.test/hold"] } });
  for (const name of ["deleted", "recreated", "terminating"]) await spoke.remove(`configmaps/${name}`);
  await spoke.create("configmaps", configMap("recreated", { k: "other" }));

  let since = stage.fleet.mark();
  const { code, stdout } = await stage.fleet.cli(["audit"]);
  expect([code, stdout]).toEqual([1, expect.stringContaining("/data/password")]);
  expect(stdout).not.toMatch(/-password|LXBhc3N3b3Jk/);
  const { drifts } = await audit();
  expect(drifts.map(({ id, kind, fields, managers }) => [id, kind, fields, managers.sort()])).toEqual([
    ["ConfigMap/default/deleted", "Deleted", [], []],
    ["ConfigMap/default/recreated", "Recreated", [], ["by-hand"]],
    ["ConfigMap/default/reduced", "Edited", ["/data/b"], []],
    ["ConfigMap/default/terminating", "Terminating", [], []],
    [
      "Deployment.apps/default/edited",
      "Edited",
      ["/spec/replicas", "/spec/template/spec/containers/[name=main]/image"],
      ["kubectl", "kubectl-set"],
    ],
    ["Secret/default/edited", "Edited", ["/data/password"], ["intruder"]],
  ]);
  await until("all", "UpToDate", { spokes: { drifted: 1 }, failures: [{ spoke: "spoke-1", reason: "Drifted" }] });
  expect(await since.writes("spoke-1")).toEqual([]);
  expect(stage.fleet.logs("audit")).toContain('"DriftedObjects":6');

  await deliver("all", objects, { drift: "Correct" });
  since = stage.fleet.mark();
  expect((await audit()).outcome).toBe("Drifted");
  await spoke.patch("configmaps/terminating", { metadata: { finalizers: null } });
  await until("all", "UpToDate", { spokes: { drifted: 0 } });
  expect(targetsOf(await since.writes("spoke-1"))).not.toContain("patch configmaps/untouched");
  expect((await spoke.get("deployments/edited")).spec).toMatchObject({
    replicas: 2,
    template: { spec: { containers: [{ image: "app:1" }] } },
  });
  expect((await spoke.get("secrets/edited")).data.password).toBe(btoa("right-password"));
  expect((await spoke.get("configmaps/reduced")).data.b).toBe("2");
  for (const name of ["deleted", "recreated", "terminating"])
    expect((await spoke.get(`configmaps/${name}`)).data).toEqual({ k: "v" });
  expect((await audit()).outcome).toBe("Clean");
});

it("sees no drift in what servers and controllers add, or in what is ignored", async () => {
  const job = selfRemovingJob("done");
  const cases = ["quantities", "aggregated-role", "cabundle"].map((name) => caseFile(`${name}/1.yaml`));
  const objects = [deployment("busy", "app:1", { replicas: 2 }), configMap("left"), job].map((object) =>
    JSON.stringify(object),
  );
  const ignoreFields = [{ target: { kind: "Deployment" }, paths: ["/spec/replicas"] }];
  await deliver("calm", [...cases, ...objects].join("\n---\n"), { drift: "Correct", ignoreFields });

  const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
  await spoke.patch("clusterroles/finch", { rules }, "clusterrole-aggregation-controller");
  await spoke.patch("validatingwebhookconfigurations/lynx", [
    { op: "add", path: "/webhooks/0/clientConfig/caBundle", value: btoa("ca") },
  ]);
  await spoke.patch("deployments/busy", [
    { op: "add", path: "/spec/template/spec/containers/0/env", value: [{ name: "CONFIG_HASH", value: "1" }] },
  ]);
  await spoke.kubectl(["rollout", "restart", "deployment/busy"]);
  await spoke.patch("deployments/busy/scale", { spec: { replicas: 9 } }, "autoscaler");
  await spoke.report("deployments/busy", true);
  await spoke.patch("configmaps/left", {
    metadata: { annotations: { "hashgate.dev/ignore": "true" } },
    data: { k: "mine" },
  });
  await spoke.remove("jobs/done");

  const since = stage.fleet.mark();
  expect(await audit()).toMatchObject({ outcome: "Clean" });
  expect(await audit()).toMatchObject({ outcome: "Clean" });
  // The scaled Deployment needs one dry run, and is then known.
  expect(targetsOf((await since.requests("spoke-1")).filter(({ verb }) => verb === "patch"))).toEqual([
    "patch deployments/busy",
  ]);
  expect(await since.writes("spoke-1")).toEqual([]);
});

describe("what is added by hand", () => {
  const web = (image: string) => [deployment("web", image, {}, { env: [{ name: "MODE", value: "safe" }] })];
  const podSpec = async () => (await spoke.get("deployments/web")).spec.template.spec;
  const addToWeb = (spec: object) =>
    spoke.kubectl(["patch", "deployment/web", "-p", JSON.stringify({ spec: { template: { spec } } })]);
  const INTRUSION = {
    hostNetwork: true,
    containers: [
      { name: "debug", image: "busybox:1", securityContext: { privileged: true } },
      { name: "main", command: ["sleep", "1d"], env: [{ name: "NO_AUTH", value: "1" }] },
    ],
  };
  const POINTERS = [
    "containers/[name=debug]",
    "containers/[name=main]/command",
    "containers/[name=main]/env/[name=NO_AUTH]",
    "hostNetwork",
  ];

  it("is drift, stays so through a push, and goes with a correction or a forced backfill", async () => {
    await deliver("web", web("app:1"));
    const clean = await podSpec();
    await addToWeb(INTRUSION);
    const fields = POINTERS.map((pointer) => `/spec/template/spec/${pointer}`);
    expect((await audit()).drifts).toMatchObject([{ kind: "Added", fields, managers: ["kubectl-patch"] }]);
    expect((await deliver("web", web("app:2"))).spokes.drifted).toBe(1);

    await deliver("web", web("app:1"), { drift: "Correct" });
    await audit();
    expect(await podSpec()).toEqual(clean);
    expect((await until("web", "UpToDate")).spokes.drifted).toBe(0);
    expect((await audit()).outcome).toBe("Clean");

    await addToWeb(INTRUSION);
    await stage.fleet.invoke("backfill", { force: true });
    await rest();
    expect(await podSpec()).toEqual(clean);
  });

  it("is only reported if it is older than the upgrade, whatever the same tool adds later", async () => {
    await deliver("old", [configMap("old")], { drift: "Correct" });
    await spoke.kubectl(["patch", "configmap/old", "-p", '{"data": {"old": "1"}}']);
    const live = await spoke.get("configmaps/old");
    for (const entry of live.metadata.managedFields) entry.time = "2020-01-01T00:00:00Z";
    await etcdOf(stage.fleet.dir).put("/spoke-1/configmaps/default/old", live);
    expect((await audit()).drifts).toMatchObject([
      { fields: ["/data/old"], advice: expect.stringContaining("--force") },
    ]);

    await spoke.kubectl(["patch", "configmap/old", "-p", '{"data": {"new": "1"}}']);
    await audit();
    await audit();
    expect((await spoke.get("configmaps/old")).data).toEqual({ k: "v", old: "1" });
    await stage.fleet.invoke("backfill", { force: true });
    await rest();
    expect((await spoke.get("configmaps/old")).data).toEqual({ k: "v" });
  });
});

it("sees that a spoke was restored from a backup, in a Secret too, and a later push brings that up to date", async () => {
  const objects = (version: string, note = "1") => [
    deployment("restored", `app:${version}`),
    secret("restored", { password: `password-${version}` }),
    configMap("restored", { note }),
  ];
  const password = async () => atob((await spoke.get("secrets/restored")).data.password);
  const etcd = etcdOf(stage.fleet.dir);
  await deliver("restored", objects("1"));
  const backup = (await etcd.entries()).filter(([key]) =>
    /^\/spoke-1\/(deployments|secrets)\/default\/restored$/.test(key),
  );
  const restore = async () => {
    // An empty patch is in the audit log, and so tells the check of promise 10 that a person has been at these objects.
    for (const object of ["deployments/restored", "secrets/restored"]) await spoke.patch(object, {});
    for (const [key, text] of backup) await etcd.put(key, JSON.parse(text));
  };
  await deliver("restored", objects("2"));
  expect((await audit()).outcome).toBe("Clean");

  await restore();
  expect((await audit()).drifts).toMatchObject([
    {
      kind: "Reverted",
      id: "Deployment.apps/default/restored",
      fields: ["/spec/template/spec/containers/[name=main]/image"],
    },
    { kind: "Reverted", id: "Secret/default/restored", fields: ["/data/password"] },
  ]);
  await deliver("restored", objects("2"), { drift: "Correct" });
  await audit();
  expect([await password(), (await audit()).outcome]).toEqual(["password-2", "Clean"]);

  await restore();
  await deliver("restored", objects("2", "2"));
  expect(await password()).toBe("password-2");
});

it("still sees a second edit of a field that was edited and put back", async () => {
  await deliver("again", [configMap("again")]);
  for (const [k, outcome] of [
    ["edited", "Drifted"],
    ["v", "Clean"],
    ["edited again", "Drifted"],
  ]) {
    await spoke.patch("configmaps/again", { data: { k } });
    expect((await audit()).outcome).toBe(outcome);
  }
});

it("does not take a hand edit for its own when it delivers something else", async () => {
  await deliver("launder", [configMap("launder"), configMap("neighbour", { v: "1" })]);
  await spoke.patch("configmaps/launder", { data: { k: "edited" } });
  await deliver("launder", [configMap("launder"), configMap("neighbour", { v: "2" })]);
  expect((await audit()).drifts).toMatchObject([{ id: "ConfigMap/default/launder" }]);
});

it("lets corrections die down against a rival, and names it with the way out", async () => {
  await deliver("fought", [deployment("fought", "app:1", { replicas: 2 })], { drift: "Correct" });
  const writes: number[] = [];
  for (let round = 0; round < 5; round++) {
    await spoke.patch("deployments/fought", { spec: { replicas: 6 } }, "rival-operator");
    const since = stage.fleet.mark();
    await audit();
    writes.push((await since.writes("spoke-1")).length);
  }
  expect(writes).toEqual([1, 1, 0, 0, 0]);
  const { failures } = await until("fought", "UpToDate", { spokes: { drifted: 1 } });
  expect(failures[0].message).toMatch(
    /rival-operator keeps undoing.*ignoreFields: \{target: \{kind: Deployment, name: fought\}, paths: \["\/spec\/replicas"\]\}/,
  );
});

it("goes on to other objects when one cannot be examined, and does not call the spoke verified", async () => {
  await deliver("first", [configMap("guarded")]);
  await deliver("second", [secret("open", { k: "v" })]);
  await spoke.patch("configmaps/guarded", { data: { k: "edited" } });
  await spoke.patch("secrets/open", { stringData: { k: "edited" } });
  const guard = String(caseFile("cabundle/1.yaml"))
    .replaceAll("lynx", "guard")
    .replace("Ignore", "Fail")
    .replace(
      /rules: .*/,
      'rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]',
    );
  await spoke.kubectl(["apply", "-f", "-"], guard);
  await eventually(() =>
    expect(spoke.patch("configmaps/guarded", { data: { other: String(Date.now()) } })).rejects.toThrow(),
  );
  expect(await audit()).toMatchObject({
    drifts: [{ id: "Secret/default/open" }],
    message: expect.stringContaining("guarded answered 500"),
  });
  await spoke.remove("validatingwebhookconfigurations/guard");
});

describe("what others rewrite", () => {
  const containerOf = async (name: string) => (await spoke.get(`deployments/${name}`)).spec.template.spec.containers[0];

  async function mark() {
    await rest();
    return stage.fleet.mark();
  }

  /** Does something, and expects that it made no execution and no request to a spoke. */
  async function expectQuiet(action: () => Promise<unknown>) {
    const since = await mark();
    await action();
    await rest();
    expect(since.executions()).toEqual([]);
    expect(await since.requestCounts()).toEqual([0]);
  }

  it("writes once although a webhook and the server rewrite the object, and a hand edit lasts until it really changes", async () => {
    const tls = newCertificate();
    let calls = 0;
    const webhook = await serveHttps(tls, async (request, response) => {
      const review = await json(request);
      const patch = [
        { op: "add", path: "/metadata/annotations/stamp", value: String(++calls) },
        { op: "replace", path: "/spec/template/spec/containers/0/env/0/value", value: "1073741824" },
      ];
      const answer = {
        uid: review.request.uid,
        allowed: true,
        patchType: "JSONPatch",
        patch: btoa(JSON.stringify(patch)),
      };
      sendJson(response, { apiVersion: review.apiVersion, kind: review.kind, response: answer });
    });
    const configuration = {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "MutatingWebhookConfiguration",
      metadata: { name: "rewriter" },
      webhooks: [
        {
          name: "rewriter.example.test",
          admissionReviewVersions: ["v1"],
          sideEffects: "None",
          clientConfig: { url: webhook.url, caBundle: btoa(tls.cert) },
          rules: [
            { apiGroups: ["apps"], apiVersions: ["v1"], operations: ["CREATE", "UPDATE"], resources: ["deployments"] },
          ],
        },
      ],
    };
    await spoke.kubectl(["apply", "-f", "-"], JSON.stringify(configuration));
    const cache = (image: string) =>
      deployment(
        "cache",
        image,
        { replicas: 2 },
        { env: [{ name: "HEAP", value: "1GiB" }], resources: { limits: { cpu: "2000m" } } },
      );
    await eventually(async () => {
      await spoke.kubectl(["apply", "--dry-run=server", "-f", "-"], JSON.stringify(cache("a")));
      expect(calls).toBeGreaterThan(0);
    });

    const since = await mark();
    await deliver("cache", [cache("a")], { drift: "Correct" });
    expect(await containerOf("cache")).toMatchObject({
      env: [{ value: "1073741824" }],
      resources: { limits: { cpu: "2" } },
    });
    await stage.fleet.tick("sweep");
    await audit();
    await deliver("cache", [cache("a"), configMap("cache")]);
    expect(targetsOf(await since.writes("spoke-1"))).toEqual(["patch configmaps/cache", "patch deployments/cache"]);

    await expectQuiet(() => spoke.patch("deployments/cache", { spec: { replicas: 9 } }));
    await deliver("cache", [cache("a"), configMap("cache", { k: "2" })]);
    expect((await spoke.get("deployments/cache")).spec.replicas).toBe(9);
    await deliver("cache", [cache("b"), configMap("cache", { k: "2" })]);
    expect((await spoke.get("deployments/cache")).spec.replicas).toBe(2);
    await spoke.kubectl(["delete", "mutatingwebhookconfiguration/rewriter"]);
    await webhook.close();
  });

  it("keeps ignored fields, which are sent on create, never reset, and no part of the hash", async () => {
    const paths = ["/spec/replicas", "/spec/template/spec/containers/[name=main]/resources"];
    const spec = { ignoreFields: [{ target: { kind: "Deployment" }, paths }] };
    const scaled = (image: string, replicas: number, cpu: string) => [
      deployment("scaled", image, { replicas }, { resources: { limits: { cpu } } }),
    ];
    await deliver("scaled", scaled("a", 3, "1"), spec);
    expect((await spoke.get("deployments/scaled")).spec.replicas).toBe(3);
    await spoke.patch("deployments/scaled/scale", { spec: { replicas: 7 } }, "autoscaler");
    await spoke.patch("deployments/scaled", [
      { op: "replace", path: "/spec/template/spec/containers/0/resources/limits/cpu", value: "4" },
    ]);
    await expectQuiet(() => deliver("scaled", scaled("a", 5, "2"), spec));

    const since = await mark();
    await deliver("scaled", scaled("b", 5, "2"), spec);
    expect(await since.writeCounts()).toEqual([1]);
    expect((await spoke.get("deployments/scaled")).spec.replicas).toBe(7);
    expect(await containerOf("scaled")).toMatchObject({ image: "b", resources: { limits: { cpu: "4" } } });
  });

  describe("a name that storage hangs on", () => {
    const generatedNames = [
      { target: { kind: "Blob" }, path: "/spec/nodeSets/0/name", basedOn: "/spec/nodeSets/0/claims" },
    ];
    const search = (name: string, claim: object, count = 1) =>
      blob("search", { nodeSets: [{ name, count, claims: [claim] }] });
    const nodeSet = async () => (await spoke.get("blobs/search")).spec.nodeSets[0];

    beforeAll(async () => {
      await spoke.kubectl(["apply", "-f", "-"], String(caseFile("blob-crd.yaml")));
      await spoke.kubectl(["wait", "--for=condition=Established", "crd/blobs.lab.example.test"]);
    });

    it("is kept, from adoption on, until what it is based on really differs", async () => {
      const live = { storage: "1024Mi", class: "fast", volumeMode: "Filesystem", selector: null };
      await spoke.create("blobs", search("data-oldhash", live));
      const spec = { generatedNames, adopt: "Always" };
      await deliver("search", [search("data-newhash", { storage: "1Gi", class: "fast" })], spec);
      await expectQuiet(() => deliver("search", [search("data", { storage: "1Gi", class: "fast" })], spec));
      await deliver("search", [search("data", { storage: "1Gi", class: "fast" }, 3)], spec);
      expect(await nodeSet()).toMatchObject({ name: "data-oldhash", count: 3 });

      await deliver("search", [search("data", { storage: "2Gi", class: "fast" }, 3)], spec);
      const { name } = await nodeSet();
      expect(name).toMatch(/^data-[0-9a-f]{6}$/);
      await stage.fleet.invoke("backfill", { force: true });
      await rest();
      expect((await nodeSet()).name).toBe(name);

      await deliver("search", [search("data", { storage: "2Gi" }, 3)], spec);
      expect((await nodeSet()).name).not.toBe(name);
    });

    it("survives stored hashes of another scheme, with nothing recreated, deleted or restarted", async () => {
      const { store } = stage.fleet;
      const bundle = { namespace: "hashgate", name: "upgrade" };
      const job = selfRemovingJob("migrate");
      await deliver(
        "upgrade",
        [deployment("upgrade"), secret("upgrade", { k: "v" }), job, search("data", { storage: "2Gi" }, 3)],
        {
          generatedNames,
          adopt: "Always",
        },
      );
      await rest();
      await spoke.remove("jobs/migrate");
      const before = { deployment: await spoke.get("deployments/upgrade"), name: (await nodeSet()).name };
      const other = { metadata: { annotations: { "hashgate.dev/hash": "v0:0" } } };
      for (const object of ["deployments/upgrade", "blobs/search"]) await spoke.patch(object, other);
      const row = await store.delivery(bundle, "spoke-1").read();
      const entries = (await store.inventory(row.contents.inventory.key)).map((entry) => ({
        ...entry,
        hash: entry.hash && "v0:0",
      }));
      const key = await store.putInventory(bundle, 1, entries);
      await store.delivery(bundle, "spoke-1").update(() => ({
        ...row,
        contents: { ...row.contents, hash: "v0:0", inventory: { ...row.contents.inventory, key } },
      }));
      await store.bundle(bundle).update((state) => ({
        ...state,
        fingerprint: "v0:0",
        hubContentHash: "v0:0",
        history: [{ ...state.history[0], hash: "v0:0" }],
      }));

      const since = stage.fleet.mark();
      await stage.fleet.invoke("backfill", {});
      await rest();
      await until("upgrade", "UpToDate", { revision: 1 });
      expect(targetsOf(await since.writes("spoke-1"))).toEqual([
        "patch blobs/search",
        "patch deployments/upgrade",
        "patch secrets/upgrade",
      ]);
      const { metadata, spec } = await spoke.get("deployments/upgrade");
      expect([metadata.uid, spec, (await nodeSet()).name]).toEqual([
        before.deployment.metadata.uid,
        before.deployment.spec,
        before.name,
      ]);
    });
  });
});

describe("with drift: Ignore", () => {
  it("does not look, but catches up an object that is no longer ignored", async () => {
    const objects = (v: string) => [configMap("resumed", { v }), deployment("unseen")];
    await deliver("blind", objects("1"), { drift: "Ignore" });
    await spoke.remove("deployments/unseen");
    const since = stage.fleet.mark();
    expect((await audit()).outcome).toBe("Clean");
    expect(targetsOf(await since.requests("spoke-1"))).toEqual(["get namespaces/kube-system"]);

    await spoke.patch("configmaps/resumed", { metadata: { annotations: { "hashgate.dev/ignore": "true" } } });
    await deliver("blind", objects("2"), { drift: "Ignore" });
    await spoke.patch("configmaps/resumed", { metadata: { annotations: { "hashgate.dev/ignore": null } } });
    await audit();
    expect((await spoke.get("configmaps/resumed")).data.v).toBe("2");
    expect((await until("blind", "UpToDate")).warnings).toBeUndefined();
  });

  it("never lets an offline cluster look fine, and fills a rebuilt one again", async () => {
    const { fleet } = stage;
    await deliver("rebuilt", [configMap("rebuilt")], { drift: "Ignore" });
    await fleet.cluster("spoke-1").stop();
    expect((await audit()).outcome).toBe("Unverified");
    await until("rebuilt", "SpokesUnreachable");
    expect((await hub.get("spokes/spoke-1")).status.conditions).toMatchObject([{ type: "Reachable", status: "False" }]);

    // The same address and credentials, with nothing stored.
    flags.push("--etcd-prefix=/rebuilt");
    await fleet.cluster("spoke-1").start();
    await spoke.kubectl(["create", "clusterrolebinding", "hashgate", "--clusterrole=cluster-admin", "--user=hashgate"]);
    expect(await spoke.get("configmaps/rebuilt")).toBeUndefined();
    expect(await fleet.cli(["audit"])).toMatchObject({ code: 1 });
    await until("rebuilt", "UpToDate");
    expect(await spoke.get("configmaps/rebuilt")).toBeDefined();
  });
});
