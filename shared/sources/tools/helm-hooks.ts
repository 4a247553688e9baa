import { WITH_HOOKS_ANNOTATION } from "../../api/names.ts";
import { isJsonObject, type JsonObject } from "../../json/json.ts";
import { differingPaths, valueAt, withValue } from "../../json/pointer.ts";
import { manifestAnnotation } from "../../manifest/objects.ts";
import type { Made } from "./helm-secrets.ts";

// Under Helm a hook may have the name of an ordinary object, or of a hook for another event, since they exist at
// different times. A delivery has each object once, so they are merged here.

const ANNOTATIONS = ["metadata", "annotations"];
const HOOK = "helm.sh/hook";

const eventsOf = ({ manifest }: Made): string => String(manifestAnnotation(manifest, HOOK) ?? "");

function identityOf({ manifest }: Made): string {
  const [namespace, name] = ["namespace", "name"].map((field) => valueAt(manifest, ["metadata", field]) ?? "");
  return JSON.stringify([manifest.apiVersion, manifest.kind, namespace, name]);
}

const annotated = (object: Made, key: string, value: string): Made => ({
  ...object,
  manifest: withValue(object.manifest, [...ANNOTATIONS, key], value),
});

export function withoutEarlyMark(manifest: JsonObject): JsonObject {
  const annotations = valueAt(manifest, ANNOTATIONS);
  if (!isJsonObject(annotations) || !Object.hasOwn(annotations, WITH_HOOKS_ANNOTATION)) return manifest;
  const isOnlyOne = Object.keys(annotations).length === 1;
  return withValue(manifest, isOnlyOne ? ANNOTATIONS : [...ANNOTATIONS, WITH_HOOKS_ANNOTATION], undefined);
}

function merged(twins: Made[], leftOut: string[]): Made[] {
  const [hooks, ordinary] = [twins.filter(eventsOf), twins.filter((each) => !eventsOf(each))];
  const [first] = hooks;
  if (!first || twins.length === 1) return twins;
  if (ordinary.length > 0) {
    // The hook is there so that the other hooks find the object. The object itself is written that early instead.
    const early = hooks.find((hook) => /pre-(install|upgrade)/i.test(eventsOf(hook)));
    const weight = String(early && (manifestAnnotation(early.manifest, "helm.sh/hook-weight") ?? 0));
    return early ? ordinary.map((object) => annotated(object, WITH_HOOKS_ANNOTATION, weight)) : ordinary;
  }
  const bare = ({ manifest }: Made): JsonObject => withValue(manifest, ANNOTATIONS, undefined);
  if (hooks.every((hook) => differingPaths(bare(hook), bare(first)).length === 0))
    return [annotated(first, HOOK, [...new Set(hooks.map(eventsOf))].join())];
  const ofDeliveries = hooks.filter((hook) => /install|upgrade/i.test(eventsOf(hook)));
  const kept = ofDeliveries.length > 0 ? ofDeliveries : [first];
  leftOut.push(...hooks.filter((hook) => !kept.includes(hook)).map(({ origin }) => origin));
  return kept;
}

/** Adds to `leftOut` the templates of delete hooks that have another hook's name, and differ from it. */
export function withoutHookTwins(objects: Made[], leftOut: string[]): Made[] {
  return [...Map.groupBy(objects, identityOf).values()].flatMap((twins) => merged(twins, leftOut));
}
