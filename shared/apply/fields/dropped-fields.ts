import type { HubName } from "../../api/names.ts";
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "../../json/json.ts";
import type { Metadata } from "../../kubernetes/resources.ts";
import { groupKind, mayBeCustom } from "../../manifest/identity.ts";
import { MIB } from "../../manifest/limits.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { withMarks } from "../../model/marks.ts";
import type { RenderedObject } from "../../render/object.ts";
import { withoutNulls } from "./body.ts";
import { distinctPlaces, type Place, placesMissingFrom } from "./field-sets.ts";
import { isLeaf, ourFields, union } from "./managed-fields.ts";
import { withNextVersion } from "./versions.ts";

/** The limit for one inventory, divided evenly among its objects. */
const MAX_RECORDED_BYTES = 4 * MIB;

/** The server records no owner for an empty list whose items have keys. */
function emptyLists(object: JsonObject): JsonObject {
  const entries = Object.entries(object).flatMap(([key, value]) => {
    const within = isJsonObject(value) ? emptyLists(value) : {};
    return !isLeaf(within) || (Array.isArray(value) && value.length === 0) ? [[`f:${key}`, within]] : [];
  });
  return Object.fromEntries(entries);
}

/**
 * Our managed fields, to be copied into the inventory where `managedFields` cannot be relied on. When a CRD drops a
 * version, the next write wipes the `managedFields` of resources that were applied at that version. And when a manual
 * edit omits a Service's field, the value stays but leaves our entry.
 */
export function fieldsToRecord(body: JsonObject, live: Metadata, objectCount: number): string | undefined {
  if (!mayBeCustom(String(body.apiVersion)) && body.kind !== "Service") return undefined;
  const text = stringifyJson(union(ourFields(live) ?? {}, emptyLists(body)));
  return text.length * objectCount <= MAX_RECORDED_BYTES ? text : undefined;
}

/**
 * The fields that this write removes, or that an unfinished write removed. They are recorded before the write, because
 * afterwards a value that the API server kept looks the same as a default.
 */
export function droppedFields(
  bundle: HubName,
  { wanted, live, entry }: { wanted: RenderedObject; live: Metadata | undefined; entry: InventoryEntry | undefined },
): Place[] | undefined {
  // The API server never keeps a removed field of these kinds, or of any built-in kind's metadata.
  if (!live || ["ConfigMap", "Secret"].includes(groupKind(wanted.ref))) return undefined;
  const fields = union(ourFields(live) ?? {}, parseJson(entry?.appliedFields ?? "{}") as JsonObject);
  const body = withNextVersion(withMarks(withoutNulls(wanted.manifest), bundle, wanted), { wanted, live, entry });
  const leaving = placesMissingFrom(body, fields);
  const places = distinctPlaces([...(entry?.droppedFields ?? []), ...leaving]).filter(
    (place) => mayBeCustom(wanted.ref.apiVersion) || !place.includes("f:metadata"),
  );
  return places.length > 0 ? places : undefined;
}
