import type { JsonObject } from "../json/json.ts";
import { objectId } from "../manifest/identity.ts";
import { inventoryRef } from "../model/delivery.ts";
import type { InventoryEntry } from "../model/inventory.ts";
import { secretDigestsOf } from "../render/digests.ts";
import { masked } from "../render/mask.ts";
import { findBundle, type Scope, type Subject } from "./answers.ts";
import { describeDrift } from "./bundle-status.ts";
import { readHeld } from "./held-revision.ts";
import { findSpokes, imagesOf } from "./images.ts";

export interface HeldObject {
  id: string;
  /** `Missing` is in the manifests, and has not been written. */
  state: InventoryEntry["state"] | "Missing";
  /** With secret values masked. Absent for an object that has left the manifests. */
  manifest?: JsonObject;
  images: string[];
  drift?: string;
}

/** The objects that one Bundle has put on one spoke. */
export interface Holding {
  revision?: number;
  objects: HeldObject[];
}

export async function readHolding(scope: Scope, { name, spoke: spokeName }: Subject): Promise<Holding> {
  const { store } = scope;
  const [bundle, [spoke]] = await Promise.all([findBundle(scope, name), findSpokes(scope, spokeName)]);
  const delivery = spoke && (await store.delivery(bundle, spoke.name).read());
  const held = spoke && (await readHeld(scope, bundle, spoke, delivery));
  const inventory = inventoryRef(delivery);
  if (!spoke || !held || !inventory) return { objects: [] };
  const objects = new Map<string, HeldObject>();
  const digests = secretDigestsOf(scope.isViewer ? (held.objects ?? []) : []);
  for (const object of held.objects ?? []) {
    const manifest = digests.mask(masked(object));
    objects.set(object.id, { id: object.id, state: "Missing", manifest, images: imagesOf(object) });
  }
  for (const entry of await store.inventory(inventory.key)) {
    const id = objectId(entry);
    const drift = bundle.policy?.drift === "Ignore" ? undefined : entry.drift && describeDrift({ ...entry.drift, id });
    objects.set(id, { id, images: [], ...objects.get(id), state: entry.state, drift });
  }
  return { revision: held.revision, objects: [...objects.values()] };
}
