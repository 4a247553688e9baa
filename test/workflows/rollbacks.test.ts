import { describe, expect, it } from "vitest";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, deployment, hookJob, wave } from "../support/memory/manifests.ts";

const release = (image: string, flags: object = {}) => [deployment("app", image), configMap("flags", flags)];
const hookRuns = (writes: string[]) => writes.filter((write) => write === "dev wrote Job/migrate").length;

describe("the hooks of a rollback", () => {
  const withHook = (tag: string, hookTag = tag) => [
    hookJob("migrate", `migrate:${hookTag}`),
    deployment("app", `app:${tag}`),
  ];

  it("run for content whose migration never passed", async () => {
    const fleet = await MemoryFleet.with("dev");
    await fleet.push("shop", withHook("1"));
    await fleet.push("shop", withHook("2", "bad"));
    expect(hookRuns(await fleet.writesOf(() => fleet.rollBack("shop")))).toBe(0);
    await fleet.push("shop", withHook("3"));
    await fleet.rollBack("shop", { to: 2 });
    expect(fleet.image("dev", "app")).toBe("app:3");
    expect(fleet.status("shop").failures[0].reason).toBe("HookFailed");
  });

  it("run when the rollback is itself rolled back", async () => {
    const fleet = await MemoryFleet.with("dev");
    await fleet.push("shop", withHook("1"));
    await fleet.push("shop", withHook("2", "bad"));
    await fleet.rollBack("shop");
    await fleet.rollBack("shop", { to: 2 });
    expect(fleet.image("dev", "app")).toBe("app:1");
    expect(fleet.status("shop").failures[0].reason).toBe("HookFailed");
  });

  it("do not run for what the spoke completed under another number and password", async () => {
    const fleet = await MemoryFleet.with("dev", "prod");
    const objects = (tag) => [...withHook(tag), configMap("db", { password: "${hashgate:values.password}" })];
    const spec = { valuesFrom: [{ secret: { name: "db" }, follow: true }] };
    const onlyInProd = [{ spokeSelector: { matchLabels: { env: "prod" } }, images: [{ name: "app", newTag: "2" }] }];
    await fleet.setSecret("db", { password: "old" });
    await fleet.push("shop", objects("1"), spec);
    await fleet.push("shop", objects("1"), { ...spec, overrides: onlyInProd });
    await fleet.push("shop", objects("3"), spec);
    await fleet.setSecret("db", { password: "new" });
    expect(await fleet.writesOf(() => fleet.rollBack("shop"))).not.toContain("dev wrote Job/migrate");
    expect(fleet.image("dev", "app")).toBe("app:1");
  });
});

describe("content that a person rolled back", () => {
  async function rolledBack(request: object, spec: object = {}, push = "push") {
    const fleet = await MemoryFleet.with("dev", "prod");
    for (const image of ["app:good", "app:wrong"]) await fleet[push]("shop", release(image), spec);
    await fleet.rollBack("shop", request);
    return fleet;
  }

  it.each(["push", "pushChart"])("waits for an approval when the pin is lifted (%s)", async (push) => {
    const fleet = await rolledBack({ pin: true }, {}, push);
    const { message } = await fleet.resume("bundle", "shop");
    expect(fleet.image("prod", "app")).toBe("app:good");
    expect(message).toContain("hashgate approve shop --revision 4");
    expect(fleet.status("shop")).toMatchObject({ state: "Held", reason: "AwaitingApproval" });
    expect(fleet.status("shop").message).toContain("revision 2, which alice rolled back");

    await fleet.approve("shop", { revision: 4 });
    expect(fleet.image("prod", "app")).toBe("app:wrong");
    expect((await fleet.ask("history", "shop")).revisions[0].approvals).toMatchObject([{ by: "alice" }]);
    await fleet.push("shop", release("app:wrong", { more: "yes" }));
    expect(fleet.status("shop").state).toBe("Ready");
  });

  it.each([
    ["the fleet", {}],
    ["one spoke", { spoke: "prod" }],
  ])("waits when an unrelated edit follows the rollback of %s, and a fix does not", async (_, request) => {
    const fleet = await rolledBack(request);
    await fleet.push("shop", release("app:wrong", { unrelated: "yes" }));
    expect([fleet.image("prod", "app"), fleet.status("shop").reason]).toEqual(["app:good", "AwaitingApproval"]);
    await fleet.push("shop", release("app:fixed", { unrelated: "yes" }));
    expect([fleet.image("prod", "app"), fleet.status("shop").state]).toEqual(["app:fixed", "Ready"]);
  });

  it("waits when it returns after another revision", async () => {
    const fleet = await rolledBack({});
    await fleet.push("shop", release("app:good", { unrelated: "yes" }));
    await fleet.push("shop", release("app:wrong", { unrelated: "yes" }));
    expect([fleet.image("prod", "app"), fleet.status("shop").reason]).toEqual(["app:good", "AwaitingApproval"]);
  });

  it("waits only at the wave that was rolled back", async () => {
    const spec = { rollout: { waves: [wave("dev"), wave("prod")] }, revisionHistoryLimit: 1 };
    const fleet = await rolledBack({ wave: "prod" }, spec);
    for (const unrelated of ["1", "2"]) await fleet.push("shop", release("app:wrong", { unrelated }), spec);
    expect([fleet.data("dev", "flags"), fleet.image("prod", "app")]).toEqual([{ unrelated: "2" }, "app:good"]);
    expect(fleet.status("shop").message).toMatch(/wave prod of revision 4 .* revision 2, which alice rolled back/);
    await fleet.approve("shop");
    expect(fleet.image("prod", "app")).toBe("app:wrong");
  });

  it("is not approved by an approval of what the hub held before", async () => {
    const fleet = await rolledBack({});
    await fleet.push("shop", release("app:wrong", { unrelated: "1" }));
    fleet.world.weather = { ...fleet.world.weather, lostEvents: 1 };
    await fleet.push("shop", release("app:wrong", { unrelated: "2" }));
    await expect(fleet.approve("shop")).rejects.toThrow("shop was edited meanwhile");
    expect(fleet.image("prod", "app")).toBe("app:good");
  });

  it("does not keep a rotation or a joining spoke waiting", async () => {
    const fleet = await MemoryFleet.with("dev");
    const spec = { valuesFrom: [{ secret: { name: "db" }, follow: true }] };
    const password = "${hashgate:values.password}";
    await fleet.setSecret("db", { password: "old" });
    for (const image of ["app:good", "app:wrong"]) await fleet.push("shop", release(image, { password }), spec);
    await fleet.rollBack("shop");
    await fleet.push("shop", release("app:wrong", { password, unrelated: "yes" }), spec);
    fleet.putSpoke("edge");
    await fleet.setSecret("db", { password: "new" });
    for (const spoke of ["dev", "edge"]) {
      expect([fleet.image(spoke, "app"), fleet.data(spoke, "flags")]).toEqual(["app:good", { password: "new" }]);
    }
  });
});
