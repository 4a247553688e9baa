import * as z from "zod";
import { type BundleState, newBundleState } from "./bundle-state.ts";
import type { Format } from "./format.ts";

const entrySchema = z.object({
  /** A copy of the Bundle's outline is out of date if it is from a row with a lower `version`. */
  version: z.int(),
  /** The Bundles that depend on this one or watch it, or once did. */
  watchers: z.array(z.string()),
});

/** A Bundle's row in its namespace's directory. It is written before the change that it announces. */
export type DirectoryEntry = z.infer<typeof entrySchema>;

export const DIRECTORY_FORMAT: Format<DirectoryEntry> = {
  name: "directory entry",
  schema: entrySchema,
  migrations: [],
};

export const EMPTY_ENTRY: DirectoryEntry = { version: 0, watchers: [] };

/** What a Bundle reads from the hub, and what it wants on spokes. Every other field is as in a new Bundle. */
export function outlineOf(bundle: BundleState): BundleState {
  const { lifecycle, uid, generation, inputVersions, remotes, followed, policy, drops } = bundle;
  const { stall, withheld, comeback } = bundle;
  const { lastRevision, lastSerial, history, stable, released, promotions, rollbacks } = bundle;
  return {
    ...newBundleState(bundle),
    ...{ lifecycle, uid, generation, inputVersions, remotes, followed, policy, drops },
    ...{ stall, withheld, comeback },
    ...{ lastRevision, lastSerial, history: history.slice(0, 1), stable, released, promotions, rollbacks },
  };
}

/** The Bundles whose changes must requeue this one. */
export const watchedBy = ({ policy, watchedBundles }: BundleState): string[] => [
  ...(policy?.dependsOn ?? []),
  ...watchedBundles,
];
