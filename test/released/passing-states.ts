import { CloudWatchClient, PutCompositeAlarmCommand, SetAlarmStateCommand } from "@aws-sdk/client-cloudwatch";
import { chartFiles, packaged } from "../support/hosts.ts";
import { serveHttp } from "../support/loopback.ts";
import { FAR_OFF, hubObject, inRings, job, note, ON_PROD, object, waves, workload } from "./manifests.ts";
import { waitFor } from "./operator.ts";

// The states that `record-sample.ts` takes a release through. Nothing restores them, so they need not last.

/** Six, because it takes that many spokes leaving a selector to need an approval. */
const RINGS = ["canary", "prod", "spare-1", "spare-2", "spare-3", "spare-4"];

export const FLEET = {
  spokes: RINGS.map((name) => ({ name, labels: { ring: name }, flags: ["--watch-cache=false"] })),
  stack: { namespaces: { hashgate: {}, team: {} } },
};

const secret = (name, stringData) => object("v1", "Secret", name, { stringData });
const IMAGE = "example.test/app:1";
const EVERY_OPERATOR = {
  matchLabels: { ring: "prod" },
  matchExpressions: [
    { key: "ring", operator: "Exists" },
    { key: "ring", operator: "NotIn", values: ["none"] },
    { key: "absent", operator: "DoesNotExist" },
  ],
};

const EVERY_REASON = [
  "AwaitingApproval",
  "Degraded",
  "Drifted",
  "Halted",
  "Recovered",
  "RolledBack",
  "RolloutStarted",
  "Stalled",
  "Succeeded",
  "WavePassed",
];

async function leavingSpokes({ cli, put, until }) {
  await put("everywhere", [note("everywhere", "1")], { spokeSelector: {}, deletionPolicy: "Delete" });
  const nowhere = { spokeSelector: inRings("none"), deletionPolicy: "Delete" };
  await put("everywhere", [note("everywhere", "1")], nowhere, "AwaitingApproval");
  await cli("approve everywhere");
  await until("everywhere", "NoSpokes");

  const kept = [note("kept", "1", { "hashgate.dev/prune": "false" })];
  await put("kept", kept, { ...ON_PROD, deletionPolicy: "Delete" });
  await put("kept", kept, nowhere, "NoSpokes");
}

async function everyPolicy({ put, settle }) {
  const check = { target: { kind: "ConfigMap" }, condition: "Ready", ready: "true", failed: "false" };
  await put(
    "policies",
    [note("policies", "1")],
    {
      spokeSelector: EVERY_OPERATOR,
      paused: true,
      maxPrune: 10,
      adopt: "Never",
      foreignAnnotations: "Honor",
      health: { checks: [check] },
      rollout: { waves: [{ name: "all", maxConcurrency: "50%" }], maxFailures: "5%", maxUnreachable: 1 },
      notifications: [
        { secretName: "missing", format: "Slack", reasons: EVERY_REASON },
        { secretName: "also-missing", format: "JSON" },
      ],
    },
    null,
  );
  await put("misspelt", [], { health: { checks: [{ target: {}, ready: "((" }] } }, null);
  await settle();
}

async function everyRule({ fleet, onHub, put, settle }, { repository }) {
  const target = { group: "", kind: "ConfigMap", namespace: "default", name: "rules" };
  const jsonPatch = [
    { op: "add", path: "/data/a", value: "1" },
    { op: "test", path: "/data/a", value: "1" },
    { op: "replace", path: "/data/a", value: "2" },
    { op: "copy", from: "/data/a", path: "/data/b" },
    { op: "move", from: "/data/b", path: "/data/c" },
    { op: "remove", path: "/data/c" },
  ];
  const patches = [
    { target, jsonPatch },
    { target, mergePatch: { data: { merged: "1" } } },
    { target: { name: "unwanted" }, delete: true },
  ];
  const images = [
    { name: "example.test/app", newName: "example.test/b", newTag: "2", digest: `sha256:${"0".repeat(64)}` },
  ];
  const rules = { ...ON_PROD, paused: true, overrides: [{ ...ON_PROD, patches, images }] };
  const objects = [note("rules", "1"), note("unwanted", "1"), workload("rules", IMAGE)];
  await put("rules", objects, rules, null);
  // Without a deletion, the rules are stored with each object and not in a recipe.
  const perObject = { ...rules, overrides: [{ ...ON_PROD, patches: patches.slice(0, 2), images }] };
  await put("rules-per-object", objects, perObject, null);

  const hook = { "helm.sh/hook": "test" };
  const templates = { "test.yaml": JSON.stringify(note("chart-test", "1", hook)) };
  await repository.publish(await packaged(chartFiles("plain", "1.0.0", templates, { "large.yaml": "size: 2" })));
  const sources = [
    { chart: { url: repository.url, name: "plain" }, ...ON_PROD },
    { inline: objects.map((each) => JSON.stringify(each)).join("\n---\n"), ...ON_PROD },
  ];
  const overrides = [{ ...ON_PROD, patches, images, helm: { releaseName: "rules", valuesFiles: ["large.yaml"] } }];
  const recipe = { ...rules, sources, overrides, createNamespace: true, foreignAnnotations: "Honor" };
  await put("recipe", [], recipe, null);
  await put("plain-recipe", [], { ...recipe, foreignAnnotations: "Ignore" }, null);

  // Its values become secret, and one of them is a key.
  const spec = { ...ON_PROD, ignoreFields: [{ target: {}, paths: ["/data/theirs"] }] };
  const keyed = (name, v) => object("v1", "ConfigMap", name, { data: { "${hashgate:values.key}": v, theirs: "1" } });
  const keyedObjects = [keyed("keyed", "1"), keyed("keyed-per-spoke", "${hashgate:spoke.name}")];
  await put("keyed", keyedObjects, { ...spec, values: { key: "k" } }, null);
  await settle();
  await fleet.apply(secret("keys", { key: "k" }), secret("followed", { more: "1" }));
  const valuesFrom = [{ secret: { name: "keys" } }, { secret: { name: "followed" }, follow: true }];
  await put("keyed", [...keyedObjects, note("followed", "${hashgate:values.more}")], { ...spec, valuesFrom }, null);
  await settle();
  await onHub("delete", "secret", "followed");
  await settle();
}

async function everyRemote({ fleet, put, settle }, { repository }) {
  await fleet.apply(secret("login", { username: "user", password: "not-a-real-password" }));
  const git = { url: `${repository.url}/absent.git`, path: "deploy", secretName: "login" };
  const oci = { ...git, url: `oci://${repository.address}/absent` };
  const sources = [
    ...[{ branch: "main" }, { tag: "v1" }, { version: "1.x" }, { commit: "0".repeat(40) }].map((ref) => ({
      git: { ...git, ...ref },
    })),
    ...[{ tag: "v1" }, { version: "1.x" }, { digest: `sha256:${"0".repeat(64)}` }].map((ref) => ({
      oci: { ...oci, ...ref },
    })),
    { chart: { url: repository.url, name: "absent", secretName: "login" } },
  ];
  await put("remotes", [], { sources }, null);
  const vault = [{ chart: { url: repository.url, name: "vault" } }];
  await put("no-values-file", [], { sources: vault, helm: { valuesFiles: ["absent.yaml"] } }, null);

  const index = {
    apiVersion: "v1",
    entries: { damaged: [{ name: "damaged", version: "1.0.0", urls: ["damaged.tgz"] }] },
  };
  const host = await serveHttp(({ url }, response) =>
    response.end(url.endsWith(".tgz") ? "no archive" : JSON.stringify(index)),
  );
  await put("damaged", [], { sources: [{ chart: { url: host.url, name: "damaged" } }] }, null);
  await settle();
  await host.close();
}

async function promotionsAndAlarms({ fleet, cli, put, settle }, { AwsError }) {
  const soaking = waves({}, { approval: true, soak: "1h", spokeSelector: inRings("prod") });
  soaking.rollout.waves.push({ name: "last" });
  await put("soaked", [note("soaked", "1")]);
  for (const v of ["2", "3", "4"]) await put("soaked", [note("soaked", v)], soaking, "AwaitingApproval");
  for (const revision of [2, 3]) {
    await cli(`promote soaked --revision ${revision} --wave rest`);
    await settle();
  }

  const { cloudWatch } = fleet.runner;
  cloudWatch.failure = new AwsError("AccessDenied", "Not allowed.", 403);
  await put("unreadable", [note("unreadable", "1")], waves({ alarms: ["errors"] }), "AlarmUnavailable");
  cloudWatch.failure = undefined;
  const client = new CloudWatchClient();
  await client.send(new PutCompositeAlarmCommand({ AlarmName: "errors", AlarmRule: "TRUE" }));
  await client.send(new SetAlarmStateCommand({ AlarmName: "errors", StateValue: "ALARM", StateReason: "Errors." }));
  await put("firing", [note("firing", "1")], waves({ alarms: ["errors"] }), "AlarmFiring");
}

async function failedJobs({ fleet, cli, on, put, until, endJob, settle }) {
  const hasJob = (name) => waitFor(`prod has the Job ${name}`, () => on("prod", "get", "job", name));
  const migration = job("migration", {}, { "hashgate.dev/hook": "before" });
  await put("retried", [migration, note("retried", "1")], ON_PROD, null);
  await hasJob("migration");
  await endJob("prod", "migration", false);
  await until("retried", "SpokesFailed");
  await fleet.invoke("backfill", { bundle: "retried" });
  await settle();
  await endJob("prod", "migration", false);
  await fleet.invoke("backfill", { bundle: "retried" });
  await settle();

  await put("failed-job", [job("failed-job", { ttlSecondsAfterFinished: 600 })], { ...ON_PROD, health: {} }, null);
  await hasJob("failed-job");
  await endJob("prod", "failed-job", false);
  await until("failed-job", "SpokesFailed");

  const phased = (v) => [note("phases", v), note("phases-late", v, { "hashgate.dev/phase": "1" })];
  for (const v of ["1", "2"]) await put("phases", phased(v), ON_PROD);
  await cli("rollback phases");
  await settle();
}

async function refusals({ on, put, settle }) {
  const service = (ports) => object("v1", "Service", "edited", { spec: { ports, sessionAffinity: "None" } });
  const edited = workload("edited", IMAGE);
  const withStrategy = (strategy, more = {}) => ({ ...edited, spec: { ...edited.spec, strategy, ...more } });
  const frozen = (v) => object("v1", "ConfigMap", "frozen", { data: { v }, immutable: true });
  await put("edited", [service([{ port: 80 }]), withStrategy(undefined, { minReadySeconds: 5 })], ON_PROD);
  await put("edited", [service([{ port: 80 }]), withStrategy({ type: "Recreate" })], ON_PROD);
  await put("frozen", [frozen("1")], ON_PROD);
  await put("frozen", [frozen("2")], ON_PROD, null);
  await put("unserved", [object("absent.example.test/v1", "Monitor", "unserved")], ON_PROD, null);

  await put("terminating", [note("terminating", "1")], ON_PROD);
  await on("prod", "patch", "configmap", "terminating", "-p", '{"metadata":{"finalizers":["example.test/hold"]}}');
  await on("prod", "delete", "configmap", "terminating", "--wait=false");
  await put("terminating", [note("terminating", "2")], ON_PROD, null);

  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
  const spec = { group: "lab.example.test", scope: "Cluster", names: { kind: "Silo", plural: "silos" }, versions };
  const crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "silos.lab.example.test", { spec });
  await put("custom", [crd, object("lab.example.test/v1", "Silo", "custom")], ON_PROD, null);
  await put("unrendered", [note("unrendered", "${hashgate:spoke.values.absent}")], ON_PROD, null);
  await settle();
}

async function drift({ cli, on, put, report, until, settle }) {
  const names = ["edited", "deleted", "recreated", "terminating"].map((name) => `drift-${name}`);
  for (const name of names) await put(name, [note(name, "1")], ON_PROD);
  await put("fought-over", [note("fought-over", "1")], { ...ON_PROD, drift: "Correct" });
  const edit = (name) => on("prod", "patch", "configmap", name, "-p", '{"data":{"v":"by hand"}}');
  await edit("drift-edited");
  await on(
    "prod",
    "patch",
    "configmap",
    "drift-terminating",
    "-p",
    '{"metadata":{"finalizers":["example.test/hold"]}}',
  );
  await on("prod", "delete", "configmap", "--wait=false", ...names.slice(1));
  await on("prod", "create", "configmap", "drift-recreated");

  const monitored = { spokeSelector: inRings("canary"), health: { monitor: true } };
  await put("monitored", [workload("monitored", IMAGE)], monitored, null);
  await report("canary", "monitored", IMAGE, true);
  await until("monitored", "UpToDate");
  await report("canary", "monitored", IMAGE, false);
  for (let audits = 0; audits < 3; audits++) {
    await edit("fought-over");
    await cli("audit");
    await settle();
  }
}

async function holds({ fleet, cli, onHub, settle }) {
  const serviceAccount = { namespace: "team", name: "deployer" };
  await fleet.apply(hubObject("SpokeGrant", "team", { bundleNamespace: "team", serviceAccount, ...ON_PROD }));
  const namesake = hubObject("Spoke", "prod", { kubeconfig: { secretName: "absent" } }, { namespace: "team" });
  await fleet.hub.kubectl(["apply", "-f", "-"], JSON.stringify(namesake));
  // More than the table takes, so it is stored as a fault.
  const oversized = {
    type: "Deny",
    schedule: "0 22 * * *",
    duration: "2h",
    spokeSelector: inRings("x".repeat(140_000)),
  };
  await fleet.apply(hubObject("DeliveryWindow", "oversized", oversized));
  await settle();
  await onHub("delete", "deliverywindow", "oversized");
  await cli(`pause --all -n team --until ${FAR_OFF} --reason holidays`);
  await settle();
}

async function unusableSpokes({ fleet, on, cli, put, settle }) {
  const kubeconfig = JSON.parse(fleet.cluster("prod").kubeconfig("hashgate"));
  await on("prod", "create", "serviceaccount", "powerless");
  const users = {
    duplicate: kubeconfig.users[0].user,
    unauthorized: { token: "not-a-real-token" },
    forbidden: { token: (await on("prod", "create", "token", "powerless")).trim() },
    refused: { tokenFile: "token" },
  };
  const addSpoke = (name, spec) => fleet.apply(hubObject("Spoke", name, spec, { labels: { ring: name } }));
  for (const [name, user] of Object.entries(users)) {
    const value = JSON.stringify({ ...kubeconfig, users: [{ ...kubeconfig.users[0], user }] });
    await fleet.apply(secret(name, { value }));
    await addSpoke(name, { kubeconfig: { secretName: name } });
  }
  await addSpoke("missing", { kubeconfig: { secretName: "absent" } });
  await settle();
  const spokeSelector = inRings(...Object.keys(users), "missing");
  await put("unreachable", [note("unreachable", "1")], { spokeSelector }, null);
  await settle();
  await cli("audit");
}

export const STATES = [
  leavingSpokes,
  everyPolicy,
  everyRule,
  everyRemote,
  promotionsAndAlarms,
  failedJobs,
  refusals,
  drift,
  holds,
  unusableSpokes,
];

/** In memory, because the local stack does not model AssumeRole. */
export async function planSpokeWithRole({ put, plan }) {
  const roleArn = "arn:aws:iam::111111111111:role/deploy";
  put("Spoke", "assumed", { spec: { eks: { name: "far", region: "us-east-1", roleArn, externalId: "ours" } } });
  await plan("Spoke", "assumed");
}
