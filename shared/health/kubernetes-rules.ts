import type { JsonObject } from "../json/json.ts";
import { podProblem } from "./pods.ts";
import { because, count, field, findCondition, isOutdated, isTrue, listAt, needs, type Rule } from "./status.ts";
import { failed, HEALTHY, type HealthVerdict, OUTDATED, PAUSED, progressing, UNSEEN } from "./verdict.ts";

function shortfall(object: JsonObject, wanted: number, counters: Record<string, string>): HealthVerdict | undefined {
  const short = Object.entries(counters).find(([name]) => count(object, `status.${name}`) < wanted);
  const refusal = isTrue(object, "ReplicaFailure") ? because(findCondition(object, "ReplicaFailure")) : "";
  return short && progressing(`has ${count(object, `status.${short[0]}`)} of ${wanted} pods ${short[1]}${refusal}`);
}

/** The built-in controllers always report a generation, so a status without one is not about this spec. */
const unseen = (object: JsonObject): HealthVerdict | undefined =>
  field(object, "status.observedGeneration") === undefined ? UNSEEN : undefined;

const deployment: Rule = (object) => {
  if (field(object, "spec.paused") === true) return PAUSED;
  if (findCondition(object, "Progressing")?.reason === "ProgressDeadlineExceeded") {
    return failed("exceeded its progress deadline");
  }
  const wanted = count(object, "spec.replicas", 1);
  const counters = {
    replicas: "created",
    updatedReplicas: "updated",
    readyReplicas: "ready",
    availableReplicas: "available",
  };
  const surplus =
    count(object, "status.replicas") > wanted ? progressing("has not replaced all its old pods") : undefined;
  return unseen(object) ?? shortfall(object, wanted, counters) ?? surplus ?? needs(object, "Available");
};

const replicaSet: Rule = (object) =>
  unseen(object) ?? shortfall(object, count(object, "spec.replicas", 1), { availableReplicas: "available" }) ?? HEALTHY;

const statefulSet: Rule = (object) => {
  if (field(object, "spec.updateStrategy.type") === "OnDelete") return HEALTHY;
  const wanted = count(object, "spec.replicas", 1);
  const partition = count(object, "spec.updateStrategy.rollingUpdate.partition");
  return (
    unseen(object) ??
    shortfall(object, wanted, { readyReplicas: "ready" }) ??
    shortfall(object, wanted - partition, { updatedReplicas: "updated" }) ??
    HEALTHY
  );
};

const daemonSet: Rule = (object) => {
  const counters = {
    currentNumberScheduled: "scheduled",
    ...(field(object, "spec.updateStrategy.type") !== "OnDelete" && { updatedNumberScheduled: "updated" }),
    numberAvailable: "available",
    numberReady: "ready",
  };
  return unseen(object) ?? shortfall(object, count(object, "status.desiredNumberScheduled"), counters) ?? HEALTHY;
};

const job: Rule = (object) => {
  if (isTrue(object, "Failed")) return failed(`failed${because(findCondition(object, "Failed"))}`);
  return field(object, "spec.suspend") === true ? PAUSED : needs(object, "Complete");
};

const pod: Rule = (object) => {
  const phase = field(object, "status.phase");
  const reason = podProblem(object)?.reason;
  if (phase === "Succeeded") return HEALTHY;
  if (phase === "Failed") return failed("failed");
  if (reason === "CrashLoopBackOff") return failed("is in CrashLoopBackOff");
  if (reason === "Unschedulable") return failed("cannot be scheduled");
  return phase === "Running" ? needs(object, "Ready") : progressing(`is not running${reason ? ` (${reason})` : ""}`);
};

const service: Rule = (object) => {
  const isWaiting =
    field(object, "spec.type") === "LoadBalancer" && listAt(object, "status.loadBalancer.ingress").length === 0;
  return isWaiting ? progressing("has no address for its load balancer") : HEALTHY;
};

const definition: Rule = (object) => {
  const names = findCondition(object, "NamesAccepted");
  if (names?.status === "False") return failed(`has names that were not accepted${because(names)}`);
  return needs(object, "Established");
};

const RULES: Record<string, Rule> = {
  "Deployment.apps": deployment,
  "ReplicaSet.apps": replicaSet,
  "StatefulSet.apps": statefulSet,
  "DaemonSet.apps": daemonSet,
  "Job.batch": job,
  Pod: pod,
  Service: service,
  PersistentVolumeClaim: (object) =>
    field(object, "status.phase") === "Bound" ? HEALTHY : progressing("is not Bound"),
  "CustomResourceDefinition.apiextensions.k8s.io": definition,
  "APIService.apiregistration.k8s.io": (object) => needs(object, "Available"),
  // These two reflect their workload, which is checked itself. Missing metrics or no allowed disruption is not an
  // error.
  "HorizontalPodAutoscaler.autoscaling": () => HEALTHY,
  "PodDisruptionBudget.policy": (object) =>
    findCondition(object, "DisruptionAllowed")?.reason === "SyncFailed"
      ? progressing("cannot count its pods")
      : HEALTHY,
};

/** The rule for one of Kubernetes' own kinds, written as `Deployment.apps`. */
export function kubernetesRule(groupKind: string): Rule | undefined {
  const rule = Object.hasOwn(RULES, groupKind) ? RULES[groupKind] : undefined;
  return rule && ((object) => (isOutdated(object, object.status) ? OUTDATED : rule(object)));
}
