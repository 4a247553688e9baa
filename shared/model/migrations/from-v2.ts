import * as z from "zod";
import { remotesFromV2 } from "./remotes-from-v2.ts";

// From version 2, which 76f0b70 wrote, to version 3. Each schema here names only the fields that the migration has
// to look into. The result is then checked in full.

const record = z.looseObject({});

/** For a format whose version 3 only allows more than version 2 did. */
export const unchanged = (stored: unknown): unknown => stored;

const bundleStateV2 = z.looseObject({
  history: z.array(z.looseObject({ cause: z.string(), rollback: record.optional() })),
});

/** Version 2 named who rolled back only in the revision's cause. */
const rolledBackBy = (cause: string): string =>
  /^Rollback to revision \d+ by (.*?)(, after .*)?$/s.exec(cause)?.[1] ?? "";

export function bundleStateFromV2(stored: unknown): unknown {
  const old = bundleStateV2.parse(stored);
  return {
    ...old,
    ...remotesFromV2(stored),
    history: old.history.map((revision) => ({
      ...revision,
      rollback: revision.rollback && { ...revision.rollback, by: rolledBackBy(revision.cause) },
    })),
    trimmedContents: [],
  };
}

const deliveryV2 = z.looseObject({
  admitted: z.looseObject({ hash: z.string() }).optional(),
  heldContents: z.array(z.string()).optional(),
  contents: z.looseObject({ state: z.string(), hash: z.string().optional() }),
});

/**
 * Version 2 listed only contents. The hash of a content without placeholders is also that of its manifests, so those
 * ids serve both lists.
 */
export function deliveryFromV2(stored: unknown): unknown {
  const old = deliveryV2.parse(stored);
  const { admitted, contents, heldContents = [] } = old;
  const isApplied = contents.state === "Applied";
  const current = isApplied && admitted ? [admitted.hash.slice(-8)] : [];
  return {
    ...old,
    completedContents: heldContents.length > 0 ? heldContents : current,
    heldHashes: [...(isApplied && contents.hash ? [contents.hash.slice(-16)] : []), ...heldContents],
  };
}
