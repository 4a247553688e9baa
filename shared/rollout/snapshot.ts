import type { Delivery } from "../model/delivery.ts";
import type { Holds } from "../model/holds.ts";
import type { SpokeState } from "../model/spoke.ts";
import type { BundleContext } from "./context.ts";
import type { HaltedChange } from "./pacing.ts";
import { bundlePause } from "./pauses.ts";
import type { SpokeProgress } from "./spoke-progress.ts";

/** All that the table says about one Bundle at one time. Every decision about the Bundle is a function of this. */
export interface Snapshot extends BundleContext {
  holds: Holds;
  /** Every Spoke of the namespace, selected or not. */
  spokes: SpokeState[];
  /** By the Spoke's name. */
  deliveries: Map<string, Delivery>;
  /** The spokes that the Bundle selects, sorted by name. */
  selected: SpokeProgress[];
  haltedChanges: HaltedChange[];
  /** The spokes whose objects are to be deleted. */
  leaving: SpokeProgress[];
  /** Deliveries to spokes that left the selector and keep their objects, which are yet to be marked as orphaned. */
  toOrphan: Delivery[];
  /** Deliveries of a deleted Spoke or Bundle, whose rows are yet to be deleted. */
  toForget: Delivery[];
  dependencyCycle?: string[];
  /** How many spokes wait for Helm or Kustomize. Until there are none, nothing is decided. */
  unrendered: number;
  /** An object that the spokes' revisions need, and that the bucket lacks. */
  missingKey?: string;
}

/** No wave moves while the whole Bundle is paused, is in a dependency cycle, or is being rendered. */
export function isStanding({ bundle, holds, dependencyCycle, unrendered, nowMs }: Snapshot): boolean {
  return bundlePause(bundle, holds, nowMs) !== undefined || dependencyCycle !== undefined || unrendered > 0;
}
