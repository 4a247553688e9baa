import { describe, expect, it } from "vitest";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, DEV_THEN_PROD } from "../support/memory/manifests.ts";

const FOLLOWED = { valuesFrom: [{ secret: { name: "db" }, follow: true }] };
const app = (v = "1") => [configMap("app", { v, password: "${hashgate:values.password}" })];

const outcomesOf = async (fleet, kind: string) =>
  (await fleet.ask("history", "shop")).operations.filter((each) => each.kind === kind).map(({ outcome }) => outcome);

async function fleetWithPassword(spec: object = {}) {
  const fleet = await MemoryFleet.with("dev", "prod");
  await fleet.setSecret("db", { password: "old" });
  await fleet.push("shop", app(), { ...FOLLOWED, ...spec });
  return fleet;
}

describe("a rotation", () => {
  it("says that it has not reached a wave which waits for its first approval since the table was lost", async () => {
    const fleet = await fleetWithPassword({ rollout: DEV_THEN_PROD });
    await fleet.approve("shop");
    fleet.world.table.clear();
    await fleet.backfill();
    await fleet.setSecret("db", { password: "new" });
    expect(fleet.data("prod", "app").password).toBe("old");
    expect(await outcomesOf(fleet, "Rotation")).toEqual(["InProgress"]);
    expect(fleet.status("shop").warnings.join()).toContain("the rotation of Secret/db has not reached prod");

    await fleet.approve("shop");
    expect(fleet.data("prod", "app").password).toBe("new");
    expect(await outcomesOf(fleet, "Rotation")).toEqual(["Succeeded"]);
    expect(fleet.status("shop").warnings).toBeUndefined();
  });

  it("has not succeeded while a spoke is out of reach", async () => {
    const fleet = await fleetWithPassword();
    fleet.world.down.add("prod");
    await fleet.setSecret("db", { password: "new" });
    expect(await outcomesOf(fleet, "Rotation")).toEqual(["InProgress"]);
    await fleet.setSecret("db", { password: "newer" });
    fleet.world.down.clear();
    await fleet.sweep();
    expect(await outcomesOf(fleet, "Rotation")).toEqual(["Succeeded", "Superseded"]);
  });

  it("has not succeeded while a paused spoke is also behind by a revision", async () => {
    const fleet = await fleetWithPassword();
    await fleet.pause("spoke", "prod");
    await fleet.push("shop", app("2"), FOLLOWED);
    await fleet.setSecret("db", { password: "new" });
    expect(await outcomesOf(fleet, "Rotation")).toEqual(["InProgress"]);
    await fleet.resume("spoke", "prod");
    expect(await outcomesOf(fleet, "Rotation")).toEqual(["Succeeded"]);
  });

  it("is not on record for a key that nothing uses", async () => {
    const fleet = await fleetWithPassword();
    await fleet.setSecret("db", { password: "old", unused: "1" });
    expect(await outcomesOf(fleet, "Rotation")).toEqual([]);
  });
});

describe("the rollback of one spoke", () => {
  async function fleetAtRevision2() {
    const fleet = await fleetWithPassword();
    await fleet.push("shop", app("2"), FOLLOWED);
    return fleet;
  }

  it("has not succeeded while the spoke is out of reach", async () => {
    const fleet = await fleetAtRevision2();
    fleet.world.down.add("prod");
    await fleet.rollBack("shop", { spoke: "prod" });
    expect(await outcomesOf(fleet, "Rollback")).toEqual(["InProgress"]);
  });

  it("is superseded by a push that overtakes it", async () => {
    const fleet = await fleetAtRevision2();
    await fleet.pause("spoke", "prod");
    await fleet.rollBack("shop", { spoke: "prod" });
    await fleet.push("shop", app("3"), FOLLOWED);
    expect(await outcomesOf(fleet, "Rollback")).toEqual(["Superseded"]);
  });

  it("is undone by a promotion, which succeeds only once the spoke is written", async () => {
    const fleet = await fleetAtRevision2();
    await fleet.rollBack("shop", { spoke: "prod" });
    await fleet.pause("spoke", "prod");
    await fleet.command({ action: "promote", bundle: "shop", revision: 2 });
    expect(await outcomesOf(fleet, "Promotion")).toEqual(["InProgress"]);
    await fleet.resume("spoke", "prod");
    expect([fleet.data("prod", "app").v, await outcomesOf(fleet, "Promotion")]).toEqual(["2", ["Succeeded"]]);
  });
});
