import { expect, it, vi } from "vitest";
import { backendOf } from "../../shared/content/backend.ts";
import { packTree } from "../../shared/manifest/tree/tree.ts";
import { loadRows } from "../../shared/snapshot/load-rows.ts";
import { RefPoll } from "../../shared/sources/remote-refs.ts";
import { Store } from "../../shared/store/store.ts";
import { claimsFromTable } from "../../shared/workflows/deliver/claims.ts";
import { planBundle } from "../../shared/workflows/plan/plan-bundle.ts";
import { syncBundle } from "../../shared/workflows/plan/sync-bundle.ts";
import { NO_TOOLS, plannerFor } from "../support/memory/planner.ts";

const namespace = "hashgate";
const textOf = (...names: string[]) =>
  names.map((name) => `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}}`).join("\n---\n");

/** Each Bundle has two objects, and by default depends on the first Bundle. */
async function fleetOf(count: number, dependsOn = ["app-0"]) {
  const planner = await plannerFor(1);
  const edit = (name: string, ...objects: string[]) =>
    planner.put("ConfigMap", name, { data: { "a.yaml": textOf(...objects) } });
  for (let index = 0; index < count; index++) {
    const name = `app-${index}`;
    edit(name, name, `${name}-extra`);
    const spec = { sources: [{ configMap: { name } }], spokeSelector: {}, dependsOn: index > 0 ? dependsOn : [] };
    planner.put("Bundle", name, { spec });
    await planner.plan("Bundle", name);
  }
  const { store } = planner.ports;
  const read = (name: string) => store.bundle({ namespace, name }).read();
  const [spoke] = await store.spokes(namespace);
  const claims = claimsFromTable(planner.ports, await read("app-1"), spoke, "cluster");
  const claimed = async (name: string) =>
    (await claims.others()).find(({ bundle }) => bundle.name === name).refs.map((ref) => ref.name);
  /** As a process that has just started finds them. */
  const claimants = async (name: string, objectNamespace = "default") => {
    const ports = { ...planner.ports, ...backendOf(new Store(planner.table, planner.bucket), NO_TOOLS) };
    const ref = { apiVersion: "v1", kind: "ConfigMap", namespace: objectNamespace, name };
    const others = await claimsFromTable(ports, await read("app-1"), spoke, "cluster").others([ref]);
    return others.map(({ bundle }) => bundle.name);
  };
  return { ...planner, store, edit, read, claimed, claimants };
}

async function bundleRowsRead({ table }, action: () => Promise<unknown>): Promise<number> {
  const spies = ["get", "getMany", "query"].map((method) => vi.spyOn(table, method));
  await action();
  const rows = spies.flatMap(({ mock }) => mock.settledResults.flatMap(({ value }) => value ?? []));
  for (const spy of spies) spy.mockRestore();
  return rows.filter((row) => row?.key.partition.startsWith("bundles#")).length;
}

it("reads as many Bundles' rows, and asks the hub as often, for a removal among 40 Bundles as among 4", async () => {
  const costs = [];
  for (const count of [4, 40]) {
    const fleet = await fleetOf(count);
    await fleet.claimed("app-2");
    const requests = vi.spyOn(fleet.hub, "request");
    fleet.edit("app-1", "app-1");
    const planning = await bundleRowsRead(fleet, () => fleet.plan("ConfigMap", "app-1"));
    const pruning = await bundleRowsRead(fleet, () => fleet.claimants("app-1-extra"));
    costs.push([planning, pruning, requests.mock.calls.length]);
    expect((await fleet.read("app-1")).lastRevision).toBe(2);
  }
  expect(costs[1]).toEqual(costs[0]);
});

it("plans the Bundle that an object moves to before the one that it leaves, and a prune sees that", async () => {
  const fleet = await fleetOf(4);
  expect(await fleet.claimed("app-2")).not.toContain("app-1-extra");
  fleet.edit("app-1", "app-1");
  fleet.edit("app-2", "app-2", "app-2-extra", "app-1-extra");
  await fleet.plan("ConfigMap", "app-1");
  expect(await fleet.claimed("app-2")).toContain("app-1-extra");
  expect(await fleet.claimants("app-1-extra")).toEqual(["app-2"]);
  expect((await fleet.read("app-1")).awaitsSiblings).toBe(false);
});

const specOf = (name: string, more = {}) => ({ sources: [{ configMap: { name } }], spokeSelector: {}, ...more });
const leaving = { deletionPolicy: "Delete" };

it.each([
  [
    "drops an object on some spokes alone",
    ({ put }) => {
      const patches = [{ target: { kind: "ConfigMap", name: "app-1-extra" }, delete: true }];
      const overrides = [{ spokeSelector: { matchLabels: { joins: "later" } }, patches }];
      const everywhere = [{ target: { name: "app-1" }, mergePatch: { data: { a: "b" } } }];
      put("Bundle", "app-1", { spec: specOf("app-1", { ...leaving, overrides, patches: everywhere }) });
    },
  ],
  [
    "leaves spokes",
    ({ put }) =>
      put("Bundle", "app-1", { spec: specOf("app-1", { ...leaving, spokeSelector: { matchLabels: { a: "b" } } }) }),
  ],
  [
    "is deleted",
    ({ hub }) =>
      hub.request({ method: "DELETE", path: `/apis/hashgate.dev/v1alpha1/namespaces/${namespace}/bundles/app-1` }),
  ],
])("plans the siblings of a Bundle that %s", async (_, letGo) => {
  const fleet = await fleetOf(3, []);
  fleet.put("Bundle", "app-1", { spec: specOf("app-1", leaving) });
  await fleet.plan("Bundle", "app-1");
  fleet.edit("app-2", "app-2", "app-2-extra", "app-1-extra");
  await letGo(fleet);
  await fleet.plan("Bundle", "app-1");
  expect(await fleet.claimed("app-2")).toContain("app-1-extra");
});

it("plans the Bundle that one commit moves an object to, before its own turn to be polled", async () => {
  const fleet = await fleetOf(2, []);
  const commits = { first: { a: ["a", "moved"], b: ["b"] }, second: { a: ["a"], b: ["b", "moved"] } };
  let [pin, nowMs] = ["first", Date.now()];
  const tools = {
    resolve: async (_, remotes) => remotes.map(() => ({ pin, label: pin })),
    async download({ remote, resolved }) {
      const { path } = remote.source.git;
      const tree = new Map([[`${path}/all.yaml`, Buffer.from(textOf(...commits[resolved.pin][path]))]]);
      return { archive: packTree(tree).toString("base64") };
    },
  };
  Object.assign(fleet.ports, backendOf(fleet.store, tools), { now: () => nowMs++ });
  for (const path of ["a", "b"]) {
    const sources = [{ git: { url: "https://git.example.test/all.git", path } }];
    fleet.put("Bundle", path, { spec: { sources, spokeSelector: {} } });
    await fleet.plan("Bundle", path);
  }
  pin = "second";
  await planBundle(fleet.ports, { namespace, name: "a" }, { poll: new RefPoll(tools, fleet.ports.now) });
  expect(await fleet.claimed("b")).toContain("moved");
});

it("lets a Bundle that was planned for another's sake prune only once its own siblings are planned", async () => {
  const fleet = await fleetOf(4);
  const mayPrune = async () => claimsFromTable(fleet.ports, await fleet.read("app-2"), {}, "cluster").areCurrent;
  fleet.edit("app-2", "app-2");
  fleet.edit("app-3", "app-3", "app-3-extra", "app-2-extra");
  await syncBundle(fleet.ports, { namespace, name: "app-2" }, {});
  expect(await mayPrune()).toBe(false);
  await fleet.plan("ConfigMap", "app-2");
  expect([await mayPrune(), await fleet.claimants("app-2-extra")]).toEqual([true, expect.arrayContaining(["app-3"])]);
});

it.each([
  ["a name that differs by spoke", "${hashgate:spoke.name}", {}],
  [
    "a patch for some spokes",
    "plain",
    {
      overrides: [
        {
          spokeSelector: { matchLabels: { a: "b" } },
          patches: [{ target: { kind: "ConfigMap" }, mergePatch: { metadata: { name: "renamed" } } }],
        },
      ],
    },
  ],
])("asks a Bundle with %s about every object", async (_, objectName, more) => {
  const fleet = await fleetOf(3);
  const inline = JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: objectName } });
  fleet.put("Bundle", "varying", { spec: { sources: [{ inline }], spokeSelector: {}, ...more } });
  await fleet.plan("Bundle", "varying");
  expect(await fleet.claimants("anything")).toEqual(["varying"]);
});

it("asks every Bundle about an object without a namespace", async () => {
  const fleet = await fleetOf(4);
  expect(await fleet.claimants("app-2", "")).toEqual(["app-0", "app-2", "app-3"]);
});

it("sees a change that lands after its announcement was read", async () => {
  const fleet = await fleetOf(3);
  const last = await fleet.read("app-2");
  const next = { ...last, version: last.version + 1, history: [] };
  await fleet.store.directory.announce(last, next);
  expect(await fleet.claimed("app-2")).toHaveLength(2);
  await fleet.store.bundle(last).update(() => next);
  expect(await fleet.claimed("app-2")).toEqual([]);
});

it("builds the directory and the claim index for a table of format 1, which has neither", async () => {
  const fleet = await fleetOf(3);
  for (const partition of [`directory#${namespace}`, `claims#${namespace}`]) {
    for (const { key, stamp } of await fleet.table.query(partition)) await fleet.table.remove(key, stamp);
  }
  const store = new Store(fleet.table, fleet.bucket);
  await store.upgrade(namespace, 0);
  const { siblings } = await loadRows(store, await fleet.read("app-0"));
  expect(siblings.map(({ name }) => name)).toEqual(["app-1", "app-2"]);
  expect(await store.directory.outlines(namespace)).toHaveLength(3);
  expect(await fleet.claimants("app-2")).toEqual(["app-2"]);
});

it("lists the hub's Bundles twice for 40 that each drop an object at once", async () => {
  const fleet = await fleetOf(40, []);
  const names = Array.from({ length: 40 }, (_, index) => `app-${index}`);
  for (const name of names) fleet.edit(name, name);
  const requests = vi.spyOn(fleet.hub, "request");
  await fleet.plan("ConfigMap", ...names);
  const bundles = await fleet.store.bundles(namespace);
  expect(bundles.filter(({ lastRevision, awaitsSiblings }) => lastRevision === 2 && !awaitsSiblings)).toHaveLength(40);
  expect(requests.mock.calls.filter(([{ path }]) => path.endsWith("/bundles"))).toHaveLength(2);
});

it("hands a Bundle back, and does not blame it, when its time is nearly up", async () => {
  const fleet = await fleetOf(2);
  fleet.edit("app-1", "app-1");
  fleet.ports.deadlineMs = Date.now() + 5000;
  await fleet.plan("ConfigMap", "app-1");
  expect(fleet.handedBack).toEqual([{ kind: "Bundle", namespace, name: "app-1" }]);
  expect(await fleet.read("app-1")).toEqual(expect.not.objectContaining({ planning: expect.anything() }));
});
