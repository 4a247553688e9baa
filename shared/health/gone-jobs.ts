import type { Json, JsonObject } from "../json/json.ts";
import type { Cluster } from "../kubernetes/cluster.ts";
import { ApiStatusError } from "../kubernetes/resources.ts";
import { type ObjectRef, objectId } from "../manifest/identity.ts";
import type { JobOutcomes } from "../model/delivery.ts";
import type { InventoryEntry } from "../model/inventory.ts";
import { field, isTrue } from "./status.ts";
import { failed, HEALTHY, type HealthVerdict, progressing } from "./verdict.ts";

// A Job with `ttlSecondsAfterFinished` can end and be deleted between two health checks. That it is gone says nothing of
// how it ended, but its controller's Events outlive it for an hour.

type Outcome = JobOutcomes[string];

const OUTCOME_BY_REASON = new Map<Json | undefined, Outcome>([
  ["Completed", "Complete"],
  ["BackoffLimitExceeded", "Failed"],
  ["DeadlineExceeded", "Failed"],
  ["PodFailurePolicy", "Failed"],
  ["MaxFailedIndexesExceeded", "Failed"],
  ["FailedIndexes", "Failed"],
]);

export const jobRunId = (entry: InventoryEntry): string => `${objectId(entry)} ${entry.hash}`;

export function outcomeOf(job: JsonObject): Outcome | undefined {
  if (isTrue(job, "Failed")) return "Failed";
  return isTrue(job, "Complete") ? "Complete" : undefined;
}

/** How the last Job of this name ended. Undefined if its Events do not say, or may not be listed. */
export async function outcomeFromEvents(
  cluster: Cluster,
  { namespace, name }: ObjectRef,
): Promise<Outcome | undefined> {
  const collection = { apiVersion: "v1", kind: "Event", resource: "events", namespace };
  const fieldSelector = `involvedObject.kind=Job,involvedObject.name=${name}`;
  const events = await cluster.sample(collection, { fieldSelector }).catch((error: unknown) => {
    if (error instanceof ApiStatusError) return [];
    throw error;
  });
  // An Event's name ends in the nanosecond at which it was made, in hexadecimal, which is finer than its timestamps.
  const oldestFirst = events.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  const uidOf = (event: JsonObject | undefined): Json | undefined => field(event ?? null, "involvedObject.uid");
  const ofLastJob = oldestFirst.filter((event) => uidOf(event) === uidOf(oldestFirst.at(-1)));
  return ofLastJob.map(({ reason }) => OUTCOME_BY_REASON.get(reason)).findLast(Boolean);
}

export function judgeGoneJob({ needsOutcome }: InventoryEntry, outcome: Outcome | undefined): HealthVerdict {
  if (outcome === "Failed") return failed("failed, and then removed itself. Change it to run it again");
  if (outcome === "Complete" || !needsOutcome) return HEALTHY;
  return progressing(
    "is gone, and neither it nor its Events were seen to say how it ended. Change it to run it again, or give it a longer ttlSecondsAfterFinished",
  );
}
