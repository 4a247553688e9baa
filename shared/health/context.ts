import type { HealthCheck } from "../api/bundle-policy.ts";
import { isJsonObject, type Json, type JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import { groupKind, type ObjectRef } from "../manifest/identity.ts";
import {
  describeProblem,
  isPermanent,
  isReadyOrStarting,
  isStuckWithOldTemplate,
  type PodProblem,
  podProblem,
} from "./pods.ts";
import { isJudgedByConvention, isOverruled, judgeHealth } from "./rules.ts";
import { annotation, count, field, findCondition, isOutdated, listAt } from "./status.ts";
import { failed, type HealthVerdict, progressing, worstOf } from "./verdict.ts";

/** Gives a health rule access to related objects, from a cluster or from a file. */
export interface HealthContext {
  /** May return objects that do not match. Returns nothing if the list is forbidden. */
  find(resource: "pods" | "replicasets" | "storageclasses", namespace?: string, labels?: string): Promise<JsonObject[]>;
  /** Whether to spend requests on reading this unhealthy workload's pods now. */
  mayReadPods(verdict: HealthVerdict): boolean;
  /** Whether a controller is meant to give this kind a status. */
  expectsStatus(ref: ObjectRef): Promise<boolean>;
  /** How long a new object is waited for while it has no status. */
  firstStatusMs: number;
  /** Returns false if that is forbidden. Absent where nothing may be written. */
  deletePod?(pod: JsonObject): Promise<boolean>;
  /** The object's manifest may hold a secret, so the names in it are not repeated. */
  isSecret: boolean;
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
  const message = `${verdict.message}: ${describeProblem(problem, context.isSecret)}`;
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

/** For a resource that only the general rule judges. Undefined unless it lacks a status that it is meant to get. */
async function judgeMissingStatus(
  ref: ObjectRef,
  object: JsonObject,
  checks: HealthCheck[],
  context: HealthContext,
): Promise<HealthVerdict | undefined> {
  const hasStatus = isJsonObject(object.status) && Object.keys(object.status).length > 0;
  if (hasStatus || !isJudgedByConvention(ref, object, checks) || !(await context.expectsStatus(ref))) return undefined;
  // The cluster's clock may be ahead of ours, so the wait is also counted from when this check's change began.
  const createdMs = Date.parse(String(field(object, "metadata.creationTimestamp")));
  const waitedMs = context.nowMs - Math.min(createdMs, context.sinceMs);
  if (waitedMs < context.firstStatusMs) return progressing("has no status yet");
  return { state: "Healthy", message: "has no status, so that it is healthy is a guess", isGuess: true };
}

async function replacePods(stuck: JsonObject[], { deletePod }: HealthContext): Promise<string> {
  const name = field(stuck[0] ?? null, "metadata.name");
  const cause = `pod ${name} never became ready with an earlier template`;
  const areDeleted = deletePod && (await Promise.all(stuck.map(deletePod))).every(Boolean);
  if (areDeleted) return `${cause}, and is being replaced`;
  return `${cause}, and holds up the update. Delete it${deletePod ? ", or let hashgate delete pods" : ""}`;
}

/** Like `judgeHealth`, but explains an unhealthy workload by its pods, and an unbound PVC by its StorageClass. */
export async function judgeInContext(
  ref: ObjectRef,
  object: JsonObject,
  checks: HealthCheck[],
  context: HealthContext,
): Promise<HealthVerdict> {
  const verdict = judgeHealth(ref, object, checks);
  if (verdict.state === "Healthy") return (await judgeMissingStatus(ref, object, checks, context)) ?? verdict;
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
  const stuck =
    ref.kind === "StatefulSet" ? pods.all.filter((pod) => isStuckWithOldTemplate(pod, object, context.nowMs)) : [];
  if (stuck.length > 0) return { ...verdict, message: `${verdict.message}: ${await replacePods(stuck, context)}` };
  return withCause(verdict, pods, !isOverruled(ref, checks), context);
}
