import type { BundleState } from "../model/bundle-state.ts";
import { type Delivery, errorFor, inventoryRef, newDelivery } from "../model/delivery.ts";
import { type Decision, decide } from "./decide.ts";
import { isPruneApproved } from "./releases/revisions.ts";
import type { WaveStatus } from "./scheduler/schedule.ts";
import type { SpokePlan } from "./scheduler/turns.ts";
import type { Snapshot } from "./snapshot.ts";
import { withBackoff } from "./spokes/backoff.ts";
import { bundleContext } from "./spokes/context.ts";
import { attemptSettingsHash } from "./spokes/delivery-progress.ts";
import { withHeld } from "./spokes/held-before.ts";

// Where a Bundle comes to rest if nobody does anything more. The scheduler itself is run round by round, with workers whose
// every new write succeeds and becomes healthy. What fails or cannot be reached today is taken to stay so.

export interface Forecast {
  snapshot: Snapshot;
  decision: Decision;
  /** For each spoke whose manifests change, whether a soak has to end first. */
  written: Map<string, { isAfterSoak: boolean }>;
}

/** A wave takes a few, or one for each turn. */
const MAX_ROUNDS = 500;

function withWaves(
  bundle: BundleState,
  all: { alarms?: undefined },
  each: { maxConcurrency?: undefined },
): BundleState {
  const { policy } = bundle;
  if (!policy?.rollout) return bundle;
  const waves = policy.rollout.waves.map((wave) => ({ ...wave, ...all, ...each }));
  return { ...bundle, policy: { ...policy, rollout: { ...policy.rollout, ...all, waves } } };
}

const gatesOf = ({ rollout, promotions }: Decision): WaveStatus[] => [...(rollout ? [rollout] : []), ...promotions];

/** The delivery after a worker's visit, or undefined if that would change nothing. */
function afterVisit(snapshot: Snapshot, plan: SpokePlan): Delivery | undefined {
  const { bundle, nowMs } = snapshot;
  const { spoke, work, progress, hold, blocker, delivery = newDelivery(spoke.name) } = plan;
  const goal = work?.admitTo === undefined ? plan.target : plan.next;
  const isUnderWay = progress.state === "progressing" && !hold && !blocker;
  if (!goal || !(work || isUnderWay)) return undefined;
  const { revision, hash } = goal;
  const intent = { action: "apply", hash } as const;
  const error = errorFor(delivery, intent);
  const idle = { ...delivery, lease: undefined, admitted: revision };

  const unreachable = spoke.contact?.error;
  if (unreachable) {
    if (error || work?.task === "checkHealth") return undefined;
    const settingsHash = attemptSettingsHash(bundle, spoke, delivery, revision.number);
    const lastError = withBackoff({ kind: "Unreachable", ...unreachable }, delivery, { intent, settingsHash, nowMs });
    return { ...idle, lastError, change: { hash, cause: work?.cause ?? "Recheck", isBegun: false } };
  }
  const staysFailed = goal === plan.target && progress.state === "failed";
  if (staysFailed || (error?.kind === "Waiting" && !isPruneApproved(bundle, revision.number))) return undefined;

  const summary = { driftCount: 0, firstDrifts: [], notes: [], hasUnpruned: false };
  const inventory = {
    key: "",
    clusterUID: spoke.clusterUID ?? "",
    revision: revision.number,
    objectCount: 0,
    summary,
    sent: [],
  };
  const isSame = delivery.contents.state === "Applied" && delivery.contents.hash === hash;
  const { checksHash } = bundleContext(snapshot, nowMs);
  return {
    ...withHeld(idle, revision, hash),
    ...{ change: undefined, sequence: undefined, wait: undefined, lastError: undefined, recheck: undefined },
    ...{ lateWriteUntilMs: undefined, isOrphaned: false, handovers: [], followedKey: bundle.followed?.key },
    contents: {
      state: "Applied",
      inventory,
      hash,
      atMs: isSame && delivery.contents.state === "Applied" ? delivery.contents.atMs : nowMs,
    },
    health: {
      state: "Healthy",
      message: "",
      hash,
      checksHash,
      sinceMs: (isSame && delivery.health?.sinceMs) || nowMs,
      checkedMs: nowMs,
    },
  };
}

function heldManifests(delivery: Delivery | undefined): string | undefined {
  return delivery?.contents.state === "Applied"
    ? `${inventoryRef(delivery)?.clusterUID} ${delivery.contents.hash}`
    : undefined;
}

/** `isAtRest` is false if it has run out of rounds. */
function run(start: Snapshot): Forecast & { isAtRest: boolean } {
  const written: Forecast["written"] = new Map();
  let snapshot = start;
  for (let round = 0; ; round++) {
    const decision = decide(snapshot);
    const deliveries = new Map(snapshot.deliveries);
    let hasVisited = false;
    for (const plan of decision.selected) {
      const visited = afterVisit(snapshot, plan);
      if (!visited) continue;
      hasVisited = true;
      deliveries.set(plan.spoke.name, visited);
      const isWritten =
        heldManifests(visited) !== heldManifests(plan.delivery) || plan.progress.reason === "AwaitingApproval";
      if (isWritten && !visited.lastError && !written.has(plan.spoke.name))
        written.set(plan.spoke.name, { isAfterSoak: snapshot.nowMs > start.nowMs });
    }
    const soakEnds = gatesOf(decision).flatMap((gate) => (gate.state === "Soaking" ? gate.untilMs : []));
    const isAtRest = !hasVisited && soakEnds.length === 0;
    if (isAtRest || round === MAX_ROUNDS) return { snapshot, decision, written, isAtRest };
    const nowMs = hasVisited ? snapshot.nowMs : Math.min(...soakEnds);
    snapshot = { ...snapshot, bundle: decision.bundle, deliveries, nowMs };
  }
}

export function forecast(snapshot: Snapshot): Forecast {
  // Alarms are not read. Those that halt a wave keep it halted, and otherwise they are taken to be quiet.
  const alarms = gatesOf(decide(snapshot)).some((gate) => "alarm" in gate) ? {} : { alarms: undefined };
  // A spoke that has never been contacted is taken to answer.
  const spokes = snapshot.spokes.map((spoke) => (spoke.clusterUID ? spoke : { ...spoke, clusterUID: spoke.name }));
  const runWith = (pace: { maxConcurrency?: undefined }): ReturnType<typeof run> =>
    run({ ...snapshot, spokes, bundle: withWaves(snapshot.bundle, alarms, pace) });

  // `maxConcurrency` takes a round for each turn, and decides who goes only if a halt comes in between.
  const atOnce = runWith({ maxConcurrency: undefined });
  const isHalted = atOnce.decision.halts.length > 0 || gatesOf(atOnce.decision).some(({ state }) => state === "Halted");
  const inTurns = isHalted ? runWith({}) : undefined;
  return inTurns?.isAtRest ? inTurns : atOnce;
}
