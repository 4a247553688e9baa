import type { BundleState } from "../../model/bundle-state.ts";
import { type Delivery, inventoryRef } from "../../model/delivery.ts";
import type { Assignment } from "../../model/revision.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { claimHash } from "./claims.ts";
import type { BundleContext } from "./context.ts";

/** A revision, and the hash of what it renders to for one spoke. */
export interface Goal {
  revision: Assignment;
  hash: string;
}

export type OutdatedReason =
  | "HashChanged"
  /** The Spoke now leads to another cluster, going by the UID of kube-system. */
  | "ClusterRebuilt"
  | "RecheckRequested"
  /** Two grants, or two Spokes, have its name. The worker records that as the spoke's failure. */
  | "SpokeConflict"
  /** An object was left for another Bundle to take, and that Bundle has changed since. */
  | "HandoverChanged"
  /** The spoke left the Bundle's selector and is back. */
  | "Rejoined"
  /** Objects were kept only because `spec.prune` was false. */
  | "PruneEnabled"
  | "LateWritePossible"
  | "BundleRecreated";

/** Gate 3. Returns why a worker must visit the spoke, or undefined if the spoke is skipped as unchanged. */
export function whyOutdated(
  context: BundleContext,
  spoke: SpokeState,
  delivery: Delivery,
  goal: Goal,
): OutdatedReason | undefined {
  const { bundle, nowMs } = context;
  const { contents, lateWriteUntilMs } = delivery;
  if (contents.state !== "Applied" || contents.hash !== goal.hash) return "HashChanged";
  if (contents.inventory.clusterUID !== spoke.clusterUID) return "ClusterRebuilt";
  if (delivery.recheck) return "RecheckRequested";
  if (spoke.conflict) return "SpokeConflict";
  if (hasHandoverChanged(context, spoke, delivery)) return "HandoverChanged";
  if (delivery.isOrphaned) return "Rejoined";
  if (contents.inventory.summary.hasUnpruned && bundle.policy?.prune) return "PruneEnabled";
  if (lateWriteUntilMs !== undefined && lateWriteUntilMs <= nowMs) return "LateWritePossible";
  return predatesBundle(bundle, delivery, goal.revision.number) ? "BundleRecreated" : undefined;
}

/**
 * Whether the inventory is from before the Bundle was created again or restored, while `revision` is from after.
 * The delivery of that revision then forgets the objects that it does not want, and does not prune them.
 */
export function predatesBundle({ firstRevision }: BundleState, delivery: Delivery, revision: number): boolean {
  const inventory = inventoryRef(delivery);
  return inventory !== undefined && inventory.revision < firstRevision && revision >= firstRevision;
}

export function hasHandoverChanged(
  { bundle, siblings }: BundleContext,
  spoke: SpokeState,
  { handovers }: Delivery,
): boolean {
  return handovers.some((handover) => {
    const receiver = [bundle, ...siblings].find(({ name }) => name === handover.bundle);
    return handover.claimHash !== claimHash(receiver, spoke);
  });
}
