import type { JsonObject } from "../../json/json.ts";
import { withValue } from "../../json/pointer.ts";
import { hasStatus, type LiveObject, type Metadata } from "../../kubernetes/resources.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import type { RenderedObject } from "../../render/object.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { type Addition, findAdditions, placeDigest, possibleAdditions } from "../fields/additions.ts";
import { locate } from "../fields/field-sets.ts";
import { ourFields } from "../fields/managed-fields.ts";
import { mergedWith } from "../fields/merge.ts";
import { dryRunPatch, type Edit, rewrite } from "./rewrite.ts";

// An apply leaves the fields of other managers alone, so additions are taken off with a merge patch.

function dueForRemoval({ options }: Attempt, entry: InventoryEntry | undefined): (addition: Addition) => boolean {
  const { toRemove, old = [] } = entry?.additions ?? {};
  if (options.isForced || toRemove === "All") return () => true;
  return (addition) => toRemove === "New" && !old.includes(placeDigest(addition));
}

/** From metadata alone, so that an object without additions is not read. */
export function mayHaveAdditionsToRemove(
  attempt: Attempt,
  wanted: RenderedObject,
  live: Metadata | undefined,
  entry: InventoryEntry | undefined,
): boolean {
  return live !== undefined && possibleAdditions(wanted.ref, live).some(dueForRemoval(attempt, entry));
}

/**
 * Writes the object without the additions that are due, in one change. Returns undefined, having written nothing, if there
 * are none or the API server refuses the object without them. They are then still reported.
 */
export async function removeAdditions(
  edit: Edit,
  live: LiveObject,
  entry: InventoryEntry | undefined,
): Promise<LiveObject | undefined> {
  const due = findAdditions(live, edit.wanted, ourFields(live.metadata)).filter(dueForRemoval(edit.attempt, entry));
  if (due.length === 0) return undefined;
  // Each is located afresh, because removing a list's item moves those after it.
  const without = due.reduce<JsonObject>((rest, { place }) => {
    const path = locate(rest, place);
    return path ? withValue(rest, path, undefined) : rest;
  }, live);
  const target = mergedWith(without as LiveObject, edit.body, () => true);
  try {
    await dryRunPatch(edit, live, target);
  } catch (error) {
    if (hasStatus(error, 422)) return undefined;
    throw error;
  }
  return rewrite(
    edit,
    live,
    target,
    due.map(({ path }) => path),
  );
}
