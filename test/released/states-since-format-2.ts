import { FAR_OFF, hubObject, inRings, job, note, ON_PROD, object, waves, workload } from "./manifests.ts";
import { waitFor } from "./operator.ts";

// The states that charts, hooks, promotions, windows and teams add.

export async function buildCharts({ put }, repository) {
  const sources = [{ chart: { url: repository.url, name: "vault", version: "1.x" } }];
  const helm = { values: { size: "${hashgate:spoke.labels.ring}" } };
  const ignoreFields = [{ target: { kind: "Secret" }, paths: ["/data/password"] }];
  await put("vault", [], { sources, helm, ignoreFields });
  await put("random", [], { ...ON_PROD, sources, helm }, "RandomFields");
  await put("unrendered", [], { ...ON_PROD, sources }, "RenderFailed");
  await put("unfetched", [], { sources: [{ chart: { url: repository.url, name: "absent" } }] }, "SourceUnavailable");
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
  const elsewhere = { spokeSelector: inRings("prod"), bundleSelector: inRings("none") };
  const nightly = { type: "Allow", schedule: "0 22 * * *", duration: "2h", timeZone: "Europe/Oslo", ...elsewhere };
  await fleet.apply(hubObject("DeliveryWindow", "nightly", nightly));
  await fleet.apply(hubObject("DeliveryWindow", "mistyped", { ...nightly, schedule: "at night" }));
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
  // The Spoke held is paused later, which the team's row of it repeats.
  const grant = { bundleNamespace: "team", serviceAccount: metadata, spokeSelector: inRings("prod", "held") };
  await fleet.apply(hubObject("SpokeGrant", "team", grant));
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

export async function buildPromotions({ fleet, cli, put, report }) {
  const [before, after] = ["example.test/app:1", "example.test/app:2"];
  const spec = waves({}, { approval: true });
  for (const name of ["promoting", "promotion-halted"]) {
    await put(name, [workload(name, before)]);
    await put(name, [workload(name, after)], spec, null);
    await report("canary", name, after, true);
    await put(name, [workload(name, after)], spec, "AwaitingApproval");
    await put(name, [workload(name, after), note(name, "3")], spec, "AwaitingApproval");
    await cli(`promote ${name} --revision 2 --wave rest`);
  }
  await report("prod", "promotion-halted", after, false);
  const row = fleet.store.bundle({ namespace: "hashgate", name: "promotion-halted" });
  await waitFor("the promotion halts", async () => (await row.read()).promotions[0].isHalted);
  await put("alarmed", [note("alarmed", "1")]);
  await put("alarmed", [note("alarmed", "2")], waves({}, { alarms: ["absent"] }), "AlarmUnavailable");
}

/** A cluster loses its Spoke while it is ahead of the other wave, and gets a new one. */
export async function buildFormerCluster({ fleet, onHub, put, until }) {
  const spokeSelector = inRings("held", "prod");
  await put("former", [note("former", "1")], { spokeSelector });
  const heldFirst = waves({ spokeSelector: inRings("held") }, { approval: true });
  await put("former", [note("former", "2")], { spokeSelector, ...heldFirst }, "AwaitingApproval");
  await onHub("delete", "spoke", "held");
  await fleet.idle();
  const kubeconfig = { secretName: "held-kubeconfig" };
  await fleet.apply(hubObject("Spoke", "held", { kubeconfig }, { labels: { ring: "held" } }));
  await fleet.idle();
  await until("former", "AwaitingApproval");
}

export async function buildMoves({ put }) {
  await put("giver", [note("giver", "1"), note("gift", "1")], ON_PROD);
  await put("taker", [note("gift", "1")], { ...ON_PROD, paused: true }, "Paused");
  await put("giver", [note("giver", "1")], ON_PROD);
  // On prod, the owner of this object is at a promoted revision and not at its newest.
  await put("promoted-rival", [note("promoted", "1")], ON_PROD, "SpokesFailed");
}

export async function buildWaits({ fleet, on, onHub, put }) {
  const waitsFor = (name, reason) => {
    const row = fleet.store.delivery({ namespace: "hashgate", name }, "prod");
    return waitFor(`${name} is ${reason}`, async () => (await row.read()).wait.reason === reason);
  };
  const hook = { "hashgate.dev/hook": "before" };
  const objects = [
    note("phased-hook", "1", hook),
    object("v1", "Secret", "phased-hook", { stringData: { password: "not-a-real-password" } }, hook),
    object("absent.example.test/v1", "Monitor", "phased", {}, { "hashgate.dev/if-served": "true" }),
    workload("phased", "example.test/app:1"),
    note("phased-late", "1", { "hashgate.dev/phase": "1" }),
  ];
  await put("phased", objects, ON_PROD, null);
  await waitsFor("phased", "AwaitingPhase");

  await put("finalized", [note("finalized", "1")], { ...ON_PROD, deletionPolicy: "Delete" });
  await on("prod", "patch", "configmap", "finalized", "-p", '{"metadata":{"finalizers":["example.test/hold"]}}');
  await onHub("delete", "bundle", "finalized", "--wait=false");
  await waitsFor("finalized", "AwaitingRemoval");
}
