import type { JsonObject } from "../../../shared/json/json.ts";
import type { Metadata } from "../../../shared/kubernetes/resources.ts";
import type { Pod } from "./kubelet.ts";

export interface Claim {
  metadata: Metadata;
  spec: {
    accessModes: string[];
    resources: { requests: { storage: string } };
    storageClassName?: string;
    volumeMode: string;
    volumeName?: string;
  };
  status: { phase: string };
}

export interface StorageClass {
  metadata: Metadata;
  reclaimPolicy: string;
  volumeBindingMode: string;
}

export const NODE_NAME = "node-1";
export const NODE_LABELS: Record<string, string> = {
  "kubernetes.io/hostname": NODE_NAME,
  "kubernetes.io/os": "linux",
  "kubernetes.io/arch": "amd64",
};
export const PROVISIONER = "local.hashgate.dev";

const claimNames = ({ spec }: Pod): string[] =>
  (spec.volumes ?? []).flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);

const uses = (pod: Pod, { metadata }: Claim): boolean =>
  pod.metadata.namespace === metadata.namespace && claimNames(pod).includes(metadata.name);

/** Why the one node cannot take a pod, if it cannot. */
export function whyUnschedulable(pod: Pod, claims: Claim[]): string | undefined {
  if (Object.entries(pod.spec.nodeSelector ?? {}).some(([key, value]) => NODE_LABELS[key] !== value)) {
    return "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.";
  }
  const bound = claims.filter((claim) => uses(pod, claim) && claim.status.phase === "Bound");
  const unbound = claimNames(pod).find((name) => !bound.some(({ metadata }) => metadata.name === name));
  return unbound && `0/1 nodes are available: persistentvolumeclaim "${unbound}" is not bound.`;
}

/** The volume to make for a claim now, if any. The controller manager then binds the two. */
export function volumeFor(claim: Claim, classes: StorageClass[], pods: Pod[]): JsonObject | undefined {
  const { name, namespace = "", uid, deletionTimestamp } = claim.metadata;
  const { accessModes, resources, storageClassName = "", volumeMode, volumeName } = claim.spec;
  if (volumeName || deletionTimestamp) return undefined;
  const storageClass = classes.find(({ metadata }) => metadata.name === storageClassName);
  if (storageClass?.volumeBindingMode === "WaitForFirstConsumer" && !pods.some((pod) => uses(pod, claim))) {
    return undefined;
  }
  return {
    metadata: { name: `pvc-${uid}`, annotations: { "pv.kubernetes.io/provisioned-by": PROVISIONER } },
    spec: {
      accessModes,
      storageClassName,
      volumeMode,
      capacity: { storage: resources.requests.storage },
      claimRef: { name, namespace, uid },
      csi: { driver: PROVISIONER, volumeHandle: uid },
      persistentVolumeReclaimPolicy: storageClass?.reclaimPolicy ?? "Delete",
    },
  };
}
