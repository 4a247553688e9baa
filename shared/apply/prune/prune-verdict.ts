import type { HubName } from "../../api/names.ts";
import type { Metadata } from "../../kubernetes/resources.ts";
import type { ObjectRef } from "../../manifest/identity.ts";
import { type ForeignAnnotations, readPruneChoice } from "../../manifest/roles.ts";
import { isIgnored, isOwnedBy } from "../../model/marks.ts";
import type { KeepReason } from "../../model/reasons.ts";
import { isNamespaceOrCrd } from "../attempt/order.ts";
import { isDataKind } from "../objects/data.ts";

export type PruneVerdict =
  /** `forget` drops it from the inventory: it is gone, or no longer ours. `await` is for one that is being finalized. */
  | { action: "forget" | "await" | "delete" | "handOver" | "ignore" }
  | { action: "keep"; reason: KeepReason }
  /** It would be deleted, if it were known that no other Bundle wants it. */
  | { action: "defer" };

export interface PruneFacts {
  bundle: HubName;
  /** `spec.prune`. */
  isPruning: boolean;
  foreignAnnotations: ForeignAnnotations;
  isWantedByOther: boolean;
  /** What some other Bundle wants on this cluster is not known. */
  mayBeWantedByOther: boolean;
  /** Its last manifest said not to prune it, though the live object may lack the annotation. */
  wasMarkedToKeep: boolean;
  /** Deleting it would destroy data. */
  containsData: boolean;
  /** It is a Namespace or CRD with objects that some Bundle wants or keeps. */
  isInUse: boolean;
}

/** Whether its deletion waits for a controller's finalizer. Kubernetes' own protection finalizers do not count. */
export function needsFinalizing(ref: ObjectRef, { finalizers = [] }: Metadata): boolean {
  return !isNamespaceOrCrd(ref) && finalizers.some((name) => !/^kubernetes\.io\/.*protection$/.test(name));
}

/** What to do with a recorded object that the manifests no longer have. */
export function pruneVerdictFor(ref: ObjectRef, live: Metadata | undefined, facts: PruneFacts): PruneVerdict {
  if (!live || !isOwnedBy(live, facts.bundle)) return { action: "forget" };
  if (live.deletionTimestamp) return { action: needsFinalizing(ref, live) ? "await" : "forget" };
  if (isIgnored(live)) return { action: "ignore" };
  if (facts.isWantedByOther) return { action: "handOver" };
  const choice =
    readPruneChoice(live.annotations, facts.foreignAnnotations) ?? (facts.wasMarkedToKeep ? "false" : undefined);
  if (choice !== undefined && choice !== "true") return { action: "keep", reason: "MarkedToKeep" };
  if ((facts.containsData || isDataKind(ref)) && !choice) return { action: "keep", reason: "NeedsOptIn" };
  if (facts.isInUse) return { action: "keep", reason: "InUse" };
  if (!facts.isPruning) return { action: "keep", reason: "PruneDisabled" };
  return { action: facts.mayBeWantedByOther ? "defer" : "delete" };
}
