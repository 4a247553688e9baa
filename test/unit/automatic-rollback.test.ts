import { expect, it } from "vitest";
import { automaticRollback } from "../../shared/rollout/automatic-rollback.ts";
import { decide } from "../../shared/rollout/decide.ts";
import { scopedRollbacks } from "../../shared/rollout/releases/assignments.ts";
import { snapshotOf, TWO_WAVES } from "../support/snapshots.ts";
import { assignment, bundleState, NOW, revision, succeeded } from "../support/states.ts";

function rollbackFor(canary: string, rest: string, { rollout = {}, spec = {}, bundle = {} } = {}) {
  const state = bundleState({ rollout: { waves: TWO_WAVES, onFailure: "Rollback", ...rollout }, ...spec }, bundle);
  const snapshot = snapshotOf(state, { canary, rest });
  const after = automaticRollback(snapshot, decide(snapshot));
  if (!after) return "none";
  const ofWaves = scopedRollbacks(after).map(({ wave, revision }) => `${wave} to ${revision.number}`);
  return after.lastRevision > state.lastRevision ? `the fleet to ${after.history[0].rollback.to}` : ofWaves.join(", ");
}

const promotion = { revision: assignment(2, { serial: 3, via: "Promotion" }), sinceMs: NOW, isHalted: false };
const promoted = {
  history: [revision(2, { passed: ["canary"] }), succeeded(1)],
  lastSerial: 3,
  waves: { rest: { incoming: promotion } },
};

// biome-ignore format: a table
it.each([
  ["a canary has failed", "failed", "new", {}, "the fleet to 1"],
  ["the last wave has failed", "ready", "failed", {}, "the fleet to 1"],
  ["a person's promotion has failed", "ready", "failed", { bundle: promoted }, "rest to 1"],
  ["onFailure is Halt", "failed", "new", { rollout: { onFailure: "Halt" } }, "none"],
  ["the failure is within the budget", "failed ready", "new", { rollout: { maxFailures: 1 } }, "none"],
  ["a spoke only does not respond", "unreachable", "new", {}, "none"],
  ["an edit to a Spoke has failed", "edited+failed", "new", {}, "none"],
  ["the Bundle is paused", "failed", "new", { spec: { paused: true } }, "none"],
  ["no revision is known to be good", "failed", "joining", { bundle: { history: [revision(2)] } }, "none"],
  ["a rollback has failed", "failed", "new", { bundle: { history: [revision(2, { rollback: { to: 1, by: "alice" } }), succeeded(1)] } }, "none"],
])("chooses the rollback when %s", (_title, canary, rest, options, expected) => {
  expect(rollbackFor(canary, rest, options)).toBe(expected);
});
