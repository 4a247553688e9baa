import type { JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import { groupKind, type ObjectRef } from "./identity.ts";

const BUILT_IN_BY_GROUP = {
  "": "ComponentStatus Namespace Node PersistentVolume",
  ".admissionregistration.k8s.io":
    "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration " +
    "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
  ".apiextensions.k8s.io": "CustomResourceDefinition",
  ".apiregistration.k8s.io": "APIService",
  ".certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
  ".flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
  ".networking.k8s.io": "IPAddress IngressClass ServiceCIDR",
  ".node.k8s.io": "RuntimeClass",
  ".policy": "PodSecurityPolicy",
  ".rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
  ".resource.k8s.io": "DeviceClass DeviceTaintRule ResourceSlice",
  ".scheduling.k8s.io": "PriorityClass",
  ".storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
};

const BUILT_IN = new Set(
  Object.entries(BUILT_IN_BY_GROUP).flatMap(([suffix, kinds]) => kinds.split(" ").map((kind) => kind + suffix)),
);

/** What can be known about namespaces without asking a cluster. */
export interface Scope {
  defaultNamespace: string;
  /** `Kind.group` of the cluster-scoped CRDs in the same Bundle. */
  clusterKinds: string[];
}

export function bundleScope(manifests: JsonObject[], defaultNamespace: string): Scope {
  const clusterKinds = manifests
    .filter((crd) => crd.kind === "CustomResourceDefinition" && valueAt(crd, ["spec", "scope"]) === "Cluster")
    .map((crd) => [valueAt(crd, ["spec", "names", "kind"]), valueAt(crd, ["spec", "group"])].join("."));
  return { defaultNamespace, clusterKinds };
}

export function scopedRef(ref: ObjectRef, { defaultNamespace, clusterKinds }: Scope): ObjectRef {
  const { apiVersion, kind, name } = ref;
  const qualifiedKind = groupKind(ref);
  if (BUILT_IN.has(qualifiedKind) || clusterKinds.includes(qualifiedKind)) return { apiVersion, kind, name };
  return { apiVersion, kind, namespace: ref.namespace ?? defaultNamespace, name };
}
