import * as z from "zod";
import { revisionRefSchema } from "./revision.ts";

/** One set of manifests that a worker sent to a spoke, with all that it takes to render them again. */
export const sentSchema = z.object({
  revision: revisionRefSchema,
  followedKey: z.string().optional(),
  /** The hash of the Spoke's labels and values at the time. The bucket keeps those that a Spoke no longer has. */
  spokeHash: z.string(),
  /** The end of the manifests' hash. */
  hash: z.string(),
  /**
   * Complete: every object was written.
   * Partial: the inventory says which objects were.
   * Unknown: so does it, but its pending objects may have been written too, because a write got no response.
   */
  outcome: z.enum(["Complete", "Partial", "Unknown"]),
});

export type Sent = z.infer<typeof sentSchema>;

/** As an inventory entry's `sentIndex`: the manifests that the object was written from are no longer known. */
export const NOT_KNOWN = -1;

export const shortHash = (hash: string): string => hash.slice(-16);
