import { describe, expect, it } from "vitest";
import { HOUR_MS } from "../../shared/api/units.ts";
import { NEIGHBOUR } from "../simulation/neighbour.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, deployment } from "../support/memory/manifests.ts";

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
