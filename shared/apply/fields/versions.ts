import { HASH_ANNOTATION, VERSION_ANNOTATION } from "../../api/names.ts";
import type { JsonObject } from "../../json/json.ts";
import { valueAt, withValue } from "../../json/pointer.ts";
import type { LiveObject, Metadata } from "../../kubernetes/resources.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { shortHash } from "../../model/sent.ts";
import type { RenderedObject } from "../../render/object.ts";
import { isOurs } from "./managed-fields.ts";

// A restore of a cluster's etcd brings back old values together with their old `managedFields`, so no field manager shows
// it. An annotation that changes with each manifest does.

const VERSION = ["metadata", "annotations", VERSION_ANNOTATION];

/**
 * Which of our writes the live object has, from its metadata alone. Annotations are the same on every spoke, which lets
 * spokes share an inventory. The time of our last apply stands in until a secret object is first given a number.
 */
export function versionOf({ annotations = {}, managedFields }: Metadata): string | undefined {
  const hash = annotations[HASH_ANNOTATION];
  return hash ? shortHash(hash) : (annotations[VERSION_ANNOTATION] ?? managedFields?.find(isOurs)?.time);
}

export function hasOtherVersion(live: Metadata, { version }: InventoryEntry): boolean {
  return version !== undefined && version !== versionOf(live);
}

/** For a comparison with the live object, in which its number is no difference. */
export function withVersionLeft(body: JsonObject, wanted: RenderedObject, live: LiveObject | undefined): JsonObject {
  const version = wanted.isSecret ? valueAt(live, VERSION) : undefined;
  return version === undefined ? body : withValue(body, VERSION, version);
}

const numberIn = (version: string | undefined): number => (/^\d{1,9}$/.test(version ?? "") ? Number(version) : 0);

/** For a write. A secret object keeps its number only if it is sent the manifest that it has already. */
export function withNextVersion(
  body: JsonObject,
  { wanted, live, entry }: { wanted: RenderedObject; live: Metadata | undefined; entry: InventoryEntry | undefined },
): JsonObject {
  if (!wanted.isSecret) return body;
  const [recorded, shown] = [numberIn(entry?.version), numberIn(live?.annotations?.[VERSION_ANNOTATION])];
  const isSame = entry?.hash === wanted.hash && recorded > 0 && recorded === shown;
  return withValue(body, VERSION, String(isSame ? recorded : Math.max(recorded, shown) + 1));
}
