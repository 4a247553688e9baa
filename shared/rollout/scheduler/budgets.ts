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
  /** The wave whose `maxFailures` it is over. */
  wave: Wave;
}

/** Spokes with the same key are getting the same change. */
export function changeKey({ change, target }: Assessment): string | undefined {
  return change && (CAUSES[change.cause].groupedBy === "Revision" ? target?.revision.key : change.cause);
}

/**
 * `maxFailures`, for every kind of change. `reached` are the spokes that a percentage is taken of, and `hasChange` says
 * which of them have the change. Returns those on which it has failed, if they are too many.
 */
export function failuresOverBudget(
  wave: Wave,
  reached: Assessment[],
  hasChange: (spoke: Assessment) => boolean,
): Assessment[] | undefined {
  const failed = reached.filter((spoke) => spoke.progress.state === "failed" && hasChange(spoke));
  return failed.length > resolveCount(wave.maxFailures, reached.length) ? failed : undefined;
}

/** By their keys, the changes that are over budget in the waves up to the last one where they have failed. */
export function findHaltedChanges(waves: Wave[], spokes: Assessment[]): Map<string, HaltedChange> {
  const hasBegun = ({ change }: Assessment): boolean => change?.stage === "Begun" && CAUSES[change.cause].hasBudget;
  const inWaveOrder = spokes.toSorted((a, b) => waves.indexOf(a.wave) - waves.indexOf(b.wave));
  const failures = inWaveOrder.filter((spoke) => spoke.progress.state === "failed" && hasBegun(spoke));

  const halted = new Map<string, HaltedChange>();
  for (const [key, group] of Map.groupBy(failures, changeKey)) {
    const last = group.at(-1);
    if (!key || !last?.change) continue;
    const reached = inWaveOrder.filter(({ wave }) => waves.indexOf(wave) <= waves.indexOf(last.wave));
    const failed = failuresOverBudget(last.wave, reached, (spoke) => hasBegun(spoke) && changeKey(spoke) === key);
    if (failed) halted.set(key, { cause: last.change.cause, failed, wave: last.wave });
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
