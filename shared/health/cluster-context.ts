import type { Health } from "../api/bundle-policy.ts";
import { durationMs, SECOND_MS } from "../api/units.ts";
import type { JsonObject } from "../json/json.ts";
import type { Cluster } from "../kubernetes/cluster.ts";
import { ApiStatusError, type LiveObject } from "../kubernetes/resources.ts";
import { type HealthResult, isPastGate } from "../model/delivery.ts";
import type { HealthContext } from "./context.ts";

/** A workload's pods are not read until it has been unhealthy for this long. */
const READ_PODS_AFTER_MS = 5 * SECOND_MS;
const MAX_WORKLOADS_EXPLAINED = 5;
/** How long a new resource gets for its first status, unless that is more than half of `health.timeout`. */
const FIRST_STATUS_MS = 30 * SECOND_MS;

const KINDS = {
  pods: { apiVersion: "v1", kind: "Pod" },
  replicasets: { apiVersion: "apps/v1", kind: "ReplicaSet" },
  storageclasses: { apiVersion: "storage.k8s.io/v1", kind: "StorageClass" },
};

interface ContextRequest {
  cluster: Cluster;
  /** The last result with these manifests. */
  before: { health?: HealthResult };
  policy: Health;
  mayWrite: boolean;
  nowMs: number;
}

/** Returns false if the credentials may not delete it. */
async function deletePod(cluster: Cluster, { metadata }: LiveObject): Promise<boolean> {
  try {
    await cluster.remove(
      { ...KINDS.pods, resource: "pods", namespace: metadata.namespace, name: metadata.name },
      metadata,
    );
    return true;
  } catch (error) {
    // A pod that has changed since it was read is judged again by the next check.
    if (error instanceof ApiStatusError) return error.code !== 403;
    throw error;
  }
}

/** The context for one check of one spoke. */
export function clusterContext({
  cluster,
  before: { health: before },
  policy: { timeout },
  mayWrite,
  nowMs,
}: ContextRequest): HealthContext {
  const wasHealthy = isPastGate(before);
  const sinceMs = before && !wasHealthy ? before.sinceMs : nowMs;
  const isOverdue =
    (before && before.state !== "Progressing") || nowMs - sinceMs >= Math.min(READ_PODS_AFTER_MS, durationMs(timeout));
  const answers = new Map<string, Promise<JsonObject[]>>();
  let explained = 0;
  const find: HealthContext["find"] = async (resource, namespace, labelSelector) => {
    try {
      const options = { labelSelector, isMetadataOnly: resource === "replicasets" };
      return await cluster.sample({ ...KINDS[resource], resource, namespace }, options);
    } catch (error) {
      if (error instanceof ApiStatusError) return [];
      throw error;
    }
  };
  return {
    find(...question) {
      const answer = answers.get(question.join()) ?? find(...question);
      answers.set(question.join(), answer);
      return answer;
    },
    mayReadPods: ({ state }) => (isOverdue || state === "Failed") && explained++ < MAX_WORKLOADS_EXPLAINED,
    expectsStatus: (ref) => cluster.discovery.hasStatus(ref),
    firstStatusMs: wasHealthy ? 0 : Math.min(FIRST_STATUS_MS, durationMs(timeout) / 2),
    deletePod: mayWrite ? (pod) => deletePod(cluster, pod as LiveObject) : undefined,
    isSecret: false,
    wasHealthy,
    sinceMs,
    nowMs,
  };
}
