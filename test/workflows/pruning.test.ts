import { describe, expect, it } from "vitest";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, deployment } from "../support/memory/manifests.ts";

const folder = (prefix: string) => Array.from({ length: 6 }, (_, index) => configMap(`${prefix}-${index}`));
const NOWHERE = { spokeSelector: { matchLabels: { env: "porduction" } } };

describe("pruning", () => {
  it("holds back a forgotten folder until it is approved, and goes in reverse order", async () => {
    const fleet = await MemoryFleet.with("dev");
    await fleet.push("shop", [...folder("many"), deployment("app", "app:1"), configMap("rest")]);
    expect(await fleet.writesOf(() => fleet.push("shop", [configMap("rest")]))).toEqual([]);
    expect(fleet.status("shop")).toMatchObject({
      reason: "AwaitingApproval",
      message: expect.stringContaining("7 of 8"),
    });
    const writes = await fleet.writesOf(() => fleet.approve("shop"));
    expect(writes.map((write) => write.split("/")[0])).toEqual([
      "dev deleted Deployment",
      ...Array(6).fill("dev deleted ConfigMap"),
    ]);
    expect(fleet.status("shop").reason).toBe("UpToDate");
  });

  it("still holds back a wrong folder when it is tried again, though as many objects came as went", async () => {
    const fleet = await MemoryFleet.with("dev");
    for (const prefix of ["right", "wrong"]) await fleet.push("shop", folder(prefix));
    await fleet.backfill();
    expect(fleet.status("shop")).toMatchObject({
      reason: "AwaitingApproval",
      message: expect.stringContaining("6 of 6"),
    });
    expect(fleet.writes.join()).not.toContain("deleted");
  });

  it("spares an object whose mark the spoke missed, and the Namespace around it", async () => {
    const fleet = await MemoryFleet.with("dev");
    const home = {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: "home", annotations: { "hashgate.dev/prune": "true" } },
    };
    const heirloom = (annotations?: object) => ({
      ...configMap(""),
      metadata: { name: "heirloom", namespace: "home", annotations },
    });
    await fleet.push("shop", [home, heirloom(), configMap("shop")]);
    await fleet.push("shop", [home, heirloom({ "hashgate.dev/prune": "false" }), configMap("shop")], { paused: true });
    await fleet.push("shop", [configMap("shop")]);
    expect(fleet.status("shop")).toMatchObject({ reason: "UpToDate", revision: 3 });
    expect(fleet.writes.join()).not.toContain("deleted");
  });
});

describe("a spoke that leaves the selector", () => {
  it("loses nothing by default, and is pruned as before once it is back", async () => {
    const fleet = await MemoryFleet.with("dev");
    const both = [configMap("stays"), configMap("goes")];
    await fleet.push("shop", both);
    expect(await fleet.costOf(() => fleet.push("shop", both, NOWHERE))).toMatchObject({ spokeRequests: 0 });
    expect(fleet.status("shop").reason).toBe("NoSpokes");
    expect(await fleet.writesOf(() => fleet.push("shop", [configMap("stays")]))).toEqual([
      "dev deleted ConfigMap/goes",
    ]);
  });

  it("loses its objects under deletionPolicy: Delete", async () => {
    const fleet = await MemoryFleet.with("dev");
    await fleet.push("shop", [configMap("shop")], { deletionPolicy: "Delete" });
    await fleet.push("shop", [configMap("shop")], { deletionPolicy: "Delete", ...NOWHERE });
    expect([fleet.status("shop").reason, fleet.data("dev", "shop")]).toEqual(["NoSpokes", undefined]);
  });
});

it("keeps a deleted Bundle and its objects while a spoke is paused", async () => {
  const fleet = await MemoryFleet.with("dev");
  await fleet.push("shop", [configMap("shop")], { deletionPolicy: "Delete" });
  await fleet.pause("spoke", "dev");
  fleet.remove("Bundle", "shop");
  await fleet.rest();
  expect(fleet.status("shop")).toMatchObject({ reason: "Paused", message: expect.stringContaining("being deleted") });
  expect(await fleet.writesOf(() => fleet.resume("spoke", "dev"))).toEqual(["dev deleted ConfigMap/shop"]);
  expect(fleet.onHub("Bundle", "shop")).toBeUndefined();
});
