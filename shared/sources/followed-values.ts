import type { BundleSpec } from "../api/bundle.ts";
import { canonicalJson } from "../json/hash.ts";
import type { FollowedValues } from "../render/values.ts";
import { followedFilesKey } from "../render/values-files.ts";
import { type HubInputs, inputName, textValues } from "./hub-inputs.ts";
import type { LooseFiles } from "./open-sources.ts";
import { isNamedBy } from "./opening.ts";

// The values of `valuesFrom` entries and the values files that have `follow`. They belong to no revision.

function followedInputs({ valuesFrom }: BundleSpec): string[] {
  return valuesFrom.filter(({ follow }) => follow).map(inputName);
}

/** The last good values, overlaid with what the hub has now. A source or a key that has gone keeps its values. */
export function readFollowedValues(inputs: HubInputs, lastGood: FollowedValues = {}): FollowedValues {
  if ("stall" in inputs) return lastGood;
  const fresh = followedInputs(inputs.spec).flatMap((name) => {
    const object = inputs.objects.get(name);
    return object ? [[name, { ...lastGood[name], ...textValues(object, name.startsWith("Secret/")) }]] : [];
  });
  return { ...lastGood, ...Object.fromEntries(fresh) };
}

/** Warns about followed values that are gone from the hub but still in use from the bucket. */
export function missingValueWarnings(inputs: HubInputs, used: [source: string, key: string][]): string[] {
  if ("stall" in inputs) return [];
  const kept = "so its last values are kept";
  return followedInputs(inputs.spec).flatMap((name) => {
    const object = inputs.objects.get(name);
    if (!object) return [`${name} does not exist, ${kept}`];
    const present = textValues(object, name.startsWith("Secret/"));
    const missing = used.filter(([source, key]) => source === name && !Object.hasOwn(present, key));
    const keys = missing.slice(0, 5).map(([, key]) => key);
    return keys.length > 0 ? [`${name} has lost ${keys.join(", ")}, ${kept}`] : [];
  });
}

/**
 * With the followed files as their sources have them now. A file that the spec has stopped following stays as it last was,
 * since an older revision may still read it.
 */
export function withFollowedFiles(values: FollowedValues, looseFiles: LooseFiles[]): FollowedValues {
  const result = { ...values };
  const following = looseFiles.filter(({ followedPatterns }) => followedPatterns.length > 0);
  // A source may be among them twice: for its own chart, and for others.
  for (const [key, group] of Map.groupBy(following, followedFilesKey)) {
    const patterns = group.flatMap(({ followedPatterns }) => followedPatterns);
    const kept = Object.entries(values[key] ?? {}).filter(
      ([path]) => !patterns.some((pattern) => isNamedBy(pattern, path)),
    );
    const fresh = group.flatMap(({ followed }) =>
      Object.entries(followed).map(([path, file]) => [path, canonicalJson(file)]),
    );
    result[key] = Object.fromEntries([...kept, ...fresh]);
  }
  return result;
}
