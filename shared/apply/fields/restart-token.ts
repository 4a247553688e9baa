import { RESTART_ON_CHANGE_ANNOTATION, RESTART_TOKEN_ANNOTATION } from "../../api/names.ts";
import type { JsonObject } from "../../json/json.ts";
import { valueAt, withValue } from "../../json/pointer.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { groupKind } from "../../manifest/identity.ts";
import { manifestAnnotation } from "../../manifest/objects.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import type { RenderedObject } from "../../render/object.ts";

const TOKEN = ["metadata", "annotations", RESTART_TOKEN_ANNOTATION];

/** A Job's pod template cannot change, and a CronJob's next pods read their configuration afresh. */
export function restartsOnChange({ ref, manifest }: RenderedObject): boolean {
  const hasPodTemplate =
    valueAt(manifest, ["spec", "template", "spec"]) !== undefined && groupKind(ref) !== "Job.batch";
  return hasPodTemplate && manifestAnnotation(manifest, RESTART_ON_CHANGE_ANNOTATION) === "true";
}

/** Sets the new restart token if one is due. Otherwise keeps the live token, so that the pods do not restart. */
export function withRestartToken(
  body: JsonObject,
  live: LiveObject | undefined,
  entry: InventoryEntry | undefined,
): JsonObject {
  const path = ["spec", "template", ...TOKEN];
  const token = entry?.restartToken ?? (live && valueAt(live, path));
  return token === undefined ? body : withValue(body, path, token);
}
