import { resolveCount } from "../../api/units.ts";
import type { ChangeCause } from "../../model/delivery.ts";
import type { Wave } from "../releases/waves.ts";
import { type Assessment, isAdmitted, isDownBehindDependency } from "../spokes/assess.ts";
import { CAUSES } from "../spokes/causes.ts";
import { waveEffect } from "../spokes/hold.ts";

/** A change that has failed on more spokes than `maxFailures` allows. It begins on no other. */
export interface HaltedChange {
  cause: ChangeCause;
  failed: Assessment[];
}

/** Spokes with the same key are getting the same change. */
export function changeKey({ change, target }: Assessment): string | undefined {
  return change && (CAUSES[change.cause].groupedBy === "Revision" ? target?.revision.key : change.cause);
}

/**
 * `maxFailures`, for every kind of change. `reached` are the spokes that a percentage is taken of, and `hasChange` says
 * which of them have the change. Returns those on which it has failed, of the first budget for which they are too many.
 */
export function failuresOverBudget(
  reached: Assessment[],
  hasChange: (spoke: Assessment) => boolean,
): Assessment[] | undefined {
  const byBudget = Map.groupBy(reached, ({ wave }) => (wave.hasOwnFailureBudget ? wave : "Shared"));
  for (const spokes of byBudget.values()) {
    const failed = spokes.filter((spoke) => spoke.progress.state === "failed" && hasChange(spoke));
    if (failed[0] && failed.length > resolveCount(failed[0].wave.maxFailures, spokes.length)) return failed;
  }
  return undefined;
}

const FAILED_JOINS_IN_A_ROW = 3;

/** A new cluster gets a revision that has passed, so a failure is more likely the cluster's fault than the revision's. */
function haveLatestJoinsFailed(spokes: Assessment[]): boolean {
  const isJoining = ({ change }: Assessment): boolean => change?.cause === "Join";
  const settled = spokes.filter(
    (spoke) => spoke.delivery?.joinedMs && (!isJoining(spoke) || spoke.progress.state === "failed"),
  );
  const latest = settled
    .sort((a, b) => (a.delivery?.joinedMs ?? 0) - (b.delivery?.joinedMs ?? 0))
    .slice(-FAILED_JOINS_IN_A_ROW);
  return latest.filter(isJoining).length === FAILED_JOINS_IN_A_ROW;
}

/** By their keys, the changes that are over budget in the waves up to the last one where they have failed. */
export function findHaltedChanges(waves: Wave[], spokes: Assessment[]): Map<string, HaltedChange> {
  const hasBegun = ({ change }: Assessment): boolean =>
    change?.stage === "Begun" && CAUSES[change.cause].halts !== "Never";
  const inWaveOrder = spokes.toSorted((a, b) => waves.indexOf(a.wave) - waves.indexOf(b.wave));
  const failures = inWaveOrder.filter((spoke) => spoke.progress.state === "failed" && hasBegun(spoke));

  const halted = new Map<string, HaltedChange>();
  for (const [key, group] of Map.groupBy(failures, changeKey)) {
    const last = group.at(-1);
    if (!key || !last?.change) continue;
    const { cause } = last.change;
    if (CAUSES[cause].halts === "ThreeInARow" && !haveLatestJoinsFailed(spokes)) continue;
    const reached = inWaveOrder.filter(({ wave }) => waves.indexOf(wave) <= waves.indexOf(last.wave));
    const failed = failuresOverBudget(reached, (spoke) => hasBegun(spoke) && changeKey(spoke) === key);
    if (failed) halted.set(key, { cause, failed });
  }
  return halted;
}

/** A spoke that only waits to be admitted does not count yet: it may respond when it is tried. */
export function countsAsUnreachable(spoke: Assessment): boolean {
  if (isDownBehindDependency(spoke)) return true;
  return spoke.progress.state === "unreachable" && isAdmitted(spoke) && waveEffect(spoke.hold) !== "PassesWithout";
}

/** `maxUnreachable`. Returns the wave's unreachable spokes, if they are too many. */
export function unreachableOverBudget(wave: Wave, members: Assessment[]): Assessment[] | undefined {
  const unreachable = members.filter(countsAsUnreachable);
  return unreachable.length > resolveCount(wave.maxUnreachable, members.length) ? unreachable : undefined;
}
