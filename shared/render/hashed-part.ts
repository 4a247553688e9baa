import { isUtf8 } from "node:buffer";
import type { BundleSpec } from "../api/bundle.ts";
import type { Target } from "../api/bundle-content.ts";
import { isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { expand, type Path, valueAt, withValue } from "../json/pointer.ts";
import { isSecretKind } from "../manifest/objects.ts";
import { embeddedMeaning } from "./embedded.ts";

/** The rules for differences that do not count as a change. */
export type Rules = Pick<BundleSpec, "ignoreFields" | "embeddedDocuments" | "generatedNames">;

export interface ObjectRules {
  ignoredPaths: string[];
  embeddedPaths: string[];
  generatedNames: { path: string; basedOn: string }[];
}

/** Translates a pointer into a Secret's stringData to the same key in its data. */
export function foldedPointer(manifest: JsonObject, pointer: string): string {
  return isSecretKind(manifest) ? pointer.replace(/^\/stringData\b/, "/data") : pointer;
}

export function rulesFor(rules: Rules, manifest: JsonObject, matches: (target: Target) => boolean): ObjectRules {
  const folded = (path: string): string => foldedPointer(manifest, path);
  const matchingPaths = (list: Rules["ignoreFields"]): string[] =>
    [...new Set(list.filter(({ target }) => matches(target)).flatMap(({ paths }) => paths.map(folded)))].sort();
  return {
    ignoredPaths: matchingPaths(rules.ignoreFields),
    embeddedPaths: matchingPaths(rules.embeddedDocuments),
    generatedNames: rules.generatedNames
      .filter(({ target }) => matches(target))
      .map(({ path, basedOn }) => ({ path, basedOn })),
  };
}

function meaningAt(manifest: JsonObject, path: Path): Json | undefined {
  const value = valueAt(manifest, path);
  if (typeof value !== "string") return value;
  if (path[0] !== (isSecretKind(manifest) ? "data" : "binaryData")) return embeddedMeaning(value);
  const bytes = Buffer.from(value, "base64");
  const meaning = isUtf8(bytes) ? embeddedMeaning(bytes.toString()) : value;
  return typeof meaning === "string" ? value : meaning;
}

/** Removes the paths, and any map that they leave empty. Otherwise adding a first, ignored annotation would change the hash. */
function omit(node: Json, paths: Path[]): Json | undefined {
  if (paths.length === 0) return node;
  if (paths.some((path) => path.length === 0)) return undefined;
  const entries = Object.entries(node as object).flatMap(([key, child]: [string, Json]) => {
    const below = paths.filter(([step]) => String(step) === key).map((path) => path.slice(1));
    const rest = omit(child, below);
    // An emptied item stays, since its position in the list has a meaning.
    const kept = rest === undefined && Array.isArray(node) && below.every((path) => path.length > 0) ? {} : rest;
    return kept === undefined ? [] : [[key, kept] as const];
  });
  if (entries.length === 0) return undefined;
  return isJsonObject(node) ? Object.fromEntries(entries) : entries.map(([, item]) => item);
}

/** What is hashed: the manifest without ignored fields and generated names, and with embedded documents parsed. */
export function hashedPart(manifest: JsonObject, { ignoredPaths, embeddedPaths, generatedNames }: ObjectRules): Json {
  const expandAll = (pointers: string[]): Path[] => pointers.flatMap((pointer) => expand(manifest, pointer));
  const parsed = expandAll(embeddedPaths)
    .filter((path) => typeof valueAt(manifest, path) === "string")
    .reduce((result, path) => withValue(result, path, meaningAt(manifest, path)), manifest);
  return omit(parsed, expandAll([...ignoredPaths, ...generatedNames.map(({ path }) => path)])) ?? {};
}
