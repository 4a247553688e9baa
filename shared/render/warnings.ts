import { getField, isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { apiGroup } from "../manifest/identity.ts";
import type { Layers } from "./layers.ts";
import type { Prepared } from "./prepare.ts";

// Warnings about manifests that are delivered as written but are probably mistakes. No warning quotes a value.

/** The lists of built-in kinds in which the API server accepts duplicates, and the fields that identify their items. */
const LIST_KEYS = new Map(
  Object.entries({
    env: ["name"],
    ports: ["containerPort", "protocol"],
    imagePullSecrets: ["name"],
    secrets: ["name"],
    hostAliases: ["ip"],
  }),
);

const STRATEGIC_DIRECTIVE = /^\$(patch|retainKeys)$|^\$(setElementOrder|deleteFromPrimitiveList)\//;

function* fieldsWithin(value: Json | undefined): Generator<[string, Json]> {
  if (typeof value !== "object" || value === null) return;
  for (const [key, child] of Object.entries(value)) {
    if (isJsonObject(value)) yield [key, child];
    if (typeof child === "object") yield* fieldsWithin(child);
  }
}

function repeatIn(list: Json[], [main = "", ...more]: string[]): string | undefined {
  const seen = new Map<string, number>();
  for (const [index, item] of list.entries()) {
    if (getField(item, main) === undefined) continue;
    const key = [getField(item, main), ...more.map((field) => getField(item, field) ?? "TCP")].join();
    if (seen.has(key)) return `items ${seen.get(key)} and ${index + 1} have the same ${main}`;
    seen.set(key, index + 1);
  }
  return undefined;
}

function repeatedKeys(manifest: JsonObject, origin: string): string[] {
  if (apiGroup(String(manifest.apiVersion)).includes(".")) return [];
  return [...fieldsWithin(manifest)].flatMap(([name, list]) => {
    const keys = LIST_KEYS.get(name);
    const repeat = keys && Array.isArray(list) && repeatIn(list, keys);
    return repeat
      ? [`${origin}: in ${name}, ${repeat}. Both are delivered, as with kubectl apply. Remove one if you can.`]
      : [];
  });
}

function strategicDirectives({ patches }: Layers): string[] {
  return patches.flatMap(({ field, mergePatch }) => {
    const [key] = fieldsWithin(mergePatch).find(([name]) => STRATEGIC_DIRECTIVE.test(name)) ?? [];
    const remedy = "Remove a field with null, and an item of a list with a jsonPatch.";
    return key
      ? [`${field} has ${key.split("/")[0]}, which a mergePatch copies into the object like any key. ${remedy}`]
      : [];
  });
}

export function warningsAbout(prepared: Prepared[], layers: Layers): string[] {
  const used = new Set(prepared.flatMap(({ changedBy }) => changedBy));
  const idle = (fields: string[], words: string): string[] =>
    fields.filter((field) => !used.has(field)).map((field) => `${field} matches no ${words}`);
  return [
    ...idle(
      layers.patches.map(({ field }) => field),
      "object. Check its target.",
    ),
    ...idle(
      [...layers.imageFields.values()],
      "container or image volume. Check its name, or set an image elsewhere with a patch.",
    ),
    ...strategicDirectives(layers),
    ...prepared.flatMap(({ object, origin }) => repeatedKeys(object.manifest, origin)),
  ];
}
