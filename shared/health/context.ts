import type { HealthCheck } from "../api/bundle-policy.ts";
import { isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import { groupKind, type ObjectRef } from "../manifest/identity.ts";
import { describeProblem, isPermanent, isReadyOrStarting, type PodProblem, podProblem } from "./pods.ts";
import { isOverruled, judgeHealth } from "./rules.ts";
import { annotation, count, field, findCondition, isOutdated, listAt } from "./status.ts";
import { failed, type HealthVerdict, worstOf } from "./verdict.ts";

/** Gives a health rule access to related objects, from a cluster or from a file. */
export interface HealthContext {
  /** May return objects that do not match. Returns nothing if the list is forbidden. */
  find(resource: "pods" | "replicasets" | "storageclasses", namespace?: string, labels?: string): Promise<JsonObject[]>;
  /** Whether to spend requests on reading this unhealthy workload's pods now. */
  mayReadPods(verdict: HealthVerdict): boolean;
  /** The spoke has been healthy with this content, so pods that are still starting come from scaling or a drain. */
  wasHealthy: boolean;
  /** When the wait for health began. */
  sinceMs: number;
  nowMs: number;
}

interface Pods {
  all: JsonObject[];
  /** The pods of the current template. The others are being replaced, and the change may fix their problems. */
  current: JsonObject[];
}

const WORKLOADS = ["Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch"];
const REVISION = "deployment.kubernetes.io/revision";

const label = (object: JsonObject, key: string): Json | undefined => valueAt(object, ["metadata", "labels", key]);

const ownedBy = (owners: JsonObject[], objects: JsonObject[]): JsonObject[] =>
  objects.filter((object) =>
    listAt(object, "metadata.ownerReferences").some(({ uid }) =>
      owners.some((one) => field(one, "metadata.uid") === uid),
    ),
  );

async function podsOf({ kind, namespace }: ObjectRef, workload: JsonObject, context: HealthContext): Promise<Pods> {
  const matchLabels = field(workload, "spec.selector.matchLabels");
  const labels = Object.entries(isJsonObject(matchLabels) ? matchLabels : {}).map(([key, value]) => `${key}=${value}`);
  const find = (resource: "pods" | "replicasets"): Promise<JsonObject[]> =>
    context.find(resource, namespace, labels.join(","));
  const pods = (await find("pods")).filter((pod) => !field(pod, "metadata.deletionTimestamp"));
  if (kind === "Deployment") {
    const sets = ownedBy([workload], await find("replicasets"));
    const newest = sets.filter((set) => annotation(set, REVISION) === annotation(workload, REVISION));
    return { all: ownedBy(sets, pods), current: ownedBy(newest, pods) };
  }
  const isCurrent = (pod: JsonObject): boolean =>
    kind === "DaemonSet"
      ? label(pod, "pod-template-generation") === annotation(workload, "deprecated.daemonset.template.generation")
      : label(pod, "controller-revision-hash") === field(workload, "status.updateRevision");
  const all = ownedBy([workload], pods);
  return { all, current: all.filter(isCurrent) };
}

function isOnlyScaling(workload: JsonObject, { all }: Pods, nowMs: number): boolean {
  const isRollingOut = count(workload, "status.updatedReplicas") < count(workload, "status.replicas");
  const isServing = count(workload, "status.availableReplicas") + count(workload, "status.numberAvailable") > 0;
  const isRefused = findCondition(workload, "ReplicaFailure") !== undefined;
  return (
    isServing && !isRollingOut && !isRefused && all.length > 0 && all.every((pod) => isReadyOrStarting(pod, nowMs))
  );
}

function withCause(verdict: HealthVerdict, pods: Pods, canFail: boolean, context: HealthContext): HealthVerdict {
  const problems = (some: JsonObject[]): PodProblem[] => some.flatMap((pod) => podProblem(pod) ?? []);
  const permanent = problems(pods.current).find((one) => canFail && isPermanent(one, context.sinceMs, context.nowMs));
  const problem = permanent ?? problems([...pods.current, ...pods.all])[0];
  if (!problem) return verdict;
  const message = `${verdict.message}: ${describeProblem(problem)}`;
  return permanent ? failed(message) : { ...verdict, message };
}

async function waitsForConsumer(claim: JsonObject, context: HealthContext): Promise<boolean> {
  const isUsed = annotation(claim, "volume.kubernetes.io/selected-node") ?? field(claim, "spec.volumeName");
  if (isUsed || field(claim, "metadata.deletionTimestamp")) return false;
  return (await context.find("storageclasses")).some(
    (storageClass) =>
      field(storageClass, "metadata.name") === field(claim, "spec.storageClassName") &&
      storageClass.volumeBindingMode === "WaitForFirstConsumer",
  );
}

/** Like `judgeHealth`, but explains an unhealthy workload by its pods, and an unbound PVC by its StorageClass. */
export async function judgeInContext(
  ref: ObjectRef,
  object: JsonObject,
  checks: HealthCheck[],
  context: HealthContext,
): Promise<HealthVerdict> {
  const verdict = judgeHealth(ref, object, checks);
  if (verdict.state === "Healthy") return verdict;
  const healthyUnlessChecksFail = (message: string): HealthVerdict => {
    const byChecks = judgeHealth(ref, object, [...checks, { target: {}, ready: "true" }]);
    return worstOf([byChecks]) ?? { state: "Healthy", message };
  };
  if (groupKind(ref) === "PersistentVolumeClaim") {
    return (await waitsForConsumer(object, context))
      ? healthyUnlessChecksFail("waits for its first consumer")
      : verdict;
  }
  const isWorkload = WORKLOADS.includes(groupKind(ref));
  if (!isWorkload || isOutdated(object, object.status) || !context.mayReadPods(verdict)) return verdict;
  const pods = await podsOf(ref, object, context);
  if (context.wasHealthy && verdict.state === "Progressing" && isOnlyScaling(object, pods, context.nowMs)) {
    return healthyUnlessChecksFail("is starting more pods");
  }
  return withCause(verdict, pods, !isOverruled(ref, checks), context);
}
