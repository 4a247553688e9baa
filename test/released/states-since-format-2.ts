import { inRings, job, note, object, waves, workload } from "./manifests.ts";
import { waitFor } from "./operator.ts";

// The states that charts, hooks, promotions, windows and teams add.

const ON_PROD = { spokeSelector: inRings("prod") };
const FAR_OFF = "2099-01-01T00:00:00Z";
const hubObject = (kind, name, spec, metadata = {}) =>
  object("hashgate.dev/v1alpha1", kind, name, { metadata: { name, ...metadata }, spec });

export async function buildChart({ put }, repository) {
  await put("vault", [], {
    sources: [{ chart: { url: repository.url, name: "vault", version: "1.x" } }],
    helm: { values: { size: "${hashgate:spoke.labels.ring}" } },
    ignoreFields: [{ target: { kind: "Secret" }, paths: ["/data/password"] }],
  });
}

export async function buildHooks({ fleet, on, put, until, endJob }) {
  const hook = (name) => job(name, {}, { "hashgate.dev/hook": "before" });
  for (const name of ["hook-done", "hook-failed", "hook-running"]) {
    await put(name, [hook(name), note(name, "1")], ON_PROD, null);
    await waitFor(`${name} has its Job`, () => on("prod", "get", "job", name));
  }
  await endJob("prod", "hook-done", true);
  await until("hook-done", "UpToDate");
  await endJob("prod", "hook-failed", false);
  await until("hook-failed", "SpokesFailed");

  const reader = workload("rotated", "example.test/app:1", { "hashgate.dev/restart-on-change": "true" });
  reader.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: "rotated" } }];
  const setToken = (token) => fleet.apply(object("v1", "Secret", "steady-followed", { stringData: { token } }));
  await setToken("first");
  const valuesFrom = [{ secret: { name: "steady-followed" }, follow: true }];
  await put("rotated", [note("rotated", "${hashgate:values.token}"), reader], { ...ON_PROD, valuesFrom });
  await setToken("second");
  await waitFor("the pods restart", async () =>
    (await on("prod", "get", "deployment", "rotated", "-o", "json")).includes("restart-token"),
  );
}

export async function buildReleases({ cli, on, put, until }) {
  const holds = (name, v) =>
    waitFor(`prod has ${name} ${v}`, async () => (await on("prod", "get", "cm", name, "-o=jsonpath={.data.v}")) === v);
  await put("promoted", [note("promoted", "1")]);
  for (const v of ["2", "3"])
    await put("promoted", [note("promoted", v)], waves({}, { approval: true }), "AwaitingApproval");
  await cli("promote promoted --revision 2 --wave rest");
  await holds("promoted", "2");
  await until("promoted", "AwaitingApproval");
  for (const [name, scope] of [
    ["wave-back", "--wave rest"],
    ["spoke-back", "--spoke prod"],
  ]) {
    for (const v of ["1", "2"]) await put(name, [note(name, v)], waves());
    await cli(`rollback ${name} ${scope}`);
    await holds(name, "1");
    await until(name, "RolledBack");
  }
  // Its webhook has no Secret, so its notifications stay in the outbox.
  await put("untold", [note("untold", "1")], { notifications: [{ secretName: "missing" }] });
}

export async function buildHolds({ fleet, cli, onHub, put }) {
  for (const name of ["closed", "timed"]) await put(name, [note(name, "1")], ON_PROD);
  await onHub("label", "bundle", "closed", "freeze=true");
  const period = { from: "2020-01-01T00:00:00Z", until: FAR_OFF };
  const selectors = { spokeSelector: {}, bundleSelector: { matchLabels: { freeze: "true" } } };
  await fleet.apply(hubObject("DeliveryWindow", "freeze", { type: "Deny", ...period, ...selectors }));
  await cli(`pause bundle/timed --until ${FAR_OFF} --reason holidays`);
  await fleet.idle({ allowWaiting: true });
  await put("closed", [note("closed", "2")], ON_PROD, "WindowClosed");
  await put("timed", [note("timed", "2")], ON_PROD, "Paused");
}

export async function buildTeam({ fleet, on, put }) {
  const [rbac, metadata] = ["rbac.authorization.k8s.io", { name: "deployer", namespace: "team" }];
  const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["*"] }];
  const binding = {
    roleRef: { apiGroup: rbac, kind: "Role", name: "deployer" },
    subjects: [{ kind: "ServiceAccount", ...metadata }],
  };
  const rights = [
    object("v1", "Namespace", "team"),
    object(`${rbac}/v1`, "Role", "deployer", { metadata, rules }),
    object(`${rbac}/v1`, "RoleBinding", "deployer", { metadata, ...binding }),
  ];
  await put("tenants", rights, ON_PROD);
  await fleet.apply(hubObject("SpokeGrant", "team", { bundleNamespace: "team", serviceAccount: metadata, ...ON_PROD }));
  const spec = { sources: [{ inline: JSON.stringify(note("notes", "1")) }], defaultNamespace: "team", ...ON_PROD };
  await fleet.hub.kubectl(
    ["apply", "-f", "-"],
    JSON.stringify(hubObject("Bundle", "notes", spec, { namespace: "team" })),
  );
  await waitFor("the team has delivered", () => on("prod", "-n", "team", "get", "configmap", "notes"));
}

export async function buildEksSpoke({ fleet, cli }, server) {
  fleet.runner.eks.clusters.set("far", { endpoint: server.url, ca: server.ca });
  await fleet.apply(hubObject("Spoke", "far", { eks: { name: "far", region: "us-east-1" } }));
  await fleet.idle({ allowWaiting: true });
  await cli("doctor --spoke far");
}
