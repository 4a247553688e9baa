import type { Backend } from "../content/backend.ts";
import type { BundleState } from "../model/bundle-state.ts";
import type { SpokeState } from "../model/spoke.ts";
import type { RenderedObject } from "../render/object.ts";
import type { Rendering } from "../render/renderer.ts";
import type { SpokeFacts } from "../render/values.ts";
import { asLastGiven, isUnknown, readWritten } from "./written.ts";
/** What a change to one spoke starts from. */
export interface Held {
  objects: RenderedObject[];
  /** The ids of objects that are in no revision any more, and stay only as long as `prune` is off. */
  unpruned: string[];
  /** How many objects are missing from `objects` because what was written to them is no longer known. */
  unknownCount: number;
}

/** `newest` saves rendering the same manifests again. Undefined if nothing has been written to the spoke. */
export type HeldReader = (spoke: SpokeFacts, newest: Rendering | undefined) => Promise<Held | undefined>;

export async function heldReader(backend: Backend, bundle: BundleState, spokes: SpokeState[]): Promise<HeldReader> {
  const deliveries = await backend.store.deliveries(bundle);
  const byName = new Map(spokes.map((spoke) => [spoke.name, spoke]));
  return async ({ name }, newest) => {
    const [spoke, manifests] = [byName.get(name), newest && { ...newest, revision: bundle.lastRevision }];
    const written = spoke && (await readWritten(backend, spoke, deliveries.get(name), manifests, "Shared"));
    if (!written) return undefined;
    return {
      objects: asLastGiven(written),
      unpruned: written.objects.filter(({ entry }) => entry.keepReason === "PruneDisabled").map(({ id }) => id),
      unknownCount: written.objects.filter(
        (each) => isUnknown(each) && (!written.lastSent || !written.isComplete || each.entry.sentIndex),
      ).length,
    };
  };
}
