import type { BundleState } from "../../model/bundle-state.ts";
import type { Releases, ScopedRollback, WaveRecord } from "../../model/releases.ts";
import { type Assignment, rolloutOf } from "../../model/revision.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { findRevision } from "./revisions.ts";
import { type Wave, waveFor } from "./waves.ts";

// Which revision a wave or a spoke is to have. Several assignments can apply to it: what its wave was released, what it
// was admitted to, and rollbacks. One rule chooses between them.

type Named = { name: string };

/** A wave or a Spoke may be called "constructor". */
const ownValue = <T>(record: Record<string, T>, key: string): T | undefined =>
  Object.hasOwn(record, key) ? record[key] : undefined;

export const recordOf = ({ waves }: Releases, wave: Named): WaveRecord => ownValue(waves, wave.name) ?? {};

export const spokeRollback = ({ spokeRollbacks }: Releases, spoke: Named): ScopedRollback | undefined =>
  ownValue(spokeRollbacks, spoke.name);

export function withRecord(bundle: BundleState, wave: Named, edit: WaveRecord): BundleState {
  return { ...bundle, waves: { ...bundle.waves, [wave.name]: { ...recordOf(bundle, wave), ...edit } } };
}

/** The highest revision or, of two assignments of one revision, the later. */
export function highest<T extends Pick<Assignment, "number" | "serial">>(
  assignments: (T | undefined)[],
): T | undefined {
  let best: T | undefined;
  for (const each of assignments) {
    if (each && (!best || (each.number - best.number || each.serial - best.serial) > 0)) best = each;
  }
  return best;
}

/** The latest rollback cancels every assignment that was made before it. Of the others, the highest revision wins. */
function inForce(assignments: (Assignment | undefined)[]): Assignment | undefined {
  const rollbackSerials = assignments.map((each) => (each?.via === "Rollback" ? each.serial : 0));
  const earliest = Math.max(...rollbackSerials);
  return highest(assignments.filter((each) => each && each.serial >= earliest));
}

function assignedToWave(bundle: Releases, wave: Wave): (Assignment | undefined)[] {
  const { released, rollback } = recordOf(bundle, wave);
  const [newest] = bundle.history;
  return [released, rollback?.revision, newest && !wave.isGated ? rolloutOf(newest) : undefined];
}

/** The revision that any spoke of the wave may be given, a joining one included. */
export function releasedTo(bundle: Releases, wave: Wave): Assignment | undefined {
  return inForce(assignedToWave(bundle, wave));
}

/** The revision that a spoke is to have, given those that it has been admitted to. */
export function targetRevision(
  bundle: Releases,
  spoke: Pick<SpokeState, "name" | "labels">,
  ...admitted: (Assignment | undefined)[]
): Assignment | undefined {
  const ofWave = assignedToWave(bundle, waveFor(bundle, spoke.labels));
  return inForce([...ofWave, spokeRollback(bundle, spoke)?.revision, ...admitted]);
}

/** The revision that a person has promoted to the wave, until the wave has passed with it. */
export function promotedTo(bundle: Releases, wave: Named): Assignment | undefined {
  const revision = recordOf(bundle, wave).incoming?.revision;
  return revision?.via === "Promotion" ? revision : undefined;
}

/** The revision that the wave gets next: a promoted one, or else the newest. */
export function nextRevisionFor(bundle: Releases, wave: Named): Assignment | undefined {
  const [newest] = bundle.history;
  return promotedTo(bundle, wave) ?? (newest && rolloutOf(newest));
}

export function hasNewest(bundle: Releases, wave: Wave): boolean {
  return releasedTo(bundle, wave)?.number === bundle.history[0]?.number;
}

/** The rollback that keeps the newest revision out of the wave, if one does. */
export function rollbackAgainstNewest(bundle: Releases, wave: Wave): ScopedRollback | undefined {
  const { rollback } = recordOf(bundle, wave);
  const isLater = rollback !== undefined && rollback.revision.serial > (bundle.history[0]?.serial ?? 0);
  return isLater && !hasNewest(bundle, wave) ? rollback : undefined;
}

/** Whether the assignment takes spokes back: as a rollback of one wave or spoke, or as a revision that restores another. */
export function isRollback(bundle: Releases, { number, via }: Assignment): boolean {
  return via === "Rollback" || findRevision(bundle, number)?.rollback !== undefined;
}

/** The rollbacks of single waves and spokes that are on record, each with its `wave` or its `spoke`. */
export function scopedRollbacks({
  waves,
  spokeRollbacks,
}: Releases): (ScopedRollback & { wave?: string; spoke?: string })[] {
  return [
    ...Object.entries(waves).flatMap(([wave, { rollback }]) => (rollback ? { ...rollback, wave } : [])),
    ...Object.entries(spokeRollbacks).map(([spoke, rollback]) => ({ ...rollback, spoke })),
  ];
}
