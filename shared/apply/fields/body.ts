import { HOOK_RUN_ANNOTATION, type HubName } from "../../api/names.ts";
import { isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { expand, valueAt, withValue } from "../../json/pointer.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { apiGroup, type ObjectRef } from "../../manifest/identity.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { withMarks } from "../../model/marks.ts";
import type { RenderedObject } from "../../render/renderer.ts";
import { withGeneratedNames } from "./generated-names.ts";
import { withIgnoredFieldsLeft } from "./ignored-fields.ts";
import { restartsOnChange, withRestartToken } from "./restart-token.ts";
import { withVersionLeft } from "./versions.ts";

export const dependsOnLiveObject = (wanted: RenderedObject): boolean =>
  wanted.ignoredPaths.length > 0 || wanted.generatedNames.length > 0 || restartsOnChange(wanted);

function droppingNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(droppingNulls);
  return isJsonObject(value) ? withoutNulls(value) : value;
}

/** As `kubectl apply` does. A server-side apply would refuse a null, or store it as "" or 0. */
export function withoutNulls(object: JsonObject): JsonObject {
  const entries = Object.entries(object).filter(([, value]) => value !== null);
  return Object.fromEntries(entries.map(([key, value]) => [key, droppingNulls(value)]));
}

const POD_SPECS = [["spec"], ["spec", "template", "spec"], ["spec", "jobTemplate", "spec", "template", "spec"]];

/** The API server copies `serviceAccount` to `serviceAccountName` only if that is empty, so an edit would be lost. */
function withAccountName(manifest: JsonObject): JsonObject {
  if (apiGroup(String(manifest.apiVersion)).includes(".")) return manifest;
  return POD_SPECS.reduce((result, path) => {
    const [deprecated, name] = ["serviceAccount", "serviceAccountName"].map((key) => valueAt(result, [...path, key]));
    return deprecated && !name ? withValue(result, [...path, "serviceAccountName"], deprecated) : result;
  }, manifest);
}

/** A chart's random field is ignored only once the object has it. A later version may add one. */
function withNewKeptFields(
  body: JsonObject,
  { manifest, keptPaths = [] }: RenderedObject,
  live: LiveObject,
): JsonObject {
  return keptPaths
    .filter((pointer) => expand(live, pointer).length === 0)
    .flatMap((pointer) => expand(manifest, pointer))
    .reduce((result, path) => withValue(result, path, valueAt(manifest, path)), body);
}

/** Keeps the annotation of a hook's last run, so that it does not count as a difference and cause a write. */
function withRunMarkLeft(body: JsonObject, live: LiveObject | undefined): JsonObject {
  const path = ["metadata", "annotations", HOOK_RUN_ANNOTATION];
  const mark = valueAt(live, path);
  return mark === undefined ? body : withValue(body, path, mark);
}

/** The body of an object's apply. `live` is needed only if the object exists and `dependsOnLiveObject`. */
export function applyBody(
  bundle: HubName,
  wanted: RenderedObject,
  address: ObjectRef,
  live: LiveObject | undefined,
  entry: InventoryEntry | undefined,
): JsonObject {
  const named = withGeneratedNames(wanted, live, entry?.basedOnFields);
  const left = live ? withNewKeptFields(withIgnoredFieldsLeft(named, live, wanted.ignoredPaths), wanted, live) : named;
  const restarted = restartsOnChange(wanted) ? withRestartToken(left, live, entry) : left;
  const sendable = withAccountName(withoutNulls(withVersionLeft(withRunMarkLeft(restarted, live), wanted, live)));
  return withMarks(withValue(sendable, ["metadata", "namespace"], address.namespace), bundle, wanted);
}

/**
 * Makes an apply fail with a 409 unless the object is still the version that was read. For an object that was absent
 * it sends version 1: the server ignores the version when it creates, and no existing object has that one.
 */
export function withPreconditions(
  body: JsonObject,
  live: { uid: string; resourceVersion: string } | undefined,
): JsonObject {
  const versioned = withValue(body, ["metadata", "resourceVersion"], live?.resourceVersion ?? "1");
  return live ? withValue(versioned, ["metadata", "uid"], live.uid) : versioned;
}
