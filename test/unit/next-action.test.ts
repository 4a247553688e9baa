import { expect, it } from "vitest";
import { executionLiveness, nextAction } from "../../shared/rollout/next-action.ts";
import { snapshotOf } from "../support/snapshots.ts";
import { bundleState, NOW } from "../support/states.ts";

const work = [{ spoke: "eu-1", task: "apply" }];
const execution = (fields = {}) => ({
  name: "old",
  activity: "working",
  planId: "plan",
  heartbeatMs: NOW,
  historyEvents: 10,
  ...fields,
});

function stepFor(decision: object, caller?: object, bundle = bundleState()) {
  return nextAction(snapshotOf(bundle), { bundle, work: [], ...decision }, caller, "nonce");
}

it.each([
  ["ends when nothing is due", {}, execution(), { next: "end" }],
  [
    "starts an execution for work",
    { work },
    undefined,
    { next: "work", isNew: true, execution: { name: "shop-2-nonce", activity: "working" } },
  ],
  ["keeps the caller's execution", { work }, execution(), { next: "work", isNew: false, execution: { name: "old" } }],
  [
    "moves to a new one before the history is full",
    { work },
    execution({ historyEvents: 15_001 }),
    { next: "work", isNew: true },
  ],
  ["marks a round of retries", { work, isRetry: true }, execution(), { execution: { activity: "retrying" } }],
  ["waits for what is due soon", { dueMs: NOW + 2500 }, execution(), { next: "wait", seconds: 3 }],
  [
    "leaves what is due later to the sweep",
    { dueMs: NOW + 600_000 },
    execution(),
    { next: "end", dueMs: NOW + 600_000 },
  ],
  ["waits through a long soak", { dueMs: NOW + 600_000, isTimed: true }, execution(), { next: "wait", seconds: 600 }],
])("%s", (_title, decision, caller, expected) => {
  expect(stepFor(decision, caller)).toMatchObject(expected);
});

it("backs off from a round that made no progress, and then tries it again", () => {
  const first = stepFor({ work }, execution());
  const second = stepFor({ work }, first.execution);
  expect([second.next, stepFor({ work }, second.execution).next]).toEqual(["wait", "work"]);
});

it.each([
  [NOW + 2000, "end"],
  [NOW + 9000, "wait"],
])("with an execution that waits until %i, a requeue that is due in 2 s leads to %s", (heartbeatMs, next) => {
  const bundle = bundleState({}, { execution: execution({ activity: "waiting", heartbeatMs }) });
  expect(stepFor({ dueMs: NOW + 2000 }, undefined, bundle).next).toBe(next);
});

it.each([
  ["working", 5000, "Alive"],
  ["working", 120_000, "Unknown"],
  ["waiting", 120_000, "Dead"],
])("takes a %s execution that has been silent for %i ms for %s", (activity, silenceMs, expected) => {
  expect(executionLiveness(execution({ activity }), NOW + silenceMs)).toBe(expected);
});
