import type { HubName } from "../../api/names.ts";
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "../../json/json.ts";
import type { Metadata } from "../../kubernetes/resources.ts";
import { apiGroup, groupKind } from "../../manifest/identity.ts";
import { MIB } from "../../manifest/limits.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { withMarks } from "../../model/marks.ts";
import type { RenderedObject } from "../../render/object.ts";
import { withoutNulls } from "./body.ts";
import { distinctPlaces, type Place, placesMissingFrom } from "./field-sets.ts";
import { isLeaf, ourFields, union } from "./managed-fields.ts";

/** For all the objects of one inventory, shared out evenly. */
const MAX_RECORDED_BYTES = 4 * MIB;

/** By its name alone, so a few groups under k8s.io are taken for built in once they are stable. */
export function mayBeCustom(apiVersion: string): boolean {
  const group = apiGroup(apiVersion);
  return group.includes(".") && (!group.endsWith(".k8s.io") || /(alpha|beta)\d+$/.test(apiVersion));
}

/** The server records no owner for an empty list whose items have keys. */
function emptyLists(object: JsonObject): JsonObject {
  const entries = Object.entries(object).flatMap(([key, value]) => {
    const within = isJsonObject(value) ? emptyLists(value) : {};
    return !isLeaf(within) || (Array.isArray(value) && value.length === 0) ? [[`f:${key}`, within]] : [];
  });
  return Object.fromEntries(entries);
}

/**
 * A copy of our fields, for the inventory. Once a CRD has lost a version, the next write by anyone wipes the
 * `managedFields` of each resource that was applied in it. And a Service keeps values that a hand edit leaves out,
 * while they leave our entry.
 */
export function fieldsToRecord(body: JsonObject, live: Metadata, objectCount: number): string | undefined {
  if (!mayBeCustom(String(body.apiVersion)) && body.kind !== "Service") return undefined;
  const text = stringifyJson(union(ourFields(live) ?? {}, emptyLists(body)));
  return text.length * objectCount <= MAX_RECORDED_BYTES ? text : undefined;
}

/**
 * The fields that leave with this write, or left with one that did not finish. They are recorded before it, because
 * afterwards nothing on the object tells a kept value from a default.
 */
export function droppedFields(
  bundle: HubName,
  { wanted, live, entry }: { wanted: RenderedObject; live: Metadata | undefined; entry: InventoryEntry | undefined },
): Place[] | undefined {
  // A server keeps nothing of these kinds, nor of any built-in kind's metadata.
  if (!live || ["ConfigMap", "Secret"].includes(groupKind(wanted.ref))) return undefined;
  const fields = union(ourFields(live) ?? {}, parseJson(entry?.appliedFields ?? "{}") as JsonObject);
  const leaving = placesMissingFrom(withMarks(withoutNulls(wanted.manifest), bundle, wanted), fields);
  const places = distinctPlaces([...(entry?.droppedFields ?? []), ...leaving]).filter(
    (place) => mayBeCustom(wanted.ref.apiVersion) || !place.includes("f:metadata"),
  );
  return places.length > 0 ? places : undefined;
}
