import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { type Clusters, startClusters } from "../../infra/local/clusters.ts";
import { checkHealth } from "../../shared/health/check.ts";
import { Cluster } from "../../shared/kubernetes/cluster.ts";
import { jobEnd } from "../released/manifests.ts";
import { renderOf } from "../support/bundle-content.ts";
import { engineFor } from "../support/engine.ts";
import { eventually } from "../support/eventually.ts";
import { annotated, job } from "../support/live.ts";
import { configMap, deployment, secret } from "../support/stage.ts";

// The apply engine by itself, on an API server without controllers. Each test has a namespace of its own.

let clusters: Clusters;
beforeAll(async () => {
  clusters = await startClusters(["spoke"]);
});
afterAll(() => clusters?.stop());

const RBAC = "rbac.authorization.k8s.io";
const STUCK = { finalizers: ["example.test/stuck"] };
const account = (name: string) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } });
const role = (kind: string, name: string, rules: object[] = [], more = {}) => ({
  apiVersion: `${RBAC}/v1`,
  kind,
  metadata: { name },
  rules,
  ...more,
});
const binding = (kind: string, name: string, roleRef: string, subject: object) => ({
  apiVersion: `${RBAC}/v1`,
  kind,
  metadata: { name },
  roleRef: { apiGroup: RBAC, kind: roleRef.split("/")[0], name: roleRef.split("/")[1] },
  subjects: [subject],
});
const service = (name: string, app: string) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name },
  spec: { selector: { app }, ports: [{ port: 80 }] },
});
const reading = (name: string) => ({ envFrom: [{ configMapRef: { name } }] });

function runningAs(workload, serviceAccountName: string) {
  workload.spec.template.spec.serviceAccountName = serviceAccountName;
  return workload;
}

async function inNamespace(namespace: string) {
  const spoke = clusters.get("spoke");
  const kubectl = (...args: string[]) => spoke.kubectl(["-n", namespace, ...args]);
  const placed = (objects) =>
    objects.map((each) =>
      each.kind.startsWith("Cluster") ? each : { ...each, metadata: { ...each.metadata, namespace } },
    );
  const create = (...items: object[]) =>
    spoke.kubectl(["create", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items: placed(items) }));
  await kubectl("create", "namespace", namespace);
  const engine = engineFor(spoke.api, namespace);
  const setStatus = (object: string, status: object) =>
    kubectl("patch", object, "--subresource=status", "--type=merge", "-p", JSON.stringify({ status }));
  return {
    kubectl,
    create,
    setStatus,
    placed,
    record: engine.record,
    visit: (objects: object[], options = {}) => engine.visit(placed(objects), options),
    get: async (object: string) => JSON.parse(await kubectl("get", object, "-o", "json")),
    account: (name: string) => ({ kind: "ServiceAccount", namespace, name }),
    endJob: (name: string, isComplete = true) => setStatus(`job/${name}`, jobEnd(isComplete).status),
    /** Makes a user who has these rights in the namespace, and no others. */
    async userWith(...rules: [verbs: string, resources: string][]) {
      const granted = rules.map(([verbs, resources]) => ({
        apiGroups: ["*"],
        verbs: verbs.split(" "),
        resources: resources.split(" "),
      }));
      await create(
        role("Role", "narrow", granted),
        binding("RoleBinding", "narrow", "Role/narrow", { kind: "User", name: namespace }),
      );
      await eventually(() =>
        kubectl("auth", "can-i", granted[0].verbs[0].replace("*", "get"), granted[0].resources[0], "--as", namespace),
      );
      return { as: namespace };
    },
  };
}

describe("behind a stuck finalizer", () => {
  it("deletes a revoked binding at once, also in a later change", async () => {
    const shop = await inNamespace("revoked");
    const revoked = [
      binding("ClusterRoleBinding", "contractor", "ClusterRole/cluster-admin", { kind: "User", name: "contractor" }),
      secret("token", { v: "1" }),
    ];
    await shop.visit([configMap("app"), configMap("stuck", {}, STUCK), ...revoked]);
    expect((await shop.visit([configMap("app"), ...revoked])).writes).toEqual(["deleted ConfigMap/stuck"]);
    expect(await shop.visit([configMap("app")])).toMatchObject({
      writes: ["deleted ClusterRoleBinding/contractor", "deleted Secret/token"],
      wait: { message: "ConfigMap/revoked/stuck waits for its finalizers (example.test/stuck)" },
    });
  });

  it("keeps what may be its controller, with all that this needs, and nothing else", async () => {
    const shop = await inNamespace("operated");
    const aggregated = { matchLabels: { operated: "true" } };
    const needed = [
      runningAs(deployment("operator", "app:1", {}, { args: ["--config=operated/settings"] }), "robot"),
      account("robot"),
      configMap("settings"),
      secret("credentials", { v: "1" }),
      service("webhook", "operator"),
      binding("ClusterRoleBinding", "rights", "ClusterRole/whole", shop.account("robot")),
      role("ClusterRole", "whole", undefined, {
        rules: undefined,
        aggregationRule: { clusterRoleSelectors: [aggregated] },
      }),
      role("ClusterRole", "part", [], { metadata: { name: "part", labels: aggregated.matchLabels } }),
    ];
    const unrelated = [
      account("ci"),
      // The operator's manifest has this word too.
      binding("RoleBinding", "operator", "Role/operator", shop.account("ci")),
      role("Role", "operator"),
      service("public", "web"),
      configMap("notes"),
      job("once", "app:1", {}),
    ];
    const first = await shop.visit([configMap("stuck", { secretName: "credentials" }, STUCK), ...needed, ...unrelated]);
    expect(first.errors).toEqual([]);
    expect((await shop.visit([])).writes).toEqual(
      [
        "ConfigMap/notes",
        "ConfigMap/stuck",
        "Job/once",
        "Role/operator",
        "RoleBinding/operator",
        "Service/public",
        "ServiceAccount/ci",
      ].map((id) => `deleted ${id}`),
    );
    expect((await shop.visit([])).writes).toEqual([]);
    await shop.kubectl("patch", "configmap/stuck", "--type=merge", "-p", '{"metadata":{"finalizers":null}}');
    const last = await shop.visit([]);
    expect([last.writes.length, last.wait, last.inventory]).toEqual([needed.length, undefined, []]);
  });

  it("keeps the rights that a running pod has on the stuck resource", async () => {
    const shop = await inNamespace("rights");
    const { spec } = runningAs(deployment("controller"), "busy").spec.template;
    await shop.create(account("busy"), { apiVersion: "v1", kind: "Pod", metadata: { name: "controller" }, spec });
    const rule = (resource: string) => [{ apiGroups: [""], resources: [resource], verbs: ["update"] }];
    await shop.visit([
      configMap("stuck", {}, STUCK),
      role("Role", "maps", rule("configmaps")),
      role("Role", "secrets", rule("secrets")),
      binding("RoleBinding", "needed", "Role/maps", shop.account("busy")),
      binding("RoleBinding", "idle", "Role/maps", shop.account("idle")),
      binding("RoleBinding", "other-resource", "Role/secrets", shop.account("busy")),
      binding("RoleBinding", "admin", "ClusterRole/cluster-admin", shop.account("busy")),
    ]);
    const { inventory } = await shop.visit([]);
    expect(inventory.map(({ name }) => name)).toEqual(["stuck", "maps", "needed"]);
  });
});

describe("a prune", () => {
  it("keeps only the bindings of the account that old pods use", async () => {
    const shop = await inNamespace("rolling");
    await shop.visit([
      runningAs(deployment("web"), "old"),
      account("old"),
      binding("RoleBinding", "old", "ClusterRole/view", shop.account("old")),
      binding("RoleBinding", "contractor", "ClusterRole/view", { kind: "User", name: "contractor" }),
    ]);
    const { writes } = await shop.visit([runningAs(deployment("web"), "new")]);
    expect(writes).toEqual(["configured Deployment/web", "deleted RoleBinding/contractor"]);
  });

  it("goes on past a deletion that is refused", async () => {
    const shop = await inNamespace("refused");
    await shop.visit([deployment("web", "app:1", {}, reading("needed")), configMap("needed"), configMap("unrelated")]);
    const user = await shop.userWith(["*", "configmaps pods"], ["get list", "deployments"]);
    expect(await shop.visit([], user)).toMatchObject({
      writes: ["deleted ConfigMap/unrelated"],
      errors: [{ reason: "Rejected", message: expect.stringContaining("Deployment.apps/refused/web") }],
    });
  });

  it("revokes a binding although another kind cannot be listed", async () => {
    const shop = await inNamespace("unlisted");
    const contractor = binding("RoleBinding", "contractor", "ClusterRole/view", { kind: "User", name: "contractor" });
    await shop.visit([deployment("web"), configMap("unknown"), contractor]);
    const { writes, errors } = await shop.visit([], await shop.userWith(["*", "configmaps pods rolebindings"]));
    expect([writes, errors.length]).toEqual([["deleted RoleBinding/contractor"], 1]);
  });

  it("does not take pods that it may not list for pods that are gone", async () => {
    const shop = await inNamespace("blind");
    const app = (name: string, settings: string) => [
      deployment(name, "app:1", {}, reading(settings)),
      configMap(settings),
    ];
    await shop.visit([...app("leaving", "of-leaving"), ...app("web", "of-web-1"), configMap("unnamed")]);
    await shop.visit([...app("leaving", "of-leaving"), ...app("web", "of-web-2"), configMap("unnamed")]);
    const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    await shop.setStatus("deployment/web", { observedGeneration: 2, ...counts });
    expect(
      await shop.visit(app("web", "of-web-2"), await shop.userWith(["*", "configmaps deployments"])),
    ).toMatchObject({
      writes: ["deleted ConfigMap/of-web-1", "deleted ConfigMap/unnamed", "deleted Deployment/leaving"],
      wait: { message: expect.stringMatching(/of-leaving .* until the credentials may list pods in blind/) },
    });
    expect((await shop.visit(app("web", "of-web-2"))).writes).toEqual(["deleted ConfigMap/of-leaving"]);
  });
});

describe("a hook Job", () => {
  const [BEFORE, AFTER] = ["before", "after"].map((moment) => ({ "hashgate.dev/hook": moment }));
  const app = (v: string) => configMap("app", { v });

  it("holds up no rollback, is not pruned while it runs, and holds up the next change that runs hooks", async () => {
    const shop = await inNamespace("hanging");
    await shop.visit([app("1")]);
    await shop.visit([app("2"), job("smoke", "app:2", AFTER)]);
    expect(await shop.visit([app("1")], { cause: "Rollback" })).toMatchObject({
      writes: ["configured ConfigMap/app"],
      wait: {
        reason: "AwaitingRemoval",
        message: expect.stringContaining("smoke left the sources, and stays until it has ended"),
      },
    });
    const next = [app("3"), job("migrate", "app:3", BEFORE)];
    expect(await shop.visit(next)).toMatchObject({ writes: [], wait: { step: "the change before" } });
    await shop.endJob("smoke");
    expect((await shop.visit(next)).writes).toEqual(["created Job/migrate"]);
  });

  it("is recorded only with a hash that it has run with", async () => {
    const shop = await inNamespace("unrun");
    const release = (v: string) => [app(v), job("migrate", `app:${v}`, { "helm.sh/hook": "pre-upgrade" })];
    const recordedHash = () => shop.record.inventory.find(({ name }) => name === "migrate").hash;
    await shop.visit(release("1"));
    expect(recordedHash()).toBeUndefined();
    await shop.visit(release("2"));
    await shop.endJob("migrate");
    await shop.visit(release("2"));
    await shop.visit(release("1"), { cause: "Rollback" });
    expect(recordedHash()).toBe((await shop.get("job/migrate")).metadata.annotations["hashgate.dev/hash"]);
  });
});

describe("a hook that stays and runs nothing", () => {
  const EVERY_CHANGE = "pre-install,pre-upgrade";
  const hook = (object, when = EVERY_CHANGE) => annotated(object, { "helm.sh/hook": when });
  const password = (v: string, when = EVERY_CHANGE) => hook(secret("db", { v }), when);
  const web = annotated(deployment("web", "app:1", {}, { envFrom: [{ secretRef: { name: "db" } }] }), {
    "hashgate.dev/restart-on-change": "true",
  });
  const passwordIn = async (shop) => atob((await shop.get("secret/db")).data.v);

  it.each([
    ["Rotation", EVERY_CHANGE, "configured"],
    ["Rollback", EVERY_CHANGE, "configured"],
    ["Change", EVERY_CHANGE, "recreated"],
    ["Change", "pre-install", "configured"],
  ])("follows a %s as a %s hook, is %s, and restarts what reads it", async (cause, when, action) => {
    const shop = await inNamespace(`${cause}-${action}`.toLowerCase());
    await shop.visit([password("1", when), web]);
    const { writes } = await shop.visit([password("2", when), web], { cause });
    expect(await passwordIn(shop)).toBe("2");
    expect(writes).toEqual(["configured Deployment/web", `${action} Secret/db`]);
    expect((await shop.visit([password("2", when), web], { cause: "Recheck" })).writes).toEqual([]);
  });

  it("is put right by a forced backfill, and comes back when it was deleted", async () => {
    const shop = await inNamespace("forced");
    await shop.visit([password("1")]);
    await shop.kubectl("patch", "secret/db", "-p", '{"stringData":{"v":"by hand"}}');
    await shop.visit([password("1")], { cause: "Recheck", isForced: true });
    expect(await passwordIn(shop)).toBe("1");
    await shop.kubectl("delete", "secret/db");
    expect((await shop.visit([password("1")], { cause: "Recheck" })).writes).toEqual(["created Secret/db"]);
  });

  it("is rolled back although it is immutable, or was pruned", async () => {
    const shop = await inNamespace("restored");
    const release = (v: string) => [
      hook({ ...configMap("frozen", { v }), immutable: true }),
      hook(configMap(`only-${v}`)),
    ];
    for (const v of ["1", "2"]) await shop.visit(release(v));
    const { writes } = await shop.visit(release("1"), { cause: "Rollback" });
    expect(writes).toEqual(["created ConfigMap/only-1", "deleted ConfigMap/only-2", "recreated ConfigMap/frozen"]);
  });

  it.each([
    ["current", "1", []],
    ["stale", "2", ["configured Deployment/web", "configured Secret/db"]],
  ])("is compared, and found %s, whatever hash a stored Hook entry has", async (name, v, writes) => {
    const [shop, other] = [await inNamespace(name), hook(configMap("other"))];
    await shop.visit([password("1"), other, web]);
    const { hash } = renderOf(JSON.stringify(shop.placed([password(v)])[0])).objects[0];
    shop.record.inventory = shop.record.inventory.map(({ apiVersion, kind, namespace, name, ...rest }) => ({
      ...{ apiVersion, kind, namespace, name },
      ...(kind === "Deployment" ? { ...rest, restartInputs: {} } : { state: "Hook", hash }),
    }));
    expect((await shop.visit([password(v), other, web], { cause: "Recheck" })).writes).toEqual(writes);
    expect(shop.record.inventory.map(({ state }) => state)).toEqual(["Applied", "Applied", "Applied"]);
  });

  it.each([
    ["upgrade", EVERY_CHANGE, "2", []],
    ["install", "pre-install", "helm's", ["NotAdopted"]],
  ])(
    "is left alone by an adoption as an %s hook, and not passed by in a rotation",
    async (name, when, held, reasons) => {
      const shop = await inNamespace(`adopted-${name}`);
      await shop.create(password("helm's", when), configMap("app"));
      expect((await shop.visit([password("1", when), configMap("app")])).writes).toEqual(["adopted ConfigMap/app"]);
      const { errors } = await shop.visit([password("2", when), configMap("app")], { cause: "Rotation" });
      expect([await passwordIn(shop), errors.map(({ reason }) => reason)]).toEqual([held, reasons]);
    },
  );

  it("is not made before its occasion, nor again once its delete policy has removed it", async () => {
    const shop = await inNamespace("absent");
    const policy = { "helm.sh/hook": EVERY_CHANGE, "helm.sh/hook-delete-policy": "hook-succeeded" };
    const release = (v: string) => [password(v, "pre-upgrade"), annotated(secret("brief", { v }), policy)];
    await shop.visit(release("1"));
    await shop.visit(release("2"), { cause: "Rotation" });
    expect(await shop.kubectl("get", "secrets", "-o", "name")).toBe("");
  });
});

it("sees a Job fail although the health of another kind cannot be read", async () => {
  const shop = await inNamespace("half-read");
  await shop.visit([deployment("web"), job("once", "app:1", {}, { ttlSecondsAfterFinished: 0 })]);
  await shop.endJob("once", false);
  const { as } = await shop.userWith(["list", "jobs"]);
  const { health, jobOutcomes } = await checkHealth({
    cluster: new Cluster(clusters.get("spoke").api).as(as),
    bundle: { namespace: "hashgate", name: "half-read" },
    inventory: shop.record.inventory,
    policy: { timeout: "10m", checks: [] },
    hash: "",
    before: { jobOutcomes: {} },
    nowMs: Date.now(),
  });
  expect([health.state, Object.keys(jobOutcomes).length]).toEqual(["Failed", 1]);
});
