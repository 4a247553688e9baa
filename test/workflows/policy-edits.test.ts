import { describe, expect, it } from "vitest";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, DEV_THEN_PROD, deployment } from "../support/memory/manifests.ts";

const APP = [configMap("app", { v: "1" })];
const ONLY_DEV = { spokeSelector: { matchLabels: { env: "dev" } } };

describe("a policy edit while the content makes no revision", () => {
  async function fleetWithHostDown() {
    const fleet = await MemoryFleet.with("dev", "prod");
    await fleet.pushChart("shop", APP, { deletionPolicy: "Delete" });
    fleet.world.charts.isHostDown = true;
    await fleet.sweep();
    expect(fleet.status("shop").reason).toBe("SourceUnavailable");
    return fleet;
  }

  it.each([
    ["deletionPolicy: Orphan", { deletionPolicy: "Orphan" }],
    ["prune: false", { deletionPolicy: "Delete", prune: false }],
    ["deletionPolicy: Orphan beside an invalid field", { deletionPolicy: "Orphan", maxPrune: "many" }],
    ["prune: false beside an invalid field", { deletionPolicy: "Delete", prune: false, maxPrune: "many" }],
  ])("keeps a leaving spoke's objects after %s", async (_, spec) => {
    const fleet = await fleetWithHostDown();
    fleet.putSpoke("prod", { labels: { env: "prod" } });
    await fleet.pushChart("shop", APP, { ...spec, ...ONLY_DEV });
    fleet.remove("Bundle", "shop");
    await fleet.rest();
    expect(fleet.data("prod", "app")).toEqual({ v: "1" });
  });

  it("keeps the objects of a spoke that is relabelled after deletionPolicy: Orphan", async () => {
    const fleet = await MemoryFleet.with("dev", "dev-2");
    await fleet.pushChart("shop", APP, { ...ONLY_DEV, deletionPolicy: "Delete" });
    fleet.world.charts.isHostDown = true;
    await fleet.sweep();
    await fleet.pushChart("shop", APP, { ...ONLY_DEV, deletionPolicy: "Orphan", prune: false });
    fleet.putSpoke("dev-2", { labels: { env: "gone" } });
    await fleet.rest();
    expect(fleet.data("dev-2", "app")).toEqual({ v: "1" });
  });

  it("takes a valid selector, and the end of spec.paused", async () => {
    const fleet = await MemoryFleet.with("dev", "prod");
    await fleet.push("shop", APP, ONLY_DEV);
    await fleet.push("shop", [{ kind: "ConfigMap" }], { paused: true });
    expect(fleet.data("prod", "app")).toBeUndefined();
    await fleet.push("shop", [{ kind: "ConfigMap" }]);
    expect(fleet.data("prod", "app")).toEqual({ v: "1" });
    expect(fleet.status("shop").reason).toBe("InvalidManifest");
  });

  it("opens no wave when a field's name is mistyped", async () => {
    const fleet = await MemoryFleet.with("dev", "prod");
    await fleet.push("shop", APP, { rollout: DEV_THEN_PROD });
    await fleet.push("shop", APP, { rolout: DEV_THEN_PROD });
    expect(fleet.status("shop").reason).toBe("InvalidSpec");
    expect(fleet.data("prod", "app")).toBeUndefined();
  });

  it("stops deleting before the content has been planned", async () => {
    const fleet = await MemoryFleet.with("dev", "dev-2");
    await fleet.push("shop", APP, { ...ONLY_DEV, deletionPolicy: "Delete" });
    // The planner dies on this value.
    fleet.putBundle("shop", [configMap("app", { v: "fatal" })], ONLY_DEV);
    await fleet.wait(5000);
    fleet.putSpoke("dev-2", { labels: { env: "gone" } });
    await fleet.wait(60_000);
    expect(fleet.data("dev-2", "app")).toEqual({ v: "1" });
  });
});

describe("waves that are added to a Bundle", () => {
  it("do not make a revision that failed the stable one", async () => {
    const fleet = await MemoryFleet.with("dev", "prod", "prod-2");
    const spec = (tags) => ({
      health: { timeout: "1m" },
      values: { tag: tags },
      overrides: [{ spokeSelector: { matchLabels: { env: "dev" } }, values: { tag: `${tags.length}` } }],
    });
    const app = [deployment("app", "app:${hashgate:values.tag}")];
    await fleet.push("shop", app, spec("1"));
    await fleet.push("shop", app, spec("bad"));
    expect(fleet.status("shop").spokes).toMatchObject({ ready: 1, failed: 2 });
    await fleet.push("shop", app, { ...spec("fixed"), rollout: DEV_THEN_PROD });

    fleet.putSpoke("prod-3");
    await fleet.rest();
    expect(fleet.image("prod-3", "app")).toBe("app:1");
    expect((await fleet.rollBack("shop")).message).toContain("restores revision 1");
  });
});
