import { FIELD_MANAGER } from "../api/names.ts";
import { type Path, valueAt } from "../json/pointer.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import type { Drift, InventoryEntry } from "../model/inventory.ts";
import type { RenderedObject } from "../render/object.ts";
import { dryRunChanges, shownPointers } from "./fields/differences.ts";
import { covers, managersAt, ourFields } from "./fields/managed-fields.ts";

/** Removed fields are left out, because the API server does not record who removed a field. */
function otherManagersAt(live: LiveObject, paths: Path[]): string[] {
  const managers = paths.filter((path) => valueAt(live, path) !== undefined).flatMap((path) => managersAt(live, path));
  return [...new Set(managers)].filter((manager) => manager !== FIELD_MANAGER).slice(0, 3);
}

export function recreatedDrift(live: LiveObject): Drift {
  const creators = (live.metadata.managedFields ?? []).filter(({ subresource }) => !subresource);
  return { kind: "Recreated", fields: [], managers: creators.slice(0, 1).map(({ manager }) => manager) };
}

/** Only fields that our apply sets count: a webhook may put something new elsewhere on every request. */
export function editedDrift(live: LiveObject, dryRun: LiveObject, wanted: RenderedObject): Drift | undefined {
  const ours = ourFields(dryRun.metadata);
  const paths = dryRunChanges(dryRun, live, "withMarks").filter((path) => covers(ours, dryRun, path));
  if (paths.length === 0) return undefined;
  return { kind: "Edited", fields: shownPointers(dryRun, paths, wanted), managers: otherManagersAt(live, paths) };
}

function adviceOn({ kind, name }: InventoryEntry, { fields, managers }: Drift, nextMs: number): string {
  const remedy =
    fields.length > 0
      ? `add to ignoreFields: {target: {kind: ${kind}, name: ${name}}, paths: ${JSON.stringify(fields)}}`
      : 'annotate its manifest with hashgate.dev/ignore: "true"';
  const culprit = managers.join(", ") || "Something";
  return `${culprit} keeps undoing the correction, so the next waits until ${new Date(nextMs).toISOString()}. To stop this, ${remedy}`;
}

export function driftedEntry(
  entry: InventoryEntry,
  drift: Drift,
  isCorrecting: boolean,
  nowMs: number,
): InventoryEntry {
  const { corrections } = entry;
  const isBackingOff = isCorrecting && corrections?.fields === drift.fields.join() && nowMs < corrections.nextMs;
  if (!isBackingOff) return { ...entry, drift, isCorrectionDue: isCorrecting || undefined };
  return {
    ...entry,
    isCorrectionDue: undefined,
    drift: { ...drift, advice: adviceOn(entry, drift, corrections.nextMs) },
  };
}

export function cleanEntry(entry: InventoryEntry): InventoryEntry {
  if (!entry.drift && !entry.isCorrectionDue && !entry.corrections) return entry;
  return { ...entry, drift: undefined, isCorrectionDue: undefined, corrections: undefined };
}
