import * as z from "zod";
import type { HubName } from "../api/names.ts";
import { notifications } from "../api/notifications.ts";
import { setProblem } from "../api/sets.ts";
import { type DefinitionFiles, definitionFiles } from "../api/tools.ts";
import { stallSchema } from "./bundle-state.ts";
import type { Format } from "./format.ts";
import { EMPTY_OUTBOX, outboxSchema } from "./outbox.ts";
import { newEntriesSchema } from "./record.ts";
import { remoteStateSchema } from "./remotes.ts";
import { signatureSchema } from "./revision.ts";

/** Deletions that are too many to make without a person. An approval is for these names alone. */
const heldDeletionsSchema = z.object({ names: z.array(z.string()), approval: signatureSchema.optional() });

const setStateSchema = z.object({
  namespace: z.string(),
  name: z.string(),
  uid: z.string(),
  generation: z.int(),
  /** Taken before a planner writes to the hub, and cleared once it has made every write. If it has run out, some are missing. */
  writer: z.object({ id: z.string(), untilMs: z.number() }).optional(),
  /** Why the set's source could not be read. What it has made stays. */
  stall: stallSchema.optional(),
  /** The first few, and how many there are. */
  problems: z.array(setProblem),
  problemCount: z.int(),
  warnings: z.array(z.string()),
  heldDeletions: heldDeletionsSchema.optional(),
  newEntries: newEntriesSchema,
  receivers: notifications.optional(),
  outbox: outboxSchema,
});

/** What a BundleSet last wrote to one of its objects, or found there. */
const memberSchema = z.object({
  /** A hash of what its file defines. Absent while that is invalid. */
  defined: z.string().optional(),
  /** The commit that it was written at. */
  commit: z.string().optional(),
  /** `spec.paused` in its file. The hub's value stays until the file's changes. */
  isPausedInFile: z.boolean().optional(),
  /** A hash of the object as the hub returned it. Any other is somebody's edit. */
  onHub: z.string(),
  generation: z.int(),
});

const bundleSetStateSchema = setStateSchema.extend({
  remote: remoteStateSchema.optional(),
  /** What the members were last brought in line with. `filesHash` is of the copy of the definitions in the bucket. */
  applied: z.object({ commit: z.string(), generation: z.int(), filesHash: z.string() }).optional(),
  /** The last commit that changed a member. */
  changedCommit: z.string().optional(),
  /** By "Kind/name". */
  members: z.record(z.string(), memberSchema),
});

const spokeSetStateSchema = setStateSchema.extend({
  /** The names of its Spokes. The label on each is what makes it the set's. */
  spokes: z.array(z.string()),
});

export type SpokeSetState = z.infer<typeof spokeSetStateSchema>;
export type HeldDeletions = z.infer<typeof heldDeletionsSchema>;
export type SetState = z.infer<typeof setStateSchema>;
export type Member = z.infer<typeof memberSchema>;
export type BundleSetState = z.infer<typeof bundleSetStateSchema>;

export const BUNDLE_SET_FORMAT: Format<BundleSetState> = {
  name: "BundleSet state",
  schema: bundleSetStateSchema,
  migrations: [],
};

export const SPOKE_SET_FORMAT: Format<SpokeSetState> = {
  name: "SpokeSet state",
  schema: spokeSetStateSchema,
  migrations: [],
};

/** A copy, so that an edit on the hub is put back while the host is down. */
export const DEFINITIONS_FORMAT: Format<DefinitionFiles> = {
  name: "definitions of a BundleSet",
  schema: definitionFiles,
  migrations: [],
};

export function newSetState({ namespace, name }: HubName, uid: string): SetState {
  return { namespace, name, uid, generation: 0, problems: [], problemCount: 0, warnings: [], outbox: EMPTY_OUTBOX };
}

/** The names of a set's Bundles, each with the generation that the set last saw. */
export function memberBundles({ members }: BundleSetState): { name: string; generation: number }[] {
  return Object.entries(members)
    .flatMap(([id, { generation }]) =>
      id.startsWith("Bundle/") ? { name: id.slice("Bundle/".length), generation } : [],
    )
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}
