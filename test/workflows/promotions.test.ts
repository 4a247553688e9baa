import { expect, it } from "vitest";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, threeWaves } from "../support/memory/manifests.ts";

const APPROVAL = { approval: true };
const shop = (v: string) => [configMap("shop", { v })];

/** Dev has revision 3, staging has 2 and prod has 1. */
async function fleetWithDevAhead() {
  const fleet = await MemoryFleet.with("dev", "staging", "prod-1", "prod-2");
  const spec = { ...threeWaves({ staging: APPROVAL, prod: APPROVAL }), revisionHistoryLimit: 1 };
  const push = (v: string) => fleet.push("shop", shop(v), spec);
  await fleet.push("shop", shop("1"));
  await push("2");
  expect(fleet.status("shop")).toMatchObject({ reason: "AwaitingApproval", wave: "staging" });
  await fleet.approve("shop");
  expect(fleet.status("shop")).toMatchObject({ reason: "AwaitingApproval", wave: "prod" });
  expect(fleet.status("shop").message).toContain("hashgate approve shop --revision 2");
  await push("3");
  expect(fleet.values("shop")).toEqual(["3", "2", "1", "1"]);
  return { fleet, push };
}

it("gives prod what staging has tested while dev is ahead", async () => {
  const { fleet } = await fleetWithDevAhead();
  await fleet.promote("shop", 2, "prod");
  expect(fleet.values("shop")).toEqual(["3", "2", "2", "2"]);
  expect(fleet.status("shop")).toMatchObject({ reason: "AwaitingApproval", revision: 3, wave: "staging" });
});

it("refuses a revision that has not passed the earlier waves, or that would lower a wave", async () => {
  const { fleet } = await fleetWithDevAhead();
  await expect(fleet.promote("shop", 3, "prod")).rejects.toThrow("has not passed wave staging");
  await fleet.promote("shop", 2, "prod");
  await expect(fleet.promote("shop", 1, "prod")).rejects.toThrow("never lowers a wave");
  expect(fleet.values("shop")).toEqual(["3", "2", "2", "2"]);
});

it("takes a hotfix past a newer revision on dev, and keeps each promotion in the history", async () => {
  const { fleet, push } = await fleetWithDevAhead();
  await fleet.promote("shop", 2, "prod");
  await push("2-hotfix");
  await push("3");
  expect(fleet.status("shop")).toMatchObject({ reason: "AwaitingApproval", revision: 5, wave: "staging" });
  for (const name of ["staging", "prod"]) await fleet.promote("shop", 4, name);
  expect(fleet.values("shop")).toEqual(["3", "2-hotfix", "2-hotfix", "2-hotfix"]);
  expect((await fleet.ask("report", "shop")).waves.map(({ revision }) => revision)).toEqual([5, 4, 4]);
  const { revisions, operations } = await fleet.ask("history", "shop");
  expect(revisions.find(({ revision }) => revision === 4).outcome).toBe("Succeeded");
  expect(operations).toMatchObject([
    { kind: "Promotion", revision: 4, wave: "prod", outcome: "Succeeded" },
    { kind: "Promotion", revision: 4, wave: "staging", outcome: "Succeeded" },
    { kind: "Promotion", revision: 2, wave: "prod", outcome: "Succeeded" },
  ]);
});
