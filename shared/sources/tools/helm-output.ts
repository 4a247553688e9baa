import type { ToolObjects } from "../../api/tools.ts";
import { isJsonObject, type Json } from "../../json/json.ts";
import { differingPaths, toPointer } from "../../json/pointer.ts";
import { readDocuments } from "../../manifest/documents.ts";
import { ManifestError } from "../../manifest/error.ts";
import { MAX_OBJECTS } from "../../manifest/limits.ts";
import { documentObjects, isSecretKind, manifestAnnotation } from "../../manifest/objects.ts";
import { DecoyRuns, type Made } from "./helm-secrets.ts";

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

/** Parses the output of a run with decoys. Returns no run if it cannot be parsed. */
function readDecoyRun(text: string): Made[][] {
  try {
    return [readOutput(text).objects];
  } catch (error) {
    if (error instanceof ManifestError) return [];
    throw error;
  }
}

interface Runs {
  first: string;
  second?: string;
  /** Absent if no value is secret. See `DecoyRuns`. */
  decoys?: { outputs: string[]; publicTexts: (string | Buffer)[] };
}

/** An object is secret if replacing the secret values changes it anywhere other than in its random fields. */
export function helmObjects(runs: Runs): ToolObjects {
  const { objects, leftOut } = readOutput(runs.first);
  const seconds = runs.second === undefined || runs.second === runs.first ? objects : readOutput(runs.second).objects;
  if (seconds.length !== objects.length)
    throw new ManifestError(
      "the chart renders a different number of objects each time. Set a value that makes it stable.",
    );
  const decoys =
    runs.decoys && new DecoyRuns(objects, runs.decoys.outputs.flatMap(readDecoyRun), runs.decoys.publicTexts);
  const more = leftOut.length > 1 ? ` and ${leftOut.length - 1} more` : "";
  return {
    objects: objects.map((object, index) => {
      const { manifest } = object;
      const again = seconds[index]?.manifest;
      const random = new Set(differingPaths(manifest, again).map(toPointer));
      if (!random.has("/metadata/name") && decoys?.hasSecretName(object))
        throw new ManifestError(
          `${object.origin}: an object's name is made from a secret value. Move that value to a ConfigMap.`,
        );
      const twins = decoys?.twinsOf(object) ?? [];
      const byDecoys = twins.flatMap((twin) => differingPaths(manifest, twin));
      const secretKeys = new Set(twins.flatMap((twin) => decoys?.secretKeys(manifest, twin) ?? []));
      const isSecret =
        isSecretKind(manifest) || secretKeys.size > 0 || byDecoys.some((path) => !random.has(toPointer(path)));
      return {
        ...object,
        isSecret,
        secretKeys: secretKeys.size > 0 ? [...secretKeys] : undefined,
        again: random.size > 0 ? again : undefined,
      };
    }),
    warnings: leftOut.length > 0 ? [`${leftOut[0]}${more}: Helm's test, delete and rollback hooks are left out.`] : [],
  };
}
