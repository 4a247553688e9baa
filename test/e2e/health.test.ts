import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CloudWatch } from "@aws-sdk/client-cloudwatch";
import { describe, expect, it } from "vitest";
import { eventually } from "../support/eventually.ts";
import { held } from "../support/live.ts";
import { blob, caseFile, configMap, deployment, selfRemovingJob, useStage } from "../support/stage.ts";

const stage = useStage({
  spokes: [
    { name: "canary", labels: { ring: "canary" }, isLive: true },
    { name: "prod", labels: { ring: "prod" } },
  ],
});
const { put, until, deliver, rest, json } = stage;
const [canary, prod] = [stage.spoke("canary"), stage.spoke("prod")];
const on = (ring: string) => ({ spokeSelector: { matchLabels: { ring } } });

const messageOf = async (name: string, spoke = "prod"): Promise<string> => {
  const bundle = { namespace: "hashgate", name };
  return (await stage.fleet.store.delivery(bundle, spoke).read())?.health?.message;
};

describe("on a spoke without their controllers", () => {
  const setStatus = (object: string, status: object) =>
    eventually(() =>
      prod.kubectl(["patch", object, "--subresource=status", "--type=merge", "-p", JSON.stringify({ status })]),
    );
  const conditions = (pairs: object) => ({
    conditions: Object.entries(pairs).map(([type, status]) => ({ type, status })),
  });

  it("passes no failing resource", async () => {
    await prod.kubectl(["apply", "-f", "-"], String(caseFile("failing-resources-pass/0-crd.yaml")));
    await put("failing", caseFile("failing-resources-pass/1.yaml"), { ...on("prod"), health: {} });
    await setStatus("bucket/b", conditions({ Ready: "True", Synced: "False" }));
    await setStatus("gateway/g", conditions({ Programmed: "False" }));
    await setStatus("rollout/r", { phase: "Degraded" });
    expect((await until("failing", "SpokesFailed")).message).toContain("Rollout.argoproj.io/default/r is Degraded");

    const stdin = await prod.kubectl(["get", "rollout/r", "gateway/g", "bucket/b", "service/lb", "-o", "yaml"]);
    const { code, stdout } = await stage.fleet.cli(["health", "-f", "-", "-o", "json"], { stdin });
    expect([code, JSON.parse(stdout).objects.map(Object.values)]).toEqual([
      1,
      [
        ["Rollout.argoproj.io/default/r", "Failed", "is Degraded"],
        ["Gateway.gateway.networking.k8s.io/default/g", "Progressing", "is not Programmed"],
        ["Bucket.xp.example.test/default/b", "Progressing", "is not Synced"],
        ["Service/default/lb", "Progressing", "has no address for its load balancer"],
      ],
    ]);
  });

  it("holds a later phase while a resource may still get its first status, and then says that it guesses", async () => {
    const crd = String(caseFile("blob-crd.yaml"));
    await prod.kubectl(["apply", "-f", "-"], crd);
    const withStatus = '[{"op": "add", "path": "/spec/versions/0/subresources", "value": {"status": {}}}]';
    await prod.kubectl(["patch", "crd/blobs.lab.example.test", "--type=json", "-p", withStatus]);
    const late = configMap("late", {}, { annotations: { "hashgate.dev/phase": "1" } });
    const since = stage.fleet.mark();
    const { warnings } = await deliver("queue", [blob("queue", {}), late], {
      ...on("prod"),
      health: { timeout: "8s" },
    });
    expect(warnings).toEqual([
      "prod: Blob.lab.example.test/default/queue has no status, so that it is healthy is a guess",
    ]);
    const [first, second] = (await since.writes("prod")).map(({ stageTimestamp }) => Date.parse(stageTimestamp));
    // The wait is half of the timeout, counted from a creation time that has whole seconds.
    expect(second - first).toBeGreaterThan(2900);
  });

  it("finds a checked condition under a route's parent", async () => {
    await prod.kubectl(["apply", "-f", "-"], String(caseFile("route-check/0-crd.yaml")));
    const health = { checks: [{ target: { kind: "HTTPRoute" }, condition: "Accepted" }] };
    await put("route", caseFile("route-check/1.yaml"), { ...on("prod"), health });
    await eventually(async () => expect(await messageOf("route")).toContain("has not been seen by its controller"));
    await setStatus("httproute/r", { parents: [conditions({ Accepted: "True" })] });
    await until("route", "UpToDate");
  });

  it("lets a check in CEL overrule a rule, and stalls on one that is wrong", async () => {
    const spec = (ready: string) => ({ ...on("prod"), health: { checks: [{ target: { name: "idle" }, ready }] } });
    await put("idle", [deployment("idle")], spec("spce.replicas == 1"));
    expect((await until("idle", "InvalidSpec")).message).toContain("spec.health.checks.0.ready: not valid CEL");
    await deliver("idle", [deployment("idle")], spec("spec.replicas == 1"));

    const bundle = join(stage.fleet.dir, "idle.yaml");
    writeFileSync(bundle, JSON.stringify({ metadata: { name: "idle" }, spec: spec("spec.replicas == 1") }));
    const stdin = JSON.stringify(await prod.get("deployments/idle"));
    const result = await stage.fleet.cli(["health", "-f", "-", "--bundle", bundle], { stdin });
    expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/default\/idle +Healthy/) });
  });
});

it("does not wait for a claim that waits for its first consumer", async () => {
  await deliver("backups", caseFile("pvc-first-consumer/1.yaml"), { ...on("canary"), health: {} });
  expect((await canary.get("persistentvolumeclaims/backups")).status.phase).toBe("Pending");
});

it("says why a workload has no running pod", async () => {
  const uncreated = deployment("uncreated", "app:1");
  Object.assign(uncreated.spec.template.spec, { serviceAccountName: "absent" });
  const spec = { ...on("canary"), health: {} };
  await put("uncreated", [uncreated], spec);
  await put("unscheduled", [held(deployment("unscheduled", "app:1"))], spec);
  await eventually(async () => expect(await messageOf("uncreated", "canary")).toContain("FailedCreate"));
  await eventually(async () => expect(await messageOf("unscheduled", "canary")).toContain("Unschedulable"));
});

it("fails a push of a workload that crashes, with no setting, and names the pod, the container and the exit code", async () => {
  const stdin = JSON.stringify(deployment("crash", "web:broken"));
  const { code, stderr } = await stage.fleet.cli(["push", "crash", "-f", "-", "-l", "ring=canary", "--wait"], {
    stdin,
  });
  expect(code).toBe(1);
  expect(stderr.replace(/\s+/g, " ")).toMatch(/CrashLoopBackOff in pod crash-[\w-]+, container main, exit code 1/);
});

it("replaces a StatefulSet's pod that never became ready, once its template is fixed", async () => {
  const db = (tag: string) => [{ ...deployment("db", `db:${tag}`), kind: "StatefulSet" }];
  await deliver("db", db("1"), on("canary"));
  await put("db", db("broken"), on("canary"));
  await until("db", "SpokesFailed");
  await deliver("db", db("2"), on("canary"));
  expect(await canary.kubectl(["get", "pod/db-0", "-o", "jsonpath={..spec.containers[0].image}"])).toBe("db:2");
});

it("takes a Job that removed itself for a success only if its Events say so", async () => {
  const job = (name: string, tag: string) => {
    const manifest = selfRemovingJob(name, `app:${tag}`);
    return [{ ...manifest, spec: { ...manifest.spec, backoffLimit: 0 } }];
  };
  // No check is made while a Bundle is paused, so each Job is sure to end unseen.
  const endUnseen = async (name: string, tag: string) => {
    await put(name, job(name, tag).map(held), on("canary"));
    await eventually(async () => expect(await messageOf(name, "canary")).toContain("is not Complete"));
    await stage.control("pause", { target: { kind: "bundle", name } });
  };
  await endUnseen("passes", "1");
  await endUnseen("fails", "broken");
  await rest();
  await canary.create("persistentvolumeclaims", {
    metadata: { name: "gate" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  });
  for (const name of ["passes", "fails"]) {
    await eventually(async () => expect(await canary.get(`jobs/${name}`)).toBeUndefined());
    await stage.control("resume", { target: { kind: "bundle", name } });
  }
  await until("passes", "UpToDate");
  expect((await until("fails", "SpokesFailed")).message).toContain("failed, and then removed itself");

  await put("vanishes", job("vanishes", "1"), { ...on("prod"), health: { timeout: "3s" } });
  await eventually(() => prod.remove("jobs/vanishes"));
  await eventually(async () => expect((await until("vanishes", "SpokesFailed")).message).toContain("how it ended"));
});

it("stays halted when a failed Job removes itself", async () => {
  const job = selfRemovingJob("migrate", "app:broken");
  Object.assign(job.spec, { backoffLimit: 0, ttlSecondsAfterFinished: 3600 });
  const spec = { rollout: { waves: [{ name: "canary", ...on("canary") }] } };
  const objects = (v: string) => [job, configMap("migrate", { v })];
  await put("migrate", objects("1"), spec);
  expect((await until("migrate", "TooManyFailures")).message).toContain("BackoffLimitExceeded");
  await canary.remove("jobs/migrate");
  await put("migrate", objects("2"), spec);
  expect((await until("migrate", "TooManyFailures", { revision: 2 })).message).toContain("removed itself");
  expect(await prod.get("configmaps/migrate")).toBeUndefined();
});

it("fails a workload whose image does not exist long before the timeout, and takes the fix", async () => {
  const spec = { ...on("canary"), health: { timeout: "1h" } };
  const objects = (tag: string) => [{ ...deployment("agent", `app:${tag}`), kind: "DaemonSet" }];
  await put("agent", objects("missing"), spec);
  expect((await until("agent", "SpokesFailed")).message).toContain("0 of 1 pods available: ImagePullBackOff");
  await deliver("agent", objects("1"), spec);
});

it("names the pods' cause while a later phase, or a prune, waits for them, and rolls back", async () => {
  const spec = { ...on("canary"), health: { timeout: "1h" }, rollout: { onFailure: "Rollback" } };
  const later = configMap("later", {}, { annotations: { "hashgate.dev/phase": "1" } });
  await deliver("api", [deployment("api", "app:1"), configMap("old")], spec);
  await put("api", [deployment("api", "app:missing"), configMap("old"), later], spec);
  expect((await until("api", "RolledBack", { revision: 3 })).message).toMatch(/cannot begin: .*ImagePullBackOff/);
  await put("api", [deployment("api", "app:broken")], spec);
  expect((await until("api", "RolledBack", { revision: 5 })).message).toContain("CrashLoopBackOff");
});

it("reports a workload that breaks after its rollout as Degraded at the next audit, and writes nothing", async () => {
  const spec = { ...on("canary"), rollout: { onFailure: "Rollback" } };
  const available = (count: number | undefined) =>
    eventually(async () => expect((await canary.get("deployments/web")).status.availableReplicas).toBe(count));
  await deliver("web", [deployment("web", "app:1")], spec);
  await deliver("web", [deployment("web", "app:2")], spec);
  await rest();
  const since = stage.fleet.mark();
  await canary.crash("web");
  await available(undefined);

  const message = expect.stringContaining("Deployment.apps/default/web has 0 of 1 pods ready: CrashLoopBackOff");
  expect(await json(["audit", "web"])).toMatchObject({
    code: 1,
    data: { spokes: [{ spoke: "canary", outcome: "Degraded", degraded: [{ bundle: "web", message }] }] },
  });
  const failures = [{ spoke: "canary", reason: "Degraded", message }];
  await until("web", "UpToDate", { revision: 2, spokes: { degraded: 1 }, failures });
  expect(await stage.fleet.cli(["status", "web"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("Degraded"),
  });
  expect(stage.fleet.logs("audit")).toContain('"DegradedSpokes":1');

  await canary.kubectl(["delete", "pods", "-l", "app=web"]);
  await available(1);
  const recovery = stage.fleet.mark();
  await stage.fleet.tick("audit");
  await until("web", "UpToDate", { revision: 2, spokes: { degraded: 0 } });
  const lists = (await recovery.requests("canary")).filter(({ verb }) => verb === "list");
  expect(lists.map(({ objectRef }) => objectRef.resource)).toEqual(["deployments"]);
  expect(await since.writeCounts()).toEqual([0, 0]);
});

describe("alarms", () => {
  const cloudWatch = () => new CloudWatch({});
  const setAlarm = (AlarmName: string, StateValue: "OK" | "ALARM") =>
    cloudWatch().setAlarmState({ AlarmName, StateValue, StateReason: "test" });
  const gated = (first: object = {}) => ({
    rollout: {
      alarms: ["shop 5xx", "composite"],
      onFailure: "Rollback",
      waves: [{ name: "canary", ...on("canary"), ...first }],
    },
  });
  const versions = (name: string) =>
    Promise.all([canary, prod].map(async (spoke) => (await spoke.get(`configmaps/${name}`))?.data.v));

  it("roll a canary back when one fires during its soak", async () => {
    await cloudWatch().putMetricAlarm({ AlarmName: "shop 5xx" });
    await cloudWatch().putCompositeAlarm({ AlarmName: "composite", AlarmRule: "FALSE" });
    await deliver("shop", [configMap("shop", { v: "1" })], gated());
    const since = stage.fleet.mark();
    await put("shop", [configMap("shop", { v: "2" })], gated({ soak: "1h" }));
    await until("shop", "Soaking");
    await setAlarm("shop 5xx", "ALARM");
    expect((await until("shop", "RolledBack", { revision: 3 })).message).toContain("the alarm shop 5xx is in ALARM");
    expect([await versions("shop"), await since.writeCounts()]).toEqual([
      ["1", "1"],
      [2, 0],
    ]);
  });
});
