import { expect, it } from "vitest";
import { eventually } from "../support/eventually.ts";
import { annotated, app, held, inOrder, job, useLiveSpoke } from "../support/live.ts";
import { blob, caseFile, configMap, deployment, secret } from "../support/stage.ts";

const { stage, spoke, inNamespace, writesDuring } = useLiveSpoke();
const BEFORE = { "hashgate.dev/hook": "before" };
const imageOf = (live) => live.spec.template.spec.containers[0].image;

it.each([
  ["migration-job", "api"],
  ["helm-hook-job", "web"],
])("%s: makes the Job anew, and writes the Deployment only once it has completed", async (name, workload) => {
  const shop = inNamespace(name);
  expect(await shop.push(caseFile(`${name}/1.yaml`))).toMatchObject({ code: 0 });
  const since = stage.fleet.mark();
  expect(await shop.push(caseFile(`${name}/2.yaml`))).toMatchObject({ code: 0 });
  const writes = await since.writes("spoke-1");
  expect(inOrder(writes)).toEqual(["delete jobs/migrate", "patch jobs/migrate", `patch deployments/${workload}`]);
  const migration = await shop.get("jobs/migrate");
  expect(imageOf(migration)).toMatch(/:2$/);
  expect(Date.parse(migration.status.completionTime)).toBeLessThanOrEqual(
    Date.parse(writes[2].requestReceivedTimestamp),
  );
});

it("argo-delete-hook: runs no hook that has no moment here, and warns", async () => {
  const shop = inNamespace("momentless");
  const { warnings } = await shop.deliver(caseFile("argo-delete-hook/1.yaml"));
  expect(warnings.map((warning) => /Job (\w+) is left out/.exec(warning)?.[1])).toEqual(["wipe", "undo", "skipped"]);
  expect(await shop.names("jobs")).toEqual([]);
});

it("leaves the app on its old image when its migration fails, halts, names it, and lets the fix through", async () => {
  const shop = inNamespace("failing", { rollout: {} });
  const release = (tag: string, migration = tag) => [job("migrate", `app:${migration}`, BEFORE), app(tag)];
  const text = (objects) => objects.map((object) => JSON.stringify(object)).join("\n---\n");
  await shop.deliver(release("1"));
  const failed = await shop.push(text(release("2", "broken")));
  expect([failed.code, failed.stderr.replace(/\s+/g, " ")]).toEqual([
    1,
    expect.stringMatching(/TooManyFailures.*before-hooks: Job.batch\/failing\/migrate failed/),
  ]);
  expect(imageOf(await shop.get("deployments/app"))).toBe("app:1");

  const { uid } = (await shop.get("jobs/migrate")).metadata;
  const again = await writesDuring(() => stage.fleet.cli(["backfill", "failing", "--wait"]));
  expect(again).toEqual(["delete jobs/migrate", "patch jobs/migrate"]);
  expect((await shop.get("jobs/migrate")).metadata.uid).not.toBe(uid);

  expect(await shop.push(text(release("2")))).toMatchObject({ code: 0 });
  expect(imageOf(await shop.get("deployments/app"))).toBe("app:2");
});

it("fails a hook that cannot start before the timeout, and lets the fix replace it", async () => {
  const shop = inNamespace("unpullable");
  await shop.put([job("migrate", "app:missing", BEFORE), configMap("app")]);
  await shop.until("SpokesFailed", {
    message: expect.stringMatching(/before-hooks: Job\S+migrate .*ImagePullBackOff/),
  });
  await shop.deliver([job("migrate", "app:1", BEFORE), configMap("app")]);
});

it("runs no hook for a rollback, a drift correction, a forced backfill or a lost record", async () => {
  const shop = inNamespace("once", { drift: "Correct" });
  const hook = { "helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-delete-policy": "hook-succeeded" };
  const release = (v: string) => [job("migrate", `app:${v}`, hook), configMap("app", { v }), secret("app", { v })];
  for (const v of ["1", "2"]) await shop.deliver(release(v));
  expect(await shop.names("jobs")).toEqual([]);

  const writes = await writesDuring(async () => {
    await spoke.remove("once:configmaps/app");
    await stage.control("audit");
    await eventually(async () => expect(await shop.get("configmaps/app")).toBeDefined());
    await stage.rest();
    await stage.fleet.store.delivery({ namespace: "hashgate", name: "once" }, "spoke-1").update(() => null);
    await stage.fleet.invoke("backfill", { bundle: "once" });
    await stage.rest();
    await stage.fleet.invoke("backfill", { bundle: "once", force: true });
    await stage.rest();
    await stage.control("rollback", { bundle: "once", pin: false });
    await shop.until("RolledBack");
  });
  expect(writes.filter((write) => write.includes("jobs"))).toEqual([]);
  expect((await shop.get("configmaps/app")).data).toEqual({ v: "1" });
});

it("rotates a hook Secret, finds it clean, and corrects a hand edit of it", async () => {
  const shop = inNamespace("passive", {
    drift: "Correct",
    valuesFrom: [{ secret: { name: "passive" }, follow: true }],
  });
  const rotate = (password: string) => stage.hub.apply("secrets/passive", secret("passive", { password }));
  const holds = (password: string) =>
    eventually(async () => expect(atob((await shop.get("secrets/db")).data.password)).toBe(password));
  const hook = { "helm.sh/hook": "pre-install,pre-upgrade" };
  await rotate("first");
  await shop.deliver([annotated(secret("db", { password: "${hashgate:values.password}" }), hook), configMap("app")]);
  expect(await stage.fleet.cli(["audit", "passive"])).toMatchObject({ code: 0 });
  await rotate("second");
  await holds("second");
  await stage.rest();
  await spoke.patch("passive:secrets/db", { stringData: { password: "by hand" } });
  await stage.control("audit");
  await holds("second");
});

it("tells Helm's install hooks from its upgrade hooks, and runs neither on an adoption", async () => {
  const helm = (hook: string, weight = "0") => ({ "helm.sh/hook": hook, "helm.sh/hook-weight": weight });
  const release = (tag: number) => [
    job("second", "app:1", helm("pre-install", "5"), { ttlSecondsAfterFinished: 600 }),
    job("first", "app:1", helm("pre-install", "-5")),
    job("upgrade", "app:1", helm("post-upgrade")),
    app(tag),
  ];
  const shop = inNamespace("helm");
  expect(await writesDuring(() => shop.deliver(release(1)))).toEqual([
    "patch namespaces/helm",
    "patch jobs/first",
    "patch jobs/second",
    // Its time to live, now that its outcome is recorded.
    "patch jobs/second",
    "patch deployments/app",
  ]);
  expect(await writesDuring(() => shop.deliver(release(2)))).toEqual(["patch deployments/app", "patch jobs/upgrade"]);

  const adopted = inNamespace("adopted");
  await spoke.kubectl(["create", "namespace", "adopted"]);
  await spoke.kubectl(["apply", "-n", "adopted", "-f", "-"], JSON.stringify(app(1)));
  await adopted.deliver(release(1));
  expect(await adopted.names("jobs")).toEqual([]);
});

it("writes a phase once the one before is healthy, says what it waits for, and goes on after a crash", async () => {
  const shop = inNamespace("phased");
  const db = annotated(held(deployment("db")), { "argocd.argoproj.io/sync-wave": "-1" });
  const writes = await writesDuring(async () => {
    const killed = stage.fleet.killAtCall("deliver", 3, "dynamodb:PutItem");
    await shop.put([job("migrate", "app:1", BEFORE), db, app(1)]);
    await killed;
    const row = stage.fleet.store.delivery({ namespace: "hashgate", name: "phased" }, "spoke-1");
    await eventually(async () => expect(await row.update((now) => now && { ...now, lease: undefined })).toBe(true));
    await shop.until("Progressing", {
      message: expect.stringContaining("phase 0 cannot begin: Deployment.apps/phased/db"),
    });
    expect(await shop.get("deployments/app")).toBeUndefined();
    const { data } = await stage.json(["why", "phased", "--spoke", "spoke-1"]);
    expect(data.deliveries[0]).toMatchObject({
      reason: "AwaitingPhase",
      message: expect.stringContaining("phased/db"),
    });
    await shop.letStart();
    await shop.until("UpToDate");
  });
  expect(writes.slice(1)).toEqual(["patch jobs/migrate", "patch deployments/db", "patch deployments/app"]);
});

it("lets a running hook end before a newer revision begins", async () => {
  const shop = inNamespace("overtaken");
  await shop.put([held(job("migrate", "app:1", BEFORE)), configMap("app", { v: "1" })]);
  await shop.until("Progressing", { message: expect.stringContaining("before-hooks") });
  const writes = await writesDuring(async () => {
    await shop.put([job("other", "app:2", BEFORE), configMap("app", { v: "2" })]);
    await shop.until("Progressing", { message: expect.stringContaining("migrate, a hook of the change before") });
    await shop.letStart();
    await shop.until("UpToDate");
  });
  expect(writes).toEqual(["patch jobs/other", "patch configmaps/app", "delete jobs/migrate"]);
});

it("rolls back at once while an after-hook hangs, and has the next change wait for that hook", async () => {
  const shop = inNamespace("undone");
  const smoke = job("smoke", "app:1", { "hashgate.dev/hook": "after" });
  const release = (v: string) => [job("migrate", `app:${v}`, BEFORE), configMap("app", { v })];
  await shop.deliver([...release("1"), smoke]);
  await shop.put([...release("2"), held(smoke)]);
  await shop.until("Progressing", { message: expect.stringContaining("after-hooks") });
  const writes = await writesDuring(async () => {
    await stage.control("rollback", { bundle: "undone", pin: false });
    await shop.until("RolledBack");
  });
  expect(writes).toEqual(["patch configmaps/app"]);

  const later = await writesDuring(async () => {
    await shop.put([...release("3"), smoke]);
    await shop.until("Progressing", { message: expect.stringContaining("smoke, a hook of the change before") });
  });
  expect(later).toEqual([]);
  await shop.letStart();
  await shop.until("UpToDate");
});

it("lets a running hook end although another has failed, and migrates after a forced backfill", async () => {
  const shop = inNamespace("pair");
  const [a, b] = [job("a", "app:1", BEFORE), job("b", "app:1", BEFORE)];
  const config = (v: string) => configMap("app", { v });
  await shop.deliver([a, b, config("1")]);
  await shop.put([job("a", "app:broken", BEFORE), held(b), config("2")]);
  await shop.until("SpokesFailed");
  await stage.fleet.invoke("backfill", { bundle: "pair", force: true });
  await shop.until("SpokesFailed");
  const writes = await writesDuring(async () => {
    await shop.put([a, b, config("2")]);
    await shop.until("Progressing", { message: expect.stringContaining("pair/b, a hook of the change before") });
    await shop.letStart();
    await shop.until("UpToDate");
  });
  expect(writes).toEqual(["delete jobs/a", "patch jobs/a", "delete jobs/b", "patch jobs/b", "patch configmaps/app"]);
});

it("still counts a failed after-hook once the record of it is lost", async () => {
  const shop = inNamespace("smoked");
  await shop.put([configMap("app"), job("smoke", "app:broken", { "hashgate.dev/hook": "after" })]);
  await shop.until("SpokesFailed");
  await stage.rest();
  const writes = await writesDuring(async () => {
    await stage.fleet.store.delivery({ namespace: "hashgate", name: "smoked" }, "spoke-1").update(() => null);
    await stage.fleet.invoke("backfill", { bundle: "smoked" });
    await stage.rest();
  });
  expect([writes, (await stage.json(["status", "smoked"])).data.reason]).toEqual([[], "SpokesFailed"]);
});

it("never makes a hook anew that would take its claims along", async () => {
  const shop = inNamespace("hooked-db");
  const db = `${caseFile("stateful-recreate/1.yaml")}`.replace(
    "hashgate.dev/on-immutable-change: recreate",
    "hashgate.dev/hook: before",
  );
  const release = (v: string) => `${db}\n---\n${JSON.stringify(configMap("app", { v }))}`;
  await shop.deliver(release("1"));
  expect(await writesDuring(() => shop.deliver(release("2")))).toEqual(["patch configmaps/app"]);
});

it("delivers other tools' hooks as plain objects under foreignAnnotations: Ignore", async () => {
  const shop = inNamespace("ignoring", { foreignAnnotations: "Ignore" });
  const { warnings } = await shop.deliver(caseFile("argo-delete-hook/1.yaml"));
  expect([warnings, (await shop.names("jobs")).length]).toEqual([undefined, 3]);
  // Left out from now on, they are forgotten and not pruned.
  await shop.deliver(`${caseFile("argo-delete-hook/1.yaml")}`.replace('"v"', '"w"'), { foreignAnnotations: "Honor" });
  await shop.deliver([configMap("app")], { foreignAnnotations: "Honor" });
  expect(await shop.names("jobs")).toHaveLength(3);
});

it("restarts a workload when its configuration changes, and for nothing else", async () => {
  const shop = inNamespace("restarts");
  const envFrom = [{ secretRef: { name: "app" } }];
  const release = (v: string, other: string, replicas: number) => [
    secret("app", { v }),
    configMap("other", { other }),
    annotated(deployment("app", "app:1", { replicas }, { envFrom }), { "hashgate.dev/restart-on-change": "true" }),
  ];
  const rollouts = async () => (await shop.names("replicasets")).length;
  const template = async () => (await shop.get("deployments/app")).spec.template;
  await shop.deliver(release("1", "1", 1));
  expect(await writesDuring(() => shop.deliver(release("1", "2", 1)))).toEqual(["patch configmaps/other"]);
  expect(await writesDuring(() => shop.deliver(release("2", "2", 1)))).toEqual([
    "patch secrets/app",
    "patch deployments/app",
  ]);
  await eventually(async () => expect(await rollouts()).toBe(2));
  const restarted = await template();

  await stage.rest();
  await stage.fleet.store.delivery({ namespace: "hashgate", name: "restarts" }, "spoke-1").update(() => null);
  await shop.deliver(release("2", "2", 2));
  expect(await template()).toEqual(restarted);
  expect(await stage.fleet.cli(["audit", "restarts"])).toMatchObject({ code: 0 });
});

it("leaves out an if-served object with a warning, and delivers it after the audit that finds its kind", async () => {
  const shop = inNamespace("optional");
  const { warnings } = await shop.deliver([
    configMap("app"),
    annotated(blob("extra", {}), { "hashgate.dev/if-served": "true" }),
  ]);
  expect(warnings).toEqual([expect.stringMatching(/extra is left out: the cluster does not serve/)]);
  await spoke.kubectl(["apply", "-f", "-"], String(caseFile("blob-crd.yaml")));
  await spoke.kubectl(["wait", "--for=condition=Established", "crd/blobs.lab.example.test"]);
  await stage.control("audit");
  await eventually(async () => expect((await shop.until("UpToDate")).warnings).toBeUndefined());
  expect(await shop.get("blobs/extra")).toBeDefined();
});
