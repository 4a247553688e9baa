import { withheldRevision } from "../rollout/revisions.ts";
import type { SpokeProgress } from "../rollout/spoke-progress.ts";
import type { BundleView } from "./view.ts";

/** What `approve` would allow now. */
export type PendingApproval = { revision: number; spokes: string[] } & (
  | { subject: "Wave"; wave: string }
  | { subject: "Prune" | "LeavingSpokes" | "Content"; wave?: undefined }
);

const namesOf = (spokes: SpokeProgress[]): string[] => spokes.map(({ spoke }) => spoke.name);

/** The revisions whose deletions wait, highest first. A wave may have been promoted or rolled back to an older one. */
export function revisionsPruning({ snapshot }: BundleView): number[] {
  const waiting = snapshot.selected.filter(({ reason }) => reason === "AwaitingApproval");
  return [...new Set(waiting.flatMap(({ target }) => target?.number ?? []))].sort((a, b) => b - a);
}

export function pendingApproval(view: BundleView): PendingApproval | undefined {
  const revision = withheldRevision(view.snapshot.bundle);
  if (revision === undefined) return pendingForRevisions(view);
  return { subject: "Content", revision, spokes: namesOf(view.snapshot.selected) };
}

/** What waits among the revisions that the Bundle has. */
export function pendingForRevisions(view: BundleView): PendingApproval | undefined {
  const { selected, leaving, bundle } = view.snapshot;
  const { waveState, needsLeavingApproval } = view.decision;
  const newest = bundle.lastRevision;
  if (needsLeavingApproval) return { subject: "LeavingSpokes", revision: newest, spokes: namesOf(leaving) };
  if (waveState.state === "AwaitingApproval") {
    const spokes = namesOf(selected.filter(({ wave }) => wave === waveState.wave));
    return { subject: "Wave", wave: waveState.wave, revision: newest, spokes };
  }
  const [revision] = revisionsPruning(view);
  const spokes = namesOf(selected.filter(({ reason }) => reason === "AwaitingApproval"));
  return revision === undefined ? undefined : { subject: "Prune", revision, spokes };
}
