import { valueAt } from "../../json/pointer.ts";
import { apiGroup, groupKind, type ObjectRef, objectId } from "../../manifest/identity.ts";
import type { RenderedObject } from "../../render/renderer.ts";
import { isWorkload, namedIds } from "./references.ts";

export const CRD = "CustomResourceDefinition.apiextensions.k8s.io";
const RBAC = "rbac.authorization.k8s.io";
const ADMISSION = "admissionregistration.k8s.io";

/** Kinds that are not named here take the place of "*". */
const STAGES = [
  [CRD, "Namespace"],
  // A cluster deletes a token Secret whose account does not exist.
  ["ServiceAccount"],
  [
    "Secret",
    "ConfigMap",
    "Service",
    "LimitRange",
    "ResourceQuota",
    "PersistentVolume",
    `Role.${RBAC}`,
    `ClusterRole.${RBAC}`,
    "PriorityClass.scheduling.k8s.io",
    "StorageClass.storage.k8s.io",
    "RuntimeClass.node.k8s.io",
    "IngressClass.networking.k8s.io",
    "NetworkPolicy.networking.k8s.io",
  ],
  [`RoleBinding.${RBAC}`, `ClusterRoleBinding.${RBAC}`, "PersistentVolumeClaim"],
  ["*"],
  [
    `MutatingWebhookConfiguration.${ADMISSION}`,
    `ValidatingWebhookConfiguration.${ADMISSION}`,
    `ValidatingAdmissionPolicyBinding.${ADMISSION}`,
    "APIService.apiregistration.k8s.io",
  ],
];

const STAGE_BY_KIND = new Map(STAGES.flatMap((kinds, stage) => kinds.map((kind) => [kind, stage])));

export const applyStage = (ref: ObjectRef): number => STAGE_BY_KIND.get(groupKind(ref)) ?? STAGE_BY_KIND.get("*") ?? 0;

export function inStages<T>(items: T[], refOf: (item: T) => ObjectRef): T[][] {
  const stages = Map.groupBy(items, (item) => applyStage(refOf(item)));
  return [...stages].sort(([a], [b]) => a - b).map(([, stage]) => stage);
}

export function defines({ ref, manifest }: RenderedObject, other: ObjectRef): boolean {
  return (
    groupKind(ref) === CRD &&
    valueAt(manifest, ["spec", "group"]) === apiGroup(other.apiVersion) &&
    valueAt(manifest, ["spec", "names", "kind"]) === other.kind
  );
}

export const WEBHOOK_STAGE = STAGES.length - 1;

/** Deleting one of these also deletes every object in the Namespace, or every resource of the CRD. */
export const isNamespaceOrCrd = (ref: ObjectRef): boolean => applyStage(ref) === 0;

/** Whether an object should wait because another, of an earlier stage, could not be applied. */
export function needs(object: RenderedObject, other: RenderedObject): boolean {
  if (applyStage(other.ref) >= applyStage(object.ref)) return false;
  if (groupKind(other.ref) === "Namespace") return object.ref.namespace === other.ref.name;
  const named = namedIds(object.manifest);
  // A webhook without its server would block other writes. Any workload in its Service's namespace may be that server.
  const mayBeServer = applyStage(object.ref) === WEBHOOK_STAGE && isWorkload(other.ref);
  if (mayBeServer) return [...named].some((id) => id.startsWith(`Service/${other.ref.namespace}/`));
  return defines(other, object.ref) || named.has(other.id);
}

/** The possible inventory ids: with and without a namespace, because only a cluster knows a kind's scope. */
export const possibleIds = (refs: ObjectRef[]): Set<string> =>
  new Set(refs.flatMap((ref) => [objectId(ref), objectId({ ...ref, namespace: undefined })]));
