import { hashJson } from "../../json/hash.ts";
import type { BundleState, Followed } from "../../model/bundle-state.ts";
import { type FollowedValues, followedKeys } from "../../render/values.ts";
import { isFollowedFilesKey, isLaterFilesKey } from "../../render/values-files.ts";
import { missingValueWarnings, readFollowedValues, withFollowedFiles } from "../../sources/followed-values.ts";
import type { HubInputs } from "../../sources/hub-inputs.ts";
import type { Sources } from "../../sources/read-sources.ts";
import { unlessMissing } from "../../store/blobs.ts";
import type { Ports } from "../ports.ts";
import { withLaterFiles } from "./later-files.ts";

/** The followed values that the hub has now, beside those that the Bundle had. */
export interface Rotation {
  values: FollowedValues;
  /** The sources that differ, as "Kind/name". */
  changed: string[];
  /** Whether anything differs, later files included. A change to those is no rotation. */
  hasChanged: boolean;
  /** Absent if the Bundle had none, or they are missing from the bucket. */
  before?: FollowedValues;
}

export async function readRotation(
  ports: Ports,
  stored: BundleState,
  inputs: HubInputs,
  sources: Sources,
): Promise<Rotation> {
  const before = await unlessMissing(ports.store.followedValues(stored.followed?.key));
  const onHub = readFollowedValues(inputs, before);
  const values =
    "stall" in sources
      ? onHub
      : await withLaterFiles(ports, stored, sources, withFollowedFiles(onHub, sources.looseFiles));
  const differing = Object.keys(values).filter((name) => hashJson([values[name]]) !== hashJson([before?.[name]]));
  return {
    values,
    changed: differing.filter((name) => !isLaterFilesKey(name)),
    hasChanged: differing.length > 0,
    before,
  };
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
  { values, changed, hasChanged, before }: Rotation,
): Promise<RotationPlan> {
  const used = "content" in sources ? followedKeys(sources.content.definitions) : [];
  const warnings = missingValueWarnings(inputs, used);
  if (!hasChanged) return { followed: stored.followed && { ...stored.followed, warnings } };
  const key = await ports.store.putFollowedValues(stored, stored.lastSerial + 1, ports.nonce(), values);
  const isReplaced = ([source, name]: [string, string]): boolean => {
    const old = before?.[source]?.[name];
    return old !== undefined && old !== values[source]?.[name];
  };
  const isReplacedFile = (name: string): boolean => isFollowedFilesKey(name) && before?.[name] !== undefined;
  const lastChanged = changed.length > 0 ? changed : (stored.followed?.changed ?? []);
  return {
    followed: { key, changed: lastChanged, warnings },
    rotatedMs: used.some(isReplaced) || changed.some(isReplacedFile) ? ports.now() : undefined,
  };
}
