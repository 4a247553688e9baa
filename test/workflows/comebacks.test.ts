import { describe, expect, it } from "vitest";
import { HOUR_MS } from "../../shared/api/units.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { asText, configMap, DEV_THEN_PROD } from "../support/memory/manifests.ts";

const app = (v: string, more: object = {}) => [configMap("app", { v, ...more })];

/** Revision 2 is bad and rolled back, and prod is paused. */
async function fleetAfterIncident({ pin }: { pin: boolean }) {
  const fleet = await MemoryFleet.with("dev", "prod");
  await fleet.push("shop", app("good"));
  await fleet.push("shop", app("bad"));
  await fleet.rollBack("shop", { pin });
  await fleet.pause("spoke", "prod");
  return fleet;
}

async function loseHub(fleet) {
  fleet.remove("Bundle", "shop");
  for (const spoke of ["dev", "prod"]) fleet.remove("Spoke", spoke);
  await fleet.rest();
}

async function restoreHub(fleet, objects: object[], spec: object = {}) {
  for (const spoke of ["dev", "prod"]) fleet.putSpoke(spoke);
  await fleet.push("shop", objects, spec);
  await fleet.backfill();
}

const revisionsOf = async (fleet) => (await fleet.ask("history", "shop")).revisions.map(({ revision }) => revision);

describe("a hub that is restored", () => {
  it.each([true, false])("keeps the rollback (pinned: %s), the Spoke's pause and the history", async (pin) => {
    const fleet = await fleetAfterIncident({ pin });
    await loseHub(fleet);
    expect(await fleet.writesOf(() => restoreHub(fleet, app("bad")))).toEqual([]);
    expect(await revisionsOf(fleet)).toEqual([3, 2, 1]);
    expect(fleet.onHub("Spoke", "prod").status.pause.by).toBe("alice");

    await fleet.push("shop", app("fixed"));
    expect([fleet.data("dev", "app").v, fleet.data("prod", "app").v]).toEqual([pin ? "good" : "fixed", "good"]);
  });

  it("keeps the rollback of a wave, and a canary that was ahead", async () => {
    const fleet = await MemoryFleet.with("dev", "prod");
    const spec = { rollout: DEV_THEN_PROD };
    for (const v of ["good", "bad"]) {
      await fleet.push("shop", app(v), spec);
      await fleet.approve("shop");
    }
    await fleet.rollBack("shop", { wave: "prod" });
    await loseHub(fleet);
    expect(await fleet.writesOf(() => restoreHub(fleet, app("bad"), spec))).toEqual([]);
    expect(fleet.status("shop")).toMatchObject({ state: "Held", reason: "RolledBack" });
  });

  it.each([
    ["was seen to be empty", loseHub],
    ["changed between two looks", async (fleet) => fleet.remove("Bundle", "shop")],
  ])("holds older content until a person says, when it %s", async (_, lose) => {
    const fleet = await MemoryFleet.with("dev", "prod");
    for (const v of ["1", "2", "3", "4"]) await fleet.push("shop", app(v), { revisionHistoryLimit: 1 });
    await lose(fleet);
    expect(await fleet.writesOf(() => restoreHub(fleet, app("1")))).toEqual([]);
    expect(fleet.status("shop")).toMatchObject({ state: "Held", reason: "AwaitingApproval" });
    expect(fleet.status("shop").message).toContain("`hashgate approve shop --revision 5`");

    await fleet.approve("shop", { revision: 5 });
    expect(fleet.data("prod", "app").v).toBe("1");
    expect(fleet.status("shop").state).toBe("Ready");
  });

  it("needs no approval once the newer content has been pushed again", async () => {
    const fleet = await MemoryFleet.with("dev", "prod");
    for (const v of ["1", "2"]) await fleet.push("shop", app(v));
    await loseHub(fleet);
    await restoreHub(fleet, app("1"));
    await fleet.push("shop", app("2"));
    expect(fleet.status("shop")).toMatchObject({ state: "Ready", revision: 2 });
    expect(fleet.writes).toHaveLength(4);
  });

  it("holds a source that etcd took back, though the Bundle is the same", async () => {
    const fleet = await MemoryFleet.with("dev");
    const source = (objects) => fleet.put("ConfigMap", "source", { data: { "all.yaml": asText(objects) } });
    source(app("1"));
    await fleet.push("shop", [], { sources: [{ configMap: { name: "source" } }] });
    const backup = fleet.world.hub.backUp();
    source([...app("2"), configMap("added")]);
    await fleet.rest();

    fleet.world.hub.restore(backup);
    expect(await fleet.writesOf(() => fleet.sweep())).toEqual([]);
    expect(fleet.status("shop").reason).toBe("AwaitingApproval");
    await fleet.approve("shop");
    expect([fleet.data("dev", "app").v, fleet.data("dev", "added")]).toEqual(["1", {}]);
  });

  it("does not rotate back to the backup's password", async () => {
    const fleet = await MemoryFleet.with("dev", "prod");
    const [objects, spec] = [
      app("${hashgate:values.password}"),
      { valuesFrom: [{ secret: { name: "db" }, follow: true }] },
    ];
    await fleet.setSecret("db", { password: "old" });
    await fleet.push("shop", objects, spec);
    await fleet.setSecret("db", { password: "new" });
    await loseHub(fleet);
    await fleet.setSecret("db", { password: "old" });
    expect(await fleet.writesOf(() => restoreHub(fleet, objects, spec))).toEqual([]);
    expect(fleet.status("shop").message).toContain("Secret/db");

    await fleet.setSecret("db", { password: "new" });
    expect(fleet.status("shop").state).toBe("Ready");
  });

  it("deletes nothing that the backup lacks, even under deletionPolicy: Delete", async () => {
    const fleet = await MemoryFleet.with("dev");
    const spec = { deletionPolicy: "Delete" };
    await fleet.push("shop", [...app("1"), configMap("newer")], spec);
    await fleet.push("newer", [configMap("other")], spec);
    const writes = await fleet.writesOf(async () => {
      const { weather } = fleet.world;
      fleet.world.weather = { ...weather, lostEvents: 1 };
      for (const name of ["shop", "newer"]) {
        fleet.put("Bundle", name, { metadata: { finalizers: [] } });
        fleet.remove("Bundle", name);
      }
      fleet.putBundle("shop", app("1"), spec);
      fleet.world.weather = weather;
      await fleet.sweep();
      await fleet.push("shop", app("edited"), spec);
    });
    expect(writes).toEqual(["dev wrote ConfigMap/app"]);
  });

  it("delivers nothing while the Bundle is back and its sources are not", async () => {
    const fleet = await fleetAfterIncident({ pin: false });
    await loseHub(fleet);
    fleet.putSpoke("edge");
    const restore = () => restoreHub(fleet, [], { sources: [{ configMap: { name: "source" } }] });
    expect(await fleet.writesOf(restore)).toEqual([]);
    expect(fleet.status("shop").reason).toBe("SourceMissing");
  });
});

describe("a Bundle that is deleted and created again", () => {
  it("delivers new content at once, and prunes nothing of the earlier Bundle", async () => {
    const fleet = await MemoryFleet.with("dev");
    await fleet.push("shop", app("1"));
    fleet.remove("Bundle", "shop");
    await fleet.rest();
    expect(await fleet.writesOf(() => fleet.push("shop", [configMap("other")]))).toEqual(["dev wrote ConfigMap/other"]);
    expect(await revisionsOf(fleet)).toEqual([2, 1]);
  });

  it("prunes as usual if it came back unchanged", async () => {
    const fleet = await MemoryFleet.with("dev");
    const both = [...app("1"), configMap("other")];
    await fleet.push("shop", both);
    fleet.remove("Bundle", "shop");
    await fleet.rest();
    await fleet.push("shop", both);
    expect(await fleet.writesOf(() => fleet.push("shop", app("1")))).toEqual(["dev deleted ConfigMap/other"]);
  });

  it.each([
    ["it took its objects along", { deletionPolicy: "Delete" }, 0],
    ["it has been gone for 30 days", {}, 31 * 24 * HOUR_MS],
  ])("starts afresh, and its content has left the bucket, if %s", async (_, spec, goneMs) => {
    const fleet = await MemoryFleet.with("dev");
    for (const v of ["1", "2"]) await fleet.push("shop", app(v), spec);
    fleet.remove("Bundle", "shop");
    await fleet.rest();
    await fleet.wait(goneMs);
    await fleet.sweep();
    expect(await fleet.world.bucket.list("bundles/")).toEqual([]);
    await fleet.push("shop", app("1"));
    expect([fleet.data("dev", "app").v, await revisionsOf(fleet)]).toEqual(["1", [3]]);
  });
});

describe("a table that is lost", () => {
  const INTERVENTIONS = {
    "a rollback": (fleet) => fleet.rollBack("shop"),
    "the rollback of one spoke": (fleet) => fleet.rollBack("shop", { spoke: "prod" }),
    "a pin": async (fleet) => {
      await fleet.rollBack("shop", { to: 2, pin: true });
      await fleet.push("shop", app("worse"));
    },
    "a pause": async (fleet) => {
      await fleet.pause("all");
      await fleet.push("shop", app("worse"));
    },
  };

  it.each(Object.entries(INTERVENTIONS))("holds a Bundle whose status shows %s", async (_, intervene) => {
    const fleet = await MemoryFleet.with("dev", "prod");
    for (const v of ["good", "bad"]) await fleet.push("shop", app(v));
    await intervene(fleet);
    expect(await fleet.writesOf(() => fleet.loseTable())).toEqual([]);
    expect(await fleet.writesOf(() => fleet.loseTable())).toEqual([]);
    expect(fleet.status("shop")).toMatchObject({ state: "Held", reason: "AwaitingApproval" });

    await fleet.push("shop", app("fixed"));
    await fleet.approve("shop");
    expect([fleet.data("prod", "app").v, fleet.status("shop").state]).toEqual(["fixed", "Ready"]);
  });

  it("is rebuilt with no hand work otherwise, and keeps a Spoke's pause", async () => {
    const fleet = await MemoryFleet.with("dev", "prod");
    await fleet.push("shop", app("1"));
    await fleet.pause("spoke", "prod");
    await fleet.push("shop", app("2"));
    expect(await fleet.writesOf(() => fleet.loseTable())).toEqual([]);
    expect(fleet.status("shop")).toMatchObject({ state: "Held", reason: "Paused", spokes: { ready: 1 } });
  });

  it("holds a Bundle whose row was restored to before its rollback", async () => {
    const fleet = await MemoryFleet.with("dev");
    for (const v of ["good", "bad"]) await fleet.push("shop", app(v), { drift: "Correct" });
    const backup = fleet.world.table.backUp();
    await fleet.wait(HOUR_MS);
    await fleet.rollBack("shop");
    fleet.world.table.restore(backup);
    fleet.coolDown();
    await fleet.sweep();
    await fleet.backfill({ force: true });
    expect([fleet.data("dev", "app").v, fleet.status("shop").reason]).toEqual(["good", "AwaitingApproval"]);
  });
});

it("does not use a rollback's number again when the table is lost, and its content waits for an approval", async () => {
  const fleet = await MemoryFleet.with("dev");
  for (const v of ["1", "2"]) await fleet.push("app", [configMap("app", { v })]);
  await fleet.rollBack("app");
  await fleet.loseTable();
  expect(fleet.status("app").message).toContain("--revision 4");
  await fleet.approve("app", { revision: 4 });
  expect(fleet.status("app").revision).toBe(4);
});
