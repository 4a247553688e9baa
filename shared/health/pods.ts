import { MINUTE_MS, SECOND_MS } from "../api/units.ts";
import type { JsonObject } from "../json/json.ts";
import { valueAt } from "../json/pointer.ts";
import { count, field, findCondition, isTrue, listAt, plainWord } from "./status.ts";

export interface PodProblem {
  /** The kubelet's or the scheduler's reason, such as ImagePullBackOff. */
  reason: string;
  pod: JsonObject;
  container?: JsonObject;
}

/** Five restarts take about three minutes, which gives a database that starts at the same time a chance to come up. */
const MAX_RESTARTS = 5;
/** By then the kubelet has tried four times. */
const MAX_PULL_MS = 2 * MINUTE_MS;
const FIRST_REPORT_MS = 2 * SECOND_MS;
const STARTING_MS = 5 * MINUTE_MS;
const STARTING_REASONS = ["ContainerCreating", "PodInitializing"];

export const containersOf = (pod: JsonObject): JsonObject[] => [
  ...listAt(pod, "status.initContainerStatuses"),
  ...listAt(pod, "status.containerStatuses"),
];

/** Why a pod is not running. Undefined if it is running or only starting. */
export function podProblem(pod: JsonObject): PodProblem | undefined {
  if (findCondition(pod, "PodScheduled")?.reason === "Unschedulable") return { reason: "Unschedulable", pod };
  for (const container of containersOf(pod)) {
    const waiting = plainWord(field(container, "state.waiting.reason"));
    if (waiting && !STARTING_REASONS.includes(waiting)) return { reason: waiting, pod, container };
    const hasCrashed = count(container, "state.terminated.exitCode") !== 0;
    if (hasCrashed)
      return { reason: plainWord(field(container, "state.terminated.reason")) ?? "Error", pod, container };
  }
  return undefined;
}

/** Such as `CrashLoopBackOff in pod web-0, container app, exit code 1`. With `isSecret` the container has a number. */
export function describeProblem({ reason, pod, container }: PodProblem, isSecret: boolean): string {
  const place = `in pod ${field(pod, "metadata.name")}`;
  if (!container) return `${reason} ${place}`;
  const isOutOfMemory = reason !== "OOMKilled" && field(container, "lastState.terminated.reason") === "OOMKilled";
  const names = [...listAt(pod, "spec.initContainers"), ...listAt(pod, "spec.containers")].map(({ name }) => name);
  const name = isSecret ? `${names.indexOf(container.name) + 1} of ${names.length}` : container.name;
  const code = field(container, "state.terminated.exitCode") ?? field(container, "lastState.terminated.exitCode");
  const exit = typeof code === "number" ? `, exit code ${code}` : "";
  return `${reason}${isOutOfMemory ? " after OOMKilled" : ""} ${place}, container ${name}${exit}`;
}

/** Whether more waiting cannot help. The wait began at `sinceMs`. An unschedulable pod may still get a new node. */
export function isPermanent({ reason, container = {} }: PodProblem, sinceMs: number, nowMs: number): boolean {
  switch (reason) {
    case "InvalidImageName":
    case "ErrImageNeverPull":
      return true;
    case "ErrImagePull":
    case "ImagePullBackOff": {
      const isAbsent = /not found|manifest unknown/i.test(String(field(container, "state.waiting.message")));
      return isAbsent || nowMs - sinceMs >= MAX_PULL_MS;
    }
    case "CrashLoopBackOff": {
      // Ignore a crash from before the wait began: the new configuration may be the fix for it.
      const crashMs = Date.parse(String(field(container, "lastState.terminated.finishedAt")));
      return count(container, "restartCount") >= MAX_RESTARTS && !(crashMs + SECOND_MS < sinceMs);
    }
    default:
      return false;
  }
}

/** Whether a pod is ready, or is new and has had no problem. */
export function isReadyOrStarting(pod: JsonObject, nowMs: number): boolean {
  const isYoung = nowMs - Date.parse(String(field(pod, "metadata.creationTimestamp"))) < STARTING_MS;
  const hasRestarted = containersOf(pod).some((container) => count(container, "restartCount") > 0);
  return isTrue(pod, "Ready") || (isYoung && !hasRestarted && !podProblem(pod));
}

/** The kubelet first reports a pod as not ready when it takes it on. A later transition means that it has been ready. */
function hasNeverBeenReady(pod: JsonObject): boolean {
  const changedMs = Date.parse(String(findCondition(pod, "Ready")?.lastTransitionTime));
  const startMs = Date.parse(String(field(pod, "status.startTime")));
  return field(pod, "status.phase") === "Pending" || changedMs - startMs <= FIRST_REPORT_MS;
}

/**
 * A StatefulSet's controller waits for a pod to be ready before it replaces it. So a pod with a broken template keeps it
 * after the template has been fixed, until someone deletes the pod.
 */
export function isStuckWithOldTemplate(pod: JsonObject, statefulSet: JsonObject, nowMs: number): boolean {
  const revision = valueAt(pod, ["metadata", "labels", "controller-revision-hash"]);
  const wanted = field(statefulSet, "status.updateRevision");
  const ordinal = Number(/\d+$/.exec(String(field(pod, "metadata.name")))) - count(statefulSet, "spec.ordinals.start");
  const isToBeUpdated =
    field(statefulSet, "spec.updateStrategy.type") !== "OnDelete" &&
    ordinal >= count(statefulSet, "spec.updateStrategy.rollingUpdate.partition");
  if (!wanted || revision === wanted || !isToBeUpdated || isTrue(pod, "Ready")) return false;

  // A container without a readiness probe counts as ready for the moment before each crash.
  const hasEverRolledOut = revision === field(statefulSet, "status.currentRevision");
  const crashesOnStart = !hasEverRolledOut && podProblem(pod)?.reason === "CrashLoopBackOff";
  // With the last template that rolled out, a pod that has no problem may only be slow to start.
  return crashesOnStart || (hasNeverBeenReady(pod) && !(hasEverRolledOut && isReadyOrStarting(pod, nowMs)));
}
