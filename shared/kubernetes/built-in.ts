// Every supported cluster serves these kinds at these versions, so they need no discovery request.

const NAMESPACED: Record<string, string[]> = {
  v1: [
    "ConfigMap",
    "LimitRange",
    "PersistentVolumeClaim",
    "Pod",
    "ResourceQuota",
    "Secret",
    "Service",
    "ServiceAccount",
  ],
  "apps/v1": ["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"],
  "batch/v1": ["Job"],
  "rbac.authorization.k8s.io/v1": ["Role", "RoleBinding"],
};

const CLUSTER_SCOPED: Record<string, string[]> = {
  v1: ["Namespace", "PersistentVolume"],
  "rbac.authorization.k8s.io/v1": ["ClusterRole", "ClusterRoleBinding"],
};

export interface Resource {
  name: string;
  kind: string;
  namespaced: boolean;
}

const entries = (table: Record<string, string[]>, namespaced: boolean): [string, Resource][] =>
  Object.entries(table).flatMap(([apiVersion, kinds]) =>
    kinds.map((kind): [string, Resource] => [
      `${apiVersion} ${kind}`,
      { name: `${kind.toLowerCase()}s`, kind, namespaced },
    ]),
  );

/** By "apiVersion kind". */
export const BUILT_IN = new Map([...entries(NAMESPACED, true), ...entries(CLUSTER_SCOPED, false)]);
