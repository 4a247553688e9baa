import type { Condition } from "../api/common.ts";
import type { Receiver } from "../api/notifications.ts";
import { kubernetesTime } from "../api/units.ts";
import { type Outbox, receiverId } from "../model/outbox.ts";
import { withoutDigestsInMessages } from "../render/digests.ts";

// The parts of a status that Bundles and sets have in common.

export function conditionsFor(
  headline: { state: string; reason: string; message: string },
  { earlier = [], generation, nowMs }: { earlier?: Condition[]; generation: number; nowMs: number },
): Condition[] {
  return ["Ready", "Reconciling", "Stalled"].map((type) => {
    const truth = type === headline.state ? "True" : "False";
    const before = earlier.find((condition) => condition.type === type && condition.status === truth);
    return {
      type,
      status: truth,
      reason: headline.reason,
      message: type === headline.state || type === "Ready" ? withoutDigestsInMessages(headline.message) : "",
      lastTransitionTime: before?.lastTransitionTime ?? kubernetesTime(nowMs),
      observedGeneration: generation,
    };
  });
}

export function unsentWarnings({ outbox, receivers = [] }: { outbox: Outbox; receivers?: Receiver[] }): string[] {
  const named = ["EventBridge", "Kubernetes", "SNS", ...receivers.map(receiverId)];
  return outbox.failures
    .filter(({ destination }) => named.includes(destination))
    .map(
      ({ destination, message, sinceMs }) =>
        `notifications to ${destination} have failed since ${kubernetesTime(sinceMs)}: ${message}`,
    );
}
