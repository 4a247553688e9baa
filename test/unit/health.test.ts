import { load } from "js-yaml";
import { describe, expect, it } from "vitest";
import { bundleSpec } from "../../shared/api/bundle.ts";
import { describeIssues } from "../../shared/api/common.ts";
import { judgeInContext } from "../../shared/health/context.ts";
import { isStuckWithOldTemplate } from "../../shared/health/pods.ts";
import { judgeHealth } from "../../shared/health/rules.ts";

const API_VERSIONS = {
  Job: "batch/v1",
  Pod: "v1",
  PersistentVolumeClaim: "v1",
  CustomResourceDefinition: "apiextensions.k8s.io/v1",
  APIService: "apiregistration.k8s.io/v1",
  Service: "v1",
  HorizontalPodAutoscaler: "autoscaling/v2",
  PodDisruptionBudget: "policy/v1",
  Certificate: "example.test/v1",
  Vat: "example.test/v1",
  Gateway: "gateway.networking.k8s.io/v1",
  HTTPRoute: "gateway.networking.k8s.io/v1",
  ReferenceGrant: "gateway.networking.k8s.io/v1",
  Rollout: "argoproj.io/v1alpha1",
  Issuer: "cert-manager.io/v1",
  ScaledObject: "keda.sh/v1alpha1",
  MachineDeployment: "cluster.x-k8s.io/v1beta2",
  Provider: "pkg.crossplane.io/v1",
  HelmRepository: "source.toolkit.fluxcd.io/v1",
  Prometheus: "monitoring.coreos.com/v1",
  ServiceMonitor: "monitoring.coreos.com/v1",
  Elasticsearch: "elasticsearch.k8s.elastic.co/v1",
  Kafka: "kafka.strimzi.io/v1beta2",
  Cluster: "postgresql.cnpg.io/v1",
};

const is = (type: string, status = "True", more = "") => `conditions: [{type: ${type}, status: "${status}", ${more}}]`;
const are = (...pairs: string[]) =>
  `conditions: [${pairs.map((pair) => pair.replace(/(\w+)=(\w+)(?:\/(\w+))?/, '{type: $1, status: "$2", reason: "$3"}'))}]`;
const parent = (name: string, status: string, generation = 2) =>
  `{parentRef: {name: ${name}}, ${is("Accepted", status, `observedGeneration: ${generation}`)}}`;
const pods = "observedGeneration: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2";
const daemons =
  "observedGeneration: 2, desiredNumberScheduled: 2, currentNumberScheduled: 2, numberAvailable: 2, numberReady: 2";

function stateOf(kind: string, spec: string, status: string, checks = [], metadata = "") {
  const object = load(`{metadata: {generation: 2, ${metadata}}, spec: {${spec}}, status: {${status}}}`);
  return judgeHealth({ apiVersion: API_VERSIONS[kind] ?? "apps/v1", kind, name: "x" }, object, checks);
}

it.each([
  ["Healthy", "Deployment", "replicas: 2", `${pods}, replicas: 2, ${is("Available")}`],
  ["Progressing", "Deployment", "replicas: 2", `${pods}, replicas: 3, ${is("Available")}`],
  ["Progressing", "Deployment", "replicas: 3", `${pods}, replicas: 3, ${is("Available")}`],
  ["Progressing", "Deployment", "replicas: 2", `${pods}, replicas: 2`],
  ["Progressing", "Deployment", "replicas: 0", ""],
  [
    "Failed",
    "Deployment",
    "",
    `observedGeneration: 2, ${is("Progressing", "False", "reason: ProgressDeadlineExceeded")}`,
  ],
  [
    "Progressing",
    "Deployment",
    "",
    `observedGeneration: 1, ${is("Progressing", "False", "reason: ProgressDeadlineExceeded")}`,
  ],
  ["Healthy", "StatefulSet", "replicas: 2", pods],
  ["Progressing", "StatefulSet", "replicas: 2", "observedGeneration: 2, readyReplicas: 2, updatedReplicas: 1"],
  [
    "Healthy",
    "StatefulSet",
    "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}",
    "observedGeneration: 2, readyReplicas: 2, updatedReplicas: 1",
  ],
  ["Healthy", "StatefulSet", "updateStrategy: {type: OnDelete}", ""],
  ["Healthy", "DaemonSet", "", `${daemons}, updatedNumberScheduled: 2`],
  ["Progressing", "DaemonSet", "", `${daemons}, updatedNumberScheduled: 1`],
  ["Progressing", "DaemonSet", "", "desiredNumberScheduled: 0"],
  ["Healthy", "Job", "", is("Complete")],
  ["Healthy", "Job", "suspend: true", ""],
  ["Progressing", "Job", "", "active: 1"],
  ["Failed", "Job", "", is("Failed")],
  ["Healthy", "Pod", "", `phase: Running, ${is("Ready")}`],
  ["Healthy", "Pod", "", "phase: Succeeded"],
  ["Progressing", "Pod", "", "phase: Running"],
  ["Failed", "Pod", "", "phase: Failed"],
  ["Failed", "Pod", "", "phase: Running, containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]"],
  ["Failed", "Pod", "", `phase: Pending, ${is("PodScheduled", "False", "reason: Unschedulable")}`],
  ["Healthy", "PersistentVolumeClaim", "", "phase: Bound"],
  ["Progressing", "PersistentVolumeClaim", "", "phase: Pending"],
  ["Healthy", "CustomResourceDefinition", "", is("Established")],
  ["Failed", "CustomResourceDefinition", "", is("NamesAccepted", "False")],
  ["Progressing", "APIService", "", is("Available", "False")],
  ["Healthy", "Certificate", "", ""],
  ["Progressing", "Certificate", "", is("Ready", "False")],
  ["Progressing", "Certificate", "", is("Ready", "True", "observedGeneration: 1")],
  ["Progressing", "Certificate", "", is("Reconciling")],
  ["Failed", "Certificate", "", is("Stalled")],
  ["Healthy", "Deployment", "paused: true", "observedGeneration: 2"],
  ["Healthy", "DaemonSet", "updateStrategy: {type: OnDelete}", daemons],
  ["Healthy", "Service", "type: ClusterIP", ""],
  ["Progressing", "Service", "type: LoadBalancer", "loadBalancer: {}"],
  ["Healthy", "Service", "type: LoadBalancer", "loadBalancer: {ingress: [{hostname: lb.test}]}"],
  ["Healthy", "HorizontalPodAutoscaler", "", are("ScalingActive=False/FailedGetResourceMetric")],
  ["Healthy", "PodDisruptionBudget", "", are("DisruptionAllowed=False/InsufficientPods")],

  ["Progressing", "Vat", "", are("Ready=True", "Synced=False")],
  ["Progressing", "Vat", "", are("Ready=True", "Degraded=True")],
  ["Healthy", "Vat", "", are("Ready=True", "LastBackupSucceeded=False", "Degraded=False", "Warning=True")],
  ["Progressing", "Vat", "", are("StorageReady=False")],
  ["Healthy", "Vat", "", are("BackupConfigured=False/Disabled", "NoErrors=True", "Active=False/Idle")],
  ["Progressing", "Vat", "", are("Stirred=False/StirError")],
  ["Progressing", "Vat", "", are("NotReady=True")],
  ["Progressing", "Vat", "", are("Available=True", "Progressing=True/ReplicaSetUpdated")],
  ["Healthy", "Vat", "", are("Available=True", "Progressing=True/NewReplicaSetAvailable")],
  ["Healthy", "Vat", "", are("Ready=False", "Ready=True")],
  ["Progressing", "Vat", "", `taps: [{${are("Ready=False")}}]`],
  ["Healthy", "Vat", "", `history: [{phase: Failed}], lastRun: {state: Error}, phase: Running`],
  ["Progressing", "Vat", "", is("Stirred", "True", "observedGeneration: 1")],
  ["Progressing", "Vat", "", 'observedGeneration: "1"'],
  ["Healthy", "Vat", "", "observedGeneration: 7bcdbf7bd9"],
  ["Progressing", "Vat", "", "state: Waiting for pods to be ready"],
  ["Progressing", "Vat", "", "syncStatus: OUT_OF_SYNC"],
  ["Healthy", "Vat", "", "state: UpgradeCompleted"],
  ["Progressing", "Vat", "", "ready: false"],
  ["Progressing", "Vat", "", "error: {message: it leaks}"],
  ["Healthy", "Vat", "", 'error: "", errors: [], failures: 0'],
  ["Progressing", "Vat", "replicas: 3", "replicas: 2, readyReplicas: 2"],
  ["Progressing", "Vat", "", "racks: {a: {members: 3, readyMembers: 1}}"],
  ["Failed", "Vat", "", "observedGeneration: 2, phase: Failed"],
  // It may have failed before the change that mends it.
  ["Progressing", "Vat", "", "phase: Failed"],
  ["Healthy", "Vat", "suspend: true", `observedGeneration: 1, ${are("Ready=False")}`],
  ["Healthy", "Vat", "", are("Synced=False/ReconcilePaused")],
  ["Healthy", "Vat", "", "phase: PendingApproval"],
  ["Progressing", "Vat", "", are("Ready=False", "Paused=False/NotPaused")],
  ["Healthy", "Vat", "", "conditions: [1, null, {}, {type: {}}], phase: [], constructor: 1"],

  ["Progressing", "Vat", "forProvider: {region: a}", ""],
  ["Healthy", "Vat", "forProvider: {region: a}", are("Ready=True", "Synced=True")],
  ["Progressing", "Gateway", "", are("Accepted=True")],
  ["Healthy", "Gateway", "", are("Accepted=True", "Programmed=True")],
  ["Progressing", "Gateway", "", `${are("Programmed=True")}, listeners: [{${are("Conflicted=True")}}]`],
  ["Progressing", "HTTPRoute", "", "parents: []"],
  ["Progressing", "HTTPRoute", "", `parents: [${parent("a", "True")}, ${parent("b", "False")}]`],
  ["Healthy", "HTTPRoute", "parentRefs: [{name: a}]", `parents: [${parent("a", "True")}, ${parent("b", "False", 1)}]`],
  ["Progressing", "HTTPRoute", "parentRefs: [{name: a}, {name: b}]", `parents: [${parent("a", "True")}]`],
  ["Healthy", "ReferenceGrant", "", ""],
  ["Failed", "Rollout", "", 'observedGeneration: "2", phase: Degraded'],
  ["Progressing", "Rollout", "", 'observedGeneration: "1", phase: Healthy'],
  ["Healthy", "Rollout", "strategy: {canary: {steps: [{pause: {}}]}}", "phase: Paused"],
  ["Progressing", "Rollout", "strategy: {canary: {steps: [{pause: {duration: 1m}}]}}", "phase: Paused"],
  ["Progressing", "Issuer", "", ""],
  ["Healthy", "ScaledObject", "", are("Ready=True", "Active=False", "Fallback=Unknown")],
  ["Progressing", "ScaledObject", "", are("Ready=True", "Fallback=True")],
  ["Progressing", "MachineDeployment", "", are("Available=True", "RollingOut=True/RollingOut")],
  ["Healthy", "MachineDeployment", "", are("Available=True", "RollingOut=False/NotRollingOut", "Paused=False")],
  ["Progressing", "Provider", "", are("Installed=True")],
  ["Healthy", "HelmRepository", "type: oci", ""],
  ["Progressing", "HelmRepository", "", "observedGeneration: -1"],
  ["Progressing", "Prometheus", "", are("Available=Degraded", "Reconciled=True")],
  ["Healthy", "ServiceMonitor", "", ""],
  ["Healthy", "Elasticsearch", "nodeSets: [{count: 1}]", "health: yellow, phase: Ready, availableNodes: 1"],
  ["Progressing", "Elasticsearch", "nodeSets: [{count: 3}]", "health: yellow, phase: Ready, availableNodes: 3"],
  ["Progressing", "Elasticsearch", "nodeSets: [{count: 3}]", "health: green, phase: Ready, availableNodes: 2"],
  ["Healthy", "Kafka", "", are("ReconciliationPaused=True")],
  ["Healthy", "Cluster", "instances: 2", "phase: Cluster in healthy state, readyInstances: 2"],
  ["Progressing", "Cluster", "instances: 2", "phase: Switchover in progress, readyInstances: 2"],
])("is %s: a %s with {%s} and {%s}", (state, kind, spec, status) => {
  expect(stateOf(kind, spec, status).state).toBe(state);
});

it("takes nothing that is terminating for ready", () => {
  expect(stateOf("Job", "", is("Complete"), [], "deletionTimestamp: now").state).toBe("Progressing");
});

it("waits for the condition that a check names, and repeats none of a controller's words", () => {
  const checks = [{ target: { kind: "Certificate" }, condition: "Issued" }];
  const status = is("Issued", "False", "reason: Pending, message: the key is hunter2");
  expect(stateOf("Certificate", "", status, checks)).toEqual({
    state: "Progressing",
    message: "is not Issued (Pending)",
  });
  expect(stateOf("Certificate", "", is("Issued"), checks).state).toBe("Healthy");
});

it("repeats no value of a status", () => {
  for (const status of ["phase: Error hunter2", "errorMessage: hunter2", "reason: rejected hunter2"]) {
    const { state, message } = stateOf("Vat", "", status);
    expect([state, message.includes("hunter")]).toEqual(["Progressing", false]);
  }
});

describe("a check in CEL", () => {
  const vat = { ready: "status.level + 1 > 3", failed: "status.phase == 'Spilt'" };
  const judge = (check: object, status: string) => stateOf("Vat", "", status, [{ target: {}, ...check }]);

  it.each([
    [vat, "level: 3", "Healthy", ""],
    [vat, `level: 3, ${is("Stalled")}`, "Healthy", ""],
    [vat, `level: 2, ${is("Ready")}`, "Progressing", "does not meet `status.level + 1 > 3`"],
    [vat, "level: 3, phase: Spilt", "Failed", "has failed by `status.phase == 'Spilt'`"],
    [vat, "phase: Spilt, observedGeneration: 1", "Progressing", "has a change that its controller has not seen"],
    [vat, "", "Progressing", "cannot be checked: `level` is not set"],
    [{ ready: "true" }, "observedGeneration: 1", "Healthy", ""],
    [{ ready: "status.?level.orValue(0) == 0 && self.kind != 'x' || true" }, "", "Healthy", ""],
    [{ ready: "status.conditions.exists(c, c.type == 'A' && c.status == 'True')" }, is("A"), "Healthy", ""],
    [{ ready: "status.level >= 3" }, "level: 3.5", "Healthy", ""],
    [{ failed: vat.failed }, is("Ready", "False"), "Progressing", "is not Ready"],
    [{ failed: "status.level > 3" }, "level: high", "Progressing", expect.stringContaining("no such overload")],
    [{ ready: "status.level" }, "level: 3", "Progressing", expect.stringContaining("neither true nor false")],
  ])("%j of {%s} is %s", (check, status, state, message) => {
    expect(judge(check, status)).toEqual({ state, message });
  });

  it.each([
    "int(status.key) > 1",
    "status[status.key]",
    "'a'.matches(status.key + '(')",
    "timestamp(status.key) == null",
  ])("quotes no value when %s goes wrong", (ready) => {
    const { message } = judge({ ready }, "key: hunter2");
    expect([message.startsWith("cannot be checked"), message.includes("hunter")]).toEqual([true, false]);
  });

  it.each([
    ["status.word.matches('^(a+)+$')", `word: ${"a".repeat(60)}b`],
    ["status.l.all(a, status.l.all(b, status.l.all(c, status.l.all(d, true))))", `l: [${"1,".repeat(1000)}]`],
  ])("stops %s", (ready, status) => {
    expect(judge({ ready }, status).message).toContain("took more than");
  });

  it.each([
    [{}, "checks.0: give condition, ready or failed"],
    [{ ready: "status.level >=" }, "checks.0.ready: not valid CEL"],
    [{ ready: "" }, "checks.0.ready: not valid CEL"],
    [{ failed: "stauts.level > 1" }, "checks.0.failed: not valid CEL: Unknown variable: stauts"],
    [{ ready: "size(status.l)" }, "gives int"],
    [{ ready: `${"true && ".repeat(200)}true` }, "limit of 1000 characters"],
    [{ ready: `${"(".repeat(400)}true${")".repeat(400)}` }, "not valid CEL"],
    [{ ready: "cel.bind(a, status, a.ok)" }, "bind() is not available"],
    [{ ready: `size([status.l]${".map(a, a + a)".repeat(6)}) > 0` }, "more than 5 uses of +"],
  ])("refuses a Bundle with %j", (check, message) => {
    const spec = { sources: [{ inline: "" }], spokeSelector: {}, health: { checks: [{ target: {}, ...check }] } };
    expect(describeIssues(bundleSpec.safeParse(spec).error, "spec")).toContain(message);
  });
});

describe("a workload with its pods", () => {
  const NOW = Date.parse("2030-01-01T01:00:00Z");
  const ago = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();
  const owned = (uid: string, owner: string, revision: string) => ({
    metadata: {
      uid,
      ownerReferences: [{ uid: owner }],
      annotations: { "deployment.kubernetes.io/revision": revision },
    },
  });
  const pod = (set: string, container: object, ageSeconds = 10) => ({
    metadata: { name: "web-1", ownerReferences: [{ uid: set }], creationTimestamp: ago(ageSeconds) },
    spec: { containers: [{ name: "proxy" }, { name: "app" }] },
    status: { containerStatuses: [{ name: "app", ...container }] },
  });
  const waiting = (reason: string, message = "") => ({ state: { waiting: { reason, message } } });
  const crashing = (restartCount: number, secondsAgo: number, reason = "Error") => ({
    ...waiting("CrashLoopBackOff"),
    restartCount,
    lastState: { terminated: { finishedAt: ago(secondsAgo), reason, exitCode: 137 } },
  });
  const counts = { replicas: 2, updatedReplicas: 2, readyReplicas: 1, availableReplicas: 1 };
  const workload = { ...owned("web", "", "2"), spec: { replicas: 2 }, status: { observedGeneration: 1, ...counts } };
  const replicasets = [owned("old", "web", "1"), owned("new", "web", "2"), owned("other", "rival", "2")];

  it.each([
    [
      "a crash loop",
      pod("new", crashing(5, 1)),
      {},
      "Failed: CrashLoopBackOff in pod web-1, container app, exit code 137",
    ],
    [
      "a few crashes",
      pod("new", crashing(2, 1, "OOMKilled")),
      {},
      "Progressing: CrashLoopBackOff after OOMKilled in pod web-1, container app, exit code 137",
    ],
    [
      "crashes from before the change",
      pod("new", crashing(9, 90)),
      {},
      "Progressing: CrashLoopBackOff in pod web-1, container app, exit code 137",
    ],
    [
      "crashes of the pods that it replaces",
      pod("old", crashing(9, 1)),
      {},
      "Progressing: CrashLoopBackOff in pod web-1, container app, exit code 137",
    ],
    [
      "a secret manifest",
      pod("new", crashing(5, 1)),
      { isSecret: true },
      "Failed: CrashLoopBackOff in pod web-1, container 2 of 2, exit code 137",
    ],
    ["crashes of another's pods", pod("other", crashing(9, 1)), {}, "Progressing"],
    [
      "an absent image",
      pod("new", waiting("ErrImagePull", "hunter2: not found")),
      {},
      "Failed: ErrImagePull in pod web-1, container app",
    ],
    [
      "a registry that is down",
      pod("new", waiting("ImagePullBackOff")),
      {},
      "Progressing: ImagePullBackOff in pod web-1, container app",
    ],
    [
      "one that stays down",
      pod("new", waiting("ImagePullBackOff")),
      { sinceMs: 0 },
      "Failed: ImagePullBackOff in pod web-1, container app",
    ],
    ["a first pod that starts", pod("new", waiting("ContainerCreating")), {}, "Progressing"],
    ["an autoscaler's new pod", pod("new", waiting("ContainerCreating")), { wasHealthy: true }, "Healthy"],
    ["an old pod that is no longer ready", pod("new", {}, 3600), { wasHealthy: true }, "Progressing"],
    ["a new pod that has crashed", pod("new", { restartCount: 1 }), { wasHealthy: true }, "Progressing"],
  ])("with %s", async (_title, one, more, expected) => {
    const find = async (resource: string) => (resource === "pods" ? [one] : replicasets);
    const context = { find, mayReadPods: () => true, wasHealthy: false, sinceMs: NOW - 30_000, nowMs: NOW, ...more };
    const ref = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
    const { state, message } = await judgeInContext(ref, workload, [], context);
    expect(state + (/: .*/.exec(message) ?? "")).toBe(expected);
  });
});

describe("a StatefulSet's pod that is not ready", () => {
  const NOW = Date.parse("2030-01-01T01:00:00Z");
  const ago = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();
  const pod = (revision: string, { reason = "ImagePullBackOff", readyUntil = 600, name = "db-1", age = 600 } = {}) => ({
    metadata: { name, labels: { "controller-revision-hash": revision }, creationTimestamp: ago(age) },
    status: {
      phase: "Running",
      startTime: ago(age),
      conditions: [{ type: "Ready", status: "False", lastTransitionTime: ago(Math.min(readyUntil, age)) }],
      containerStatuses: [{ state: { waiting: { reason } } }],
    },
  });

  it.each([
    ["never was, with a template that is no longer wanted", pod("broken"), {}, true],
    ["never was, with the first template", pod("first"), {}, true],
    [
      "crashes on start, with a template that never rolled out",
      pod("broken", { reason: "CrashLoopBackOff", readyUntil: 5 }),
      {},
      true,
    ],
    ["has the wanted template", pod("fixed"), {}, false],
    ["has served", pod("first", { reason: "CrashLoopBackOff", readyUntil: 5 }), {}, false],
    [
      "is only starting, with the template that rolled out",
      pod("first", { reason: "ContainerCreating", age: 20 }),
      {},
      false,
    ],
    ["is below the partition", pod("broken"), { updateStrategy: { rollingUpdate: { partition: 2 } } }, false],
    ["is updated only when someone deletes it", pod("broken"), { updateStrategy: { type: "OnDelete" } }, false],
  ])("and %s", (_, one, spec, isReplaced) => {
    const statefulSet = { spec, status: { currentRevision: "first", updateRevision: "fixed" } };
    expect(isStuckWithOldTemplate(one, statefulSet, NOW)).toBe(isReplaced);
  });
});
