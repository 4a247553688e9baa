import { expect, it } from "vitest";
import { MINUTE_MS, SECOND_MS } from "../../shared/api/units.ts";
import { FUNCTIONS } from "../simulation/functions.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, hookJob, secret } from "../support/memory/manifests.ts";

const config = (v: string) => configMap("app", { v });

/** Pushes, and waits for less than a hook's timeout. */
async function start(fleet: MemoryFleet, objects: object[]): Promise<void> {
  fleet.putBundle("shop", objects);
  await fleet.wait(MINUTE_MS);
}

it("runs no hook for a drift correction, a lost table, a forced backfill or a rollback", async () => {
  const fleet = await MemoryFleet.with("dev");
  const annotations = { "helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-delete-policy": "hook-succeeded" };
  const push = (v: string) =>
    fleet.push(
      "shop",
      [
        { ...hookJob("migrate", `app:${v}`), metadata: { name: "migrate", annotations } },
        config(v),
        secret("app", { v }),
      ],
      { drift: "Correct" },
    );
  for (const v of ["1", "2"]) await push(v);
  expect(fleet.writes.filter((write) => write === "dev deleted Job/migrate")).toHaveLength(2);
  const writes = await fleet.writesOf(async () => {
    fleet.world.cluster("dev").delete({ kind: "ConfigMap", namespace: "default", name: "app" });
    await fleet.audit();
    expect(fleet.values("app")).toEqual(["2"]);
    await fleet.backfill({ force: true });
    await fleet.rollBack("shop");
    expect(fleet.values("app")).toEqual(["1"]);
  });
  await push("3");
  writes.push(...(await fleet.writesOf(() => fleet.loseTable())));
  expect([writes.filter((write) => write.includes("Job/")), fleet.status("shop").reason]).toEqual([[], "UpToDate"]);
});

it("lets a running hook end before a newer revision begins", async () => {
  const fleet = await MemoryFleet.with("dev");
  await start(fleet, [hookJob("migrate", "app:slow"), config("1")]);
  expect(fleet.status("shop").message).toContain("before-hooks");
  expect(await fleet.writesOf(() => start(fleet, [hookJob("other", "app:2"), config("2")]))).toEqual([]);
  expect(fleet.status("shop").message).toContain("migrate, a hook of the change before");
  expect(await fleet.writesOf(() => fleet.completeJob("dev", "migrate"))).toEqual([
    "dev wrote Job/other",
    "dev wrote ConfigMap/app",
    "dev deleted Job/migrate",
  ]);
});

it("rolls back at once while an after-hook hangs, and has the next change wait for that hook", async () => {
  const fleet = await MemoryFleet.with("dev");
  const release = (v: string, smoke = "app:1") => [
    hookJob("migrate", `app:${v}`),
    config(v),
    hookJob("smoke", smoke, "after"),
  ];
  await fleet.push("shop", release("1"));
  await start(fleet, release("2", "app:slow"));
  expect(fleet.status("shop").message).toContain("after-hooks");
  const writes = await fleet.writesOf(async () => {
    await fleet.send({ action: "rollback", bundle: "shop", pin: false });
    await fleet.wait(10 * SECOND_MS);
    expect(fleet.status("shop").reason).toBe("RolledBack");
    await start(fleet, release("3"));
  });
  expect([writes, fleet.values("app")]).toEqual([["dev wrote ConfigMap/app"], ["1"]]);
  expect(fleet.status("shop").message).toContain("smoke, a hook of the change before");
  await fleet.completeJob("dev", "smoke");
  expect([fleet.status("shop").reason, fleet.values("app")]).toEqual(["UpToDate", ["3"]]);
});

it("lets a running hook end although another has failed, and migrates after a forced backfill", async () => {
  const fleet = await MemoryFleet.with("dev");
  const release = (v: string, a = "app:1", b = "app:1") => [hookJob("a", a), hookJob("b", b), config(v)];
  await fleet.push("shop", release("1"));
  await start(fleet, release("2", "app:bad", "app:slow"));
  expect(fleet.status("shop").reason).toBe("SpokesFailed");
  await fleet.call((ports) => FUNCTIONS.backfill(ports, { force: true, dryRun: false }));
  await fleet.wait(30 * SECOND_MS);
  expect(await fleet.writesOf(() => start(fleet, release("2")))).toEqual([]);
  expect(fleet.status("shop").message).toContain("default/b, a hook of the change before");
  const writes = await fleet.writesOf(() => fleet.completeJob("dev", "b"));
  expect(writes).toEqual(
    ["deleted Job/a", "wrote Job/a", "deleted Job/b", "wrote Job/b", "wrote ConfigMap/app"].map(
      (write) => `dev ${write}`,
    ),
  );
});

it("still counts a failed after-hook once the table is lost", async () => {
  const fleet = await MemoryFleet.with("dev");
  await fleet.push("shop", [config("1"), hookJob("smoke", "app:bad", "after")]);
  expect([await fleet.writesOf(() => fleet.loseTable()), fleet.status("shop").reason]).toEqual([[], "SpokesFailed"]);
});
