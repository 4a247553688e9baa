import { getField, isJsonObject, type Json, type JsonObject } from "../../shared/json/json.ts";
import { valueAt, withValue } from "../../shared/json/pointer.ts";
import { compact, parseInner } from "./draft.ts";
import type { Fields, Notes } from "./fields.ts";

// The patches and images that Argo CD and Flux both hand to Kustomize.

const hasListOrDirective = (value: Json): boolean =>
  Array.isArray(value) ||
  (isJsonObject(value) &&
    Object.entries(value).some(([key, child]) => key.startsWith("$") || hasListOrDirective(child)));

function targetOf(entry: Fields, patch: Json): JsonObject {
  if (!entry.has("target"))
    return compact({
      kind: getField(patch, "kind"),
      namespace: valueAt(patch, ["metadata", "namespace"]),
      name: valueAt(patch, ["metadata", "name"]),
    });
  const target = entry.child("target");
  target.skip("version");
  return compact(
    Object.fromEntries(["group", "kind", "namespace", "name"].map((field) => [field, target.text(field)])),
  );
}

function patchFrom(entry: Fields, notes: Notes): JsonObject[] {
  const patch = parseInner(entry.text("patch") ?? "", `${entry.path}.patch`, notes);
  if (patch === undefined) return [];
  const target = targetOf(entry, patch);
  const isSelecting =
    entry.unread().length > 0 || Object.values(target).some((text) => /[*|+?()[\]^$]/.test(String(text)));
  if (isSelecting) {
    notes.gaps.add(
      `${entry.path} is left out, since it selects by a pattern or a label. Write a patch for each object.`,
    );
    return [];
  }
  if (!isJsonObject(patch)) return [{ target, jsonPatch: patch }];
  if (patch.$patch === "delete") return [{ target, delete: true }];
  const identity = [["apiVersion"], ["kind"], ["metadata", "name"], ["metadata", "namespace"]];
  const mergePatch = compact(identity.reduce((rest, path) => withValue(rest, path, undefined), patch));
  if (!hasListOrDirective(mergePatch)) return [{ target, mergePatch }];
  notes.gaps.add(
    `${entry.path} is left out, since it merges lists by their keys. Write it as a jsonPatch, with [name=x] in its paths.`,
  );
  return [];
}

export const patchesIn = (fields: Fields, notes: Notes): JsonObject[] =>
  fields.children("patches").flatMap((entry) => patchFrom(entry, notes));

/** Flux's form. */
export const imagesIn = (fields: Fields): JsonObject[] =>
  fields
    .children("images")
    .map((image) =>
      compact(Object.fromEntries(["name", "newName", "newTag", "digest"].map((field) => [field, image.text(field)]))),
    );

/** Argo CD's form: `[OLD=]NEW[:TAG][@DIGEST]`. */
export function imageFrom(text: string): JsonObject {
  const [, old, name = "", newTag, digest] = /^(?:([^=]+)=)?(.*?)(?::([^:/@]+))?(?:@(.+))?$/.exec(text) ?? [];
  return compact({ name: old ?? name, newName: old && old !== name ? name : undefined, newTag, digest });
}
