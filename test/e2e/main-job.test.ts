import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { shopManifests } from "../../cli/commands/demo-shop.ts";
import {
  configMap,
  deployment,
  hasManifests,
  MANIFESTS,
  secret,
  selfRemovingJob,
  targetsOf,
  useStage,
  WITHOUT_HEALTH,
} from "../support/stage.ts";
import { allRows } from "../support/table.ts";

const stage = useStage({
  spokes: [{ name: "spoke-1" }, { name: "spoke-2" }, { name: "spoke-3", isRegistered: false }],
});
const { hub, spoke, until, deliver, put, rest } = stage;

const fromSource = (name: string) => ({
  apiVersion: "hashgate.dev/v1alpha1",
  kind: "Bundle",
  metadata: { name },
  spec: { sources: [{ configMap: { name } }], spokeSelector: {} },
});
const setSource = (name: string, text: string) =>
  hub.apply(`configmaps/${name}`, configMap(name, { "app.yaml": text }));
const note = (name: string, value: string) => JSON.stringify(configMap(name, { value }));
describe("a spoke that joins", () => {
  it("gets its Bundles, and no other spoke is contacted", async () => {
    await deliver("early", [configMap("early")]);
    const since = stage.fleet.mark();
    await stage.fleet.register("spoke-3");
    await until("early", "UpToDate", { revision: 1, spokes: { total: 3, ready: 3 } });
    await rest();
    expect(await spoke(3).get("configmaps/early")).toBeDefined();
    expect((await since.requestCounts()).slice(0, 2)).toEqual([0, 0]);
    const { status } = await hub.get("spokes/spoke-3");
    expect(status.clusterUID).toBe((await spoke(3).get("namespaces/kube-system")).metadata.uid);
    expect(status.conditions).toMatchObject([{ type: "Reachable", status: "True" }]);
  });

  it("is refused if it is the same cluster as another Spoke", async () => {
    await stage.addSpoke("twin", "spoke-1-kubeconfig");
    await put("twins", [configMap("twins")]);
    const { failures } = await until("twins", "SpokesUnreachable");
    expect(failures).toMatchObject([{ spoke: "twin", reason: "DuplicateCluster" }]);
    await hub.remove("spokes/twin");
    await until("twins", "UpToDate", { spokes: { total: 3 } });
  });
});

describe("a change", () => {
  it.skipIf(!hasManifests)("puts Online Boutique on every spoke, and then one image is one write", async () => {
    const { fleet } = stage;
    const folder = join(MANIFESTS, "online-boutique");
    let since = fleet.mark();
    expect(await fleet.cli(["push", "shop", "-f", folder, ...WITHOUT_HEALTH, "--wait"])).toMatchObject({ code: 0 });
    expect(await since.writeCounts()).toEqual([35, 35, 35]);

    since = fleet.mark();
    const stdin = readFileSync(join(folder, "manifests.yaml"), "utf8").replace("image: redis:alpine", "image: redis:8");
    expect(await fleet.cli(["push", "shop", "-f", "-", "--wait"], { stdin })).toMatchObject({ code: 0 });
    await rest();
    expect(targetsOf(await since.writes("spoke-2"))).toEqual(["patch deployments/redis-cart"]);
    expect(await since.writeCounts()).toEqual([1, 1, 1]);
    expect(Math.max(...(await since.requestCounts()))).toBeLessThanOrEqual(5);
  });

  it("costs six requests for one image of the demo's shop, without health", async () => {
    const shop = (webTag: string) => shopManifests({ webTag, hasBanner: true });
    const spec = { defaultNamespace: "shop", health: { enabled: false } };
    await deliver("demo", shop("1.0.0"), spec);
    await rest();
    const since = stage.fleet.mark();
    expect((await deliver("demo", shop("1.1.0"), spec)).message).toContain("health is not checked");
    await rest();
    expect(await since.writeCounts()).toEqual([1, 1, 1]);
    expect(Math.max(...(await since.requestCounts()))).toBeLessThanOrEqual(6);
  });

  it("is delivered from a Bundle and a ConfigMap made with kubectl, and what changes nothing goes nowhere", async () => {
    const { fleet } = stage;
    const original = `${note("one", "1")}\n---\n${note("two", "2")}`;
    await fleet.apply(configMap("plain", { "app.yaml": original }), fromSource("plain"));
    await hub.kubectl(["wait", "-n", "hashgate", "--for=condition=Ready", "bundle/plain"]);
    expect((await spoke(1).get("configmaps/two")).data).toEqual({ value: "2" });
    await rest();

    const since = fleet.mark();
    await hub.patch("bundles/plain", { metadata: { labels: { team: "a" } } });
    await hub.patch("configmaps/plain", { metadata: { labels: { team: "a" } } });
    await hub.patch("spokes/spoke-1", { metadata: { annotations: { note: "a" } } });
    await hub.patch("bundles/plain/status", { status: { wave: "by hand" } });
    await rest();
    expect(since.events()).toEqual([]);

    await setSource(
      "plain",
      `# reordered\ndata: {value: '2'}\nmetadata:\n  name: "two"\nkind: ConfigMap\napiVersion: v1\n---\n---\n${note("one", "1")}`,
    );
    await hub.patch("spokes/spoke-1", { metadata: { labels: { unread: "yes" } } });
    await rest();
    await fleet.tick("sweep");
    await rest();
    expect(since.events().length).toBeGreaterThan(0);
    expect(since.executions()).toEqual([]);
    expect(await since.requestCounts()).toEqual([0, 0, 0]);
    expect((await until("plain", "UpToDate", { revision: 1 })).wave).toBeUndefined();
  });

  it("is not delivered again for new credentials", async () => {
    await deliver("keys", [configMap("keys")]);
    await rest();
    const since = stage.fleet.mark();
    const value = `${stage.fleet.cluster("spoke-1").kubeconfig("hashgate")}\n# rotated\n`;
    await hub.patch("secrets/spoke-1-kubeconfig", { stringData: { value } });
    await rest();
    expect(since.events()).toHaveLength(1);
    expect(await since.requestCounts()).toEqual([0, 0, 0]);
    expect(await stage.fleet.bucket.list("credentials/hashgate/spoke-1/")).toHaveLength(1);
  });
});

it("names a spoke that is down, serves the others, and catches it up by itself", async () => {
  await deliver("down", [configMap("down", { v: "1" })]);
  await stage.fleet.cluster("spoke-2").stop();
  await put("down", [configMap("down", { v: "2" })]);
  const status = await until("down", "SpokesUnreachable", { spokes: { ready: 2, unreachable: 1 } });
  expect(status.failures).toMatchObject([{ spoke: "spoke-2", reason: "Unreachable" }]);
  expect((await spoke(3).get("configmaps/down")).data).toEqual({ v: "2" });
  expect(await stage.fleet.cli(["status", "down"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("spoke-2"),
  });

  await stage.fleet.cluster("spoke-2").start();
  expect((await until("down", "UpToDate")).failures).toBeUndefined();
  expect((await spoke(2).get("configmaps/down")).data).toEqual({ v: "2" });
});

it("finds a change made while the forwarder was down, by backfill and by the sweep", async () => {
  const { fleet } = stage;
  await setSource("lost", note("lost", "1"));
  await fleet.apply(fromSource("lost"));
  await until("lost", "UpToDate");
  await fleet.forwarder.stop();

  await setSource("lost", note("lost", "2"));
  const preview = await fleet.invoke("backfill", { dryRun: true });
  expect(preview.bundles).toMatchObject([{ name: "lost", outcome: "Changed", revision: 1, spokesBehind: 3 }]);
  expect(await fleet.cli(["backfill", "--wait"])).toMatchObject({ code: 0 });
  expect((await spoke(1).get("configmaps/lost")).data).toEqual({ value: "2" });

  let since = fleet.mark();
  expect((await fleet.invoke("backfill", {})).bundles).toMatchObject([{ outcome: "Unchanged", spokesBehind: 0 }]);
  await rest();
  expect(await since.requestCounts()).toEqual([0, 0, 0]);

  since = fleet.mark();
  await fleet.invoke("backfill", { bundle: "lost", spoke: "spoke-2", force: true });
  await rest();
  expect(await since.writeCounts()).toEqual([0, 1, 0]);

  await setSource("lost", note("lost", "3"));
  await fleet.tick("sweep");
  await until("lost", "UpToDate", { revision: 3 });
  expect((await spoke(3).get("configmaps/lost")).data).toEqual({ value: "3" });
  await fleet.forwarder.start();
});

it("stalls on broken YAML or a missing source, says where, and changes nothing", async () => {
  await setSource("frail", note("frail", "1"));
  await stage.fleet.apply(fromSource("frail"));
  await until("frail", "UpToDate");
  await rest();
  const since = stage.fleet.mark();

  await setSource("frail", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: frail\n data: {}\n");
  const broken = await until("frail", "InvalidManifest", { revision: 1 });
  expect(broken.message).toMatch(/^frail\/app\.yaml:5: .*indent/);
  expect(broken.conditions).toContainEqual(expect.objectContaining({ type: "Stalled", status: "True" }));

  await hub.remove("configmaps/frail");
  expect((await until("frail", "SourceMissing")).message).toContain("ConfigMap/frail");

  await setSource("frail", note("frail", "1"));
  await until("frail", "UpToDate", { revision: 1 });
  await rest();
  expect(since.executions()).toEqual([]);
  expect(await since.requestCounts()).toEqual([0, 0, 0]);
});

it("rebuilds an emptied table without a write to anything that is right, and numbers go on", async () => {
  const job = selfRemovingJob("ran");
  const objects = (v: string) => [deployment("kept"), secret("kept", { k: "v" }), job, configMap("kept", { v })];
  for (const v of ["1", "2"]) await deliver("kept", objects(v));
  await spoke(1).remove("jobs/ran");
  await rest();
  for (const { pk, sk, stamp } of await allRows(stage.fleet))
    await stage.fleet.table.remove({ partition: pk.S, sort: sk.S }, stamp.S);

  const since = stage.fleet.mark();
  expect(await stage.fleet.cli(["backfill", "--wait"])).toMatchObject({ code: 0 });
  await until("kept", "UpToDate", { revision: 3 });
  expect((await since.requests("spoke-1")).filter(({ verb }) => verb !== "get" && verb !== "list")).toEqual([]);
  expect(await stage.fleet.cli(["audit"])).toMatchObject({ code: 0 });
  await deliver("kept", objects("2").slice(0, -1));
  expect(targetsOf(await since.writes("spoke-1"))).toEqual(["delete configmaps/kept"]);
});
