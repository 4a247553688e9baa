import { MINUTE_MS, SECOND_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import type { AlarmProblem } from "../../model/alarms.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { hasNewest, promotedTo } from "../releases/assignments.ts";
import { type Wave, wavesOf } from "../releases/waves.ts";
import { nextPollMs } from "../spokes/backoff.ts";

// Only the `step` function reads CloudWatch. Any other reconcile that would move a wave leaves that to the next step.

export interface AlarmGate {
  /** The wave may admit spokes or pass: it has no alarms, or this very reconcile found them quiet. */
  isOpen: boolean;
  /** The alarm that halts the wave. */
  problem?: AlarmProblem;
  /** When to read them again. */
  dueMs?: number;
}

const MAX_QUIET_POLL_MS = 30 * SECOND_MS;
const MAX_HALTED_POLL_MS = 15 * MINUTE_MS;

/** The alarms of the waves that a promotion or the newest revision has yet to pass. */
export function alarmsToRead(bundle: BundleState): string[] {
  const [newest] = bundle.history;
  if (!newest || bundle.lifecycle !== "Live") return [];
  const isAhead = (wave: Wave): boolean =>
    promotedTo(bundle, wave) !== undefined || (!newest.rollback && !hasNewest(bundle, wave));
  return [
    ...new Set(
      wavesOf(bundle)
        .filter(isAhead)
        .flatMap(({ alarms }) => alarms),
    ),
  ];
}

export function withAlarmReading(bundle: BundleState, problems: AlarmProblem[], readMs: number): BundleState {
  const { alarms: last, version, planId } = bundle;
  const isSame = last?.planId === planId && hashJson(last.problems) === hashJson(problems);
  const sinceMs = isSame ? last.sinceMs : readMs;
  return { ...bundle, alarms: { planId, version, readMs, problems, sinceMs } };
}

export const hasJustReadAlarms = ({ alarms, version }: BundleState): boolean => alarms?.version === version;

export function alarmGate(bundle: BundleState, wave: Wave, wasHalted: boolean, nowMs: number): AlarmGate {
  if (wave.alarms.length === 0) return { isOpen: true };
  const { alarms: reading, requeues, handledRequeues } = bundle;
  if (reading?.planId !== bundle.planId) return { isOpen: false, dueMs: nowMs };
  const problems = reading.problems.filter(({ name }) => wave.alarms.includes(name));
  const worst = problems.find(({ state }) => state === "Firing") ?? problems[0];
  const isFresh = hasJustReadAlarms(bundle);
  // A requeue, such as a backfill's, asks for the alarms to be read again now.
  const isAsked = !isFresh && requeues !== handledRequeues;
  const maxPollMs = worst ? MAX_HALTED_POLL_MS : MAX_QUIET_POLL_MS;
  const dueMs = isAsked ? nowMs : nextPollMs(reading.sinceMs, reading.readMs, maxPollMs);
  // An old reading keeps a halt in place, but does not start one.
  return { isOpen: isFresh && !worst, problem: isFresh || wasHalted ? worst : undefined, dueMs };
}
