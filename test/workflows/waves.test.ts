import { describe, expect, it } from "vitest";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { canaryFirst, configMap, deployment } from "../support/memory/manifests.ts";

const shop = (v: string) => [configMap("shop", { v })];
const APPROVAL = canaryFirst({}, { approval: true });

it("stalls when a wave's selector matches nothing", async () => {
  const fleet = await MemoryFleet.with("canary", "prod");
  await fleet.push("shop", shop("1"), canaryFirst({ spokeSelector: { matchLabels: { env: "canry" } } }));
  expect(fleet.status("shop")).toMatchObject({ state: "Stalled", reason: "EmptyWave" });
  expect(fleet.writes).toEqual([]);
});

it("holds a revision that was waiting when the waves were added", async () => {
  const fleet = await MemoryFleet.with("canary", "prod");
  await fleet.push("shop", shop("1"));
  await fleet.push("shop", shop("2"), { paused: true });
  await fleet.push("shop", shop("2"), APPROVAL);
  expect([fleet.status("shop").reason, fleet.values("shop")]).toEqual(["AwaitingApproval", ["2", "1"]]);
});

it("takes an approval for one revision only, and records who gave it", async () => {
  const fleet = await MemoryFleet.with("canary", "prod");
  const spec = { ...APPROVAL, revisionHistoryLimit: 2 };
  await fleet.push("shop", shop("1"), spec);
  expect(fleet.status("shop")).toMatchObject({ state: "Held", reason: "AwaitingApproval", wave: "rest" });
  await fleet.approve("shop");
  expect(fleet.status("shop").reason).toBe("UpToDate");
  expect((await fleet.ask("history", "shop")).revisions[0].approvals).toMatchObject([{ by: "alice", wave: "rest" }]);

  for (const v of ["2", "3", "4"]) await fleet.push("shop", shop(v), spec);
  await expect(fleet.approve("shop", { revision: 3 })).rejects.toThrow();
  expect(fleet.status("shop")).toMatchObject({ reason: "AwaitingApproval", revision: 4 });
  expect(fleet.values("shop")).toEqual(["4", "1"]);
  // Revision 2 has passed the canary, so it is kept beyond the limit and can still be promoted.
  await fleet.promote("shop", 2, "rest");
  expect(fleet.values("shop")).toEqual(["4", "2"]);
});

describe("with one of two canaries unreachable", () => {
  const budgets = (rollout: object) => canaryFirst({}, {}, rollout);

  async function fleetWithOfflineCanary() {
    const fleet = await MemoryFleet.with("canary-1", "canary-2", "prod");
    fleet.world.down.add("canary-2");
    return fleet;
  }

  it("counts it against maxUnreachable, and not against maxFailures", async () => {
    const fleet = await fleetWithOfflineCanary();
    await fleet.push("shop", shop("1"), budgets({ maxFailures: 1 }));
    expect([fleet.status("shop").reason, fleet.data("prod", "shop")]).toEqual(["TooManyUnreachable", undefined]);
    await fleet.push("shop", shop("1"), budgets({ maxUnreachable: "50%" }));
    expect(fleet.status("shop")).toMatchObject({ reason: "SpokesUnreachable", spokes: { ready: 2 } });
  });

  it("counts it as unreachable for a dependant too", async () => {
    const fleet = await fleetWithOfflineCanary();
    await fleet.push("shop", shop("1"), budgets({ maxUnreachable: 1 }));
    await fleet.push("follower", [configMap("follower")], { ...budgets({ maxUnreachable: 1 }), dependsOn: ["shop"] });
    expect(fleet.status("follower")).toMatchObject({ reason: "SpokesUnreachable", spokes: { ready: 2 } });
  });

  it("does not pass the wave when the other fails, whatever the budgets", async () => {
    const fleet = await fleetWithOfflineCanary();
    await fleet.push("shop", [deployment("app", "app:broken")], budgets({ maxUnreachable: 1, maxFailures: 1 }));
    expect([fleet.status("shop").reason, fleet.image("prod", "app")]).toEqual(["NoHealthySpoke", undefined]);
  });
});

it("does not number revisions after a status that was edited by hand", async () => {
  const fleet = await MemoryFleet.with("dev");
  await fleet.push("shop", shop("1"));
  fleet.put("Bundle", "shop", { status: { ...fleet.onHub("Bundle", "shop").status, revision: 9999 } });
  await fleet.push("shop", shop("2"));
  expect(fleet.status("shop")).toMatchObject({ reason: "UpToDate", revision: 2 });
});
