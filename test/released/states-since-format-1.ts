import { inRings, job, note, object, waves, workload } from "./manifests.ts";
import { waitFor } from "./operator.ts";

// The states that every release can bring a Bundle to.

export async function buildSteady({ fleet, on, put }, format: number) {
  await fleet.apply(object("v1", "Secret", "steady-values", { stringData: { token: "not-a-real-token" } }));
  const data = { home: "${hashgate:spoke.name}", size: "${hashgate:values.size}", theirs: "1", doc: "a: 1" };
  const lasting = [
    object("v1", "Namespace", "steady"),
    object("v1", "ConfigMap", "steady", { data }),
    object("v1", "ConfigMap", "steady-token", { data: { token: "${hashgate:values.token}" } }),
    object("v1", "ConfigMap", "steady-null", { data: { empty: null } }),
    object("v1", "Secret", "steady", { stringData: { password: "not-a-real-password" } }),
    workload("steady", "example.test/app:1", { "argocd.argoproj.io/sync-wave": "2" }),
    job("steady-once", { ttlSecondsAfterFinished: 0 }),
    job("steady-helm-hook", {}, { "helm.sh/hook": "pre-install,pre-upgrade" }),
    job("steady-argo-hook", {}, { "argocd.argoproj.io/hook": "PostDelete" }),
    note("steady-ignored", "1", { "hashgate.dev/ignore": "true" }),
  ];
  const target = { kind: "ConfigMap", name: "steady" };
  const spec = {
    valuesFrom: [{ secret: { name: "steady-values" } }],
    values: { size: "small" },
    overrides: [{ spokeSelector: inRings("prod"), values: { size: "large" } }],
    images: [{ name: "example.test/app", newTag: "2" }],
    patches: [{ target: { kind: "Deployment" }, mergePatch: { spec: { replicas: 2 } } }],
    ignoreFields: [{ target, paths: ["/data/theirs"] }],
    embeddedDocuments: [{ target, paths: ["/data/doc"] }],
    // Format 1 takes other tools' hooks for plain objects, and has no field to say so.
    ...(format > 1 && { foreignAnnotations: "Ignore" }),
  };
  const leaving = [
    note("steady-kept", "1", { "hashgate.dev/prune": "false" }),
    object("v1", "Namespace", "steady-old"),
  ];
  await put("steady", [...lasting, ...leaving], spec);
  await put("steady", lasting, spec);
  for (const spoke of ["canary", "prod"]) await on(spoke, "delete", "job", "steady-once");
}

export async function buildRollouts({ cli, put, report, until }) {
  for (const name of [
    "awaiting",
    "soaking",
    "pinned",
    "paused",
    "drifted",
    "dormant",
    "orphaned",
    "broken",
    "rejected",
  ])
    await put(name, [note(name, "1")]);
  await put("awaiting", [note("awaiting", "2")], waves({}, { approval: true }), "AwaitingApproval");
  await put("soaking", [note("soaking", "2")], waves({ soak: "2m" }), "Soaking");
  await put("pinned", [note("pinned", "2")]);
  await cli("rollback pinned --pin");
  await put("pinned", [note("pinned", "3")], {}, "RolledBack");
  await cli("pause bundle/paused");
  await put("paused", [note("paused", "2")], {}, "Paused");
  const unused = [{ target: {}, mergePatch: { data: { v: "2" } } }];
  await put("dormant", [note("dormant", "1")], { overrides: [{ spokeSelector: inRings("held"), patches: unused }] });
  await put("orphaned", [note("orphaned", "1")], { spokeSelector: inRings("canary") });
  await put("broken", [{ kind: "ConfigMap" }], {}, "InvalidManifest");
  await put("rejected", [note("rejected", true)], {}, "SpokesFailed");
  await put("halted", [workload("halted", "example.test/app:1")]);
  await put("halted", [workload("halted", "example.test/app:2")], waves(), null);
  await report("canary", "halted", "example.test/app:2", false);
  await until("halted", "TooManyFailures");
}

export async function buildRemovals({ cli, onHub, put, until }) {
  const six = (name) => Array.from({ length: 6 }, (_, index) => note(`${name}-${index}`, "1"));
  await put("big-prune", [note("big-prune", "1"), ...six("big-prune")]);
  await put("big-prune", [note("big-prune", "1")], {}, "AwaitingApproval");
  await put("leaving", [note("leaving", "1"), ...six("leaving")]);
  await put("leaving", [note("leaving", "1")], {}, "AwaitingApproval");
  await cli("approve leaving");
  await until("leaving", "UpToDate");
  await put("unpruned", [note("unpruned", "1"), note("unpruned-old", "1")]);
  await put("unpruned", [note("unpruned", "1")], { prune: false });
  await put("owner", [note("owner", "1"), note("prize", "1"), object("v1", "Namespace", "common")]);
  await put("rival", [note("prize", "1"), object("v1", "Namespace", "common")], {}, "SpokesFailed");
  for (const v of ["1", "2"]) await put("tombstone", [note("tombstone", v)]);
  await onHub("delete", "bundle", "tombstone");
  await put("deleting", [note("deleting", "1")], { deletionPolicy: "Delete", spokeSelector: inRings("prod", "held") });
  await cli("pause spoke/held");
  await onHub("delete", "bundle", "deleting", "--wait=false");
  await until("deleting", "Paused");
  await cli("pause --all -n frozen");
}

export async function buildGeneratedName({ put }) {
  const generatedNames = [{ target: {}, path: "/data/name", basedOn: "/data/size" }];
  for (const size of ["1", "2"])
    await put("generated", [object("v1", "ConfigMap", "generated", { data: { name: "disk", size } })], {
      generatedNames,
    });
}

/** A worker dies after it has recorded what it is about to write. Then a rollout waits for its canary's health. */
export async function buildUnfinished({ fleet, cli, put }) {
  const spec = { spokeSelector: inRings("prod") };
  await put("interrupted", [note("interrupted", "1"), note("interrupted-old", "1")], spec);
  await put("rolling", [workload("rolling", "example.test/app:1")]);
  await fleet.idle({ allowWaiting: true });
  const row = fleet.store.delivery({ namespace: "hashgate", name: "interrupted" }, "prod");
  const answerDynamo = fleet.runner.services.get("dynamodb");
  fleet.runner.services.set("dynamodb", (request) => {
    const operation = answerDynamo(request);
    const text = String(request.body);
    const isRecord = request.target === "PutItem" && text.includes("#interrupted#") && !text.includes("applied");
    if (!isRecord) return operation;
    fleet.runner.services.set("dynamodb", answerDynamo);
    return { ...operation, answer: (response) => fleet.kill("deliver").then(() => operation.answer(response)) };
  });
  await put("interrupted", [note("interrupted", "2"), note("interrupted-new", "1")], spec, null);
  await waitFor("a worker has died", async () => !(await row.read()).applied && !!row.last.lease);
  await put("rolling", [workload("rolling", "example.test/app:2")], waves(), null);
  await waitFor("the canary is checked", async () =>
    (await cli("status rolling")).stdout.includes("has not been seen"),
  );
}
