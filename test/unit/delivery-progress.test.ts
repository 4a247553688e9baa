import { describe, expect, it } from "vitest";
import { hashJson } from "../../shared/json/hash.ts";
import { newDelivery } from "../../shared/model/delivery.ts";
import { claimHash } from "../../shared/rollout/spokes/claims.ts";
import { bundleContext } from "../../shared/rollout/spokes/context.ts";
import { applyProgress, attemptSettingsHash, removalProgress } from "../../shared/rollout/spokes/delivery-progress.ts";
import { whyOutdated } from "../../shared/rollout/spokes/up-to-date.ts";
import { appliedDelivery, assignment, bundleState, inventory, NOW, revision, spokeState } from "../support/states.ts";

const spoke = spokeState("eu-1");
const goal = { revision: assignment(2), hash: "hash-2" };
const contextFor = (spec = {}, fields = {}) => bundleContext({ bundle: bundleState(spec, fields), siblings: [] }, NOW);

/** A sibling that was rolled back to revision 1, and whose revision 3 has not passed its wave. */
const other = (fields = {}) =>
  bundleState(
    { rollout: { waves: [{ name: "all" }] } },
    {
      name: "other",
      history: [revision(3)],
      waves: { all: { released: assignment(1, { serial: 2, via: "Rollback" }) } },
      ...fields,
    },
  );

const released = { waves: { all: { released: assignment(3) } } };

describe("gate 3", () => {
  const summary = { ...inventory().summary, hasUnpruned: true };

  it.each([
    [undefined, appliedDelivery(), {}],
    [undefined, appliedDelivery({ lateWriteUntilMs: NOW + 1 }), {}],
    ["HashChanged", newDelivery("eu-1"), {}],
    ["HashChanged", appliedDelivery({ contents: { state: "Applying", inventory: inventory() } }), {}],
    [
      "HashChanged",
      appliedDelivery({ contents: { state: "Applied", hash: "hash-1", atMs: 0, inventory: inventory() } }),
      {},
    ],
    ["ClusterRebuilt", appliedDelivery({}, { clusterUID: "former" }), {}],
    ["RecheckRequested", appliedDelivery({ recheck: { id: "1", cause: "backfill" } }), {}],
    ["HandoverChanged", appliedDelivery({ handovers: [{ bundle: "gone", claimHash: "old" }] }), {}],
    ["Rejoined", appliedDelivery({ isOrphaned: true }), {}],
    ["PruneEnabled", appliedDelivery({}, { summary }), {}],
    ["LateWritePossible", appliedDelivery({ lateWriteUntilMs: NOW }), {}],
    ["BundleRecreated", appliedDelivery({}, { revision: 1 }), { firstRevision: 2 }],
  ])("gives %s (case %#)", (expected, delivery, bundleFields) => {
    expect(whyOutdated(contextFor({}, bundleFields), spoke, delivery, goal)).toBe(expected);
  });

  it.each([
    ["nothing has changed", {}, {}, undefined],
    ["its wave has left the revision that it was rolled back to", released, {}, "HandoverChanged"],
    [
      "the cluster has another version",
      {},
      { capabilities: { version: "v1.35.0", apisKey: "apis" } },
      "HandoverChanged",
    ],
  ])("judges what was left for another Bundle when %s", (_, otherFields, spokeFields, expected) => {
    const delivery = appliedDelivery({ handovers: [{ bundle: "other", claimHash: claimHash(other(), spoke) }] });
    const context = bundleContext({ bundle: bundleState(), siblings: [other(otherFields)] }, NOW);
    expect(whyOutdated(context, spokeState("eu-1", spokeFields), delivery, goal)).toBe(expected);
  });
});

describe("a delivery's progress", () => {
  const withError = (fields = {}, delivery = newDelivery("eu-1")) => ({
    ...delivery,
    lastError: {
      kind: "Transient",
      reason: "ServerError",
      message: "",
      intent: { action: "apply", hash: "hash-2" },
      settingsHash: attemptSettingsHash(bundleState(), spoke, delivery, 2),
      atMs: NOW - 10,
      retryMs: NOW + 500,
      ...fields,
    },
  });
  const withHealth = (state: string, fields = {}) =>
    appliedDelivery({
      health: { state, message: "", hash: "hash-2", checksHash: hashJson([]), sinceMs: NOW, checkedMs: NOW, ...fields },
    });
  const lease = { owner: "other", sinceMs: NOW, untilMs: NOW + 60_000 };
  const health = { health: {} };

  it.each([
    ["is new", {}, undefined, ["progressing", "Delivering", "apply", undefined]],
    [
      "is written, without health",
      { health: { enabled: false } },
      appliedDelivery(),
      ["ready", "UpToDate", undefined, undefined],
    ],
    ["finished unchecked", {}, withHealth("Unchecked"), ["ready", "UpToDate", undefined, undefined]],
    [
      "finished unchecked, and a finalizer has held a deletion since long ago",
      {},
      {
        ...withHealth("Unchecked"),
        wait: {
          reason: "AwaitingRemoval",
          intent: { action: "apply", hash: "hash-2" },
          state: "Progressing",
          sinceMs: 0,
          checkedMs: NOW,
        },
      },
      ["ready", "UpToDate", undefined, 1.5 * NOW],
    ],
    ["is leased", {}, appliedDelivery({ lease }), ["progressing", "Delivering", undefined, NOW + 1000]],
    [
      "has an expired lease",
      {},
      { ...newDelivery("eu-1"), lease: { ...lease, untilMs: NOW } },
      ["progressing", "Delivering", "apply", undefined],
    ],
    ["backs off", {}, withError(), ["progressing", "ServerError", undefined, NOW + 500]],
    [
      "is retried when due, and stays failed",
      {},
      withError({ retryMs: NOW, countsAsFailure: true }),
      ["failed", "ServerError", "apply", undefined],
    ],
    [
      "is retried at once under a new policy",
      { adopt: "Always" },
      withError(),
      ["progressing", "ServerError", "apply", undefined],
    ],
    [
      "failed with other content",
      {},
      withError({ intent: { action: "apply", hash: "hash-1" } }),
      ["progressing", "Delivering", "apply", undefined],
    ],
    [
      "failed to be removed, and has rejoined",
      {},
      withError({ intent: { action: "remove" } }, appliedDelivery()),
      ["progressing", "Delivering", "apply", undefined],
    ],
    [
      "waits for an approval",
      {},
      withError({ kind: "Waiting", reason: "AwaitingApproval", retryMs: undefined }),
      ["waiting", "AwaitingApproval", undefined, undefined],
    ],
    ["has no health result", health, appliedDelivery(), ["progressing", "AwaitingHealth", "checkHealth", undefined]],
    [
      "is becoming healthy",
      health,
      withHealth("Progressing"),
      ["progressing", "AwaitingHealth", undefined, NOW + 2000],
    ],
    ["is healthy", health, withHealth("Healthy"), ["ready", "UpToDate", undefined, undefined]],
    [
      "was healthy by other checks",
      health,
      withHealth("Healthy", { checksHash: "old" }),
      ["progressing", "AwaitingHealth", "checkHealth", undefined],
    ],
    ["is unhealthy", health, withHealth("Failed"), ["failed", "Unhealthy", undefined, NOW + 5000]],
  ])("when it %s", (_title, spec, delivery, expected) => {
    const { state, reason, task, dueMs } = applyProgress(contextFor(spec), spoke, delivery, goal);
    expect([state, reason, task, dueMs]).toEqual(expected);
  });

  it("retries soon after an unreachable spoke has responded again", () => {
    const back = { ...spoke, contact: { sinceMs: NOW, triedMs: NOW } };
    const delivery = withError({ kind: "Unreachable", reason: "Unreachable", retryMs: NOW + 3_600_000 });
    expect(applyProgress(contextFor(), back, delivery, goal).dueMs).toBe(NOW + 1990);
  });

  it("retries a conflict at once when the owner's wave has left the revision that wanted the object", () => {
    const delivery = withError({ conflict: { bundle: "other", planId: "plan", olderRevision: 1 } });
    const taskBeside = (owner) =>
      applyProgress(bundleContext({ bundle: bundleState(), siblings: [owner] }, NOW), spoke, delivery, goal).task;
    expect([taskBeside(other()), taskBeside(other(released))]).toEqual([undefined, "apply"]);
  });

  it("removes at once, and once more when a late write can no longer land", () => {
    const removed = appliedDelivery({
      contents: { state: "Removed", inventory: inventory() },
      lateWriteUntilMs: NOW + 9,
    });
    expect(removalProgress(contextFor(), spoke, appliedDelivery())).toMatchObject({
      reason: "Removing",
      task: "remove",
    });
    expect(removalProgress(contextFor(), spoke, removed)).toMatchObject({ reason: "Removing", dueMs: NOW + 9 });
  });
});
