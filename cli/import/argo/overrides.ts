import { canonicalJson } from "../../../shared/json/hash.ts";
import { getField, isJsonObject, type Json, type JsonObject } from "../../../shared/json/json.ts";
import { valueAt } from "../../../shared/json/pointer.ts";
import { asName, compact } from "../draft.ts";
import type { Notes } from "../fields.ts";

export const isSame = (a: Json | undefined, b: Json | undefined): boolean =>
  canonicalJson(a ?? null) === canonicalJson(b ?? null);

const sourcesOf = ({ sources }: JsonObject): JsonObject[] =>
  Array.isArray(sources) ? sources.filter(isJsonObject) : [];

/** What `other` has that `base` has not. */
function changesFrom(base: Json | undefined, other: Json | undefined): Json | undefined {
  if (isSame(base, other)) return undefined;
  if (!isJsonObject(base) || !isJsonObject(other)) return other;
  return compact(
    Object.fromEntries(Object.entries(other).map(([key, value]) => [key, changesFrom(getField(base, key), value)])),
  );
}

/** An override refers to a source by its name, and several charts need one each. */
export function withSourceNames(spec: JsonObject): JsonObject {
  const taken = new Set(sourcesOf(spec).map(({ name }) => name));
  const sources = sourcesOf(spec).map((source, index) => {
    if (source.name) return source;
    const remote = source.chart ?? source.git ?? source.oci;
    const last =
      String(getField(remote, "name") ?? getField(remote, "path") ?? getField(remote, "url"))
        .split("/")
        .at(-1) ?? "";
    const wanted = /hashgatevariable/.test(last) ? "" : asName(last.replace(/\.git$/, ""));
    const name = wanted && !taken.has(wanted) ? wanted : `source-${index + 1}`;
    taken.add(name);
    return { name, ...source };
  });
  return { ...spec, sources };
}

/** What some spokes get in place of `base`, whose sources have names. Undefined if it is the same. */
export function overrideFor(
  base: JsonObject,
  other: JsonObject,
  spokeSelector: JsonObject,
  notes: Notes,
): JsonObject | undefined {
  const namespace = changesFrom(base.defaultNamespace, other.defaultNamespace);
  const sources = sourcesOf(base).flatMap(({ name = "", ...source }, index) => {
    const { name: _name, ...theirs } = sourcesOf(other)[index] ?? {};
    const changes = compact({
      ...(changesFrom(source, theirs) as JsonObject),
      namespace: source.valuesOnly ? undefined : namespace,
    });
    // An override's files come after the source's own, and cannot take their place.
    if (valueAt(changes, ["helm", "valuesFiles"]))
      notes.gaps.add(
        "Some clusters have other values files, which are now added to the usual ones. Put a placeholder in the path.",
      );
    return Object.keys(changes).length > 0 ? [{ name, ...changes }] : [];
  });
  const [images, patches] = ["images", "patches"].map((field) => changesFrom(base[field], other[field]));
  const handled = ["sources", "defaultNamespace", "images", "patches"];
  for (const field of Object.keys({ ...base, ...other }).filter(
    (key) => !handled.includes(key) && !isSame(base[key], other[key]),
  ))
    notes.gaps.add(
      `${field} differs between clusters, which an override cannot say. Write a Bundle for each kind of cluster.`,
    );
  const changes = compact({ sources, images, patches });
  return Object.keys(changes).length > 0 ? { spokeSelector, ...changes } : undefined;
}
