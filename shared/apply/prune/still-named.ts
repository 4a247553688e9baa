import { valueAt } from "../../json/pointer.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import { ApiStatusError, hasStatus, type LiveObject } from "../../kubernetes/resources.ts";
import { groupKind, type ObjectRef, objectId } from "../../manifest/identity.ts";
import type { RenderedObject } from "../../render/object.ts";
import { type Attempt, inParallel } from "../attempt/attempt.ts";
import { isWorkload, namedIds } from "../attempt/references.ts";
import type { Leftover } from "./leftovers.ts";

const NAMED_BY_PODS = new Set(["ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim"]);

export const mayBeNamedByPods = (ref: ObjectRef): boolean => NAMED_BY_PODS.has(groupKind(ref));

/** As `kubectl rollout status` judges it. A paused workload can be healthy and still have its old pods. */
function hasRolledOut(ref: ObjectRef, live: LiveObject): boolean {
  const status = (name: string): number => Number(valueAt(live, ["status", name]) ?? 0);
  const isSeen = status("observedGeneration") >= (live.metadata.generation ?? 0);
  const replicas = Number(valueAt(live, ["spec", "replicas"]) ?? 1);
  const isUpdated = isSeen && status("updatedReplicas") >= replicas && status("replicas") <= status("updatedReplicas");
  switch (groupKind(ref)) {
    case "Deployment.apps":
      return isUpdated && status("availableReplicas") >= replicas;
    case "StatefulSet.apps":
      return isUpdated && status("readyReplicas") >= replicas;
    case "DaemonSet.apps":
      return (
        isSeen &&
        Math.min(status("updatedNumberScheduled"), status("numberAvailable")) >= status("desiredNumberScheduled")
      );
    default:
      return true;
  }
}

/** For a workload that has rolled out: whether its status alone shows that no pod of an earlier template runs. */
function showsNoOldPods(ref: ObjectRef, live: LiveObject): boolean {
  if (ref.apiVersion !== "batch/v1") return ["Deployment", "StatefulSet", "DaemonSet"].includes(ref.kind);
  const active = valueAt(live, ["status", "active"]);
  return Array.isArray(active) ? active.length === 0 : !active;
}

/**
 * Finds the leftovers that pods of an earlier revision may still need. Returns, by id, what each waits for.
 * `workloadIds` are the workloads that the Bundle had on this cluster before this prune.
 */
export async function findStillNamed(
  attempt: Attempt,
  leftovers: Leftover[],
  objects: RenderedObject[],
  workloadIds: string[],
): Promise<Map<string, string>> {
  const { cluster, inventory } = attempt;
  const candidates = leftovers.filter(mayBeNamedByPods);
  const users = new Set(candidates.flatMap(({ entry }) => entry.namedBy ?? []));
  const workloads = objects.filter(({ ref }) => isWorkload(ref));
  const rolling = new Set<string>();
  const withoutOldPods = new Set<string>();
  await inParallel(
    workloads.filter(({ id }) => users.has(id)),
    async ({ id, ref }) => {
      const address = await cluster.discovery.locate(ref);
      const live = address && (await cluster.read(address));
      if (live && !hasRolledOut(ref, live)) rolling.add(id);
      else if (live && showsNoOldPods(ref, live)) withoutOldPods.add(id);
    },
  );
  const waits = new Map<string, string>();
  for (const leftover of candidates) {
    const workload = leftover.entry.namedBy?.find((id) => rolling.has(id));
    if (workload) waits.set(objectId(leftover), `${workload} has rolled out`);
  }
  // Skip objects that the current manifests still refer to, or they would wait forever.
  const isNamedToday = (id: string): boolean => workloads.some(({ manifest }) => namedIds(manifest).has(id));
  const open = candidates.filter((leftover) => !waits.has(objectId(leftover)) && !isNamedToday(objectId(leftover)));
  for (const [namespace, some] of Map.groupBy(open, (leftover) => leftover.namespace)) {
    const ids = new Set(some.map(objectId));
    const nearby = [...new Set([...workloadIds, ...users])].filter((id) => id.split("/")[1] === namespace);
    try {
      for await (const { pod, workload } of podsOf(cluster, namespace, nearby)) {
        for (const id of namedIds(pod).intersection(ids)) {
          waits.set(id, `the pod ${pod.metadata.name} is gone`);
          // The workload's own entry may be gone by the next attempt.
          const entry = inventory.get(id);
          if (entry) inventory.set(id, { ...entry, namedBy: [...new Set([...(entry.namedBy ?? []), workload])] });
        }
      }
    } catch (error) {
      if (!(error instanceof ApiStatusError)) throw error;
      const remedy = hasStatus(error, 403) ? "the credentials may list pods" : "pods can be listed";
      for (const leftover of some) {
        const workload = leftover.entry.namedBy?.find((id) => !withoutOldPods.has(id));
        if (workload)
          waits.set(objectId(leftover), `${remedy} in ${namespace}, to see that those of ${workload} are gone`);
      }
    }
  }
  return waits;
}

/** The unfinished pods of these workloads, matched by name prefix. */
async function* podsOf(
  cluster: Cluster,
  namespace: string | undefined,
  workloadIds: string[],
): AsyncGenerator<{ pod: LiveObject; workload: string }> {
  if (workloadIds.length === 0) return;
  for await (const pod of cluster.each({ apiVersion: "v1", kind: "Pod", resource: "pods", namespace })) {
    const workload = workloadIds.find((id) => `${pod.metadata.name}-`.startsWith(`${id.split("/")[2]}-`));
    const phase = valueAt(pod, ["status", "phase"]);
    if (workload && phase !== "Succeeded" && phase !== "Failed") yield { pod, workload };
  }
}
