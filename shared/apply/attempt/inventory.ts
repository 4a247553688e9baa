import { IGNORE_ANNOTATION, PRUNE_ANNOTATION } from "../../api/names.ts";
import { HOUR_MS } from "../../api/units.ts";
import type { Metadata } from "../../kubernetes/resources.ts";
import { type ObjectRef, objectId } from "../../manifest/identity.ts";
import type { InventoryEntry, InventorySummary } from "../../model/inventory.ts";
import type { KeepReason } from "../../model/reasons.ts";
import type { RenderedObject } from "../../render/object.ts";
import { basedOnFields } from "../fields/generated-names.ts";
import { fieldsDigest } from "../fields/managed-fields.ts";
import { versionOf } from "../fields/versions.ts";
import { isCreatedOnce, removesItself } from "./verdict.ts";

const SHOWN = 3;

export function newEntry(
  { apiVersion, kind, namespace, name }: ObjectRef,
  state: InventoryEntry["state"],
): InventoryEntry {
  return { apiVersion, kind, namespace, name, state };
}

/** The entry of an object that already matches its manifest. */
export function unchangedEntry(
  address: ObjectRef,
  wanted: RenderedObject,
  before: InventoryEntry | undefined,
): InventoryEntry {
  const { managedFieldsDigest, version, additions, drift, corrections } = before ?? {};
  return {
    ...newEntry(address, isCreatedOnce(wanted) ? "Ignored" : "Applied"),
    hash: wanted.isSecret || removesItself(wanted) ? wanted.hash : undefined,
    mayBeAbsent: isCreatedOnce(wanted) || removesItself(wanted) || undefined,
    basedOnFields: basedOnFields(wanted),
    appliedFields: before?.appliedFields,
    // The digest is not taken from the live object, because that would hide a hand edit from the audit.
    ...(before?.state === "Applied" &&
      !before.isPending && { managedFieldsDigest, version, additions, drift, corrections }),
  };
}

/** All that an entry's record of additions keeps through a write. */
export function oldAdditionsOf(entry: InventoryEntry | undefined): InventoryEntry["additions"] {
  const old = entry?.additions?.old;
  return old && { old };
}

export function writtenEntry(
  address: ObjectRef,
  wanted: RenderedObject,
  before: InventoryEntry | undefined,
  live: Metadata,
  nowMs: number,
): InventoryEntry {
  const written = {
    ...unchangedEntry(address, wanted, undefined),
    managedFieldsDigest: fieldsDigest(live),
    version: versionOf(live),
    additions: oldAdditionsOf(before),
  };
  if (!before?.isCorrectionDue || !before.drift) return written;
  const fields = before.drift.fields.join();
  const count = before.corrections?.fields === fields ? before.corrections.count + 1 : 1;
  return { ...written, corrections: { fields, count, nextMs: nextCorrectionMs(count, nowMs) } };
}

/** The first two corrections come at once. From then on the wait doubles, from an hour up to a day. */
function nextCorrectionMs(count: number, nowMs: number): number {
  return count < 2 ? 0 : nowMs + Math.min(HOUR_MS * 2 ** (count - 2), 24 * HOUR_MS);
}

export function sortedById(entries: Iterable<InventoryEntry>): InventoryEntry[] {
  const keyed = [...entries].map((entry) => ({ id: objectId(entry), entry }));
  return keyed.sort((a, b) => (a.id < b.id ? -1 : 1)).map(({ entry }) => entry);
}

function describeKeep(reason: KeepReason, kind: string): string {
  const texts: Record<KeepReason, string> = {
    PruneDisabled: "spec.prune is false",
    MarkedToKeep: `it has ${PRUNE_ANNOTATION}: "false", or another tool's annotation to that effect`,
    NeedsOptIn: `a ${kind} is deleted only with ${PRUNE_ANNOTATION}: "true"`,
    InUse: "objects that are wanted or kept depend on it",
  };
  return texts[reason];
}

export function describeDeferral(entry: InventoryEntry): string {
  return `${objectId(entry)} left the sources, and is not pruned while ${entry.deferredFor}: it may be moving there`;
}

function notesOn(entry: InventoryEntry): string[] {
  const { state, keepReason, kind } = entry;
  if (state === "Ignored") return [`${objectId(entry)} is left alone: it has ${IGNORE_ANNOTATION}`];
  if (state === "Deferred") return [describeDeferral(entry)];
  if (state === "NotServed")
    return [`${objectId(entry)} is left out: the cluster does not serve ${entry.apiVersion} ${kind}`];
  return keepReason ? [`${objectId(entry)} left the sources and is kept: ${describeKeep(keepReason, kind)}`] : [];
}

export function summarizeInventory(entries: InventoryEntry[]): InventorySummary {
  const drifts = entries.flatMap((entry) => (entry.drift ? [{ id: objectId(entry), ...entry.drift }] : []));
  const notes = entries.flatMap(notesOn);
  const more = notes.length > SHOWN ? [`${notes.length - SHOWN} more objects are ignored or kept`] : [];
  return {
    driftCount: drifts.length,
    firstDrifts: drifts.slice(0, SHOWN),
    notes: [...notes.slice(0, SHOWN), ...more],
    hasUnpruned: entries.some(({ keepReason }) => keepReason === "PruneDisabled"),
  };
}
