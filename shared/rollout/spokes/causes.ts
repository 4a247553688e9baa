import type { ChangeCause } from "../../model/delivery.ts";

/** What a change has to respect, by its cause. Every change waits for a pause, a dependency and `maxConcurrency`. */
export interface CauseRules {
  /** It begins in a wave only when it has finished in the waves before. */
  isInWaveOrder: boolean;
  /** Once it has failed on more spokes than `maxFailures` allows, it begins on no other. */
  hasBudget: boolean;
  /** It goes before the other changes of its wave, and passes a closed window with manifests that the spoke has held. */
  isUrgent: boolean;
  /** Spokes share a budget and an order if they get the same revision, or else if they have the same cause. */
  groupedBy: "Revision" | "Cause";
}

export const CAUSES: Record<ChangeCause, CauseRules> = {
  Rollout: { isInWaveOrder: true, hasBudget: true, isUrgent: false, groupedBy: "Revision" },
  CatchUp: { isInWaveOrder: true, hasBudget: true, isUrgent: false, groupedBy: "Revision" },
  SpokeEdit: { isInWaveOrder: true, hasBudget: true, isUrgent: false, groupedBy: "Cause" },
  Rotation: { isInWaveOrder: true, hasBudget: true, isUrgent: false, groupedBy: "Cause" },
  Join: { isInWaveOrder: false, hasBudget: true, isUrgent: false, groupedBy: "Cause" },
  Rollback: { isInWaveOrder: false, hasBudget: false, isUrgent: true, groupedBy: "Cause" },
  Recheck: { isInWaveOrder: false, hasBudget: false, isUrgent: false, groupedBy: "Cause" },
};

/** Whether the change gives the spoke another revision, and does not take it back. */
export const isRevisionChange = (cause: ChangeCause): boolean => CAUSES[cause].groupedBy === "Revision";
