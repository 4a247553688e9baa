import { describe, expect, it } from "vitest";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, DEV_THEN_PROD } from "../support/memory/manifests.ts";

const [KEPT, MOVED, OTHER] = [configMap("kept"), configMap("moved", { v: "1" }), configMap("other")];

async function fleetWithBoth() {
  const fleet = await MemoryFleet.with("dev", "prod");
  await fleet.push("old", [KEPT, MOVED], { health: {} });
  await fleet.pushChart("new", [OTHER]);
  return fleet;
}

const ownerOn = (fleet, spoke) => fleet.live(spoke, "ConfigMap", "moved")?.metadata.annotations["hashgate.dev/bundle"];

/** Ways in which the Bundle `new` is given the object and cannot say so, and what ends each. */
const DOUBTS = {
  "its chart fails to render for that spoke": {
    async begin(fleet) {
      fleet.world.charts.onRender = (_, { spoke }) => (spoke === "prod" ? "a value is required" : undefined);
      await fleet.pushChart("new", [OTHER, MOVED]);
    },
    async end(fleet) {
      fleet.world.charts.onRender = undefined;
      await fleet.pushChart("new", [MOVED, OTHER]);
    },
  },
  "its host is down": {
    async begin(fleet) {
      fleet.world.charts.isHostDown = true;
      await fleet.pushChart("new", [OTHER, MOVED]);
    },
    async end(fleet) {
      fleet.world.charts.isHostDown = false;
      await fleet.sweep();
    },
  },
  "its manifests are invalid": {
    begin: (fleet) => fleet.push("new", [OTHER, MOVED, { kind: "ConfigMap" }]),
    end: (fleet) => fleet.push("new", [OTHER, MOVED]),
  },
  "it is pinned": {
    async begin(fleet) {
      await fleet.rollBack("new", { to: 1, pin: true });
      await fleet.pushChart("new", [OTHER, MOVED]);
    },
    end: (fleet) => fleet.resume("bundle", "new"),
  },
  "the object's name needs a value that the spoke lacks": {
    begin: (fleet) => fleet.push("new", [OTHER, { ...MOVED, metadata: { name: "${hashgate:spoke.values.name}" } }]),
    async end(fleet) {
      for (const spoke of ["dev", "prod"]) fleet.putSpoke(spoke, { values: { name: "moved" } });
      await fleet.rest();
    },
  },
};

describe("an object that leaves a Bundle while another's claim is unknown", () => {
  it.each(Object.entries(DOUBTS))("stays while %s, and then changes hands", async (_, { begin, end }) => {
    const fleet = await fleetWithBoth();
    await begin(fleet);
    await fleet.push("old", [KEPT], { health: {} });
    expect(ownerOn(fleet, "prod")).toBe("hashgate/old");
    expect(fleet.status("old").state).toBe("Ready");
    expect(fleet.status("old").warnings.join()).toMatch(/ConfigMap\/default\/moved .* the Bundle new /);

    await end(fleet);
    expect(ownerOn(fleet, "prod")).toBe("hashgate/new");
    expect(fleet.writes.filter((write) => write.includes("deleted"))).toEqual([]);
    expect(fleet.status("old").warnings).toBeUndefined();
  });

  it.each([
    ["turns out not to want it", (fleet) => fleet.push("new", [OTHER])],
    ["is deleted", (fleet) => fleet.remove("Bundle", "new")],
  ])("is pruned once the other Bundle %s", async (_, end) => {
    const fleet = await fleetWithBoth();
    await fleet.push("new", [{ kind: "ConfigMap" }]);
    await fleet.push("old", [KEPT]);
    expect(ownerOn(fleet, "prod")).toBe("hashgate/old");
    await end(fleet);
    await fleet.rest();
    expect(ownerOn(fleet, "prod")).toBeUndefined();
  });

  it("is pruned from the spokes that the stalled Bundle does not select", async () => {
    const fleet = await fleetWithBoth();
    await fleet.push("new", [{ kind: "ConfigMap" }], { spokeSelector: { matchLabels: { env: "prod" } } });
    await fleet.push("old", [KEPT]);
    expect([ownerOn(fleet, "dev"), ownerOn(fleet, "prod")]).toEqual([undefined, "hashgate/old"]);
  });

  it("keeps a Bundle that is being deleted, until the claim is known", async () => {
    const fleet = await fleetWithBoth();
    await fleet.push("old", [KEPT, MOVED], { deletionPolicy: "Delete" });
    await fleet.push("new", [{ kind: "ConfigMap" }]);
    fleet.remove("Bundle", "old");
    await fleet.rest();
    expect(fleet.status("old").message).toContain("the Bundle new ");
    expect(ownerOn(fleet, "prod")).toBe("hashgate/old");

    await fleet.push("new", [OTHER, MOVED]);
    expect(fleet.onHub("Bundle", "old")).toBeUndefined();
    expect([ownerOn(fleet, "prod"), fleet.data("prod", "kept")]).toEqual(["hashgate/new", undefined]);
  });
});

it("deletes an object that was left for another Bundle, once that one's wave has gone past wanting it", async () => {
  const fleet = await MemoryFleet.with("dev", "prod");
  const onDev = { spokeSelector: { matchLabels: { env: "dev" } } };
  for (const objects of [[configMap("heir"), configMap("estate")], [configMap("heir")]]) {
    await fleet.push("heir", objects, { rollout: DEV_THEN_PROD });
    await fleet.approve("heir");
  }
  await fleet.push("leaver", [configMap("leaver"), configMap("estate")], onDev);
  // Dev is to hold revision 1, which wants the object, until the promotion below.
  await fleet.rollBack("heir", { wave: "dev" });
  await fleet.pause("bundle", "heir");
  await fleet.push("leaver", [configMap("leaver")], onDev);
  expect(fleet.live("dev", "ConfigMap", "estate").metadata.annotations["hashgate.dev/bundle"]).toBe("hashgate/leaver");
  const writes = await fleet.writesOf(async () => {
    await fleet.promote("heir", 2, "dev");
    await fleet.resume("bundle", "heir");
  });
  expect(writes.filter((write) => write.endsWith("/estate"))).toEqual(["dev deleted ConfigMap/estate"]);
});
