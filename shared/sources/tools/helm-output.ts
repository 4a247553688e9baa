import type { ToolObjects } from "../../api/tools.ts";
import { hashJson } from "../../json/hash.ts";
import { isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { differingPaths, toPointer, valueAt } from "../../json/pointer.ts";
import { readDocuments } from "../../manifest/documents.ts";
import { ManifestError } from "../../manifest/error.ts";
import { MAX_OBJECTS } from "../../manifest/limits.ts";
import { documentObjects, isSecretKind, manifestAnnotation } from "../../manifest/objects.ts";

type Made = { manifest: JsonObject; origin: string };

/** Tests, and hooks for a deletion or a rollback. Helm would run none of them in an install or an upgrade. */
function isNeverRun(document: Json): boolean {
  const hooks = isJsonObject(document) && manifestAnnotation(document, "helm.sh/hook");
  return typeof hooks === "string" && !/install|upgrade/i.test(hooks);
}

/** Each object's origin is its template, which Helm names in a comment. */
function readOutput(text: string): { objects: Made[]; leftOut: string[] } {
  const objects: Made[] = [];
  const leftOut: string[] = [];
  let template = "the chart";
  for (const { text: section, value } of readDocuments(text, "Helm's output")) {
    template = /^\s*# Source: ([^\p{Cc}]{1,300})\n/u.exec(section)?.[1] ?? template;
    if (isNeverRun(value)) leftOut.push(template);
    else objects.push(...documentObjects(value, template));
    if (objects.length > MAX_OBJECTS)
      throw new ManifestError(`${template}: more than the limit of ${MAX_OBJECTS} objects.`);
  }
  return { objects, leftOut };
}

const identityOf = ({ manifest }: Made): string =>
  hashJson([manifest.kind, valueAt(manifest, ["metadata", "namespace"]), valueAt(manifest, ["metadata", "name"])]);

/** The objects of a run with decoys for the secret values. None if the chart could not take those. */
function decoyObjects(text: string): Map<string, JsonObject> {
  try {
    return new Map(readOutput(text).objects.map((object) => [identityOf(object), object.manifest]));
  } catch (error) {
    if (error instanceof ManifestError) return new Map();
    throw error;
  }
}

/** An object is secret if other secret values change it anywhere but in its random fields. */
export function helmObjects(runs: { first: string; second?: string; decoy?: string }): ToolObjects {
  const { objects, leftOut } = readOutput(runs.first);
  const seconds = runs.second === undefined || runs.second === runs.first ? objects : readOutput(runs.second).objects;
  if (seconds.length !== objects.length)
    throw new ManifestError("the chart makes another number of objects each time. Settle that with a value.");
  const decoys = runs.decoy === undefined ? undefined : decoyObjects(runs.decoy);
  const more = leftOut.length > 1 ? ` and ${leftOut.length - 1} more` : "";
  return {
    objects: objects.map((object, index) => {
      const { manifest } = object;
      const again = seconds[index]?.manifest;
      const random = new Set(differingPaths(manifest, again).map(toPointer));
      const byDecoys = decoys ? differingPaths(manifest, decoys.get(identityOf(object))) : [];
      const isSecret = isSecretKind(manifest) || byDecoys.some((path) => !random.has(toPointer(path)));
      return { ...object, isSecret, again: random.size > 0 ? again : undefined };
    }),
    warnings: leftOut.length > 0 ? [`${leftOut[0]}${more}: Helm's test, delete and rollback hooks are left out.`] : [],
  };
}
