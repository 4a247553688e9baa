import { describe, expect, it } from "vitest";
import { HOUR_MS } from "../../shared/api/units.ts";
import { readAuditReport } from "../../shared/report/audit-report.ts";
import { bundleKey, deliveryKey } from "../../shared/store/keys.ts";
import { NEIGHBOUR } from "../simulation/neighbour.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap } from "../support/memory/manifests.ts";

const app = (name: string, v: string) => [configMap(name, { v })];
const nameOf = (name: string) => ({ namespace: "hashgate", name });

async function damage(fleet, key) {
  const { table } = fleet.world;
  await table.put({ key, stamp: "damaged", body: '{"format":1,"value":{}}' }, table.peek(key).stamp);
}

async function lose(fleet, prefix: string) {
  const { bucket } = fleet.world;
  const keys = await bucket.list(`bundles/hashgate/${prefix}`);
  expect(keys).not.toEqual([]);
  await bucket.remove(keys);
  fleet.coolDown();
}

function withoutEvents(fleet, edit: () => void) {
  const { weather } = fleet.world;
  fleet.world.weather = { ...weather, lostEvents: 1 };
  edit();
  fleet.world.weather = weather;
}

async function audit(fleet) {
  const { auditId } = await fleet.command({ action: "audit" });
  return fleet.call(({ store }) => readAuditReport(store, auditId));
}

async function fleetWithTwoBundles() {
  const fleet = await MemoryFleet.with("dev");
  for (const name of ["first", "second"]) await fleet.push(name, app(name, "1"));
  return fleet;
}

describe("a Bundle's row that cannot be read", () => {
  it("keeps the sweep from no other Bundle or namespace, and is named on the hub", async () => {
    const fleet = await fleetWithTwoBundles();
    await damage(fleet, bundleKey(nameOf("first")));
    withoutEvents(fleet, () => {
      fleet.putBundle("second", app("second", "2"));
      fleet.putBundle("theirs", app("theirs", "1"), {}, NEIGHBOUR);
    });
    await expect(fleet.sweep()).rejects.toThrow("first is damaged");
    await fleet.rest();
    expect(fleet.data("dev", "second").v).toBe("2");
    expect(fleet.status("theirs", NEIGHBOUR).reason).toBe("NoSpokes");
    expect(fleet.status("first")).toMatchObject({ state: "Stalled", reason: "StateUnreadable" });
  });

  it("holds up no joining spoke, pause or audit, and nothing is pruned that it might want", async () => {
    const fleet = await fleetWithTwoBundles();
    await damage(fleet, bundleKey(nameOf("first")));
    fleet.putSpoke("edge");
    await fleet.rest();
    expect(fleet.data("edge", "second").v).toBe("1");
    await fleet.pause("all");
    await fleet.resume("all");
    fleet.world.cluster("dev").delete({ kind: "ConfigMap", namespace: "default", name: "second" });
    expect(await audit(fleet)).toMatchObject([{ outcome: "Drifted" }, { outcome: "Unverified" }]);
    await fleet.push("second", app("other", "1"));
    expect(await fleet.ask("summaries", "")).toMatchObject([{ reason: "StateUnreadable" }, { state: "Ready" }]);
  });
});

it("audits a spoke's other Bundles when one delivery's row cannot be read", async () => {
  const fleet = await fleetWithTwoBundles();
  await damage(fleet, deliveryKey(nameOf("first"), "dev"));
  fleet.world.cluster("dev").delete({ kind: "ConfigMap", namespace: "default", name: "second" });
  const [finding] = await audit(fleet);
  expect(finding).toMatchObject({ outcome: "Drifted", message: expect.stringContaining("is damaged") });
});

it("gets to every Bundle in a few sweeps that each run out of time", async () => {
  const fleet = await MemoryFleet.with("dev");
  const names = Array.from({ length: 12 }, (_, index) => `bundle-${index}`);
  for (const name of names) await fleet.push(name, app(name, "1"));
  withoutEvents(fleet, () => fleet.putBundle("bundle-9", app("bundle-9", "2")));
  // Half of the Bundles fit into one sweep. The last by name is the one with the edit.
  fleet.world.weather = { ...fleet.world.weather, slowCalls: { pattern: /sweep.* hub GET .*bundles\//, ms: 20_000 } };
  for (let sweeps = 0; sweeps < 12; sweeps++) {
    await fleet.sweep().catch(() => {});
    await fleet.wait(5 * 60_000);
  }
  expect(fleet.data("dev", "bundle-9").v).toBe("2");
});

describe("a revision that is missing from the bucket", () => {
  async function fleetWithoutNewest() {
    const fleet = await MemoryFleet.with("dev");
    for (const v of ["1", "2"]) await fleet.push("shop", [...app("app", v), configMap(`only-${v}`)]);
    await lose(fleet, "shop/revisions/2-");
    return fleet;
  }

  it("is named, and a backfill puts it back without a write to a spoke", async () => {
    const fleet = await fleetWithoutNewest();
    await fleet.wait(2 * HOUR_MS);
    await fleet.sweep();
    expect(fleet.status("shop")).toMatchObject({ state: "Stalled", reason: "StorageMissing" });
    expect(fleet.status("shop").message).toContain("revisions/2-");
    expect(await fleet.writesOf(() => fleet.backfill())).toEqual([]);
    expect(fleet.status("shop")).toMatchObject({ state: "Ready", revision: 2 });
  });

  it.each([
    ["a push", (fleet) => fleet.push("shop", app("app", "3")), "3"],
    ["a rollback", (fleet) => fleet.rollBack("shop"), "1"],
  ])("does not stop %s", async (_, act, v) => {
    const fleet = await fleetWithoutNewest();
    await act(fleet);
    expect([fleet.data("dev", "app").v, fleet.data("dev", "only-2")]).toEqual([v, undefined]);
    expect(fleet.status("shop").state).toBe("Ready");
  });

  it("is refused as the target of a rollback", async () => {
    const fleet = await fleetWithoutNewest();
    await fleet.push("shop", app("app", "3"));
    await expect(fleet.rollBack("shop", { to: 2 })).rejects.toThrow("missing from the bucket");
  });
});

it("puts followed values that are missing from the bucket back with a backfill", async () => {
  const fleet = await MemoryFleet.with("dev");
  await fleet.setSecret("db", { password: "old" });
  const spec = { valuesFrom: [{ secret: { name: "db" }, follow: true }] };
  await fleet.push("shop", app("app", "${hashgate:values.password}"), spec);
  await lose(fleet, "shop/values/");
  await fleet.backfill();
  fleet.putSpoke("edge");
  await fleet.rest();
  expect([fleet.data("edge", "app").v, fleet.status("shop").state]).toEqual(["old", "Ready"]);
});

it("copies a kubeconfig that is missing from the bucket again with a backfill", async () => {
  const fleet = await fleetWithTwoBundles();
  await fleet.world.bucket.remove(await fleet.world.bucket.list("credentials/"));
  fleet.coolDown();
  await fleet.push("first", app("first", "2"));
  expect(fleet.status("first").failures[0].message).toContain("missing from the bucket");
  await fleet.backfill();
  expect(fleet.data("dev", "first").v).toBe("2");
});

describe("an inventory that is missing from the bucket", () => {
  it("is named by the audit, which covers the other Bundles and has it rebuilt", async () => {
    const fleet = await fleetWithTwoBundles();
    await lose(fleet, "first/inventories/");
    fleet.world.cluster("dev").delete({ kind: "ConfigMap", namespace: "default", name: "second" });
    expect(await audit(fleet)).toMatchObject([
      { outcome: "Drifted", message: expect.stringContaining("inventories/") },
    ]);
    fleet.coolDown();
    expect((await audit(fleet))[0].message).toBeUndefined();
  });

  it("is rebuilt by a push, which still prunes", async () => {
    const fleet = await fleetWithTwoBundles();
    await lose(fleet, "first/inventories/");
    await fleet.push("first", app("renamed", "1"));
    expect([fleet.data("dev", "renamed"), fleet.data("dev", "first")]).toEqual([{ v: "1" }, undefined]);
  });

  it("is rebuilt by a backfill, also by a function that still remembers writing it", async () => {
    const fleet = await fleetWithTwoBundles();
    await fleet.world.bucket.remove(await fleet.world.bucket.list("bundles/hashgate/second/inventories/"));
    expect(await fleet.writesOf(() => fleet.backfill())).toEqual([]);
    expect(await fleet.world.bucket.list("bundles/hashgate/second/inventories/")).toHaveLength(1);
  });
});
