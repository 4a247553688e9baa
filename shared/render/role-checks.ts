import type { BundleSpec } from "../api/bundle.ts";
import { stringifyJson } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import type { SourceObject } from "../manifest/parse.ts";
import { type ForeignAnnotations, readDeleteRole, readRole } from "../manifest/roles.ts";

/** Rejects invalid phase and hook annotations, and returns a warning for each hook that will never run. */
export function checkRoles(
  objects: Pick<SourceObject, "manifest" | "origin">[],
  foreign: ForeignAnnotations,
): string[] {
  return objects.flatMap(({ manifest, origin }) => {
    // An annotation with a placeholder can be checked only when a spoke is rendered.
    if (stringifyJson(valueAt(manifest, ["metadata", "annotations"]) ?? null).includes("${hashgate:")) return [];
    const role = readRole(manifest, foreign, origin);
    if (role.kind !== "LeftOut" || readDeleteRole(manifest, foreign, origin)) return [];
    const name = `${manifest.kind} ${valueAt(manifest, ["metadata", "name"])}`;
    return [`${origin}: ${name} is left out: its ${role.annotation} names no moment that a delivery has.`];
  });
}

/** The Namespace that `spec.createNamespace` adds, unless the sources have it. */
export function createdNamespace(
  { createNamespace, defaultNamespace: name }: Pick<BundleSpec, "createNamespace" | "defaultNamespace">,
  sources: SourceObject[],
): SourceObject[] {
  const isGiven = sources.some(
    ({ manifest }) => manifest.kind === "Namespace" && valueAt(manifest, ["metadata", "name"]) === name,
  );
  const manifest = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
  return createNamespace && !isGiven ? [{ manifest, origin: "spec.createNamespace", isSecret: false }] : [];
}
