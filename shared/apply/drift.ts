import { FIELD_MANAGER, HASH_ANNOTATION } from "../api/names.ts";
import { type Path, valueAt } from "../json/pointer.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import type { Drift, InventoryEntry } from "../model/inventory.ts";
import type { RenderedObject } from "../render/object.ts";
import { oldAdditionsOf } from "./attempt/inventory.ts";
import type { FoundAddition } from "./fields/additions.ts";
import { dryRunChanges, shownPointers } from "./fields/differences.ts";
import { covers, fieldsDigest, managersAt, ourFields } from "./fields/managed-fields.ts";
import { hasOtherVersion } from "./fields/versions.ts";

/** Removed fields are left out, because the API server does not record who removed a field. */
function otherManagersAt(live: LiveObject, paths: Path[]): string[] {
  const managers = paths.filter((path) => valueAt(live, path) !== undefined).flatMap((path) => managersAt(live, path));
  return [...new Set(managers)].filter((manager) => manager !== FIELD_MANAGER).slice(0, 3);
}

export function recreatedDrift(live: LiveObject): Drift {
  const creators = (live.metadata.managedFields ?? []).filter(({ subresource }) => !subresource);
  return { kind: "Recreated", fields: [], managers: creators.slice(0, 1).map(({ manager }) => manager) };
}

/** Whether the object is as one of our earlier writes left it, given that it differs from its manifest. */
function hasGoneBack(live: LiveObject, entry: InventoryEntry, wanted: RenderedObject): boolean {
  const { metadata } = live;
  if (wanted.isSecret) {
    return entry.version ? hasOtherVersion(metadata, entry) : entry.managedFieldsDigest === fieldsDigest(metadata);
  }
  const path = ["metadata", "annotations", HASH_ANNOTATION];
  return valueAt(live, path) !== wanted.hash && covers(ourFields(metadata), live, path);
}

/** Only fields that our apply sets count: a webhook may put something new elsewhere on every request. */
export function editedDrift(
  live: LiveObject,
  dryRun: LiveObject,
  entry: InventoryEntry,
  wanted: RenderedObject,
): Drift | undefined {
  const ours = ourFields(dryRun.metadata);
  const isReverted = hasGoneBack(live, entry, wanted);
  // An earlier manifest may also have had fields that today's lacks.
  const isOurField = (path: Path): boolean =>
    covers(ours, dryRun, path) || (isReverted && covers(ourFields(live.metadata), live, path));
  const changed = (marks: "withMarks" | "withoutMarks"): Path[] =>
    dryRunChanges(dryRun, live, marks).filter(isOurField);
  if (changed("withMarks").length === 0) return undefined;
  const paths = changed(isReverted ? "withoutMarks" : "withMarks");
  return {
    kind: isReverted ? "Reverted" : "Edited",
    fields: shownPointers(dryRun, paths, wanted),
    managers: isReverted ? [] : otherManagersAt(live, paths),
  };
}

export function addedDrift(live: LiveObject, additions: FoundAddition[], wanted: RenderedObject): Drift | undefined {
  if (additions.length === 0) return undefined;
  const paths = additions.map(({ path }) => path);
  const managers = [...new Set(additions.map(({ manager }) => manager))].slice(0, 3);
  return { kind: "Added", fields: shownPointers(live, paths, wanted), managers };
}

/** An object has one drift. Additions are listed after what else has happened to it. */
export function combinedDrift(edited: Drift | undefined, added: Drift | undefined): Drift | undefined {
  if (!edited || !added) return edited ?? added;
  const managers = [...new Set([...edited.managers, ...added.managers])];
  return { kind: edited.kind, fields: [...new Set([...edited.fields, ...added.fields])], managers };
}

function adviceOn({ kind, name }: InventoryEntry, { fields, managers }: Drift, nextMs: number): string {
  const remedy =
    fields.length > 0
      ? `add to ignoreFields: {target: {kind: ${kind}, name: ${name}}, paths: ${JSON.stringify(fields)}}`
      : 'annotate its manifest with hashgate.dev/ignore: "true"';
  const culprit = managers.join(", ") || "Something";
  return `${culprit} keeps undoing the correction, so the next waits until ${new Date(nextMs).toISOString()}. To stop this, ${remedy}`;
}

/** `toRemove` is set if the correction is to remove additions too. */
export function driftedEntry(
  entry: InventoryEntry,
  drift: Drift,
  correction: { toRemove?: "New" } | undefined,
  nowMs: number,
): InventoryEntry {
  const { corrections } = entry;
  const withRemoval = (toRemove?: "New"): InventoryEntry["additions"] => {
    const isForced = entry.additions?.toRemove === "All";
    if (isForced || toRemove) return { ...entry.additions, toRemove: isForced ? "All" : toRemove };
    return oldAdditionsOf(entry);
  };
  const isBackingOff = correction && corrections?.fields === drift.fields.join() && nowMs < corrections.nextMs;
  if (isBackingOff) {
    const advice = adviceOn(entry, drift, corrections.nextMs);
    return { ...entry, isCorrectionDue: undefined, additions: withRemoval(), drift: { ...drift, advice } };
  }
  return { ...entry, drift, isCorrectionDue: correction && true, additions: withRemoval(correction?.toRemove) };
}

export function cleanEntry(entry: InventoryEntry): InventoryEntry {
  if (!entry.drift && !entry.isCorrectionDue && !entry.corrections) return entry;
  return { ...entry, drift: undefined, isCorrectionDue: undefined, corrections: undefined, additions: undefined };
}
