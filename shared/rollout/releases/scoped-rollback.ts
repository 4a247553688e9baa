import type { Labels } from "../../api/selector.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { ScopedRollback } from "../../model/releases.ts";
import { type Assignment, type RevisionRef, revisionRef, type SignatureWithReason } from "../../model/revision.ts";
import { recordOf, releasedTo, withRecord } from "./assignments.ts";
import { withEntry } from "./entries.ts";
import { withOperation } from "./operations.ts";
import { withoutPromotion } from "./promotions.ts";
import { hasPassed, withRevisionEdited } from "./revisions.ts";
import { type Wave, wavesOf } from "./waves.ts";

// A rollback of one wave or one spoke. It makes no revision.

export const MAX_SPOKE_ROLLBACKS = 200;

export interface RollbackScope {
  wave: Wave;
  /** Absent if it is the whole wave. */
  spoke?: string;
  /** That spoke's, for the record. */
  labels?: Labels;
}

/** The revision no longer counts as having passed the wave that was rolled back from it. */
function withRevisionRejected(bundle: BundleState, wave: Wave, from: RevisionRef): BundleState {
  return withRevisionEdited(bundle, from.number, (entry) => ({
    outcome: "RolledBack",
    passed: wavesOf(bundle)
      .filter((other) => other.name !== wave.name && hasPassed(entry, other))
      .map(({ name }) => name),
  }));
}

export function withScopedRollback(
  before: BundleState,
  { wave, spoke, labels = {}, from, to }: RollbackScope & { from: RevisionRef; to: RevisionRef },
  { by, atMs, reason }: SignatureWithReason,
  failure?: string,
): BundleState {
  const serial = before.lastSerial + 1;
  const revision: Assignment = { ...revisionRef(to), serial, via: "Rollback" };
  const rollback: ScopedRollback = { revision, from: from.number, newest: before.lastRevision, by, failure };
  const what = `${spoke ? `spoke ${spoke}` : `wave ${wave.name}`} from revision ${from.number} to ${to.number}`;
  const recorded = withEntry(before, {
    ...{
      kind: "Rollback",
      atMs,
      revision: to.number,
      wave: wave.name,
      spoke: spoke ? { name: spoke, labels } : undefined,
      message: `Rolled back ${what}`,
    },
    ...{ by: failure ? undefined : by, reason: failure ?? reason },
  });
  const bundle = withOperation(
    { ...recorded, lastSerial: serial },
    {
      kind: "Rollback",
      ...(spoke ? { spoke } : { wave: wave.name }),
      atMs,
      cause: `Rollback of ${what} by ${by}${failure ? `, after ${failure}` : ""}${reason ? ` (${reason})` : ""}`,
      revision: to.number,
    },
  );
  if (spoke) return { ...bundle, spokeRollbacks: { ...bundle.spokeRollbacks, [spoke]: rollback } };
  return withRecord(withRevisionRejected(withoutPromotion(bundle, wave, "RolledBack"), wave, from), wave, { rollback });
}

/** A rollback can be forgotten once the wave has a later release that is as high as anything the rollback cancelled. */
export function withoutEndedRollbacks(bundle: BundleState): BundleState {
  const hasEndedIn = (wave: Wave, { revision, newest }: ScopedRollback): boolean => {
    const released = releasedTo(bundle, wave);
    return released !== undefined && released.number >= newest && released.serial > revision.serial;
  };
  const waves = wavesOf(bundle);
  // A spoke can be relabelled into any wave.
  const ofSpokes = Object.entries(bundle.spokeRollbacks).filter(
    ([, rollback]) => !waves.every((wave) => hasEndedIn(wave, rollback)),
  );
  return waves.reduce(
    (rest, wave) => {
      const { rollback } = recordOf(bundle, wave);
      return rollback && hasEndedIn(wave, rollback) ? withRecord(rest, wave, { rollback: undefined }) : rest;
    },
    { ...bundle, spokeRollbacks: Object.fromEntries(ofSpokes) },
  );
}
