import type { BundleStatus } from "../api/bundle.ts";
import { isMonitored, type Policy } from "../api/bundle-policy.ts";
import type { Condition } from "../api/common.ts";
import { someNames } from "../api/some-names.ts";
import type { BundleState, Stall } from "../model/bundle-state.ts";
import { appliedHash, inventoryRef } from "../model/delivery.ts";
import { whyUnread } from "../model/holds.ts";
import type { Drift } from "../model/inventory.ts";
import { withoutDigestsInMessages } from "../render/digests.ts";
import { spokesLackingRotation } from "../rollout/outcomes.ts";
import { outageWarnings } from "../rollout/planning/host-outages.ts";
import { withdrawalWarnings } from "../rollout/planning/withdrawn-versions.ts";
import { hasOpenOperation } from "../rollout/releases/operations.ts";
import type { Snapshot } from "../rollout/snapshot.ts";
import { overduePollWarnings } from "../sources/poll-record.ts";
import { conditionsFor, unsentWarnings } from "./conditions.ts";
import { BEING_PLANNED, bundleHeadline, type Headline } from "./headline.ts";
import { listInterventions } from "./interventions.ts";
import { spokeNotes } from "./notes.ts";
import type { Shown } from "./shown.ts";
import type { ShownDelivery, ShownSpoke } from "./spoke-summary.ts";

// The `status` of a Bundle on the hub.

const SHOWN = 5;

export function describeDrift({ id, kind, fields, managers, advice }: Drift & { id: string }): string {
  const by = managers.length > 0 ? ` by ${managers.join(", ")}` : "";
  const what = {
    Edited: `was edited${by}`,
    Added: `has fields that were added${by}`,
    Reverted: "has gone back to an earlier state",
    Deleted: "was deleted",
    Recreated: `was recreated${by}`,
    Terminating: "is terminating",
  }[kind];
  return `${id} ${what}${fields.length > 0 ? `: ${fields.join(", ")}` : ""}${advice ? `. ${advice}` : ""}`;
}

/** What the last audit found unhealthy in what the spoke still holds. */
export function describeDegradation({ policy }: BundleState, { delivery }: ShownDelivery): string | undefined {
  const health = isMonitored(policy) ? delivery?.health : undefined;
  return health?.hash === appliedHash(delivery) ? health?.degraded : undefined;
}

function buildConditions({ status, generation }: BundleState, headline: Headline, nowMs: number): Condition[] {
  return conditionsFor(headline, { earlier: status.conditions, generation, nowMs });
}

type Failures = NonNullable<BundleStatus["failures"]>;

function listFailures(everyone: ShownDelivery[], degraded: Failures, drifted: ShownDelivery[]): Failures | undefined {
  const isRetrying = ({ state, delivery, reason }: ShownDelivery): boolean =>
    state === "progressing" && delivery?.lastError?.reason === reason;
  const errors = [
    ...everyone.filter(({ state }) => state === "failed"),
    ...everyone.filter(({ state }) => state === "unreachable"),
    ...everyone.filter(isRetrying),
  ].map(({ spoke, reason, message }) => ({ spoke: spoke.name, reason, message }));
  const drifts = drifted.slice(0, SHOWN).map(({ spoke, delivery }) => ({
    spoke: spoke.name,
    reason: "Drifted",
    message: (inventoryRef(delivery)?.summary.firstDrifts ?? []).map(describeDrift).join("; "),
  }));
  const shown = [...errors, ...degraded, ...drifts].slice(0, SHOWN);
  return shown.length > 0 ? shown : undefined;
}

/** Says so if a rotation has nothing under way, and yet has not arrived everywhere. */
function rotationWarnings(bundle: BundleState, selected: ShownSpoke[]): string[] {
  if (!hasOpenOperation(bundle, { kind: "Rotation" })) return [];
  const stuck = spokesLackingRotation(bundle, selected).filter(({ state }) => state !== "progressing");
  const [first] = stuck;
  if (!first) return [];
  return [
    `the rotation of ${bundle.followed?.changed.join(", ")} has not reached ${someNames(stuck)}: ${first.message}`,
  ];
}

/** Waves and `dependsOn` are usually there to wait for health, so say where they do not. */
function uncheckedGateWarnings({ bundle: { policy }, dependencies }: Snapshot): string[] {
  const isUnchecked = (other: Policy | undefined): boolean => other?.health.enabled === false;
  const ofDependencies = dependencies
    .filter(({ bundle }) => isUnchecked(bundle.policy))
    .map(({ bundle }) => `dependsOn waits only until ${bundle.name} is written, since its health.enabled is false`);
  const ofWaves = "a wave passes once it is written, whether or not it is healthy, since health.enabled is false";
  return [...(policy?.rollout && isUnchecked(policy) ? [ofWaves] : []), ...ofDependencies];
}

/** The name may be misspelt, and then nothing is ordered. */
function absentBundleWarnings({ bundle: { policy }, dependencies }: Snapshot): string[] {
  const absent = (policy?.after ?? []).filter((name) => !dependencies.some(({ bundle }) => bundle.name === name));
  return absent.map((name) => `after names ${name}, and there is no such Bundle`);
}

function listWarnings({ snapshot, decision: { bundle }, selected }: Shown): BundleStatus["warnings"] {
  const { holds, nowMs } = snapshot;
  const { warnings, followed, pin, policy } = bundle;
  const unread = whyUnread([...holds.windows, ...selected.flatMap(({ spoke }) => spoke.ownerWindows ?? [])]);
  const bySpoke = selected.flatMap((progress) =>
    spokeNotes(progress).map((note) => ({ note, spoke: progress.spoke.name })),
  );
  const notes = [...Map.groupBy(bySpoke, ({ note }) => note)].map(
    ([note, spokes]) => `${spokes.length > 1 ? `${spokes.length} spokes` : spokes[0]?.spoke}: ${note}`,
  );
  const pinned = pin ? [`pinned by ${pin.by}: edits make no revision until \`hashgate resume\``] : [];
  const keepsAll = policy?.deletionPolicy === "Delete" && !policy.prune;
  const unpruned = keepsAll ? ["deletionPolicy: Delete deletes nothing while spec.prune is false"] : [];
  const shown = [
    ...(unread ? [unread] : []),
    ...pinned,
    ...rotationWarnings(bundle, selected),
    ...overduePollWarnings(bundle, nowMs),
    ...withdrawalWarnings(bundle.remotes),
    ...outageWarnings(bundle.remotes),
    ...unpruned,
    ...uncheckedGateWarnings(snapshot),
    ...absentBundleWarnings(snapshot),
    ...unsentWarnings(bundle),
    ...(followed?.warnings ?? []),
    ...warnings,
    ...notes,
  ].slice(0, 2 * SHOWN);
  return shown.length > 0 ? shown : undefined;
}

export function buildBundleStatus(shown: Shown): BundleStatus {
  const { snapshot, decision, selected, everyone } = shown;
  const { bundle, rollout } = decision;
  const { nowMs } = snapshot;
  const hasDrifted = ({ delivery }: ShownDelivery): boolean => (inventoryRef(delivery)?.summary.driftCount ?? 0) > 0;
  const drifted = bundle.policy?.drift === "Ignore" ? [] : selected.filter(hasDrifted);
  const degraded = selected.flatMap((progress) => {
    const message = describeDegradation(bundle, progress);
    return message === undefined ? [] : [{ spoke: progress.spoke.name, reason: "Degraded", message }];
  });
  const monitored = isMonitored(bundle.policy) && { degraded: degraded.length };
  const counts = { ready: 0, progressing: 0, waiting: 0, failed: 0, unreachable: 0 };
  for (const { state } of everyone) counts[state]++;
  const headline = bundleHeadline(shown);
  const deletion = bundle.lifecycle === "Deleting" ? "the Bundle is being deleted; " : "";
  return {
    observedGeneration: bundle.generation,
    revision: bundle.history[0]?.number,
    wave: rollout?.wave.name,
    spokes: {
      total: everyone.length,
      ...counts,
      drifted: drifted.length,
      orphaned: decision.orphaned.length || undefined,
      ...monitored,
    },
    failures: withoutDigestsInMessages(listFailures(everyone, degraded, drifted)),
    interventions: listInterventions(shown),
    warnings: withoutDigestsInMessages(listWarnings(shown)),
    conditions: buildConditions(bundle, { ...headline, message: deletion + headline.message }, nowMs),
  };
}

/** For a Bundle that has changed and is yet to be reconciled, so that nobody takes its old conditions for the new. */
export function withPendingStatus(bundle: BundleState, nowMs: number): BundleState {
  const { status, generation, history } = bundle;
  const conditions = buildConditions(bundle, BEING_PLANNED, nowMs);
  return { ...bundle, status: { ...status, observedGeneration: generation, revision: history[0]?.number, conditions } };
}

/** For a Bundle whose row cannot be read, and so cannot hold a status. */
export function stalledStatus(bundle: BundleState, stall: Stall, nowMs: number): BundleStatus {
  const conditions = buildConditions(bundle, { state: "Stalled", ...stall }, nowMs);
  return { ...bundle.status, observedGeneration: bundle.generation, conditions };
}

/** For an edit that changed nothing: the same status, now about the new generation. */
export function withObservedGeneration(bundle: BundleState): BundleState {
  const { status, generation: observedGeneration } = bundle;
  const conditions = status.conditions?.map((condition) => ({ ...condition, observedGeneration }));
  return { ...bundle, status: { ...status, observedGeneration, conditions } };
}
