import { type BundleState, isGone } from "../../model/bundle-state.ts";
import { type Delivery, inventoryRef } from "../../model/delivery.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { isSelected } from "../releases/waves.ts";
import type { Rows } from "../snapshot.ts";

/** What becomes of the deliveries to spokes that the Bundle no longer selects. */
export interface Unselected {
  /** Their objects are to be deleted. */
  toEmpty: { spoke: SpokeState; delivery: Delivery }[];
  /** They keep their objects, and their rows are yet to be marked as orphaned. */
  toOrphan: Delivery[];
  /** All that keep their objects, marked or not. */
  orphaned: { spoke: SpokeState; delivery: Delivery }[];
  /** Their Spoke or their Bundle is gone, and their rows are yet to be deleted. */
  toForget: Delivery[];
}

/** What an earlier Bundle of the same name delivered is never deleted. */
function deletesOnLeaving({ lifecycle, policy, firstRevision }: BundleState, delivery: Delivery): boolean {
  const isDeleting = lifecycle === "Deleting" || policy?.deletionPolicy === "Delete";
  return isDeleting && (inventoryRef(delivery)?.revision ?? firstRevision) >= firstRevision;
}

export function findUnselected({ bundle, spokes, deliveries }: Rows): Unselected {
  const result: Unselected = { toEmpty: [], toOrphan: [], orphaned: [], toForget: [] };
  const byName = new Map(spokes.map((spoke) => [spoke.name, spoke]));
  for (const delivery of deliveries.values()) {
    const spoke = byName.get(delivery.spoke);
    if (!spoke || isGone(bundle)) {
      result.toForget.push(delivery);
      continue;
    }
    if (bundle.history.length === 0 || isSelected(bundle, spoke.labels)) continue;
    if (!delivery.isOrphaned && deletesOnLeaving(bundle, delivery)) {
      result.toEmpty.push({ spoke, delivery });
      continue;
    }
    if (!delivery.isOrphaned) result.toOrphan.push(delivery);
    if (inventoryRef(delivery)?.clusterUID === (spoke.clusterUID ?? "")) result.orphaned.push({ spoke, delivery });
  }
  for (const list of [result.toEmpty, result.orphaned]) list.sort((a, b) => (a.spoke.name < b.spoke.name ? -1 : 1));
  return result;
}
