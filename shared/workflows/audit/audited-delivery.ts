import type { BundleState } from "../../model/bundle-state.ts";
import type { Delivery } from "../../model/delivery.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import type { SpokeState } from "../../model/spoke.ts";
import type { RowHandle } from "../../store/row-handle.ts";
/** One Bundle on one spoke, as an audit found it in the table and the bucket. */
export interface AuditedDelivery {
  bundle: BundleState;
  spoke: SpokeState;
  row: RowHandle<Delivery>;
  /** As it was before the cluster was read. */
  delivery: Delivery;
  entries: InventoryEntry[];
}
