import { getField } from "../../json/json.ts";
import { valueAt } from "../../json/pointer.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { type FoundCluster, type FoundKubeconfig, withoutTrackingLabels } from "./found.ts";

/** `Available` would be too late, since it may need the CNI that a Bundle delivers. The second field is v1beta1's. */
function hasControlPlane(cluster: LiveObject): boolean {
  const conditions = valueAt(cluster, ["status", "conditions"]);
  return (
    valueAt(cluster, ["status", "initialization", "controlPlaneInitialized"]) === true ||
    (Array.isArray(conditions) &&
      conditions.some(
        (each) => getField(each, "type") === "ControlPlaneInitialized" && getField(each, "status") === "True",
      ))
  );
}

/** `kubeconfig` is that of its Secret, if the Secret exists. */
export function clusterApiCluster(cluster: LiveObject, kubeconfig: FoundKubeconfig | undefined): FoundCluster {
  const { name, namespace, uid, labels, deletionTimestamp } = cluster.metadata;
  const about = { name, foundAt: `Cluster ${namespace}/${name}`, instance: uid };
  if (deletionTimestamp) return { ...about, state: "Deleting" };
  if (!hasControlPlane(cluster)) return { ...about, state: "Waiting", why: "its control plane is not initialized" };
  if (!kubeconfig) return { ...about, state: "Waiting", why: `Secret ${name}-kubeconfig does not exist` };
  return { ...about, state: "Usable", labels: withoutTrackingLabels(labels), values: {}, access: { kubeconfig } };
}
