import type { BundleState } from "../../model/bundle-state.ts";
import type { RevisionRef } from "../../model/revision.ts";
import { scopedRollbacks } from "./assignments.ts";
import { findRevision } from "./revisions.ts";

/** A rollback that a person made: what they rejected, and what they went back to. */
export interface ManualRollback {
  rejected: RevisionRef;
  restored: RevisionRef;
  by: string;
  /** Both are absent for a rollback of the whole fleet. */
  wave?: string;
  spoke?: string;
}

/** Each rollback that is checked costs renders whenever the Bundle gets a revision. */
const MAX_FLEET_ROLLBACKS = 3;

/** The rollbacks by people that nobody has overruled since. */
export function manualRollbacks(bundle: BundleState): ManualRollback[] {
  const { history } = bundle;
  const overruledAt = history.findIndex(({ approvals }) => approvals.some(({ subject }) => subject === "Content"));
  const ofFleet = history.slice(0, overruledAt < 0 ? undefined : overruledAt).flatMap((restored): ManualRollback[] => {
    const rejected = findRevision(bundle, restored.number - 1);
    const { rollback } = restored;
    return rejected && rollback && !rollback.failure ? [{ rejected, restored, by: rollback.by }] : [];
  });
  const scoped = scopedRollbacks(bundle).flatMap(
    ({ revision: restored, from, by, failure, wave, spoke }): ManualRollback[] => {
      const rejected = findRevision(bundle, from);
      return rejected && !failure ? [{ rejected, restored, by, wave, spoke }] : [];
    },
  );
  return [...ofFleet.slice(0, MAX_FLEET_ROLLBACKS), ...scoped];
}

export function describeBroughtBack({ revision, by }: { revision: number; by: string }): string {
  return `it brings back the change of revision ${revision}, which ${by} rolled back`;
}
