import { valuesFilesOf } from "../api/sources.ts";
import type { HelmRun } from "../api/tools.ts";
import { canonicalJson } from "../json/hash.ts";
import type { Json, JsonObject } from "../json/json.ts";
import { toPointer } from "../json/pointer.ts";
import { decoyFor, paddedDecoyFor } from "./decoys.ts";
import { findValuesFile, helmLayers, type OpenChart } from "./find-values-file.ts";
import { fill } from "./placeholders.ts";
import type { Recipe } from "./recipe.ts";
import { define, fillName, type SpokeValues } from "./spoke-values.ts";
import type { ValuesDocument } from "./values-files.ts";

type Disguise = (secret: string) => string;

/** A value of the same type as the secret one. */
function disguised(value: Json | undefined, disguise: Disguise): Json | undefined {
  if (typeof value === "string") return disguise(value);
  if (typeof value === "boolean") return !value;
  if (typeof value !== "number" && typeof value !== "bigint") return value;
  return (
    Number(
      disguise(String(value))
        .replaceAll("x", "1")
        .replace(/1?([-.])1?/g, "$1"),
    ) || 1
  );
}

function withDecoys({ values, secretPaths = [] }: ValuesDocument, disguise: Disguise): JsonObject {
  const paths = new Set(secretPaths);
  const replaced = (value: Json, pointer: string): Json => {
    if (typeof value !== "object" || value === null)
      return paths.has(pointer) ? (disguised(value, disguise) ?? null) : value;
    const entries = Object.entries(value).map(
      ([key, child]) => [key, replaced(child, pointer + toPointer([key]))] as const,
    );
    return Array.isArray(value) ? entries.map(([, child]) => child) : Object.fromEntries(entries);
  };
  return paths.size > 0 ? (replaced(values, "") as JsonObject) : values;
}

/** Also returns the secret values that placeholders brought in. @throws ManifestError */
export function helmInputs(
  recipe: Recipe,
  chart: OpenChart,
  spokeValues: SpokeValues,
): Pick<HelmRun, "releaseName" | "values" | "decoyValues" | "paddedDecoyValues"> & { secrets: string[] } {
  const layers = helmLayers(recipe, chart.source, spokeValues.spoke);
  const written = layers.flatMap((layer): (ValuesDocument & { origin: string })[] => [
    ...valuesFilesOf(layer).flatMap((ref) => findValuesFile(recipe, chart, ref, spokeValues)),
    ...(layer.values ? [{ origin: "helm.values", values: layer.values }] : []),
  ]);
  const secrets = new Set<string>();
  const filled = (disguise?: Disguise): string[] =>
    written.map(({ origin, ...document }) => {
      const lookup = (placeholder: string): Json => {
        const { value, isSecret } = define(placeholder, spokeValues, origin);
        if (!isSecret) return value;
        secrets.add(String(value));
        return disguise?.(String(value)) ?? String(value);
      };
      const values = disguise ? withDecoys(document, disguise) : document.values;
      // Helm reads this as YAML, in which these characters are line breaks or are not allowed.
      const asEscape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
      return canonicalJson(fill(values, lookup, origin)).replace(/[\u007f-\u009f\u2028\u2029\ufffe\uffff]/g, asEscape);
    });
  const values = filled();
  const hasSecrets = secrets.size > 0 || written.some(({ secretPaths }) => secretPaths?.length);
  const releaseName = layers.findLast((each) => each.releaseName)?.releaseName ?? "";
  return {
    releaseName: fillName(releaseName, spokeValues, "helm.releaseName"),
    values,
    decoyValues: hasSecrets ? filled(decoyFor) : undefined,
    paddedDecoyValues: hasSecrets ? filled(paddedDecoyFor) : undefined,
    secrets: [...secrets],
  };
}
