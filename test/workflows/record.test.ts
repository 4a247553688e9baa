import { expect, it } from "vitest";
import { DAY_MS, MINUTE_MS } from "../../shared/api/units.ts";
import { handleSweep } from "../../shared/workflows/sweep/handler.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap } from "../support/memory/manifests.ts";

const PROD = { matchLabels: { env: "prod" } };
const waves = [
  { name: "dev", spokeSelector: { matchLabels: { env: "dev" } } },
  { name: "prod", approval: true },
];
const push = (fleet: MemoryFleet, v: string, spec = {}) =>
  fleet.push("app", [configMap("app", { v })], { rollout: { waves }, ...spec });

/** Oldest first. */
const recordOf = async (fleet: MemoryFleet, subject = {}) => (await fleet.ask("record", "", subject)).reverse();
const kindsIn = async (fleet: MemoryFleet, subject = {}) => (await recordOf(fleet, subject)).map(({ kind }) => kind);

it("says who approved what for prod, and when it was frozen, also once the Bundle is deleted", async () => {
  const fleet = await MemoryFleet.with("dev", "prod-1", "prod-2");
  await push(fleet, "1");
  await fleet.approve("app", { by: "bob" });
  await push(fleet, "2");
  await fleet.rollBack("app", { wave: "dev", reason: "slow" });
  await fleet.command({ action: "pause", target: { kind: "spokes", selector: PROD }, reason: "sale" });
  await fleet.command({ action: "resume", target: { kind: "spokes", selector: PROD }, by: "bob" });
  await fleet.pause("spoke", "dev");
  fleet.putFreeze(MINUTE_MS, { spokeSelector: PROD });
  await fleet.rest();
  fleet.remove("Bundle", "app");
  await fleet.rest();

  expect(await recordOf(fleet, { selector: PROD })).toMatchObject([
    { kind: "Revision", bundle: "app", revision: 1 },
    { kind: "Approval", bundle: "app", revision: 1, wave: "prod", by: "bob" },
    { kind: "Revision", revision: 2, message: expect.stringContaining("changed ConfigMap/default/app") },
    { kind: "Pause", spokes: ["prod-1", "prod-2"], by: "alice", reason: "sale" },
    { kind: "Resume", spokes: ["prod-1", "prod-2"], by: "bob" },
    { kind: "Window", message: expect.stringMatching(/freeze is in force: Deny from .* until/) },
    { kind: "Deletion", bundle: "app", message: expect.stringContaining("stay on the spokes") },
  ]);
  expect((await recordOf(fleet, { spoke: "dev" })).filter(({ by }) => by)).toMatchObject([
    { kind: "Rollback", wave: "dev", by: "alice", reason: "slow" },
    { kind: "Pause", spokes: ["dev"] },
  ]);
});

it("has promotions, pins, pauses of every kind, corrections and the deletion from each spoke", async () => {
  const fleet = await MemoryFleet.with("dev", "prod");
  const spec = { drift: "Correct", deletionPolicy: "Delete" };
  await push(fleet, "1", spec);
  await fleet.promote("app", 1, "prod");
  fleet.editByHand("prod", "app", { v: "mine" });
  await fleet.audit();
  await push(fleet, "2", spec);
  await fleet.rollBack("app", { pin: true });
  await fleet.resume("bundle", "app");
  for (const act of ["pause", "resume", "resume"]) await fleet[act]("all");
  for (const paused of [true, false]) {
    fleet.putSpoke("dev", { paused });
    await fleet.rest();
  }
  fleet.remove("Bundle", "app");
  await fleet.rest();
  const lines = (await recordOf(fleet)).map(({ kind, spokes = [], message }) => `${kind} ${spokes} ${message}`);
  for (const pattern of [
    /^Promotion .*revision 1 to wave prod/,
    /^Correction prod .*ConfigMap\/default\/app/,
    /^Rollback .*from revision 2 to 1/,
    /^Pause .*Pinned/,
    /^Resume .*unpinned/,
    /^Pause .*All deliveries were paused/,
    /^Resume .*All deliveries were resumed/,
    /^Pause dev .*spec.paused was set/,
    /^Resume dev .*spec.paused was taken off/,
    /^Deletion .*are to be deleted with it/,
    /^Deletion (dev,)?prod .*deletion of its objects began/,
  ])
    expect(
      lines.filter((line) => pattern.test(line)),
      `${pattern} in\n${lines.join("\n")}`,
    ).toHaveLength(1);
});

it.each([
  ["an approval", { action: "approve", bundle: "app" }, "Approval"],
  ["a pause of a Spoke", { action: "pause", target: { kind: "spoke", name: "dev" } }, "Pause"],
  ["a pause of all", { action: "pause", target: { kind: "all" } }, "Pause"],
])("loses no entry if the function dies right after storing %s", async (_, request, kind) => {
  const fleet = await MemoryFleet.with("dev", "prod");
  await push(fleet, "1");
  const { table } = fleet.world;
  const put = table.put.bind(table);
  let isDead = false;
  table.put = (row, stamp) => {
    isDead ||= row.key.partition.startsWith("record#");
    return isDead ? Promise.reject(new Error("died")) : put(row, stamp);
  };
  await fleet.send(request).catch(() => {});
  table.put = put;
  fleet.coolDown();
  expect(await kindsIn(fleet)).toEqual(["Revision"]);
  await fleet.sweep();
  await fleet.invoke((ports) => handleSweep(ports, { task: "audit" }));
  expect(await kindsIn(fleet)).toEqual(["Revision", kind]);
});

it("reads only the time that is asked for, and forgets what is older than the retention", async () => {
  const fleet = await MemoryFleet.with("dev");
  await fleet.pause("all");
  await fleet.wait(399 * DAY_MS);
  await fleet.resume("all");
  const { table } = fleet.world;
  const [query, read] = [table.query.bind(table), []];
  table.query = (...given) => query(...given).then((rows) => read.push(...rows) && rows);
  expect(await kindsIn(fleet, { sinceMs: fleet.nowMs - DAY_MS })).toEqual(["Resume"]);
  expect(read).toHaveLength(1);
  table.query = query;

  const tidy = () => fleet.invoke((ports) => handleSweep(ports, { task: "audit" }));
  await tidy();
  expect(await kindsIn(fleet)).toEqual(["Pause", "Resume"]);
  await fleet.wait(2 * DAY_MS);
  await tidy();
  expect(await kindsIn(fleet)).toEqual(["Resume"]);
});

it("tells each spoke's own story after a window has moved, and after a rolled-back Spoke is gone", async () => {
  const fleet = await MemoryFleet.with("dev", "prod");
  for (const v of ["1", "2"]) await fleet.push("app", [configMap("app", { v })]);
  await fleet.rollBack("app", { spoke: "prod" });
  for (const env of ["prod", "dev"]) {
    fleet.putFreeze(MINUTE_MS, { spokeSelector: { matchLabels: { env } } });
    await fleet.rest();
  }
  expect((await recordOf(fleet, { selector: PROD })).at(-1).message).toContain("no longer holds");
  expect(await kindsIn(fleet, { spoke: "dev" })).toEqual(["Revision", "Revision", "Window"]);
  fleet.remove("Spoke", "prod");
  await fleet.rest();
  expect(await kindsIn(fleet, { selector: PROD })).toContain("Rollback");
});

it("calls only the drifted objects a correction, when a revision comes along with it", async () => {
  const fleet = await MemoryFleet.with("dev");
  const objects = (v: string) => [configMap("kept", { v: "1" }), configMap("app", { v })];
  await fleet.push("app", objects("1"), { drift: "Correct" });
  await fleet.pause("bundle", "app");
  fleet.editByHand("dev", "kept", { v: "mine" });
  await fleet.audit();
  await fleet.push("app", objects("2"), { drift: "Correct" });
  await fleet.resume("bundle", "app");
  expect((await recordOf(fleet)).filter(({ kind }) => kind === "Correction")).toMatchObject([
    { message: "Drift was corrected by writing ConfigMap/default/kept" },
  ]);
});
