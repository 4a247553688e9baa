import { hashJson } from "../../json/hash.ts";
import type { BundleState, Followed } from "../../model/bundle-state.ts";
import { type FollowedValues, followedKeys } from "../../render/values.ts";
import { missingValueWarnings, readFollowedValues } from "../../sources/followed-values.ts";
import type { HubInputs } from "../../sources/hub-inputs.ts";
import type { Sources } from "../../sources/read-sources.ts";
import { unlessMissing } from "../../store/blobs.ts";
import type { Ports } from "../ports.ts";

/** The followed values that the hub has now, beside those that the Bundle had. */
export interface Rotation {
  values: FollowedValues;
  /** The sources that differ, as "Kind/name". */
  changed: string[];
  /** Absent if the Bundle had none, or they are missing from the bucket. */
  before?: FollowedValues;
}

export async function readRotation({ store }: Ports, stored: BundleState, inputs: HubInputs): Promise<Rotation> {
  const before = await unlessMissing(store.followedValues(stored.followed?.key));
  const values = readFollowedValues(inputs, before);
  const changed = Object.keys(values).filter((name) => hashJson([values[name]]) !== hashJson([before?.[name]]));
  return { values, changed, before };
}

export interface RotationPlan {
  followed?: Followed;
  /** Set if a value that the manifests use has changed, which the history then records. */
  rotatedMs?: number;
}

/** Stores the followed values if they have changed. It does not matter whether the Bundle is pinned or its sources are broken. */
export async function planRotation(
  ports: Ports,
  stored: BundleState,
  { inputs, sources }: { inputs: HubInputs; sources: Sources },
  { values, changed, before }: Rotation,
): Promise<RotationPlan> {
  const used = "content" in sources ? followedKeys(sources.content.definitions) : [];
  const warnings = missingValueWarnings(inputs, used);
  if (changed.length === 0) return { followed: stored.followed && { ...stored.followed, warnings } };
  const key = await ports.store.putFollowedValues(stored, stored.lastSerial + 1, ports.nonce(), values);
  const isReplaced = ([source, name]: [string, string]): boolean => {
    const old = before?.[source]?.[name];
    return old !== undefined && old !== values[source]?.[name];
  };
  return { followed: { key, changed, warnings }, rotatedMs: used.some(isReplaced) ? ports.now() : undefined };
}
