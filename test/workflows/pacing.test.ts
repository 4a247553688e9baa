import { expect, it } from "vitest";
import { MINUTE_MS } from "../../shared/api/units.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { canaryFirst, deployment, threeWaves } from "../support/memory/manifests.ts";

const PROD = ["prod-1", "prod-2", "prod-3"];
const app = (tag: string) => [deployment("app", `app:${tag}`)];

it("keeps to maxConcurrency, and a pause of everything stops before the next spoke with the hub down", async () => {
  const fleet = await MemoryFleet.with("canary", "prod-1", "prod-2");
  const becomeReady = (spoke: string) => {
    fleet.setHealth(spoke, "app", "ready");
    return fleet.wait(MINUTE_MS);
  };
  await fleet.push("shop", app("good"), { health: {} });
  fleet.putBundle("shop", app("slow"), canaryFirst({}, { maxConcurrency: 1 }));
  await fleet.wait(MINUTE_MS);
  expect(fleet.tags("app")).toEqual(["slow", "good", "good"]);
  await becomeReady("canary");
  expect(fleet.tags("app")).toEqual(["slow", "slow", "good"]);

  fleet.world.hubFault = { paths: /./, status: 0 };
  await fleet.send({ action: "pause", target: { kind: "all" } });
  await becomeReady("prod-1");
  await fleet.rest();
  expect(fleet.tags("app")).toEqual(["slow", "slow", "good"]);
  await fleet.send({ action: "resume", target: { kind: "all" } });
  await fleet.wait(MINUTE_MS);
  expect(fleet.tags("app")).toEqual(["slow", "slow", "slow"]);

  await becomeReady("prod-2");
  fleet.world.hubFault = undefined;
  await fleet.sweep();
  expect(fleet.status("shop").reason).toBe("UpToDate");
});

it("paces resumed spokes, and rolls back the revision that fails on the first", async () => {
  const fleet = await MemoryFleet.with("canary", "staging", ...PROD);
  const selector = { matchLabels: { env: "prod" } };
  const objects = app("${hashgate:values.tag}");
  await fleet.push("shop", objects, { values: { tag: "good" }, health: {} });
  await fleet.command({ action: "pause", target: { kind: "spokes", selector } });
  // Staging and the paused spokes are one wave, which passes without them.
  await fleet.push("shop", objects, {
    ...canaryFirst({}, { maxConcurrency: 1 }, { onFailure: "Rollback" }),
    values: { tag: "new" },
    overrides: [{ spokeSelector: selector, values: { tag: "broken" } }],
  });
  expect(fleet.tags("app")).toEqual(["new", "new", "good", "good", "good"]);

  const writes = await fleet.writesOf(() => fleet.command({ action: "resume", target: { kind: "spokes", selector } }));
  expect(writes.filter((write) => write.startsWith("prod"))).toEqual(Array(2).fill("prod-1 wrote Deployment/app"));
  expect(fleet.status("shop")).toMatchObject({ reason: "RolledBack", revision: 3 });
  expect(fleet.tags("app")).toEqual(Array(5).fill("good"));
  expect(await fleet.outcomes("shop")).toEqual(["Succeeded", "RolledBack", "Succeeded"]);
});

it("halts a wrong edit to many Spokes at the first, keeps it in the history, and rolls back no revision", async () => {
  const fleet = await MemoryFleet.with();
  const setTag = (spokes: string[], tag: string) => {
    for (const spoke of spokes) fleet.putSpoke(spoke, { values: { tag } });
    return fleet.rest();
  };
  const objects = app("${hashgate:spoke.values.tag}");
  await setTag(["dev", "staging", ...PROD], "good");
  await fleet.push("shop", objects, { health: {} });
  await fleet.push("shop", objects, threeWaves({ prod: { maxConcurrency: 1 }, onFailure: "Rollback" }));

  await setTag(PROD, "broken");
  expect(fleet.status("shop")).toMatchObject({
    reason: "SpokesFailed",
    revision: 1,
    spokes: { failed: 1, waiting: 2 },
  });
  expect(fleet.tags("app").filter((tag) => tag === "broken")).toHaveLength(1);
  const [newest] = (await fleet.ask("history", "shop")).operations;
  expect(newest).toMatchObject({ kind: "SpokeEdit", outcome: "Halted", cause: expect.stringContaining("prod-") });

  await setTag(PROD, "mended");
  expect(fleet.status("shop")).toMatchObject({ reason: "UpToDate", revision: 1 });
  expect(fleet.tags("app")).toEqual(["good", "good", "mended", "mended", "mended"]);
});
