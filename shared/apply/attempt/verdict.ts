import {
  FIELD_MANAGER,
  HASH_ANNOTATION,
  type HubName,
  IF_SERVED_ANNOTATION,
  IGNORE_ANNOTATION,
} from "../../api/names.ts";
import { HASH_SCHEME } from "../../json/hash.ts";
import { valueAt } from "../../json/pointer.ts";
import type { Metadata } from "../../kubernetes/resources.ts";
import { groupKind } from "../../manifest/identity.ts";
import { manifestAnnotation } from "../../manifest/objects.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { isIgnored, isOwnedBy, markedOwner } from "../../model/marks.ts";
import type { RenderedObject } from "../../render/object.ts";
import { hasUnsettledFields, managersAt } from "../fields/managed-fields.ts";
import { hasOtherVersion } from "../fields/versions.ts";

export type Verdict =
  | { action: "skip"; reason: "SameHash" | "Ignored" | "AlreadyRun" | "CreatedOnce" }
  | { action: "wait"; reason: "Terminating" }
  | {
      action: "apply";
      reason:
        | "Missing"
        | "HashChanged"
        | "Forced"
        | "Drifted"
        | "NoLongerIgnored"
        // It has come to hold a secret value, so its hash annotation has to go.
        | "NowSecret"
        | "Restart"
        // An earlier write took several requests, and not all of them were made.
        | "Unfinished";
    }
  /** The object is ours, but its hash is neither in an annotation nor in the inventory. */
  | { action: "compare"; reason: "HashUnknown" }
  | { action: "adopt"; reason: "Unowned" | "MarksLost" }
  | { action: "claim"; reason: "OwnedByOther"; owner: HubName };

export interface VerdictFacts {
  bundle: HubName;
  isForced: boolean;
  /** This is the revision that was last applied here. */
  isRedelivery: boolean;
  /** The inventory was lost, and every other object is in place. */
  isRecovery: boolean;
}

export function isCreatedOnce({ manifest }: RenderedObject): boolean {
  return manifestAnnotation(manifest, IGNORE_ANNOTATION) === "true";
}

/** The object is to be left out where the cluster does not serve its kind. */
export function isIfServed({ manifest }: RenderedObject): boolean {
  return manifestAnnotation(manifest, IF_SERVED_ANNOTATION) === "true";
}

export function removesItself({ ref, manifest }: RenderedObject): boolean {
  return groupKind(ref) === "Job.batch" && valueAt(manifest, ["spec", "ttlSecondsAfterFinished"]) !== undefined;
}

function hasRun(wanted: RenderedObject, entry: InventoryEntry | undefined, facts: VerdictFacts): boolean {
  if (!removesItself(wanted)) return false;
  if (!entry) return facts.isRecovery;
  // A hash begins with the version of the algorithm that made it, and those of two versions cannot be compared.
  const hasOtherScheme = entry.hash?.startsWith(`${HASH_SCHEME}:`) === false;
  return entry.hash === wanted.hash || (facts.isRedelivery && hasOtherScheme);
}

/** If only we manage the annotation, it came from an earlier manifest and is removed when the manifest drops it. */
function isIgnoredByOthers(live: Metadata): boolean {
  const managers = managersAt({ metadata: live }, ["metadata", "annotations", IGNORE_ANNOTATION]);
  return isIgnored(live) && (managers.length === 0 || managers.some((manager) => manager !== FIELD_MANAGER));
}

function showsOurHash(live: Metadata): boolean {
  return managersAt({ metadata: live }, ["metadata", "annotations", HASH_ANNOTATION]).join() === FIELD_MANAGER;
}

/** Gate 4: what to do with one wanted object, given its live metadata and its inventory entry. */
export function verdictFor(
  wanted: RenderedObject,
  live: Metadata | undefined,
  entry: InventoryEntry | undefined,
  facts: VerdictFacts,
): Verdict {
  const { bundle, isForced } = facts;
  if ((!live || live.deletionTimestamp) && hasRun(wanted, entry, facts))
    return { action: "skip", reason: "AlreadyRun" };
  if (!live) {
    const wasCreated = isCreatedOnce(wanted) && entry?.mayBeAbsent && !isForced;
    return wasCreated ? { action: "skip", reason: "CreatedOnce" } : { action: "apply", reason: "Missing" };
  }
  if (isCreatedOnce(wanted) || isIgnoredByOthers(live)) return { action: "skip", reason: "Ignored" };
  if (live.deletionTimestamp) return { action: "wait", reason: "Terminating" };
  const owner = markedOwner(live);
  if (!owner) return { action: "adopt", reason: entry?.state === "Applied" ? "MarksLost" : "Unowned" };
  if (!isOwnedBy(live, bundle)) return { action: "claim", reason: "OwnedByOther", owner };
  if (isForced) return { action: "apply", reason: "Forced" };
  const mayBeUpToDate = (live.annotations?.[HASH_ANNOTATION] ?? wanted.hash) === wanted.hash;
  if (mayBeUpToDate && (entry?.droppedFields || hasUnsettledFields(live)))
    return { action: "apply", reason: "Unfinished" };
  // A pending entry's write has no known outcome: an earlier attempt may have sent it, and crashed before it recorded that.
  if (entry?.isPending && (entry.isCorrectionDue || entry.restartToken || entry.state === "Ignored")) {
    return { action: "compare", reason: "HashUnknown" };
  }
  // The token is set when a ConfigMap or Secret of a `restart-on-change` workload has changed.
  if (entry?.restartToken) return { action: "apply", reason: "Restart" };
  if (entry?.isCorrectionDue) return { action: "apply", reason: "Drifted" };
  if (entry?.state === "Ignored") return { action: "apply", reason: "NoLongerIgnored" };
  if (wanted.isSecret && showsOurHash(live)) return { action: "apply", reason: "NowSecret" };
  // A hook's entry has the hash that it last ran with, which may not be that of the live object.
  const isEntryTrusted = entry && !entry.isPending && entry.state !== "Hook" && !hasOtherVersion(live, entry);
  const hash = live.annotations?.[HASH_ANNOTATION] ?? (isEntryTrusted ? entry?.hash : undefined);
  if (hash === undefined) return { action: "compare", reason: "HashUnknown" };
  return hash === wanted.hash ? { action: "skip", reason: "SameHash" } : { action: "apply", reason: "HashChanged" };
}
