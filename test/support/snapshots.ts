import { hashJson } from "../../shared/json/hash.ts";
import { describeDecision } from "../../shared/report/view.ts";
import { decide } from "../../shared/rollout/decide.ts";
import { attemptSettingsHash } from "../../shared/rollout/spokes/delivery-progress.ts";
import { assignment, deliveryState, inventory, NOW, spokeState } from "./states.ts";

// Snapshots for table tests, in which each spoke is written as a word, or as several joined by "+".

export const TWO_WAVES = [{ name: "canary", spokeSelector: { matchLabels: { ring: "canary" } } }, { name: "rest" }];

/** The manifests differ by revision, by the Spoke's value `size`, and by whether the followed values are the old ones. */
const hashOf = ({ hash }, { values }, followedKey?: string) =>
  [hash, values.size, followedKey === "old" && "old"].filter(Boolean).join("-");

function holding(number: number, hash = `hash-${number}`) {
  return {
    admitted: assignment(number),
    contents: { state: "Applied", hash, atMs: 0, inventory: inventory({ revision: number }) },
    health: { state: "Healthy", message: "", hash, checksHash: hashJson([]), sinceMs: 0, checkedMs: NOW },
  };
}

/** It has been written to, for the cause that its earlier words stand for, and is not healthy. */
function unhealthy(member, bundle, state: string) {
  const hash = hashOf(bundle.history[0], member.spoke);
  const delivery = holding(bundle.lastRevision, hash);
  member.delivery = {
    ...delivery,
    health: { ...delivery.health, state, message: "it crashes", sinceMs: NOW },
    change: { hash, cause: member.cause, isBegun: true },
  };
}

/** Each edits a spoke that is healthy with revision 2. */
const WORDS = {
  ready: () => {},
  new: (member) => Object.assign(member.delivery, holding(1)),
  behind: (member) => Object.assign(member, { cause: "CatchUp", delivery: holding(1) }),
  joining: (member) => Object.assign(member, { cause: "Join", delivery: undefined }),
  edited: (member) => {
    member.cause = "SpokeEdit";
    member.spoke.values = { size: "large" };
  },
  rotated: (member) =>
    Object.assign(member, { cause: "Rotation", delivery: { ...holding(2, "hash-2-old"), followedKey: "old" } }),
  /** It had revision 1 before. */
  returning: (member) => {
    member.cause = "Rollback";
    member.delivery.heldHashes = ["hash-2", "hash-1"];
  },
  rechecked: (member) => {
    member.cause = "Recheck";
    member.delivery.recheck = { id: "1", cause: "backfill" };
  },
  /** Its health was last read long ago. */
  stale: ({ delivery }) => Object.assign(delivery.health, { checkedMs: 0 }),
  recovered: ({ delivery }) => Object.assign(delivery.health, { sinceMs: NOW }),
  joined: ({ delivery }) => {
    delivery.health.sinceMs = NOW;
    delivery.contents.atMs = NOW;
  },
  progressing: (member, bundle) => unhealthy(member, bundle, "Progressing"),
  failed: (member, bundle) => unhealthy(member, bundle, "Failed"),
  paused: ({ spoke }) => Object.assign(spoke, { isPaused: true }),
  leased: ({ delivery }) => Object.assign(delivery, { lease: { owner: "other", sinceMs: NOW, untilMs: NOW + 60_000 } }),
  /** It was admitted to revision 2, and did not respond. */
  unreachable: (member, bundle) => {
    const error = { reason: "Unreachable", message: "no response" };
    member.spoke.contact = { error, sinceMs: 0, triedMs: NOW };
    const lastError = {
      ...error,
      kind: "Unreachable",
      intent: { action: "apply", hash: "hash-2" },
      settingsHash: attemptSettingsHash(bundle, spokeState(member.spoke.name), {}, 2),
      attempts: 1,
      countsAsFailure: false,
      atMs: NOW,
      retryMs: NOW + 2000,
    };
    member.delivery = { ...holding(1), admitted: assignment(2), lastError };
  },
};

/** `rings` is such as `{ canary: "ready new+paused" }`, which makes canary-0 and canary-1 with the label `ring: canary`. */
export function snapshotOf(bundle, rings: Record<string, string> = {}, fields: object = {}) {
  const [spokes, deliveries] = [[], new Map()];
  for (const [ring, text] of Object.entries(rings)) {
    for (const [index, words] of text.split(" ").filter(Boolean).entries()) {
      const name = `${ring}-${index}`;
      const member = { spoke: { name, labels: { ring }, values: {} }, delivery: holding(2), cause: "Rollout" };
      for (const word of words.split("+")) WORDS[word](member, bundle);
      spokes.push(spokeState(name, member.spoke));
      if (member.delivery) deliveries.set(name, deliveryState({ ...member.delivery, spoke: name }));
    }
  }
  const hashes = { hashFor: hashOf, unrendered: 0 };
  return {
    bundle,
    spokes,
    deliveries,
    siblings: [],
    dependencies: [],
    holds: { windows: [] },
    hashes,
    nowMs: NOW,
    ...fields,
  };
}

/** What a reconcile decides and publishes. `work` is such as "apply canary-0, checkHealth rest-1". */
export function outcomeOf(snapshot) {
  const view = describeDecision(snapshot, decide(snapshot));
  const { decision, status } = view;
  return {
    decision,
    bundle: decision.bundle,
    work: decision.work.map(({ task, spoke }) => `${task} ${spoke}`).join(", "),
    /** Each spoke's reason, in the order of their names. */
    reasons: view.everyone.map(({ reason }) => reason).join(" "),
    /** The Bundle's true condition, or "Held" if it has none, and the reason. */
    status: `${status.conditions.find((each) => each.status === "True")?.type ?? "Held"} ${status.conditions[0].reason}`,
  };
}
