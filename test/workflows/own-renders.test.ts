import { beforeEach, expect, it } from "vitest";
import { GENERATED } from "../simulation/chart-tools.ts";
import { MemoryFleet, NO_COST } from "../support/memory/fleet.ts";
import { configMap } from "../support/stage.ts";

// A chart that generates a value, together with all else that can happen to a Bundle.

let fleet: MemoryFleet;
const release = (v: string, spec: object = {}) =>
  fleet.pushChart("shop", [configMap("shop", { v, token: GENERATED })], spec);
const tokens = () => fleet.values("shop", "token");

beforeEach(async () => {
  fleet = await MemoryFleet.with("dev", "prod");
  await release("1");
});

it("gives each spoke a value of its own, and one to a spoke that joins", async () => {
  const before = tokens();
  fleet.putSpoke("prod-2");
  await fleet.rest();
  expect(tokens()).toEqual([...before, expect.stringMatching(/^own-/)]);
  expect(new Set(tokens()).size).toBe(3);
});

it("costs nothing while no input changes", async () => {
  expect(await fleet.costOf(() => fleet.sweep())).toEqual(NO_COST);
  expect(await fleet.costOf(() => release("1"))).toEqual(NO_COST);
});

it.each([
  ["an audit", () => fleet.audit()],
  ["a backfill", () => fleet.backfill()],
  ["the loss of the table", () => fleet.loseTable()],
  ["a pause", () => fleet.pause("bundle", "shop").then(() => fleet.resume("bundle", "shop"))],
])("writes nothing after %s", async (_, act) => {
  expect(await fleet.writesOf(act)).toEqual([]);
  expect(fleet.status("shop").reason).toBe("UpToDate");
});

it("keeps the values through a patch, and puts them back after a hand edit", async () => {
  const before = tokens();
  await release("1", { drift: "Correct", patches: [{ target: {}, mergePatch: { data: { v: "patched" } } }] });
  fleet.editByHand("prod", "shop", { v: "patched", token: "edited" });
  await fleet.audit();
  expect([fleet.values("shop"), tokens()]).toEqual([["patched", "patched"], before]);
});

it("makes them anew with an upgrade, and restores them with a rollback", async () => {
  const before = tokens();
  await release("2");
  expect(tokens().filter((token) => before.includes(token))).toEqual([]);
  await fleet.rollBack("shop");
  expect(tokens()).toEqual(before);
});

it("gives another cluster under the same Spoke values of its own", async () => {
  const [dev, prod] = tokens();
  fleet.buildCluster("prod");
  await fleet.audit();
  expect(tokens()).toEqual([dev, expect.stringMatching(/^own-/)]);
  expect(tokens()).not.toContain(prod);
});

it("lets a silent spoke fail alone", async () => {
  fleet.world.down.add("prod");
  await release("2");
  expect([fleet.values("shop"), fleet.status("shop").spokes]).toMatchObject([["2", "1"], { ready: 1, unreachable: 1 }]);
});

it("deletes a spoke's renders with its Spoke", async () => {
  const stored = async () =>
    (await fleet.world.bucket.list("bundles/hashgate/shop/own/")).map((key) => key.split("/")[4]);
  fleet.remove("Spoke", "prod");
  await release("2");
  expect(new Set(await stored())).toEqual(new Set(["0-dev"]));
});
