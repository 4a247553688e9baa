import type { ToolObjects } from "../../api/tools.ts";
import { isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { differingPaths, toPointer, valueAt } from "../../json/pointer.ts";
import { readDocuments } from "../../manifest/documents.ts";
import { ManifestError } from "../../manifest/error.ts";
import { MAX_OBJECTS } from "../../manifest/limits.ts";
import { documentObjects, isSecretKind, manifestAnnotation } from "../../manifest/objects.ts";
import { withoutHookTwins } from "./helm-hooks.ts";
import { DecoyRuns, type Made } from "./helm-secrets.ts";

/** Tests, and hooks for a rollback. */
function isNeverRun(document: Json): boolean {
  const hooks = isJsonObject(document) && manifestAnnotation(document, "helm.sh/hook");
  return typeof hooks === "string" && !/install|upgrade|delete/i.test(hooks);
}

/** Each object's origin is its template, which Helm names in a comment. */
export function readOutput(text: string): { objects: Made[]; leftOut: string[] } {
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
  return { objects: withoutHookTwins(objects, leftOut), leftOut };
}

/** For a run that is only compared with. */
export function readOutputIfValid(text: string): Made[] | undefined {
  try {
    return readOutput(text).objects;
  } catch (error) {
    if (error instanceof ManifestError) return undefined;
    throw error;
  }
}

/** For each object, the same one in another run: by its name, or else by its place in its template, as its name may be generated. */
export function counterparts(objects: Made[], others: Made[]): (JsonObject | undefined)[] {
  const nameOf = ({ manifest }: Made): string =>
    JSON.stringify([manifest.kind, ...["namespace", "name"].map((field) => valueAt(manifest, ["metadata", field]))]);
  const placeOf = ({ manifest, origin }: Made): string => `${manifest.kind} ${origin}`;
  const [names, byName] = [new Set(objects.map(nameOf)), new Map(others.map((other) => [nameOf(other), other]))];
  const renamed = Map.groupBy(
    others.filter((other) => !names.has(nameOf(other))),
    placeOf,
  );
  return objects.map((object) => (byName.get(nameOf(object)) ?? renamed.get(placeOf(object))?.shift())?.manifest);
}

interface Runs {
  first: string;
  second?: string;
  /** `second` is of the same spoke without the answers to its lookups, so it may lack objects and keys. */
  isOwn?: boolean;
  /** The outputs of the runs with decoys that succeeded. Absent if no value is secret. See `DecoyRuns`. */
  decoys?: string[];
  publicTexts?: (string | Buffer)[];
}

/** An object is secret if replacing the secret values changes it anywhere other than in its generated fields. */
export function helmObjects({ first, second = first, isOwn, decoys: outputs, publicTexts = [] }: Runs): ToolObjects {
  const { objects, leftOut } = readOutput(first);
  const others = second === first ? objects : (readOutputIfValid(second) ?? []);
  if (others.length !== objects.length && !isOwn)
    throw new ManifestError(
      "the chart renders a different number of objects each time. Set a value that makes it stable.",
    );
  const seconds = counterparts(objects, others);
  const decoyRuns = (outputs ?? []).map(readOutputIfValid).filter((run) => run !== undefined);
  const comparison = new DecoyRuns(objects, decoyRuns, publicTexts);
  const more = leftOut.length > 1 ? ` and ${leftOut.length - 1} more` : "";
  return {
    objects: objects.map((object, index) => {
      const { manifest } = object;
      const again = seconds[index];
      const generated = new Set(differingPaths(manifest, again).map(toPointer));
      if (outputs && !generated.has("/metadata/name") && comparison.hasSecretName(object))
        throw new ManifestError(
          `${object.origin}: an object's name is made from a secret value. Move that value to a ConfigMap.`,
        );
      const twins = outputs ? comparison.twinsOf(object) : [];
      const byDecoys = twins.flatMap((twin) => differingPaths(manifest, twin));
      const lookedUpKeys = isOwn
        ? comparison.secretKeys(manifest, again).filter((key) => !comparison.isPublic(key))
        : [];
      const secretKeys = new Set([...twins.flatMap((twin) => comparison.secretKeys(manifest, twin)), ...lookedUpKeys]);
      const isSecret =
        isSecretKind(manifest) ||
        !again ||
        secretKeys.size > 0 ||
        byDecoys.some((path) => !generated.has(toPointer(path)));
      return {
        ...object,
        isSecret,
        secretKeys: secretKeys.size > 0 ? [...secretKeys] : undefined,
        again: generated.size > 0 ? again : undefined,
      };
    }),
    warnings:
      leftOut.length > 0
        ? [`${leftOut[0]}${more}: these hooks are left out, as Helm's test and rollback hooks are.`]
        : [],
  };
}
