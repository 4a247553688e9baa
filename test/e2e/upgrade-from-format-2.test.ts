import { beforeAll, describe, expect, it } from "vitest";
import { jobEnd } from "../released/manifests.ts";
import { testUpgradeFrom } from "../released/upgrade.ts";
import { eventually } from "../support/eventually.ts";
import { configMap } from "../support/stage.ts";

const { stage, writesOf, edit, expectReasons } = testUpgradeFrom(2);
const { hub, until, control } = stage;
const prod = stage.spoke("prod");

// A wait as old as the recording is looked at once, and then not for an hour, so its finalizer goes beforehand.
beforeAll(() => prod.discard("configmaps/finalized"));

it("leaves each Bundle in the state that it had", async () => {
  await expectReasons({
    vault: "UpToDate",
    "hook-done": "UpToDate",
    rotated: "UpToDate",
    promoted: "AwaitingApproval",
    "wave-back": "RolledBack",
    "spoke-back": "RolledBack",
    closed: "WindowClosed",
    timed: "Paused",
    tenants: "UpToDate",
    former: "AwaitingApproval",
    alarmed: "AlarmUnavailable",
    giver: "UpToDate",
    taker: "Paused",
    "promoted-rival": "SpokesFailed",
  });
});

describe("carries on what format 2 added", () => {
  const completeHook = (name: string) => async () => {
    await prod.patch(`jobs/${name}/status`, jobEnd(true));
    await stage.fleet.invoke("backfill", { bundle: name });
  };
  const becomeHealthy = (name: string) => async () => {
    await prod.report(`deployments/${name}`, true);
    await stage.fleet.invoke("backfill", { bundle: name });
  };
  const promote = (name: string) => () => stage.fleet.cli(["promote", name, "--revision", "2", "--wave", "rest"]);

  it.each([
    ["hook-running", completeHook("hook-running"), ["patch hook-running"], 1],
    ["hook-failed", completeHook("hook-failed"), ["patch hook-failed"], 1],
    ["promoted", () => control("approve", { bundle: "promoted" }), ["patch promoted"], 3],
    ["wave-back", promote("wave-back"), ["patch wave-back"], 2],
    ["spoke-back", promote("spoke-back"), ["patch spoke-back"], 2],
    ["closed", () => hub.remove("deliverywindows/freeze"), ["patch closed"], 2],
    ["timed", () => control("resume", { target: { kind: "bundle", name: "timed" } }), ["patch timed"], 2],
    ["former", () => control("approve", { bundle: "former" }), ["patch former"], 2],
    ["alarmed", () => edit("alarmed", { rollout: { waves: [{ name: "rest" }] } }), ["patch alarmed"], 2],
    ["taker", () => edit("taker", { paused: false }), ["patch gift"], 1],
    ["phased", becomeHealthy("phased"), ["patch phased-late"], 1],
  ])("%s", async (name, act, writesToProd, revision) => {
    const writes = await writesOf(() => act().then(() => until(name, "UpToDate", { revision })));
    expect(writes).toEqual(writesToProd.map((write) => `prod: ${write}`));
  });

  it.each(["promoting", "promotion-halted"])("%s, whose promotion ends once prod is healthy", async (name) => {
    const outcome = async () => (await stage.fleet.store.bundle({ namespace: "hashgate", name }).read()).operations[0];
    const writes = await writesOf(async () => {
      await becomeHealthy(name)();
      await eventually(async () => expect(await outcome()).toMatchObject({ kind: "Promotion", outcome: "Succeeded" }));
    });
    expect(writes).toEqual([]);
    await until(name, "AwaitingApproval", { revision: 3 });
  });

  it("a deletion that waited for a finalizer", async () => {
    await eventually(async () => expect(await hub.get("bundles/finalized")).toBeUndefined());
  });

  it("a spoke's own password", async () => {
    const { data } = await prod.get("secrets/vault");
    await prod.remove("secrets/vault");
    await edit("vault", { helm: { values: { size: "large" } } });
    await until("vault", "UpToDate", { revision: 2 });
    expect((await prod.get("secrets/vault")).data).toEqual({ ...data, size: btoa("large") });
  });

  it("a rotation, which restarts the pods and makes no revision", async () => {
    const template = async () => (await prod.get("deployments/rotated")).spec.template;
    const before = await template();
    await hub.patch("secrets/steady-followed", { stringData: { token: "third" } });
    await eventually(async () => expect(await template()).not.toEqual(before));
    expect((await prod.get("configmaps/rotated")).data).toEqual({ v: "third" });
    await until("rotated", "Progressing", { revision: 1 });
    await edit("rotated", { health: { enabled: false } });
    await until("rotated", "UpToDate", { revision: 1 });
  });

  it("a team, as its own account", async () => {
    // A window holds every Bundle of a team, whatever its bundleSelector says.
    for (const name of ["nightly", "mistyped"]) await hub.remove(`deliverywindows/${name}`);
    const since = stage.fleet.mark();
    const inline = JSON.stringify(configMap("notes", { v: "2" }));
    await hub.patch("team:bundles/notes", { spec: { sources: [{ inline }] } });
    await eventually(async () => expect((await prod.get("team:configmaps/notes")).data).toEqual({ v: "2" }));
    await stage.rest();
    expect(await since.writes("prod")).toMatchObject([
      { impersonatedUser: { username: "system:serviceaccount:team:deployer" } },
    ]);
  });
});
