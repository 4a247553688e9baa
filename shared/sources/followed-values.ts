import type { BundleSpec } from "../api/bundle.ts";
import type { FollowedValues } from "../render/values.ts";
import { type HubInputs, inputName, textValues } from "./hub-inputs.ts";

// The values of `valuesFrom` entries that have `follow`. They belong to no revision.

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
