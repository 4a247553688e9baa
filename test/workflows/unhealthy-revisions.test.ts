import { describe, expect, it } from "vitest";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../shared/api/units.ts";
import { MemoryFleet, NO_COST } from "../support/memory/fleet.ts";
import { canaryFirst, configMap, deployment, wave } from "../support/memory/manifests.ts";

const app = (tag: string) => [deployment("app", `app:${tag}`)];

async function healthyFleet() {
  const fleet = await MemoryFleet.with("canary", "prod-1", "prod-2");
  await fleet.push("shop", app("good"), { health: {} });
  return fleet;
}

describe("a revision that is unhealthy on the canary", () => {
  it("reaches no other spoke by a sweep, a backfill, a join, a new label or an edit, and a fix starts at once", async () => {
    const fleet = await healthyFleet();
    const label = (spoke: string, env: string) => {
      fleet.putSpoke(spoke, { labels: { env } });
      return fleet.rest();
    };
    await fleet.push("shop", app("broken"), canaryFirst());
    expect(fleet.status("shop")).toMatchObject({ reason: "TooManyFailures", wave: "canary", revision: 2 });

    await fleet.sweep();
    await fleet.backfill({ force: true });
    await fleet.audit();
    await label("late", "prod");
    await label("prod-1", "canary");
    await label("canary", "prod");
    expect(fleet.status("shop").reason).toBe("TooManyFailures");
    await label("canary", "canary");
    await label("prod-1", "prod");
    const patches = [{ target: {}, mergePatch: { spec: { replicas: 2 } } }];
    const overrides = [{ spokeSelector: { matchLabels: { env: "prod" } }, patches }];
    await fleet.push("shop", app("broken"), { ...canaryFirst(), overrides });
    expect(fleet.status("shop")).toMatchObject({ reason: "TooManyFailures", revision: 3 });
    expect(fleet.tags("app")).toEqual(["broken", "good", "good", "good"]);

    await fleet.push("shop", app("fixed"), canaryFirst());
    expect(fleet.status("shop").reason).toBe("UpToDate");
    expect(await fleet.outcomes("shop")).toEqual(["Succeeded", "Halted", "Halted", "Succeeded"]);
  });

  it("is rolled back past the soak and the approval, values included, and the fleet is then quiet", async () => {
    const fleet = await MemoryFleet.with("canary", "prod");
    const objects = app("${hashgate:values.tag}");
    const gates = canaryFirst({ soak: "1h" }, { approval: true }, { onFailure: "Rollback" });
    await fleet.push("shop", objects, { health: {}, values: { tag: "good" } });
    await fleet.push("shop", objects, { ...gates, values: { tag: "broken" } });
    expect(fleet.status("shop")).toMatchObject({ state: "Stalled", reason: "RolledBack", revision: 3 });
    expect(fleet.status("shop").message).toMatch(/canary: Deployment.apps\/default\/app/);
    expect(fleet.tags("app")).toEqual(["good", "good"]);
    expect(await fleet.costOf(() => fleet.sweep())).toEqual(NO_COST);
    expect(await fleet.costOf(() => fleet.backfill())).toEqual(NO_COST);

    await fleet.push("shop", objects, { ...gates, values: { tag: "good" } });
    expect(fleet.status("shop")).toMatchObject({ reason: "UpToDate", revision: 3 });
  });

  it("is not rolled back again when the rollback is unhealthy too", async () => {
    const fleet = await MemoryFleet.with("canary");
    fleet.putBundle("shop", app("slow"), { health: {} });
    await fleet.wait(MINUTE_MS);
    fleet.setHealth("canary", "app", "ready");
    await fleet.rest();
    await fleet.push("shop", app("broken"), { rollout: { waves: [wave("canary")], onFailure: "Rollback" } });
    await fleet.wait(HOUR_MS);
    expect(fleet.status("shop")).toMatchObject({ reason: "SpokesFailed", revision: 3 });
    expect(fleet.tags("app")).toEqual(["slow"]);
  });

  it("halts when health does not come in time, and goes on when it does", async () => {
    const fleet = await healthyFleet();
    const overrides = [
      { spokeSelector: { matchLabels: { env: "canary" } }, images: [{ name: "app", newTag: "slow" }] },
    ];
    fleet.putBundle("shop", app("next"), { ...canaryFirst(), overrides, health: { timeout: "2m" } });
    await fleet.wait(MINUTE_MS);
    expect(fleet.status("shop").reason).toBe("Progressing");
    await fleet.wait(2 * MINUTE_MS);
    expect(fleet.status("shop")).toMatchObject({
      reason: "TooManyFailures",
      message: expect.stringContaining("0 of 1 pods ready"),
    });
    fleet.setHealth("canary", "app", "ready");
    await fleet.rest();
    expect([fleet.status("shop").reason, fleet.tags("app")]).toEqual(["UpToDate", ["slow", "next", "next"]]);
  });
});

describe("a soak", () => {
  const SOAK = canaryFirst({ soak: "1h" });

  it("holds the next wave for its whole length", async () => {
    const fleet = await healthyFleet();
    fleet.putBundle("shop", app("next"), SOAK);
    await fleet.wait(59 * MINUTE_MS);
    expect([fleet.status("shop").reason, fleet.tags("app")]).toEqual(["Soaking", ["next", "good", "good"]]);
    await fleet.wait(5 * MINUTE_MS);
    expect([fleet.status("shop").reason, fleet.tags("app")]).toEqual(["UpToDate", ["next", "next", "next"]]);
  });

  it("gives way at once to a fix, as a wait for health does, and goes on checking health", async () => {
    const fleet = await healthyFleet();
    for (const tag of ["slow", "soaked", "fragile"]) {
      fleet.putBundle("shop", app(tag), SOAK);
      await fleet.wait(30 * SECOND_MS);
      expect(fleet.tags("app")).toEqual([tag, "good", "good"]);
    }
    expect(fleet.status("shop")).toMatchObject({ reason: "Soaking", revision: 4 });
    fleet.setHealth("canary", "app", "failed");
    await fleet.wait(2 * HOUR_MS);
    expect([fleet.status("shop").reason, fleet.tags("app")]).toEqual(["TooManyFailures", ["fragile", "good", "good"]]);
  });
});

it("neither writes nor rolls back when a stricter rule fails a rollout that has finished", async () => {
  const fleet = await MemoryFleet.with("prod");
  const rollout = { onFailure: "Rollback" };
  for (const v of ["1", "2"]) await fleet.push("shop", [configMap("shop", { v })], { rollout });
  const health = { checks: [{ target: {}, failed: "data.v == '2'" }] };
  expect(await fleet.writesOf(() => fleet.push("shop", [configMap("shop", { v: "2" })], { rollout, health }))).toEqual(
    [],
  );
  expect(fleet.status("shop")).toMatchObject({ reason: "SpokesFailed", revision: 2 });
});
