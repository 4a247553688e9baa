import type { Decision } from "../rollout/decide.ts";
import type { Snapshot } from "../rollout/snapshot.ts";
import { type ShownDelivery, type ShownSpoke, summarizeLeaving, summarizeSelected } from "./spoke-summary.ts";

/** A decision, with the words for each of its spokes. */
export interface Shown {
  snapshot: Snapshot;
  decision: Decision;
  selected: ShownSpoke[];
  leaving: ShownDelivery[];
  /** Both of those. */
  everyone: ShownDelivery[];
}

export function show(snapshot: Snapshot, decision: Decision): Shown {
  const { name } = snapshot.bundle;
  const selected = decision.selected.map((plan) => ({ ...plan, ...summarizeSelected(name, plan) }));
  const leaving = decision.leaving.map((plan) => ({ ...plan, ...summarizeLeaving(name, plan) }));
  return { snapshot, decision, selected, leaving, everyone: [...selected, ...leaving] };
}
