import type { PodReport } from "../api/requests.ts";
import type { JsonObject } from "../json/json.ts";
import { containersOf, podProblem } from "./pods.ts";
import { count, field, isTrue, plainWord } from "./status.ts";

// What people are shown of a pod: names, numbers and one-word reasons. A message may quote a secret value, so none is read.

/** The reasons of warning Events, by the UID of their pod. */
export function warningReasons(events: JsonObject[]): Map<unknown, string[]> {
  const byPod = Map.groupBy(events, (event) => field(event, "involvedObject.uid"));
  return new Map(
    [...byPod].map(([uid, all]) => [uid, [...new Set(all.flatMap(({ reason }) => plainWord(reason) ?? []))].sort()]),
  );
}

function stateOf(pod: JsonObject, phase: string, isReady: boolean): string {
  const problem = podProblem(pod);
  if (problem) return problem.reason;
  if (field(pod, "metadata.deletionTimestamp")) return "Terminating";
  return phase === "Running" && !isReady ? "NotReady" : phase;
}

/** With `isSecret` a container has a number for a name. */
export function podReport(
  pod: JsonObject,
  { workload, isSecret, warnings }: { workload: string; isSecret: boolean; warnings: Map<unknown, string[]> },
): PodReport {
  const containers = containersOf(pod);
  const phase = plainWord(field(pod, "status.phase")) ?? "Unknown";
  const isReady = isTrue(pod, "Ready");
  const exits = containers.flatMap((container, index) => {
    const ended = ["state.terminated", "lastState.terminated"].find(
      (path) => count(container, `${path}.exitCode`) !== 0,
    );
    if (!ended) return [];
    return {
      container: isSecret ? `${index + 1} of ${containers.length}` : String(container.name),
      exitCode: count(container, `${ended}.exitCode`),
      reason: plainWord(field(container, `${ended}.reason`)),
    };
  });
  return {
    name: String(field(pod, "metadata.name")),
    workload,
    state: stateOf(pod, phase, isReady),
    isFine: isReady || phase === "Succeeded",
    restarts: containers.reduce((sum, container) => sum + count(container, "restartCount"), 0),
    exits,
    warnings: warnings.get(field(pod, "metadata.uid")) ?? [],
  };
}
