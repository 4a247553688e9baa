import { expect, it } from "vitest";
import { SECOND_MS } from "../../shared/api/units.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { canaryFirst, configMap } from "../support/memory/manifests.ts";

const shop = (v: string) => [configMap("shop", { v })];
const IN_WAVES = canaryFirst({}, { approval: true });
const OPT_OUT = {
  spokeSelector: { matchExpressions: [{ key: "shop", operator: "NotIn", values: ["no"] }] },
  deletionPolicy: "Delete",
};

/** The canary has revision 2, and prod has revision 1. */
async function fleetInMidRollout(spec: object = {}) {
  const fleet = await MemoryFleet.with("canary", "prod");
  await fleet.push("shop", shop("1"), { ...IN_WAVES, ...spec });
  await fleet.approve("shop");
  await fleet.push("shop", shop("2"), { ...IN_WAVES, ...spec });
  return fleet;
}

function label(fleet: MemoryFleet, spoke: string, labels: object) {
  fleet.putSpoke(spoke, { labels });
  return fleet.rest();
}

it("gives a spoke that left while unreachable, and rejoins, only what was released to its wave", async () => {
  const fleet = await fleetInMidRollout(OPT_OUT);
  fleet.world.down.add("prod");
  await label(fleet, "prod", { env: "prod", shop: "no" });
  expect(fleet.status("shop").spokes.unreachable).toBe(1);
  fleet.putSpoke("prod");
  await fleet.wait(SECOND_MS);
  fleet.world.down.clear();
  await fleet.rest();
  expect([fleet.status("shop").spokes.unreachable, fleet.values("shop")]).toEqual([0, ["2", "1"]]);
});

it.each(["canary", "renamed"])("never takes a cluster back when its Spoke is made again as %s", async (name) => {
  const fleet = await fleetInMidRollout();
  const { spec } = fleet.onHub("Spoke", "canary");
  fleet.remove("Spoke", "canary");
  await fleet.rest();
  // Out of its wave, it is due only the stable revision.
  fleet.put("Spoke", name, { metadata: { labels: { env: "prod" } }, spec });
  expect(await fleet.writesOf(() => fleet.rest())).toEqual([]);
  expect([fleet.status("shop").spokes.total, fleet.values("shop")]).toEqual([2, ["2", "1"]]);
});

it("never takes a cluster back that left the selector and kept its objects", async () => {
  const fleet = await fleetInMidRollout({ ...OPT_OUT, prune: false });
  await label(fleet, "canary", { env: "canary", shop: "no" });
  await label(fleet, "canary", { env: "prod" });
  expect([fleet.status("shop").spokes.total, fleet.values("shop")]).toEqual([2, ["2", "1"]]);
});
