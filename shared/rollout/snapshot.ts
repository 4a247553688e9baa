import type { BundleState } from "../model/bundle-state.ts";
import type { Delivery } from "../model/delivery.ts";
import type { Holds } from "../model/holds.ts";
import type { RevisionRef } from "../model/revision.ts";
import type { SpokeState } from "../model/spoke.ts";

/** One Bundle's row, and the rows of its deliveries by the Spoke's name. */
export interface BundleRows {
  bundle: BundleState;
  deliveries: Map<string, Delivery>;
  /** The other Bundles of its namespace that it depends on or shares an object with, or the other way round. */
  siblings: BundleState[];
}

/** All that the table says about one Bundle at one time. */
export interface Rows extends BundleRows {
  holds: Holds;
  /** Every Spoke of the namespace, selected or not, sorted by name. */
  spokes: SpokeState[];
  /** Those of the Bundles in `dependsOn` and `after` that exist and can be read. */
  dependencies: BundleRows[];
}

/** The hash of the manifests that each revision gives each spoke. */
export interface RenderedHashes {
  /** With the Bundle's followed values, unless others are named. If it is not known, a hash that no manifests have. */
  hashFor(revision: RevisionRef, spoke: SpokeState, followedKey?: string): string;
  /** How many spokes wait for Helm or Kustomize. Until there are none, nothing is decided. */
  unrendered: number;
  /** An object that the spokes' revisions need, and that the bucket lacks. */
  missingKey?: string;
}

/** Every decision about a Bundle is a function of this: rows, hashes and the time. */
export interface Snapshot extends Rows {
  hashes: RenderedHashes;
  dependencies: (BundleRows & { hashes: RenderedHashes })[];
  nowMs: number;
}
