import { describe, expect, it } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../shared/api/units.ts";
import { NEIGHBOUR } from "../simulation/neighbour.ts";
import { MemoryFleet, NO_COST } from "../support/memory/fleet.ts";
import { configMap, deployment, threeWaves } from "../support/memory/manifests.ts";

const app = (v: string) => [configMap("app", { v })];

describe("DeliveryWindows that cannot be read", () => {
  it.each([500, 403, 404])(
    "are closed while listing them gives %i, and the status and doctor say so",
    async (status) => {
      const fleet = await MemoryFleet.with("dev");
      await fleet.push("shop", app("1"));
      fleet.world.hubFault = { paths: /deliverywindows/, status };
      fleet.putFreeze(HOUR_MS);
      expect(await fleet.writesOf(() => fleet.push("shop", app("2")))).toEqual([]);
      expect(fleet.status("shop")).toMatchObject({ state: "Held", reason: "WindowClosed" });
      expect(fleet.status("shop").message).toContain("DeliveryWindows of hashgate cannot be read");
      const { checks } = await fleet.command({ action: "doctor" });
      expect(checks.find(({ link }) => link === "hub")).toMatchObject({ isWorking: false });

      fleet.world.hubFault = undefined;
      await fleet.sweep();
      expect(fleet.status("shop").message).toContain("DeliveryWindow freeze");
      await fleet.wait(HOUR_MS);
      expect(fleet.data("dev", "app").v).toBe("2");
    },
  );

  it("are a warning where nothing is waiting", async () => {
    const fleet = await MemoryFleet.with("dev");
    await fleet.push("shop", app("1"));
    fleet.world.hubFault = { paths: /deliverywindows/, status: 403 };
    await fleet.sweep();
    expect(fleet.status("shop")).toMatchObject({
      state: "Ready",
      warnings: [expect.stringContaining("cannot be read")],
    });
  });

  it("stay as they were last read while the whole hub is down", async () => {
    const fleet = await MemoryFleet.with("dev");
    await fleet.push("shop", app("1"));
    await fleet.pause("all");
    await fleet.push("shop", app("2"));
    fleet.world.hubFault = { paths: /./, status: 0 };
    await expect(fleet.sweep()).rejects.toThrow("No answer from hub");
    await fleet.resume("all");
    expect(fleet.data("dev", "app").v).toBe("2");
  });
});

describe("an owner's freeze", () => {
  const spec = { valuesFrom: [{ configMap: { name: "image" }, follow: true }] };
  const release = (v: string) => [deployment("app", "${hashgate:values.image}"), ...app(v)];

  async function fleetWithTeam() {
    const fleet = await MemoryFleet.with("prod");
    fleet.world.hasTeam = true;
    const serviceAccount = { namespace: "default", name: "team" };
    fleet.put("SpokeGrant", "team", { spec: { bundleNamespace: NEIGHBOUR, spokeSelector: {}, serviceAccount } });
    fleet.put("ConfigMap", "image", { data: { image: "app:1" } }, NEIGHBOUR);
    for (const v of ["1", "2"]) {
      fleet.putBundle("shop", release(v), spec, NEIGHBOUR);
      await fleet.rest();
    }
    return fleet;
  }

  it("lets a team roll back to what the spoke held", async () => {
    const fleet = await fleetWithTeam();
    fleet.putFreeze(24 * HOUR_MS);
    await fleet.rest();
    await fleet.rollBack("shop", { namespace: NEIGHBOUR });
    expect(fleet.data("prod", "app").v).toBe("1");
  });

  it("holds a rollback that would carry a followed value which the spoke never had", async () => {
    const fleet = await fleetWithTeam();
    fleet.putFreeze(24 * HOUR_MS);
    await fleet.rest();
    fleet.put("ConfigMap", "image", { data: { image: "app:smuggled" } }, NEIGHBOUR);
    await fleet.rest();
    expect(await fleet.writesOf(() => fleet.rollBack("shop", { namespace: NEIGHBOUR }))).toEqual([]);
    expect(fleet.status("shop", NEIGHBOUR).reason).toBe("WindowClosed");
  });

  it("holds a team's push although the freeze's own event is lost", async () => {
    const fleet = await fleetWithTeam();
    const { weather } = fleet.world;
    fleet.world.weather = { ...weather, lostEvents: 1 };
    fleet.putFreeze(24 * HOUR_MS);
    fleet.world.weather = weather;
    fleet.putBundle("shop", release("3"), spec, NEIGHBOUR);
    expect(await fleet.writesOf(() => fleet.rest())).toEqual([]);
  });

  it("is not lifted from a team by a refusal to list the SpokeGrants", async () => {
    const fleet = await fleetWithTeam();
    fleet.world.hubFault = { paths: /spokegrants/, status: 404 };
    await expect(fleet.sweep()).rejects.toThrow();
    expect(fleet.status("shop", NEIGHBOUR).spokes.total).toBe(1);
  });
});

describe("a freeze of prod", () => {
  const PROD = { spokeSelector: { matchLabels: { env: "prod" } } };

  async function frozenFleet() {
    const fleet = await MemoryFleet.with("dev", "staging", "prod");
    for (const v of ["1", "2"]) await fleet.push("shop", app(v), threeWaves());
    fleet.putFreeze(6 * HOUR_MS, PROD);
    await fleet.rest();
    await fleet.push("shop", app("3"), threeWaves());
    return fleet;
  }

  it("is waited for at no cost, and ends with no sweep", async () => {
    const fleet = await frozenFleet();
    expect(fleet.status("shop")).toMatchObject({ state: "Held", reason: "WindowClosed", wave: "prod" });
    expect(fleet.status("shop").message).toMatch(/DeliveryWindow freeze until 2030/);
    expect(await fleet.costOf(() => fleet.sweep())).toEqual(NO_COST);
    const calls = fleet.world.story.length;
    await fleet.wait(HOUR_MS / 4);
    expect(fleet.world.story.slice(calls)).toEqual([]);
    expect(fleet.values("app")).toEqual(["3", "3", "2"]);
    await fleet.wait(6 * HOUR_MS);
    expect([fleet.status("shop").reason, fleet.values("app")]).toEqual(["UpToDate", ["3", "3", "3"]]);
  });

  it("lets a rollback through, and holds a promotion", async () => {
    const fleet = await frozenFleet();
    await fleet.rollBack("shop", { wave: "prod" });
    expect(fleet.values("app")).toEqual(["3", "3", "1"]);
    await fleet.promote("shop", 3, "prod");
    expect([fleet.status("shop").reason, fleet.values("app")]).toEqual(["WindowClosed", ["3", "3", "1"]]);
    fleet.putFreeze(MINUTE_MS, PROD);
    await fleet.rest();
    expect([fleet.status("shop").reason, fleet.values("app")]).toEqual(["UpToDate", ["3", "3", "3"]]);
  });

  it("stays closed while it is invalid", async () => {
    const fleet = await frozenFleet();
    const spec = { ...PROD, type: "Allow", schedule: "0 2 * * 1-4", duration: "3h", timeZone: "Mars/Olympus" };
    fleet.put("DeliveryWindow", "freeze", { spec });
    await fleet.rest();
    expect(fleet.status("shop")).toMatchObject({
      reason: "WindowClosed",
      message: expect.stringContaining("freeze is invalid"),
    });
  });

  it("follows the labels of the Bundle when it has a bundleSelector", async () => {
    const fleet = await MemoryFleet.with("prod");
    const label = (tier: string) => {
      fleet.put("Bundle", "shop", { metadata: { labels: { tier } } });
      return fleet.rest();
    };
    await fleet.push("shop", app("1"));
    await label("app");
    fleet.putFreeze(6 * HOUR_MS, { ...PROD, bundleSelector: { matchLabels: { tier: "app" } } });
    await fleet.push("shop", app("2"));
    expect([fleet.status("shop").reason, fleet.values("app")]).toEqual(["WindowClosed", ["1"]]);
    await label("base");
    expect([fleet.status("shop").reason, fleet.values("app")]).toEqual(["UpToDate", ["2"]]);
  });
});
