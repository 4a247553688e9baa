import type { Lookup } from "../api/tools.ts";
import type { JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";

export const lookupId = ({ apiVersion, kind, namespace = "", name = "" }: Lookup): string =>
  JSON.stringify([apiVersion, kind, namespace, name]);

/** Whether the lookup would find the object. One that names no namespace is taken to be in `defaultNamespace`, or in none. */
export function finds(lookup: Lookup, manifest: JsonObject, defaultNamespace: string): boolean {
  const name = valueAt(manifest, ["metadata", "name"]);
  const namespace = valueAt(manifest, ["metadata", "namespace"]) || defaultNamespace;
  return (
    manifest.apiVersion === lookup.apiVersion &&
    manifest.kind === lookup.kind &&
    (lookup.name ?? name) === name &&
    (lookup.namespace ?? namespace) === namespace
  );
}
