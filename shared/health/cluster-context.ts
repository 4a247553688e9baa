import { durationMs, SECOND_MS } from "../api/units.ts";
import type { JsonObject } from "../json/json.ts";
import type { Cluster } from "../kubernetes/cluster.ts";
import { ApiStatusError } from "../kubernetes/resources.ts";
import type { HealthResult } from "../model/delivery.ts";
import { isPastGate } from "../model/delivery.ts";
import type { HealthContext } from "./context.ts";

/** A workload's pods are not read until it has been unhealthy for this long. */
const READ_PODS_AFTER_MS = 5 * SECOND_MS;
const MAX_WORKLOADS_EXPLAINED = 5;

const KINDS = {
  pods: { apiVersion: "v1", kind: "Pod" },
  replicasets: { apiVersion: "apps/v1", kind: "ReplicaSet" },
  storageclasses: { apiVersion: "storage.k8s.io/v1", kind: "StorageClass" },
};

/** The context for one check of one spoke, whose last result with this content was `before`. */
export function clusterContext(
  cluster: Cluster,
  before: HealthResult | undefined,
  timeout: string,
  nowMs: number,
): HealthContext {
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
    wasHealthy,
    sinceMs,
    nowMs,
  };
}
