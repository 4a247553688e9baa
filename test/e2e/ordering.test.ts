import { describe, expect, it, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { annotated, app, held, inOrder, job, useLiveSpoke } from "../support/live.ts";
import { newCertificate, sendJson, serveHttps } from "../support/loopback.ts";
import { blob, caseFile, configMap, deployment, secret } from "../support/stage.ts";

const { stage, spoke, inNamespace, writesDuring } = useLiveSpoke();
const BEFORE = { "hashgate.dev/hook": "before" };
const imageOf = (live) => live.spec.template.spec.containers[0].image;

describe("hooks and phases", () => {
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
    expect(warnings.map((warning) => /Job (\w+) is left out/.exec(warning)?.[1])).toEqual(["undo", "skipped"]);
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
});

describe("what leaves the sources", () => {
  const warns = (pattern: RegExp) => ({ warnings: [expect.stringMatching(pattern)] });

  it("keep-annotations: keeps and reports what Helm, Argo CD or Flux would keep", async () => {
    const shop = inNamespace("keeping");
    await shop.deliver(caseFile("keep-annotations/1.yaml"));
    const { warnings } = await shop.deliver(caseFile("keep-annotations/2.yaml"));
    expect(warnings.map((warning) => /Secret\/keeping\/(\w+) left the sources and is kept/.exec(warning)?.[1])).toEqual(
      ["argo", "flux", "helm"],
    );
    expect(await shop.names("secrets")).toHaveLength(3);
  });

  it("hashed-config-pruned: keeps the old pods' ConfigMap until the Deployment has rolled out", async () => {
    const shop = inNamespace("hashed", { health: { enabled: false } });
    const [first, second] = [1, 2].map((number) => `${caseFile(`hashed-config-pruned/${number}.yaml`)}`);
    await shop.deliver(first);
    await shop.kubectl("rollout", "status", "deployment/web");
    const pushed = await shop.push(second.replace("app:1", "app:broken"));
    expect(pushed).toMatchObject({ code: 0 });
    expect(pushed.stderr).toMatch(/warning: spoke-1: .*settings-1 left the sources, and stays until/);
    await shop.until(
      "UpToDate",
      warns(/settings-1 left the sources, and stays until Deployment.apps\/hashed\/web has rolled out/),
    );
    expect(await shop.get("configmaps/settings-1")).toBeDefined();
    await shop.put(second);
    await eventually(async () => expect(await shop.get("configmaps/settings-1")).toBeUndefined());
    await eventually(async () => expect((await shop.until("UpToDate")).warnings).toBeUndefined());
  });

  it("prunes nothing until the spoke is healthy, where health is checked", async () => {
    const shop = inNamespace("checked", { health: {} });
    await shop.deliver([app(1), configMap("unrelated")]);
    await shop.put([app("broken")]);
    await shop.until("SpokesFailed");
    expect(await shop.get("configmaps/unrelated")).toBeDefined();
    await shop.deliver([app(2)]);
    expect(await shop.get("configmaps/unrelated")).toBeUndefined();
  });

  it.each(["leaves the sources", "goes with its Bundle"])(
    "operator-and-resource: an operator that %s outlives its resource",
    async (how) => {
      const name = how.split(" ")[0];
      const shop = inNamespace(name, { deletionPolicy: "Delete" });
      await spoke.kubectl(["apply", "-f", "-"], `${caseFile("operator-and-resource/0-crd.yaml")}`);
      await shop.deliver(caseFile("operator-and-resource/1.yaml"));
      const setFinalizers = (finalizers) =>
        shop.kubectl("patch", "oven", "main", "--type=merge", "-p", JSON.stringify({ metadata: { finalizers } }));
      await setFinalizers(["op.example.test/cool-down"]);
      const waits =
        /Oven\S+main waits for its finalizers \(op.example.test\/cool-down\), and Deployment\S+operator and/;
      const writes = await writesDuring(async () => {
        if (name === "leaves") await shop.put(caseFile("operator-and-resource/2.yaml"));
        else await stage.hub.remove(`bundles/${name}`);
        await (name === "leaves"
          ? shop.until("Progressing", { message: expect.stringMatching(waits) })
          : shop.until("Deleting", { message: expect.stringMatching(waits) }));
      });
      expect(writes).toEqual(["delete ovens/main", ...(name === "goes" ? ["delete configmaps/other"] : [])]);
      await setFinalizers(null);
      await eventually(async () =>
        expect(await shop.names("deployments,pods,serviceaccounts")).toEqual(["serviceaccount/default"]),
      );
      if (name === "goes") await eventually(async () => expect(await stage.hub.get(`bundles/${name}`)).toBeUndefined());
    },
  );

  it("stateful-recreate: keeps a StatefulSet's pods and claims through a recreate, and through a prune without the opt-in", async () => {
    const shop = inNamespace("stateful", { health: {} });
    const uids = () => shop.kubectl("get", "pods,pvc", "-o", "jsonpath={.items[*].metadata.uid}");
    await shop.deliver(caseFile("stateful-recreate/1.yaml"));
    const before = await uids();
    expect(before.split(" ")).toHaveLength(2);
    expect(await shop.push(caseFile("stateful-recreate/2.yaml"))).toMatchObject({ code: 0 });
    expect((await shop.get("statefulsets/db")).spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe(
      "2Gi",
    );
    expect(await uids()).toBe(before);
    expect(await shop.deliver([configMap("other")])).toMatchObject(
      warns(/db left the sources and is kept: .*prune: "true"/),
    );
    expect(await uids()).toBe(before);
  });

  it("keeps a custom resource that owns a claim, until it is opted in", async () => {
    const shop = inNamespace("owning");
    await spoke.kubectl(["apply", "-f", "-"], `${caseFile("blob-crd.yaml")}`);
    await shop.deliver([blob("db", {}), blob("plain", {}), configMap("other")]);
    const { apiVersion, kind, metadata } = await shop.get("blobs/db");
    await spoke.create("owning:persistentvolumeclaims", {
      metadata: { name: "data", ownerReferences: [{ apiVersion, kind, name: "db", uid: metadata.uid }] },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    });
    expect(await shop.deliver([configMap("other")])).toMatchObject(warns(/db left the sources and is kept/));
    expect(await shop.names("blobs")).toEqual(["blob.lab.example.test/db"]);
  });

  it("webhook-after-failure: holds back a webhook whose server was refused", async () => {
    const shop = inNamespace("guarded", { defaultNamespace: "default", createNamespace: false });
    await shop.put(caseFile("webhook-after-failure/1.yaml"));
    await shop.until("SpokesFailed");
    expect(await spoke.get("validatingwebhookconfigurations/guard")).toBeUndefined();
  });

  it("webhook-outlives: prunes the dead webhook that refuses the new revision", async () => {
    const shop = inNamespace("outlived");
    const tls = newCertificate();
    const webhook = await serveHttps(tls, (_request, response) => sendJson(response, {}, 503));
    onTestFinished(() => webhook.close());
    const first = `${caseFile("webhook-outlives/1.yaml")}`
      .replace("PORT", new URL(webhook.url).port)
      .replace(": CA}", `: ${btoa(tls.cert)}}`);
    await shop.deliver(first);
    const edit = ["patch", "issuer", "i", "--dry-run=server", "--type=merge", "-p", '{"spec":{"v":2}}'];
    await eventually(() => expect(shop.kubectl(...edit)).rejects.toThrow(/failed calling webhook/));
    expect(await shop.push(caseFile("webhook-outlives/2.yaml"))).toMatchObject({ code: 0 });
    expect(await shop.kubectl("get", "issuer", "i", "-o", "jsonpath={.spec.v}")).toBe("3");
  });

  it("nodeport-rename: prunes the old Service that holds the new one's port, and nothing else", async () => {
    const shop = inNamespace("ports");
    const bystander = {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: "bystander" },
      spec: { ports: [{ port: 80 }] },
    };
    await shop.deliver(`${caseFile("nodeport-rename/1.yaml")}\n---\n${JSON.stringify(bystander)}`);
    const writes = await writesDuring(() => shop.deliver(caseFile("nodeport-rename/2.yaml")));
    expect(writes.filter((write) => write !== "patch services/new")).toEqual([
      "delete services/old",
      "delete services/bystander",
    ]);
    expect(writes.slice(-2)).toEqual(["patch services/new", "delete services/bystander"]);
  });

  it("token-secret-first: makes the accounts before their token Secrets", async () => {
    const shop = inNamespace("tokens");
    const writes = await writesDuring(() => shop.deliver(caseFile("token-secret-first/1.yaml")));
    expect(writes.slice(1).map((write) => write.split(/[ /]/)[1])).toEqual([
      ...Array(3).fill("serviceaccounts"),
      ...Array(3).fill("secrets"),
    ]);
    await eventually(async () => expect((await shop.get("secrets/bot1")).data.token).toBeDefined());
  });

  it("asks no more of a spoke for a delivery without health, hooks, phases or removals", async () => {
    const shop = inNamespace("plain", {
      defaultNamespace: "default",
      createNamespace: false,
      health: { enabled: false },
    });
    const release = (v: string) => [
      configMap("plain", { v }),
      deployment("plain", `app:${v}`, {}, { envFrom: [{ configMapRef: { name: "plain" } }] }),
    ];
    await shop.deliver(release("1"));
    await stage.rest();
    const since = stage.fleet.mark();
    await shop.deliver(release("2"));
    // Which cluster it is, a list of each kind and the two writes.
    expect(await since.requestCounts()).toEqual([5]);
  });
});
