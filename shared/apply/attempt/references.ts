import { getField, isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { valueAt } from "../../json/pointer.ts";
import { groupKind, type ObjectRef } from "../../manifest/identity.ts";

const WORKLOADS = new Set([
  "Deployment.apps",
  "StatefulSet.apps",
  "DaemonSet.apps",
  "ReplicaSet.apps",
  "Job.batch",
  "CronJob.batch",
  "ReplicationController",
  "Pod",
  "Rollout.argoproj.io",
]);

export const isWorkload = (ref: ObjectRef): boolean => WORKLOADS.has(groupKind(ref));

const KIND_BY_FIELD = new Map(
  Object.entries({
    configMap: "ConfigMap",
    configMapRef: "ConfigMap",
    configMapKeyRef: "ConfigMap",
    secret: "Secret",
    secretName: "Secret",
    secretRef: "Secret",
    secretKeyRef: "Secret",
    imagePullSecrets: "Secret",
    serviceAccountName: "ServiceAccount",
    "kubernetes.io/service-account.name": "ServiceAccount",
    claimName: "PersistentVolumeClaim",
    service: "Service",
  }),
);

function* findNames(value: Json, namespace: Json | undefined, kind?: string): Generator<string> {
  if (Array.isArray(value)) for (const item of value) yield* findNames(item, namespace, kind);
  const name = typeof value === "string" ? value : getField(value, "name");
  if (kind && typeof name === "string") yield `${kind}/${getField(value, "namespace") ?? namespace}/${name}`;
  if (!isJsonObject(value)) return;
  for (const [key, item] of Object.entries(value)) yield* findNames(item, namespace, KIND_BY_FIELD.get(key));
}

const namesByManifest = new WeakMap<JsonObject, Set<string>>();

/** The ids of the ConfigMaps, Secrets, ServiceAccounts, PVCs and Services that an object refers to. */
export function namedIds(manifest: JsonObject): Set<string> {
  const ids =
    namesByManifest.get(manifest) ?? new Set(findNames(manifest, valueAt(manifest, ["metadata", "namespace"])));
  namesByManifest.set(manifest, ids);
  return ids;
}
