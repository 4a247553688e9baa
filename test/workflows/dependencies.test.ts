import { expect, it } from "vitest";
import { MINUTE_MS } from "../../shared/api/units.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, deployment } from "../support/memory/manifests.ts";

it("holds each spoke until the dependency is healthy there, and then wakes the dependant", async () => {
  const fleet = await MemoryFleet.with("dev", "prod");
  await fleet.push("shop", [configMap("shop", { v: "1" })], { dependsOn: ["database"] });
  expect(fleet.status("shop")).toMatchObject({ reason: "DependencyNotReady", spokes: { waiting: 2 } });
  expect(fleet.status("shop").message).toContain("no such Bundle");

  fleet.putBundle("database", [deployment("database", "database:slow")], { health: {} });
  await fleet.wait(MINUTE_MS);
  fleet.setHealth("prod", "database", "ready");
  await fleet.wait(MINUTE_MS);
  expect(fleet.status("shop")).toMatchObject({ reason: "DependencyNotReady", spokes: { ready: 1, waiting: 1 } });
  expect(fleet.status("shop").message).toContain("database is not healthy");
  expect(fleet.values("shop")).toEqual([undefined, "1"]);

  fleet.setHealth("dev", "database", "ready");
  await fleet.rest();
  expect(fleet.status("shop").reason).toBe("UpToDate");
});

it("reports a cycle by name, until it is broken", async () => {
  const fleet = await MemoryFleet.with("dev");
  await fleet.push("hen", [configMap("hen")], { dependsOn: ["egg"] });
  await fleet.push("egg", [configMap("egg")], { dependsOn: ["hen"] });
  expect(fleet.status("hen")).toMatchObject({
    reason: "DependencyCycle",
    message: expect.stringContaining("hen -> egg -> hen"),
  });
  expect(fleet.status("egg").reason).toBe("DependencyCycle");
  await fleet.push("egg", [configMap("egg")]);
  expect(fleet.status("hen").reason).toBe("UpToDate");
});
