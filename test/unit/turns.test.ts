import { describe, expect, it } from "vitest";
import { outcomeOf, snapshotOf, TWO_WAVES } from "../support/snapshots.ts";
import { bundleState, NOW, succeeded } from "../support/states.ts";

// Who goes now, for each cause of a change, once the newest revision has been released to both waves.

const WORD_FOR = {
  CatchUp: "behind",
  Join: "joining",
  SpokeEdit: "edited",
  Rotation: "rotated",
  Rollback: "returning",
  Recheck: "rechecked",
};

function outcomeFor(cause: string, rings: object, { maxConcurrency, spec, fields } = {}) {
  const waves = TWO_WAVES.map((wave) => ({ ...wave, maxConcurrency }));
  const rollback = succeeded(3, { key: "key-1", hash: "hash-1", rollback: { to: 1, by: "alice" } });
  const history = [...(cause === "Rollback" ? [rollback] : []), succeeded(2), succeeded(1)];
  const spokes = Object.entries(rings).map(([ring, text]) => [ring, text.replaceAll("due", WORD_FOR[cause])]);
  return outcomeOf(
    snapshotOf(bundleState({ rollout: { waves }, ...spec }, { history }), Object.fromEntries(spokes), fields),
  );
}

const freeze = {
  name: "freeze",
  spokeSelector: {},
  bundleSelector: {},
  rule: { type: "Deny", from: new Date(0).toISOString(), until: new Date(2 * NOW).toISOString() },
};

// biome-ignore format: a table
describe.each([
  { cause: "CatchUp",   keepsWaveOrder: true,  isHalted: true,  waitsForWindow: true },
  { cause: "SpokeEdit", keepsWaveOrder: true,  isHalted: true,  waitsForWindow: true },
  { cause: "Rotation",  keepsWaveOrder: true,  isHalted: true,  waitsForWindow: true },
  { cause: "Join",      keepsWaveOrder: false, isHalted: false, waitsForWindow: true },
  { cause: "Rollback",  keepsWaveOrder: false, isHalted: false, waitsForWindow: false },
  { cause: "Recheck",   keepsWaveOrder: false, isHalted: false, waitsForWindow: true },
])("a change of the cause $cause", ({ cause, keepsWaveOrder, isHalted, waitsForWindow }) => {
  it("is known by that cause", () => {
    expect(outcomeFor(cause, { canary: "due" }).decision.work).toMatchObject([{ task: "apply", cause }]);
  });

  it(keepsWaveOrder ? "goes to the first wave first" : "goes to all waves at once", () => {
    const { work } = outcomeFor(cause, { canary: "due", rest: "due" });
    expect(work).toBe(keepsWaveOrder ? "apply canary-0" : "apply canary-0, apply rest-0");
  });

  it("keeps to maxConcurrency", () => {
    const { work, reasons } = outcomeFor(cause, { canary: "due due" }, { maxConcurrency: 1 });
    expect([work, reasons]).toEqual(["apply canary-0", "Delivering AwaitingTurn"]);
  });

  it(isHalted ? "begins on no other spoke once it has failed" : "goes on although it has failed", () => {
    const { work, reasons } = outcomeFor(cause, { canary: "due+failed due" });
    expect([work, reasons]).toEqual(isHalted ? ["", "Unhealthy ChangeHalted"] : ["apply canary-1", "Unhealthy Delivering"]);
  });

  it(waitsForWindow ? "waits for a closed window" : "passes a closed window", () => {
    const { work, decision } = outcomeFor(cause, { canary: "due" }, { fields: { holds: { windows: [freeze] } } });
    expect([work, decision.dueMs]).toEqual(waitsForWindow ? ["", 2 * NOW] : ["apply canary-0", undefined]);
  });

  it("waits for a pause, and takes no turn meanwhile", () => {
    const { work, reasons } = outcomeFor(cause, { canary: "due+paused due" }, { maxConcurrency: 1 });
    expect([work, reasons]).toEqual(["apply canary-1", "Paused Delivering"]);
  });

  it(cause === "Rollback" ? "waits for no dependency" : "waits for a dependency", () => {
    const { work, status } = outcomeFor(cause, { canary: "due" }, { spec: { dependsOn: ["absent"] } });
    expect([work, status]).toEqual(cause === "Rollback" ? ["apply canary-0", "Reconciling Progressing"] : ["", "Reconciling DependencyNotReady"]);
  });
});

it("holds a rollback in a closed window if the spoke never had those manifests", () => {
  const fields = { holds: { windows: [freeze] } };
  expect(outcomeFor("Rollback", { canary: "ready" }, { fields })).toMatchObject({
    work: "",
    status: "Held WindowClosed",
  });
});

it("lets one kind of change go on while another is halted", () => {
  expect(outcomeFor("SpokeEdit", { canary: "due+failed due rotated" }).work).toBe("apply canary-2");
});

it("shares a wave's turns between a rollout and the other changes", () => {
  const bundle = bundleState({ rollout: { waves: [{ name: "all", maxConcurrency: 2 }] } });
  expect(outcomeOf(snapshotOf(bundle, { all: "edited+progressing new new" })).work).toBe("apply all-1");
});

it("decides nothing while some spoke has not been rendered", () => {
  const snapshot = snapshotOf(bundleState(), { all: "new" });
  const { work, decision } = outcomeOf({ ...snapshot, hashes: { ...snapshot.hashes, unrendered: 1 } });
  expect([work, decision.dueMs]).toEqual(["", NOW]);
});
