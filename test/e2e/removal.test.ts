import { expect, it, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { app, useLiveSpoke } from "../support/live.ts";
import { newCertificate, sendJson, serveHttps } from "../support/loopback.ts";
import { blob, caseFile, configMap, deployment } from "../support/stage.ts";

const { stage, spoke, inNamespace, writesDuring } = useLiveSpoke();
const warns = (pattern: RegExp) => ({ warnings: [expect.stringMatching(pattern)] });

it("keep-annotations: keeps and reports what Helm, Argo CD or Flux would keep", async () => {
  const shop = inNamespace("keeping");
  await shop.deliver(caseFile("keep-annotations/1.yaml"));
  const { warnings } = await shop.deliver(caseFile("keep-annotations/2.yaml"));
  expect(warnings.map((warning) => /Secret\/keeping\/(\w+) left the sources and is kept/.exec(warning)?.[1])).toEqual([
    "argo",
    "flux",
    "helm",
  ]);
  expect(await shop.names("secrets")).toHaveLength(3);
});

it("hashed-config-pruned: keeps the old pods' ConfigMap until the Deployment has rolled out", async () => {
  const shop = inNamespace("hashed");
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
    const waits = /Oven\S+main waits for its finalizers \(op.example.test\/cool-down\), and Deployment\S+operator and/;
    const writes = await writesDuring(async () => {
      if (name === "leaves") await shop.put(caseFile("operator-and-resource/2.yaml"));
      else await stage.hub.remove(`bundles/${name}`);
      await (name === "leaves"
        ? shop.until("UpToDate", warns(waits))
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
  expect((await shop.get("statefulsets/db")).spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe("2Gi");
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

it("asks no more of a spoke for a delivery without hooks, phases or removals", async () => {
  const shop = inNamespace("plain", { defaultNamespace: "default", createNamespace: false });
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
