/** One thing that a server dry run found on one spoke. Spokes that answer alike have the same message. */
export interface DryRunFinding {
  spoke: string;
  outcome: "Refused" | "Warning" | "NotTried";
  message: string;
}

/** How many spokes one call tries. They are all tried at once. */
export const SPOKES_PER_DRY_RUN = 50;
