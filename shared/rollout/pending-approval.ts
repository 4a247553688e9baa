import type { Decision } from "./decide.ts";
import { withheldRevision } from "./releases/revisions.ts";
import type { SpokePlan } from "./scheduler/turns.ts";
import type { DeliveryFacts } from "./spokes/assess.ts";

/** What `approve` would allow now. */
export type PendingApproval = { revision: number; spokes: string[] } & (
  | { subject: "Wave"; wave: string }
  | { subject: "Prune" | "LeavingSpokes" | "Content"; wave?: undefined }
);

const namesOf = (spokes: DeliveryFacts[]): string[] => spokes.map(({ spoke }) => spoke.name);

/** The spokes whose deletions are more than `maxPrune` allows. */
function awaitingPrune({ selected }: Decision): SpokePlan[] {
  return selected.filter(({ progress, hold }) => progress.reason === "AwaitingApproval" && !hold);
}

/** The revisions whose deletions wait, highest first. A wave may have been promoted or rolled back to an older one. */
export function revisionsPruning(decision: Decision): number[] {
  return [...new Set(awaitingPrune(decision).flatMap(({ target }) => target?.revision.number ?? []))].sort(
    (a, b) => b - a,
  );
}

export function pendingApproval(decision: Decision): PendingApproval | undefined {
  const revision = withheldRevision(decision.bundle);
  if (revision === undefined) return pendingForRevisions(decision);
  return { subject: "Content", revision, spokes: namesOf(decision.selected) };
}

/** What waits among the revisions that the Bundle has. */
export function pendingForRevisions(decision: Decision): PendingApproval | undefined {
  const { bundle, selected, leaving, rollout, needsLeavingApproval } = decision;
  const newest = bundle.lastRevision;
  if (needsLeavingApproval) return { subject: "LeavingSpokes", revision: newest, spokes: namesOf(leaving) };
  if (rollout?.state === "AwaitingApproval") {
    const spokes = namesOf(selected.filter(({ wave }) => wave === rollout.wave));
    return { subject: "Wave", wave: rollout.wave.name, revision: newest, spokes };
  }
  const [revision] = revisionsPruning(decision);
  return revision === undefined ? undefined : { subject: "Prune", revision, spokes: namesOf(awaitingPrune(decision)) };
}
