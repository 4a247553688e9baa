import { newEntry } from "../../apply/attempt/inventory.ts";
import { possibleIds } from "../../apply/attempt/order.ts";
import { loadRenderer } from "../../content/backend.ts";
import { objectId } from "../../manifest/identity.ts";
import { type Delivery, inventoryRef } from "../../model/delivery.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import type { RenderedObject } from "../../render/object.ts";
import { predatesBundle } from "../../rollout/spokes/up-to-date.ts";
import { unlessMissing } from "../../store/blobs.ts";
import type { Ports } from "../ports.ts";
import type { WorkOrder } from "./work-order.ts";

/** What the engine is told of earlier attempts on this cluster. */
export async function readInventory(
  ports: Ports,
  order: WorkOrder,
  delivery: Delivery,
  objects: RenderedObject[],
): Promise<InventoryEntry[]> {
  const stored = inventoryRef(delivery);
  if (!stored) return [];
  // Without the inventory, a health check would find nothing that could be unhealthy.
  if (order.task === "checkHealth") return ports.store.inventory(stored.key);
  const wanted = possibleIds(objects.map(({ ref }) => ref));
  const entries =
    (await unlessMissing(ports.store.inventory(stored.key))) ??
    (await leftoversOfAdmitted(ports, order, delivery, wanted));
  // Nothing that was recorded before the Bundle was recreated or restored is pruned.
  const keepsOnlyWanted = predatesBundle(order.bundle, delivery, order.revision.number);
  return keepsOnlyWanted ? entries.filter((entry) => wanted.has(objectId(entry))) : entries;
}

/**
 * Stands in for an inventory that is missing from the bucket. The wanted objects are known again by their marks, as
 * after a lost table. The others come from the revision that the spoke was given, and are pruned only if they have its marks.
 */
async function leftoversOfAdmitted(
  ports: Ports,
  { spoke }: WorkOrder,
  { admitted, followedKey }: Delivery,
  wanted: Set<string>,
): Promise<InventoryEntry[]> {
  const renderer = admitted && (await unlessMissing(loadRenderer(ports, admitted, followedKey, spoke)));
  const refs = renderer?.refsFor(spoke) ?? [];
  return refs.filter((ref) => !wanted.has(objectId(ref))).map((ref) => newEntry(ref, "Applied"));
}
