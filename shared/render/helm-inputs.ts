import type { HelmRun } from "../api/tools.ts";
import { canonicalJson } from "../json/hash.ts";
import { isJsonObject, type Json } from "../json/json.ts";
import { readDocuments } from "../manifest/documents.ts";
import { ManifestError } from "../manifest/error.ts";
import { decodeText } from "../manifest/text.ts";
import { faultFilesFor, refuseRecordedFault } from "../manifest/tree/recorded-faults.ts";
import { joinInside, type Tree } from "../manifest/tree/tree.ts";
import { refuseUnreadableFile } from "../manifest/unreadable.ts";
import { decoyFor, paddedDecoyFor } from "./decoys.ts";
import { fill, fillPath, fillText } from "./placeholders.ts";
import type { Recipe } from "./recipe.ts";
import { appliesTo, type Definition, type Definitions, missingValue, resolve, type SpokeFacts } from "./values.ts";

/** One spoke, and the Bundle's values with the followed ones filled in. */
export interface SpokeValues {
  spoke: SpokeFacts;
  definitions: Definitions;
}

function define(placeholder: string, { spoke, definitions }: SpokeValues, origin: string): Definition {
  const definition = resolve(placeholder, definitions, spoke);
  if (!definition) throw missingValue(placeholder, origin, spoke.name);
  return definition;
}

/** Fills in a name or a path, which messages show. */
export function fillName(text: string, values: SpokeValues, origin: string): string {
  return fillText(
    text,
    (placeholder) => {
      const { value, isSecret } = define(placeholder, values, origin);
      if (!isSecret) return value;
      throw new ManifestError(
        `${origin}: \${hashgate:${placeholder}} comes from a Secret, and names and paths are not secret. Move it to a ConfigMap.`,
      );
    },
    origin,
  );
}

const parsedFiles = new WeakMap<Buffer, Json[]>();

function valuesFileName(written: string, values: SpokeValues): string {
  const origin = "helm.valuesFiles";
  return fillPath(written, (name) => fillName(name, values, origin), origin);
}

function valuesInFile(tree: Tree, chart: string, name: string): { origin: string; values: Json }[] {
  const path = joinInside(chart, name) ?? "";
  const bytes = tree.get(path);
  if (!bytes) {
    for (const place of faultFilesFor(path)) refuseRecordedFault(tree.get(place));
    throw new ManifestError(
      `helm.valuesFiles: the source has no file ${name}. Check the name and, for a pushed chart, its .helmignore.`,
    );
  }
  if (!parsedFiles.has(bytes)) refuseUnreadableFile(bytes, name);
  const documents =
    parsedFiles.get(bytes) ?? [...readDocuments(decodeText(bytes, name), name)].map(({ value }) => value);
  parsedFiles.set(bytes, documents);
  if (!documents.every(isJsonObject)) throw new ManifestError(`${name}: a values file must be a map. Correct it.`);
  return documents.map((values) => ({ origin: name, values }));
}

/** Also returns the secret values among the inputs. @throws ManifestError */
export function helmInputs(
  { helm }: Recipe,
  { tree, path }: { tree: Tree; path: string },
  spokeValues: SpokeValues,
): Pick<HelmRun, "releaseName" | "values" | "decoyValues" | "paddedDecoyValues"> & { secrets: string[] } {
  const applicable = helm.filter((each) => appliesTo(each, spokeValues.spoke));
  const written = applicable.flatMap(({ valuesFiles = [], values }) => [
    ...valuesFiles.flatMap((name) => valuesInFile(tree, path, valuesFileName(name, spokeValues))),
    ...(values ? [{ origin: "helm.values", values }] : []),
  ]);
  const secrets = new Set<string>();
  const filled = (show: (secret: string) => string): string[] =>
    written.map(({ origin, values }) => {
      const lookup = (placeholder: string): Json => {
        const { value, isSecret } = define(placeholder, spokeValues, origin);
        if (isSecret) secrets.add(String(value));
        return isSecret ? show(String(value)) : value;
      };
      // Helm reads this as YAML, in which these characters are line breaks or are not allowed.
      const asEscape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
      return canonicalJson(fill(values, lookup, origin)).replace(/[\u007f-\u009f\u2028\u2029\ufffe\uffff]/g, asEscape);
    });
  const values = filled((secret) => secret);
  const releaseName = applicable.findLast((each) => each.releaseName)?.releaseName ?? "";
  return {
    releaseName: fillName(releaseName, spokeValues, "helm.releaseName"),
    values,
    decoyValues: secrets.size > 0 ? filled(decoyFor) : undefined,
    paddedDecoyValues: secrets.size > 0 ? filled(paddedDecoyFor) : undefined,
    secrets: [...secrets],
  };
}
