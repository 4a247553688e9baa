import { hashJson } from "../../json/hash.ts";
import type { JsonObject } from "../../json/json.ts";
import { valueAt } from "../../json/pointer.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import { hasStatus, type Metadata } from "../../kubernetes/resources.ts";
import { apiGroup, groupKind, type ObjectRef } from "../../manifest/identity.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { CRD } from "../attempt/order.ts";

// Decides which objects contain data. Such an object is deleted only with `hashgate.dev/prune: "true"`.

const DATA_KINDS = new Set([
  "Namespace",
  CRD,
  "PersistentVolumeClaim",
  "PersistentVolume",
  "VolumeSnapshot.snapshot.storage.k8s.io",
  "VolumeSnapshotContent.snapshot.storage.k8s.io",
]);

export const isDataKind = (ref: ObjectRef): boolean => DATA_KINDS.has(groupKind(ref));

export function isCustomResource({ apiVersion }: ObjectRef): boolean {
  return apiGroup(apiVersion).includes(".") && !apiGroup(apiVersion).endsWith(".k8s.io");
}

const isStatefulSet = (ref: ObjectRef): boolean => groupKind(ref) === "StatefulSet.apps";

export function deletesItsClaims(ref: ObjectRef, object: JsonObject | undefined): boolean {
  return (
    isStatefulSet(ref) && valueAt(object, ["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"]) === "Delete"
  );
}

const ownersByAttempt = new WeakMap<Attempt, Map<string | undefined, Promise<Set<string>>>>();

/** The UIDs of the owners of PVCs and StatefulSets in the namespace, or in the whole cluster if none is given. */
function ownersOfData(attempt: Attempt, namespace: string | undefined): Promise<Set<string>> {
  const read = async (): Promise<Set<string>> => {
    const uids = new Set<string>();
    for (const kind of [
      { apiVersion: "v1", kind: "PersistentVolumeClaim", resource: "persistentvolumeclaims" },
      { apiVersion: "apps/v1", kind: "StatefulSet", resource: "statefulsets" },
    ]) {
      for await (const { metadata } of attempt.cluster.each({ ...kind, namespace }, { isMetadataOnly: true })) {
        for (const { uid } of metadata.ownerReferences ?? []) uids.add(uid);
      }
    }
    return uids;
  };
  const byNamespace = ownersByAttempt.get(attempt) ?? new Map<string | undefined, Promise<Set<string>>>();
  const owners = byNamespace.get(namespace) ?? read();
  ownersByAttempt.set(attempt, byNamespace.set(namespace, owners));
  return owners;
}

/** Whether deleting the object destroys data, directly or by cascade. Also true if the check is forbidden. */
export async function containsData(attempt: Attempt, address: Address, { uid }: Metadata): Promise<boolean> {
  if (isDataKind(address)) return true;
  if (isStatefulSet(address)) return deletesItsClaims(address, await attempt.cluster.read(address));
  if (!isCustomResource(address)) return false;
  try {
    return (await ownersOfData(attempt, address.namespace)).has(uid);
  } catch (error) {
    if (hasStatus(error, 403)) return true;
    throw error;
  }
}

export interface Recreation {
  needsOptIn: boolean;
  propagation: "Background" | "Orphan";
}

/** If its selector is unchanged, a StatefulSet is deleted without its pods and PVCs, and the new one adopts them. */
export async function planRecreation(
  attempt: Attempt,
  address: Address,
  live: Metadata,
  manifest: JsonObject,
): Promise<Recreation> {
  if (!isStatefulSet(address))
    return { needsOptIn: await containsData(attempt, address, live), propagation: "Background" };
  const whole = await attempt.cluster.read(address);
  const hasDependents =
    deletesItsClaims(address, whole) || valueAt(whole, ["status", "observedGeneration"]) !== undefined;
  const [before, after] = [whole, manifest].map((object) => hashJson(valueAt(object, ["spec", "selector"]) ?? null));
  if (hasDependents && before === after) return { needsOptIn: false, propagation: "Orphan" };
  return { needsOptIn: hasDependents, propagation: "Background" };
}
