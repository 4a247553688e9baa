import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { eventually } from "../support/eventually.ts";
import { blob, configMap, namespace, targetsOf, useStage } from "../support/stage.ts";

const stage = useStage({
  spokes: [
    { name: "canary", labels: { ring: "canary" } },
    { name: "prod", labels: { ring: "prod", shop: "yes" } },
  ],
  stack: { namespaces: { hashgate: {}, team: {} } },
});
const { hub, put, deliver, until, rest } = stage;
const [canary, prod] = [stage.spoke("canary"), stage.spoke("prod")];
const OPT_IN = { annotations: { "hashgate.dev/prune": "true" } };
const waves = [
  { name: "canary", spokeSelector: { matchLabels: { ring: "canary" } } },
  { name: "prod", approval: true },
];

async function releaseEverywhere(name: string, objects: object[], spec: object) {
  await put(name, objects, spec);
  await until(name, "AwaitingApproval");
  await stage.control("approve", { bundle: name });
  await until(name, "UpToDate");
}

async function credentialKeys() {
  return (await stage.fleet.bucket.list("credentials/hashgate/")).filter((key) => key.includes("/brief/"));
}

it("gives a spoke that left while unreachable, and rejoins, only what was released to its wave", async () => {
  const spokeSelector = { matchExpressions: [{ key: "shop", operator: "NotIn", values: ["no"] }] };
  const spec = { spokeSelector, deletionPolicy: "Delete", rollout: { waves } };
  const { spec: access } = await hub.get("spokes/prod");
  await releaseEverywhere("rejoin", [configMap("rejoin", { v: "1" })], spec);
  await put("rejoin", [configMap("rejoin", { v: "2" })], spec);
  await until("rejoin", "AwaitingApproval");

  await hub.patch("spokes/prod", {
    metadata: { labels: { shop: "no" } },
    spec: { kubeconfig: { secretName: "none" } },
  });
  await eventually(async () => expect((await hub.get("bundles/rejoin")).status.spokes.unreachable).toBe(1));
  await rest();
  await hub.patch("spokes/prod", { metadata: { labels: { shop: "yes" } }, spec: access });
  await eventually(async () => expect((await hub.get("bundles/rejoin")).status.spokes.unreachable).toBe(0));
  await rest();
  expect((await prod.get("configmaps/rejoin")).data).toEqual({ v: "1" });
});

it.each(["canary", "renamed"])("never takes a cluster back when its Spoke is made again as %s", async (name) => {
  const bundle = `remade-${name}`;
  const spec = { rollout: { waves } };
  const spoke = await hub.get("spokes/canary");
  const remake = async (from: string, to: string) => {
    await hub.remove(`spokes/${from}`);
    await rest();
    await hub.create("spokes", { ...spoke, metadata: { name: to, labels: spoke.metadata.labels }, status: undefined });
    await rest();
  };
  await releaseEverywhere(bundle, [configMap(bundle, { v: "1" })], spec);
  const soaking = { rollout: { waves: [{ ...waves[0], soak: "1h" }, waves[1]] } };
  await put(bundle, [configMap(bundle, { v: "2" })], soaking);
  await until(bundle, "Soaking");
  // Out of its wave, it is due only the stable revision.
  spoke.metadata.labels = { ring: "prod" };

  const since = stage.fleet.mark();
  await remake("canary", name);
  expect(await since.writes("canary")).toEqual([]);
  expect((await canary.get(`configmaps/${bundle}`)).data).toEqual({ v: "2" });
  spoke.metadata.labels = { ring: "canary" };
  await remake(name, "canary");
});

it("never takes a cluster back that left the selector and kept its objects", async () => {
  const spokeSelector = { matchExpressions: [{ key: "shop", operator: "NotIn", values: ["no"] }] };
  const spec = { spokeSelector, deletionPolicy: "Delete", prune: false, rollout: { waves } };
  const relabel = async (labels: object) => {
    await hub.patch("spokes/canary", { metadata: { labels } });
    await rest();
  };
  await releaseEverywhere("left", [configMap("left", { v: "1" })], spec);
  await put("left", [configMap("left", { v: "2" })], spec);
  await until("left", "AwaitingApproval");
  await relabel({ shop: "no" });
  await relabel({ shop: null, ring: "prod" });
  const { data } = await canary.get("configmaps/left");
  await relabel({ ring: "canary" });
  expect(data).toEqual({ v: "2" });
});

it("deletes an object that was left for another Bundle, once that one's wave has gone past wanting it", async () => {
  const [onCanary, inWaves] = [{ spokeSelector: waves[0].spokeSelector }, { rollout: { waves } }];
  const target = { kind: "bundle", name: "heir" };
  await releaseEverywhere("heir", [configMap("heir"), configMap("estate")], inWaves);
  await releaseEverywhere("heir", [configMap("heir")], inWaves);
  await deliver("leaver", [configMap("leaver"), configMap("estate")], onCanary);
  // Until revision 3 passes there, the canary is to hold revision 1, which wants the object.
  expect(await stage.control("rollbackPart", { bundle: "heir", wave: "canary" })).toMatchObject({ outcome: "Done" });
  await rest();
  await stage.control("pause", { target });
  await put("heir", [configMap("heir", { v: "3" })], inWaves);
  await until("heir", "Paused", { revision: 3 });
  await deliver("leaver", [configMap("leaver")], onCanary);
  await rest();
  expect((await canary.get("configmaps/estate")).metadata.annotations["hashgate.dev/bundle"]).toBe("hashgate/leaver");

  const since = stage.fleet.mark();
  await stage.control("resume", { target });
  await until("heir", "AwaitingApproval", { revision: 3 });
  await rest();
  const writes = targetsOf(await since.writes("canary"));
  expect(writes.filter((write) => write.endsWith("/estate"))).toEqual(["delete configmaps/estate"]);
});

describe("a cluster that two hub namespaces register", () => {
  const crd = (annotations: object) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "blobs.lab.example.test", annotations },
    spec: {
      group: "lab.example.test",
      scope: "Namespaced",
      names: { kind: "Blob", plural: "blobs" },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
    },
  });
  const ours = { spokeSelector: { matchLabels: { ring: "prod" } } };
  const putTheirs = (objects: object[]) =>
    hub.apply("team:bundles/theirs", {
      apiVersion: "hashgate.dev/v1alpha1",
      kind: "Bundle",
      metadata: { name: "theirs" },
      spec: { sources: [{ inline: objects.map((each) => JSON.stringify(each)).join("\n---\n") }], spokeSelector: {} },
    });
  const untilTheirs = (reason: string) =>
    eventually(async () => expect((await hub.get("team:bundles/theirs")).status.conditions[0].reason).toBe(reason));

  beforeAll(async () => {
    const { spec } = await hub.get("spokes/prod");
    const { data } = await hub.get(`secrets/${spec.kubeconfig.secretName}`);
    await hub.create("team:secrets", { metadata: { name: spec.kubeconfig.secretName }, data });
    await hub.create("team:spokes", {
      apiVersion: "hashgate.dev/v1alpha1",
      kind: "Spoke",
      metadata: { name: "ours" },
      spec,
    });
    await rest();
  });

  it("keeps a Namespace and a CRD that the other's Bundle uses", async () => {
    await deliver("base", [namespace("common", OPT_IN), crd(OPT_IN.annotations), configMap("base")], ours);
    await putTheirs([configMap("lodger", {}, { namespace: "common" }), blob("lodger", undefined)]);
    await untilTheirs("UpToDate");

    const since = stage.fleet.mark();
    const { warnings } = await deliver("base", [configMap("base")], ours);
    expect(targetsOf(await since.writes("prod"))).toEqual([]);
    expect(warnings.join()).toMatch(/blobs\.lab\.example\.test left the sources and is kept.*Namespace\/common left/);
  });

  it("passes an object from one to the other with its uid", async () => {
    await deliver("giver", [configMap("given"), configMap("giver")], ours);
    const { uid } = (await prod.get("configmaps/given")).metadata;
    await putTheirs([configMap("given")]);
    await untilTheirs("SpokesFailed");
    await deliver("giver", [configMap("giver")], ours);
    await stage.fleet.tick("sweep");
    await untilTheirs("UpToDate");
    expect((await prod.get("configmaps/given")).metadata).toMatchObject({
      uid,
      annotations: { "hashgate.dev/bundle": "team/theirs" },
    });
    await hub.discard("team:bundles/theirs");
  });
});

it("says in the status and in diff that Delete deletes nothing while prune is off", async () => {
  const { warnings } = await deliver("unpruned", [configMap("unpruned")], { deletionPolicy: "Delete", prune: false });
  expect(warnings).toEqual(["deletionPolicy: Delete deletes nothing while spec.prune is false"]);
  const { apiVersion, kind, spec } = await hub.get("bundles/unpruned");
  const narrowed = { ...spec, spokeSelector: { matchLabels: { ring: "prod" } } };
  const file = join(stage.fleet.dir, "narrowed.json");
  writeFileSync(file, JSON.stringify({ apiVersion, kind, metadata: { name: "unpruned" }, spec: narrowed }));
  const { stdout, stderr } = await stage.fleet.cli(["diff", "unpruned", "-f", "-", "--bundle", file], {
    stdin: JSON.stringify(configMap("unpruned")),
  });
  expect(stdout, stderr).toContain("Their objects stay, since spec.prune is false.");
});

it("keeps no copy of a kubeconfig after two plans at once and a deletion, nor after a planner's death", async () => {
  const { fleet } = stage;
  const { spec } = await hub.get("spokes/prod");
  await fleet.forwarder.stop();
  const selector = { apiVersion: "hashgate.dev/v1alpha1", kind: "Spoke", metadata: { name: "brief" }, spec };
  await hub.create("spokes", selector);
  await Promise.all([1, 2, 3].map(() => fleet.invoke("backfill", { namespace: "hashgate", spoke: "brief" })));
  expect(await credentialKeys()).toHaveLength(1);
  await hub.remove("spokes/brief");
  await fleet.forwarder.start();
  await fleet.tick("sweep");
  expect(await credentialKeys()).toEqual([]);

  const [abandoned, fresh] = [0, Date.now()].map((ms) => `credentials/hashgate/brief/${ms}-abc`);
  for (const key of [abandoned, fresh]) await fleet.bucket.put(key, Buffer.from("x"));
  await fleet.tick("audit");
  await rest();
  expect(await credentialKeys()).toEqual([fresh]);
  await deliver("still-reachable", [configMap("still-reachable")]);
});

it("does not number revisions after a status that was edited by hand", async () => {
  await deliver("numbered", [configMap("numbered", { v: "1" })]);
  await rest();
  await hub.patch("bundles/numbered/status", { status: { revision: 9999 } });
  expect(await deliver("numbered", [configMap("numbered", { v: "2" })])).toMatchObject({ revision: 2 });
});
