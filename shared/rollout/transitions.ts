import { type BundleState, tombstone } from "../model/bundle-state.ts";
import { isLeased } from "../model/delivery.ts";
import { automaticRollback } from "./automatic-rollback.ts";
import type { Decision } from "./decide.ts";
import type { Snapshot } from "./snapshot.ts";

/** A change to a Bundle's row that outdates the snapshot. It is committed alone, and the reconcile then starts over. */
export interface Transition {
  reason: "WatchBundles" | "FinishDeletion" | "RollBack";
  bundle: BundleState;
}

export function findTransition(snapshot: Snapshot, decision: Decision): Transition | undefined {
  const { bundle, deliveries, nowMs } = snapshot;
  const { watchedBundles } = decision.bundle;
  // A Bundle requeues only those that already watch it, and it may have changed since the snapshot. So watch, then read again.
  if (watchedBundles.some((name) => !bundle.watchedBundles.includes(name))) {
    return { reason: "WatchBundles", bundle: { ...bundle, watchedBundles } };
  }
  const isEmptied = decision.leaving.length === 0 && !deliveries.values().some((delivery) => isLeased(delivery, nowMs));
  if (bundle.lifecycle === "Deleting" && isEmptied) return { reason: "FinishDeletion", bundle: tombstone(bundle) };
  const rolledBack = automaticRollback(snapshot, decision);
  return rolledBack && { reason: "RollBack", bundle: rolledBack };
}
