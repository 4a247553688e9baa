import { type Json, parseJson, stringifyJson } from "../../json/json.ts";
import { ManifestError } from "../../manifest/error.ts";
import { decodeText } from "../../manifest/text.ts";
import { pathIn, relativeTo, type Tree } from "../../manifest/tree/tree.ts";

/** Helm has these built in. It would fetch any other. */
const KNOWN_DRAFT = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/20(19-09|20-12)\/)?schema#?$/;

function leadsOutside(value: Json): boolean {
  if (typeof value !== "object" || value === null) return false;
  return Object.entries(value).some(([key, child]) => {
    if (typeof child !== "string") return leadsOutside(child);
    return /^\$(ref|dynamicRef|recursiveRef)$/.test(key)
      ? !child.startsWith("#")
      : key === "$schema" && !KNOWN_DRAFT.test(child);
  });
}

function readSchema(bytes: Buffer, name: string): Json {
  const text = decodeText(bytes, name);
  try {
    return text.trim() === "" ? {} : parseJson(text);
  } catch {
    throw new ManifestError(`${name}: this is not JSON. Correct it.`);
  }
}

/** Makes a chart safe to give to Helm, which would follow a schema's `$ref` to any URL or file. */
export function containedChart(chart: Tree, folder: string): { tree: Tree; warnings: string[] } {
  const tree = new Map(chart);
  const warnings: string[] = [];
  for (const [path, bytes] of chart) {
    const name = relativeTo(folder, path);
    if (!/(^|\/)values\.schema\.json$/.test(name)) continue;
    const schema = readSchema(bytes, name);
    // Serialise it again, so that Helm reads exactly what was checked.
    if (!leadsOutside(schema)) tree.set(path, Buffer.from(stringifyJson(schema)));
    else {
      tree.delete(path);
      warnings.push(`${name} refers to another file or address, which is not followed. Values are not checked by it.`);
    }
  }
  if (chart.get(pathIn(folder, "values.yaml"))?.includes("${hashgate:")) {
    warnings.push("values.yaml: a chart's own placeholders are filled only if spec.helm.valuesFiles lists the file.");
  }
  return { tree, warnings };
}
