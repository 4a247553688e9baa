import { expect, it } from "vitest";
import { HOUR_MS } from "../../shared/api/units.ts";
import { MemoryFleet, NO_COST } from "../support/memory/fleet.ts";
import { configMap, threeWaves } from "../support/memory/manifests.ts";

const shop = (v: string) => [configMap("shop", { v })];
const pauseEnv = (fleet: MemoryFleet, env: string, fields: object = {}) =>
  fleet.command({ action: "pause", target: { kind: "spokes", selector: { matchLabels: { env } } }, ...fields });

it("holds a paused wave without stalling, shows the pause on its Spokes, and ends it on time with no sweep", async () => {
  const fleet = await MemoryFleet.with("dev", "staging", "prod-1", "prod-2");
  await fleet.push("shop", shop("1"), threeWaves());
  await pauseEnv(fleet, "prod", { untilMs: fleet.nowMs + 3 * HOUR_MS, reason: "holidays" });
  await fleet.push("shop", shop("2"), threeWaves());
  expect(fleet.status("shop")).toMatchObject({ state: "Held", reason: "Paused", wave: "prod" });
  expect(fleet.values("shop")).toEqual(["2", "2", "1", "1"]);
  expect(fleet.onHub("Spoke", "prod-1").status.pause).toMatchObject({ reason: "holidays" });

  await fleet.wait(3 * HOUR_MS);
  expect(fleet.status("shop").reason).toBe("UpToDate");
  await fleet.sweep();
  expect(fleet.onHub("Spoke", "prod-1").status.pause).toBeUndefined();
});

it("refuses a pause that ends in the past, or that matches no Spoke", async () => {
  const fleet = await MemoryFleet.with("prod");
  await expect(pauseEnv(fleet, "prod", { untilMs: fleet.nowMs - HOUR_MS })).rejects.toThrow("is in the past");
  await expect(pauseEnv(fleet, "nowhere")).rejects.toThrow("no Spoke in hashgate matches");
});

it("keeps a change waiting at no cost under spec.paused, of the Bundle or of a Spoke", async () => {
  const fleet = await MemoryFleet.with("dev", "prod");
  await fleet.push("shop", shop("1"));
  expect(await fleet.costOf(() => fleet.push("shop", shop("1"), { paused: true }))).toEqual(NO_COST);
  expect(fleet.status("shop").message).toContain("no change is waiting");
  expect(await fleet.costOf(() => fleet.push("shop", shop("2"), { paused: true }))).toEqual(NO_COST);
  expect(fleet.status("shop")).toMatchObject({
    reason: "Paused",
    revision: 2,
    message: expect.stringContaining("2 of 2"),
  });

  fleet.putSpoke("prod", { paused: true });
  await fleet.rest();
  await fleet.push("shop", shop("2"));
  expect(fleet.status("shop")).toMatchObject({ reason: "Paused", spokes: { ready: 1, waiting: 1 } });
  expect(fleet.values("shop")).toEqual(["2", "1"]);
  fleet.putSpoke("prod");
  await fleet.rest();
  expect(fleet.status("shop").reason).toBe("UpToDate");
});

it.each([["bundle", "shop"], ["spoke", "dev"], ["all"]])(
  "pauses and resumes %s at no cost when nothing is waiting",
  async (kind, name) => {
    const fleet = await MemoryFleet.with("dev");
    await fleet.push("shop", shop("1"));
    expect(await fleet.costOf(() => fleet.pause(kind, name))).toEqual(NO_COST);
    expect(await fleet.costOf(() => fleet.resume(kind, name))).toEqual(NO_COST);
  },
);
