import { describe, expect, it } from "vitest";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { asText, canaryFirst, configMap, threeWaves } from "../support/memory/manifests.ts";

const shop = (v: string) => [configMap("shop", { v }), ...(v === "wrong" ? [configMap("extra")] : [])];

describe("while a newer revision awaits approval for prod", () => {
  async function fleetWithWrongProd() {
    const fleet = await MemoryFleet.with("dev", "staging", "prod-1", "prod-2");
    await fleet.push("shop", shop("good"));
    await fleet.push("shop", shop("wrong"), threeWaves());
    await fleet.push("shop", shop("next"), threeWaves({ prod: { approval: true } }));
    return fleet;
  }

  it("a rollback of the fleet says that it leaves prod untouched, and what would take prod back", async () => {
    const fleet = await fleetWithWrongProd();
    expect((await fleet.rollBack("shop")).preview.moves).toMatchObject([
      { wave: "dev", from: [3], to: 2, changedSpokes: 1 },
      { wave: "staging", from: [3], to: 2, changedSpokes: 1 },
      { wave: "prod", from: [2], to: 2, changedSpokes: 0, instead: "hashgate rollback shop --wave prod" },
    ]);
  });

  it("a wave and a spoke go back alone with the hub down, until a promotion or a push reaches them", async () => {
    const fleet = await fleetWithWrongProd();
    fleet.world.hubFault = { paths: /./, status: 0 };
    const { preview } = await fleet.rollBack("shop", { wave: "prod" });
    expect(preview.moves).toMatchObject([{ wave: "prod", from: [2], to: 1, changedSpokes: 2 }]);
    expect(fleet.values("shop")).toEqual(["next", "next", "good", "good"]);
    expect(fleet.live("prod-2", "ConfigMap", "extra")).toBeUndefined();
    await fleet.rollBack("shop", { spoke: "dev" });
    await expect(fleet.approve("shop")).rejects.toThrow("hashgate promote shop");
    await fleet.promote("shop", 3, "prod");
    expect(fleet.values("shop")).toEqual(["good", "next", "next", "next"]);

    fleet.world.hubFault = undefined;
    await fleet.sweep();
    expect(fleet.status("shop")).toMatchObject({ state: "Held", reason: "RolledBack" });
    expect(fleet.status("shop").message).toMatch(/dev: .*revision 1/);
    expect(fleet.status("shop").interventions).toHaveLength(1);

    await fleet.push("shop", shop("later"), threeWaves());
    expect(fleet.values("shop")).toEqual(["later", "later", "later", "later"]);
    expect(fleet.status("shop").reason).toBe("UpToDate");
    expect(fleet.status("shop").interventions ?? []).toEqual([]);
  });
});

describe("a rollback of the fleet", () => {
  async function fleetAtSecondRevision() {
    const fleet = await MemoryFleet.with("canary", "prod");
    for (const v of ["1", "2"]) await fleet.push("shop", shop(v), canaryFirst());
    return fleet;
  }

  it("lasts through a sweep and a reformatting, until the content changes", async () => {
    const fleet = await fleetAtSecondRevision();
    await fleet.rollBack("shop");
    await fleet.sweep();
    await fleet.push("shop", [], { ...canaryFirst(), sources: [{ inline: `# reformatted\n${asText(shop("2"))}` }] });
    expect(fleet.status("shop")).toMatchObject({ reason: "RolledBack", revision: 3 });
    expect(fleet.values("shop")).toEqual(["1", "1"]);
    await fleet.push("shop", shop("3"), canaryFirst());
    expect(fleet.values("shop")).toEqual(["3", "3"]);
  });

  it("lasts until it is resumed when pinned, and the end of a pause does not lift the pin", async () => {
    const fleet = await fleetAtSecondRevision();
    await fleet.pause("bundle", "shop");
    await fleet.rollBack("shop", { to: 1, pin: true });
    expect((await fleet.resume("bundle", "shop")).message).toContain("still pinned");
    await fleet.push("shop", shop("3"), canaryFirst());
    expect(fleet.status("shop")).toMatchObject({ reason: "RolledBack", revision: 3 });
    expect(fleet.values("shop")).toEqual(["1", "1"]);
    await fleet.resume("bundle", "shop");
    expect(fleet.status("shop")).toMatchObject({ reason: "UpToDate", revision: 4 });
    expect(fleet.values("shop")).toEqual(["3", "3"]);
  });

  it("asks for --to when it would skip revisions that spokes are running", async () => {
    const fleet = await MemoryFleet.with("dev");
    await fleet.push("shop", shop("1"));
    // Spokes in memory refuse the version "bad".
    for (const v of ["2", "3"]) await fleet.push("shop", [configMap("shop", { v, version: "bad" })]);
    expect(fleet.status("shop").reason).toBe("SpokesFailed");
    await expect(fleet.rollBack("shop")).rejects.toThrow("--to");
  });
});
