import type { ChangeCause } from "../../model/delivery.ts";

/** What a change has to respect, by its cause. Every change waits for a pause and for `maxConcurrency`. */
export interface CauseRules {
  /** It begins in a wave only when it has finished in the waves before. */
  isInWaveOrder: boolean;
  /**
   * When it stops beginning on other spokes. OverBudget: once it has failed on more than `maxFailures` allows.
   * ThreeInARow: once, besides that, the last three spokes that it began on have all failed.
   */
  halts: "OverBudget" | "ThreeInARow" | "Never";
  /** It waits for the Bundles in `dependsOn` and `after`. */
  waitsForDependencies: boolean;
  /** It goes before the other changes of its wave, and passes a closed window with manifests that the spoke has held. */
  isUrgent: boolean;
  /** Spokes share a budget and an order if they get the same revision, or else if they have the same cause. */
  groupedBy: "Revision" | "Cause";
}

// biome-ignore format: a table
export const CAUSES: Record<ChangeCause, CauseRules> = {
  Rollout:   { isInWaveOrder: true,  halts: "OverBudget",  waitsForDependencies: true,  isUrgent: false, groupedBy: "Revision" },
  CatchUp:   { isInWaveOrder: true,  halts: "OverBudget",  waitsForDependencies: true,  isUrgent: false, groupedBy: "Revision" },
  SpokeEdit: { isInWaveOrder: true,  halts: "OverBudget",  waitsForDependencies: true,  isUrgent: false, groupedBy: "Cause" },
  Rotation:  { isInWaveOrder: true,  halts: "OverBudget",  waitsForDependencies: true,  isUrgent: false, groupedBy: "Cause" },
  Join:      { isInWaveOrder: false, halts: "ThreeInARow", waitsForDependencies: true,  isUrgent: false, groupedBy: "Cause" },
  Rollback:  { isInWaveOrder: false, halts: "Never",       waitsForDependencies: false, isUrgent: true,  groupedBy: "Cause" },
  Recheck:   { isInWaveOrder: false, halts: "Never",       waitsForDependencies: true,  isUrgent: false, groupedBy: "Cause" },
};

/** Whether the change gives the spoke another revision, and does not take it back. */
export const isRevisionChange = (cause: ChangeCause): boolean => CAUSES[cause].groupedBy === "Revision";
