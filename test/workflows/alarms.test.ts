import { expect, it } from "vitest";
import { MINUTE_MS } from "../../shared/api/units.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { canaryFirst, configMap } from "../support/memory/manifests.ts";

const shop = (v: string) => [configMap("shop", { v })];
const gated = (canary: object = {}) => canaryFirst(canary, {}, { alarms: ["5xx"], onFailure: "Rollback" });

function setAlarm(fleet: MemoryFleet, state: "OK" | "ALARM"): void {
  fleet.world.describeAlarms = () => new Map([["5xx", state]]);
}

it("rolls a canary back when an alarm fires during its soak, and then reads no alarm", async () => {
  const fleet = await MemoryFleet.with("canary", "prod");
  await fleet.push("shop", shop("1"), gated());
  await fleet.push("shop", shop("2"), gated({ soak: "1h" }));
  expect(fleet.status("shop").reason).toBe("Soaking");
  setAlarm(fleet, "ALARM");
  expect(await fleet.writesOf(() => fleet.rest())).toEqual(["canary wrote ConfigMap/shop"]);
  expect(fleet.status("shop")).toMatchObject({
    reason: "RolledBack",
    revision: 3,
    message: expect.stringContaining("5xx"),
  });
  expect(fleet.values("shop")).toEqual(["1", "1"]);

  const calls = fleet.world.story.length;
  await fleet.backfill();
  expect(fleet.world.story.slice(calls).join("\n")).not.toContain("describe alarms");
});

it("holds a wave, and rolls nothing back, while an alarm is missing, unreadable or firing already", async () => {
  const fleet = await MemoryFleet.with("canary", "prod");
  const expectHeld = async (reason: string, text: string) => {
    await fleet.wait(2 * MINUTE_MS);
    expect(fleet.status("shop")).toMatchObject({ reason, revision: 2, message: expect.stringContaining(text) });
    expect(fleet.values("shop")).toEqual(["1", "1"]);
  };
  await fleet.push("shop", shop("1"));
  fleet.world.describeAlarms = () => new Map();
  fleet.putBundle("shop", shop("2"), gated());
  await expectHeld("AlarmUnavailable", "does not exist");
  fleet.world.describeAlarms = () => {
    throw Object.assign(new Error("An SCP says no."), { name: "AccessDenied" });
  };
  await expectHeld("AlarmUnavailable", "AccessDenied");
  setAlarm(fleet, "ALARM");
  await expectHeld("AlarmFiring", "is in ALARM");
  setAlarm(fleet, "OK");
  await fleet.rest();
  expect(fleet.status("shop")).toMatchObject({ reason: "UpToDate", revision: 2 });
});
