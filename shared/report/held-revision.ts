import { type Backend, loadRenderable } from "../content/backend.ts";
import { previewRenderer } from "../content/previewing.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { appliedHash, type Delivery, inventoryRef } from "../model/delivery.ts";
import type { RevisionRef } from "../model/revision.ts";
import type { SpokeState } from "../model/spoke.ts";
import type { RenderedObject } from "../render/object.ts";
import { targetRevision } from "../rollout/releases/assignments.ts";
import { findRevision } from "../rollout/releases/revisions.ts";
import type { ShownDelivery } from "./spoke-summary.ts";

// What a spoke was given, as opposed to what it is to hold. A revision that changes nothing for a spoke is never
// written to it, so the hashes decide, and not the number that was last written.

export interface Held {
  revision: number;
  /** Absent if the revision is no longer kept, or cannot be rendered for the spoke any more. */
  objects?: RenderedObject[];
  /** False if the last write did not finish, or if the Spoke's values have changed since. */
  isExact: boolean;
}

function writtenRevision(delivery: Delivery | undefined): number | undefined {
  return delivery?.contents.state === "Removed" ? undefined : inventoryRef(delivery)?.revision;
}

export function heldRevision({ delivery, target, change }: ShownDelivery): number | undefined {
  const written = writtenRevision(delivery);
  const holdsTarget = written !== undefined && target && (!change || change.cause === "Recheck");
  return holdsTarget ? target.revision.number : written;
}

export async function renderHeld(
  backend: Backend,
  bundle: BundleState,
  revision: RevisionRef,
  spoke: SpokeState,
): Promise<Omit<Held, "isExact"> & { hash: string }> {
  const render = previewRenderer(backend.renders, await loadRenderable(backend.store, revision, bundle.followed?.key));
  const { objects, hash, error } = await render(spoke);
  return { revision: revision.number, objects: error ? undefined : objects, hash };
}

export async function readHeld(
  backend: Backend,
  bundle: BundleState,
  spoke: SpokeState,
  delivery: Delivery | undefined,
): Promise<Held | undefined> {
  const written = writtenRevision(delivery);
  if (written === undefined) return undefined;
  const load = async (revision: RevisionRef): Promise<Held> => {
    const { hash, ...held } = await renderHeld(backend, bundle, revision, spoke);
    return { ...held, isExact: hash === appliedHash(delivery) };
  };
  const target = targetRevision(bundle, spoke, delivery?.admitted);
  const asTarget = target && (await load(target));
  if (asTarget?.isExact || asTarget?.revision === written) return asTarget;
  const kept = findRevision(bundle, written);
  return kept ? load(kept) : { revision: written, isExact: false };
}
