import { expect, it } from "vitest";
import { outcomeOf, snapshotOf } from "../support/snapshots.ts";
import { bundleState, revision } from "../support/states.ts";

const signature = { by: "alice", atMs: 0 };
const forEight = { ...signature, subject: "LeavingSpokes", planId: "plan", spokes: 8 };

function whenLeaving(count: number, approval = { ...signature, subject: "Prune" }, deletionPolicy = "Delete") {
  const spec = { deletionPolicy, spokeSelector: { matchLabels: { ring: "other" } } };
  const bundle = bundleState(spec, { history: [revision(2, { approvals: [approval] })] });
  return outcomeOf(snapshotOf(bundle, { left: "ready ".repeat(count) }));
}

it.each([
  ["five spokes without asking", 5, undefined, 5],
  ["none of six, although an earlier prune was approved", 6, undefined, 0],
  ["the eight that were approved", 8, forEight, 8],
  ["none if more have left since", 9, forEight, 0],
  ["none if the Bundle was edited since", 8, { ...forEight, planId: "earlier" }, 0],
])("deletes from %s", (_title, count, approval, removals) => {
  const { decision, status } = whenLeaving(count, approval);
  expect(decision.work.map(({ task }) => task)).toEqual(Array(removals).fill("remove"));
  expect(status).toBe(removals > 0 ? "Reconciling Progressing" : "Held AwaitingApproval");
});

it("uses the approval up", () => {
  const left = (count: number) => whenLeaving(count, forEight).bundle.history[0].approvals[0].spokes;
  expect([left(2), left(0)]).toEqual([2, 0]);
});

it("only orphans with deletionPolicy Orphan", () => {
  const { work, decision } = whenLeaving(6, undefined, "Orphan");
  expect([work, decision.toOrphan.length]).toEqual(["", 6]);
});
