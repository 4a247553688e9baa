import * as z from "zod";
import { hashJson } from "../../json/hash.ts";
import { isJsonObject, type Json } from "../../json/json.ts";
import { pointerSegments, valueAt } from "../../json/pointer.ts";
import { assignmentFromV2, assignmentV2 } from "./releases-from-v2.ts";

// From version 2, which 76f0b70 wrote, to version 3. Each schema here names only the fields that the migration has
// to look into. The result is then checked in full.

const record = z.looseObject({});

/** For a format whose version 3 only allows more than version 2 did. */
export const unchanged = (stored: unknown): unknown => stored;

const deliveryV2 = z.looseObject({
  admitted: assignmentV2.optional(),
  lastError: z.looseObject({ kind: z.string(), message: z.string(), conflict: record.optional() }).optional(),
  heldContents: z.array(z.string()).optional(),
  contents: z.looseObject({ state: z.string(), hash: z.string().optional(), inventory: record.optional() }),
  change: z.looseObject({ cause: z.string() }).optional(),
  health: record.optional(),
  failedJobs: z.array(z.string()),
});

/** Health was off by default. A change that finished without it must not begin to wait for it, and then fail. */
function healthFromV2({ health, change, contents }: z.infer<typeof deliveryV2>): object | undefined {
  const hasFinished = contents.state === "Applied" && (!change || change.cause === "Recheck");
  if (health || !hasFinished) return health;
  return { state: "Unchecked", message: "", hash: contents.hash, checksHash: hashJson([]), sinceMs: 0, checkedMs: 0 };
}

/** Version 2 knew what was written only for a complete delivery, and only while the Spoke's values stayed the same. */
function sentFromV2({ admitted, contents, followedKey }: z.infer<typeof deliveryV2>): object[] {
  if (!admitted || !contents.hash) return [];
  const { number, key, hash, sizeBytes } = admitted;
  const revision = { number, key, hash, sizeBytes };
  const isWritten = contents.state === "Applied" && contents.inventory?.revision === number;
  return isWritten
    ? [{ revision, followedKey, spokeHash: "", hash: contents.hash.slice(-16), outcome: "Complete" }]
    : [];
}

/**
 * Version 2 listed only contents. The hash of a content without placeholders is also that of its manifests, so those
 * ids serve both lists.
 */
export function deliveryFromV2(stored: unknown): unknown {
  const old = deliveryV2.parse(stored);
  const { admitted, contents, lastError, heldContents = [] } = old;
  const isApplied = contents.state === "Applied";
  const current = isApplied && admitted ? [admitted.hash.slice(-8)] : [];
  return {
    ...old,
    admitted: admitted && assignmentFromV2(admitted),
    contents: { ...contents, inventory: contents.inventory && { ...contents.inventory, sent: sentFromV2(old) } },
    lastError: lastError && {
      ...lastError,
      // The command is now added when the error is shown, with its revision.
      message:
        lastError.kind === "Waiting" ? lastError.message.replace(/, and waits for `[^`]*`$/, "") : lastError.message,
      conflict: lastError.conflict && { ...lastError.conflict, planId: lastError.conflict.planHash },
    },
    health: healthFromV2(old),
    jobOutcomes: Object.fromEntries(old.failedJobs.map((run) => [run, "Failed"])),
    completedContents: heldContents.length > 0 ? heldContents : current,
    heldHashes: [...(isApplied && contents.hash ? [contents.hash.slice(-16)] : []), ...heldContents],
  };
}

const roundV2 = z.looseObject({ items: z.array(record) });

/** Admissions are left out, since they do not say to which promotion. The next reconcile hands them out again. */
export function roundFromV2(stored: unknown): unknown {
  const old = roundV2.parse(stored);
  const items = old.items
    .filter(({ admitInWave }) => admitInWave === undefined)
    .map((item) => ({ ...item, cause: item.cause ?? "Recheck", passesWindows: item.passesWindows ?? false, hash: "" }));
  return { ...old, planId: old.planHash, items };
}

const objectV2 = z.looseObject({ manifest: z.custom<Json>(), secretPaths: z.array(z.string()).optional() });
const contentV2 = z.looseObject({ objects: z.array(objectV2), hasRoles: z.boolean().optional() });

/** A revision that version 1 made has no roles, and has the maps with secret keys only among its `secretPaths`. */
export function contentFromV2(stored: unknown): unknown {
  const old = contentV2.parse(stored);
  if (old.hasRoles) return old;
  const objects = old.objects.map((object) => {
    const maps = object.secretPaths?.filter((path) => isJsonObject(valueAt(object.manifest, pointerSegments(path))));
    return maps?.length ? { ...object, secretKeyPaths: maps } : object;
  });
  return { ...old, objects, hasRoles: false };
}
