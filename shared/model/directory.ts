import * as z from "zod";
import { dependenciesOf } from "../api/bundle-policy.ts";
import type { BundleState } from "./bundle-state.ts";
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

/** The Bundles whose changes must requeue this one. */
export const watchedBy = ({ policy, watchedBundles }: BundleState): string[] => [
  ...dependenciesOf(policy),
  ...watchedBundles,
];
