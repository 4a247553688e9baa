import type { JsonObject } from "../json/json.ts";
import type { InventoryEntry } from "../model/inventory.ts";
import { secretDigestsOf } from "../render/digests.ts";
import { masked } from "../render/mask.ts";
import type { RenderedObject } from "../render/object.ts";
import { findBundle, type Scope, type Subject } from "./answers.ts";
import { describeDrift } from "./bundle-status.ts";
import { findSpokes, imagesOf } from "./images.ts";
import { byInventoryId, readWanted, readWritten, unwrittenObjects } from "./written.ts";

/** One object of one Bundle on one spoke. Manifests have their secret values masked. */
export interface HeldObject {
  id: string;
  /** `Missing` is in the manifests, and has not been written. */
  state: InventoryEntry["state"] | "Missing";
  /** What was last written. Absent if nothing was, or that is no longer known. */
  manifest?: JsonObject;
  images: string[];
  /** What the spoke is to have instead. */
  pending?: { manifest: JsonObject; images: string[] };
  drift?: string;
}

/** The objects that one Bundle has put on one spoke, and those that it is to put there. */
export interface Holding {
  objects: HeldObject[];
}

export async function readHolding(scope: Scope, { name, spoke: spokeName }: Subject): Promise<Holding> {
  const [bundle, [spoke]] = await Promise.all([findBundle(scope, name), findSpokes(scope, spokeName)]);
  if (!spoke) return { objects: [] };
  const delivery = await scope.store.delivery(bundle, spoke.name).read();
  const wanted = await readWanted(scope, bundle, spoke, delivery);
  const written = await readWritten(scope, spoke, delivery, wanted);

  const versions = (written?.objects ?? []).flatMap((each) => each.written?.object ?? []);
  const digests = secretDigestsOf(scope.isViewer ? [...versions, ...(wanted?.objects ?? [])] : []);
  const shown = (object: RenderedObject) => ({ manifest: digests.mask(masked(object)), images: imagesOf(object) });
  const unwritten = unwrittenObjects(wanted, written, delivery);
  const unwrittenById = byInventoryId(unwritten);

  const objects = (written?.objects ?? []).map(({ id, entry, written: version }): HeldObject => {
    const pending = unwrittenById.get(id);
    const drift = bundle.policy?.drift === "Ignore" ? undefined : entry.drift && describeDrift({ ...entry.drift, id });
    return {
      id,
      state: entry.state,
      images: [],
      ...(version && shown(version.object)),
      pending: pending && shown(pending),
      drift,
    };
  });
  const recorded = new Set(objects.map(({ id }) => unwrittenById.get(id)));
  const missing = unwritten
    .filter((object) => !recorded.has(object))
    .map((object): HeldObject => ({ id: object.id, state: "Missing", images: [], pending: shown(object) }));
  return { objects: [...objects, ...missing] };
}
