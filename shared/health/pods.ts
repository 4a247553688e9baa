import { MINUTE_MS, SECOND_MS } from "../api/units.ts";
import type { JsonObject } from "../json/json.ts";
import { count, field, findCondition, isTrue, listAt, plainWord } from "./status.ts";

export interface PodProblem {
  /** The kubelet's or the scheduler's reason, such as ImagePullBackOff. */
  reason: string;
  container?: JsonObject;
}

/** Five restarts take about three minutes, which gives a database that starts at the same time a chance to come up. */
const MAX_RESTARTS = 5;
/** By then the kubelet has tried four times. */
const MAX_PULL_MS = 2 * MINUTE_MS;
const STARTING_MS = 5 * MINUTE_MS;
const STARTING_REASONS = ["ContainerCreating", "PodInitializing"];

const containersOf = (pod: JsonObject): JsonObject[] => [
  ...listAt(pod, "status.initContainerStatuses"),
  ...listAt(pod, "status.containerStatuses"),
];

/** Why a pod is not running. Undefined if it is running or only starting. */
export function podProblem(pod: JsonObject): PodProblem | undefined {
  if (findCondition(pod, "PodScheduled")?.reason === "Unschedulable") return { reason: "Unschedulable" };
  for (const container of containersOf(pod)) {
    const waiting = plainWord(field(container, "state.waiting.reason"));
    if (waiting && !STARTING_REASONS.includes(waiting)) return { reason: waiting, container };
    const hasCrashed = count(container, "state.terminated.exitCode") !== 0;
    if (hasCrashed) return { reason: plainWord(field(container, "state.terminated.reason")) ?? "Error", container };
  }
  return undefined;
}

export function describeProblem({ reason, container = {} }: PodProblem): string {
  const isOutOfMemory = reason !== "OOMKilled" && field(container, "lastState.terminated.reason") === "OOMKilled";
  return isOutOfMemory ? `${reason} after OOMKilled` : reason;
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
