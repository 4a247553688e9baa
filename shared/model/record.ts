import * as z from "zod";
import { RECORD_KINDS } from "../api/record.ts";
import { labelSelector } from "../api/selector.ts";
import { commitRefSchema } from "./commits.ts";
import type { Format } from "./format.ts";

/** Which spokes an entry concerns: one, with the labels that it had, or all that match some selectors and none of the others. */
const reachSchema = z.union([
  z.object({ spoke: z.string(), labels: z.record(z.string(), z.string()) }),
  z.object({ matching: z.array(labelSelector), except: z.array(labelSelector) }),
]);

const entrySchema = z.object({
  kind: z.enum(RECORD_KINDS),
  atMs: z.number(),
  message: z.string(),
  reach: reachSchema,
  /** Who ran the command, as AWS knows them. Absent for an edit on the hub, and for what hashgate did by itself. */
  by: z.string().optional(),
  reason: z.string().optional(),
  bundle: z.string().optional(),
  revision: z.int().optional(),
  wave: z.string().optional(),
  sourceRef: z.string().optional(),
  commits: z.array(commitRefSchema).optional(),
});

/** One thing that was done in a namespace. It outlives what it is about. */
export type RecordEntry = z.infer<typeof entrySchema>;
export type Reach = RecordEntry["reach"];

export const RECORD_ENTRY_FORMAT: Format<RecordEntry> = {
  name: "entry of the record",
  schema: entrySchema,
  migrations: [],
};

export const EVERY_SPOKE: Reach = { matching: [], except: [] };

/**
 * A field of each row whose changes are recorded. An entry is written in the same row as the change that it tells of, so
 * neither exists without the other. The store copies it to the record, and drops it with the row's next write.
 */
export const newEntriesSchema = z.array(entrySchema).optional();

export interface Recorded {
  newEntries?: RecordEntry[];
}

export function withEntries<Row extends Recorded>(row: Row, ...entries: RecordEntry[]): Row {
  return entries.length > 0 ? { ...row, newEntries: [...(row.newEntries ?? []), ...entries] } : row;
}
