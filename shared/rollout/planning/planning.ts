import { HOUR_MS, MINUTE_MS } from "../../api/units.ts";
import type { BundleState, Planning, Stall } from "../../model/bundle-state.ts";

// A Bundle that runs the planner out of memory or time crashes the whole invocation. These rules limit how often it can.

const MAX_CRASHES = 2;
const MAX_ERRORS = 3;

export type PlanningVerdict =
  | "Start"
  /** Another planner is working on this state of the hub, or has crashed and has not timed out yet. */
  | "InProgress"
  /** An attempt crashed, so the next may too. */
  | "Crashed"
  | "GiveUp";

export function planningVerdict(planning: Planning | undefined, fingerprint: string, nowMs: number): PlanningVerdict {
  if (planning?.fingerprint !== fingerprint) return "Start";
  if (nowMs < planning.untilMs) return "InProgress";
  if (planning.error) return planning.attempts < MAX_ERRORS ? "Start" : "GiveUp";
  return planning.attempts < MAX_CRASHES ? "Crashed" : "GiveUp";
}

const describeFailure = ({ error }: Planning): string => error ?? "the planner ran out of memory or time";

export function planningStall(name: string, planning: Planning): Stall {
  const remedy = planning.error ? "" : " Split the Bundle, or raise the stack's memorySizeMb.";
  const retry = `It is tried less and less often, and at once after an edit or \`hashgate backfill ${name}\`.`;
  return { reason: "PlanningFailed", message: `it cannot be planned: ${describeFailure(planning)}.${remedy} ${retry}` };
}

export const hasPlanningFailed = ({ stall }: BundleState): boolean => stall?.reason === "PlanningFailed";

/** Whether the sweep is to try a Bundle again that the planner gave up on. The wait grows from 5 minutes to a day. */
export function isPlanningRetryDue(bundle: BundleState, nowMs: number): boolean {
  if (!bundle.planning || !hasPlanningFailed(bundle)) return false;
  const { untilMs, attempts } = bundle.planning;
  return nowMs >= untilMs + Math.min(5 * MINUTE_MS * 4 ** Math.max(attempts - MAX_CRASHES, 0), 24 * HOUR_MS);
}

/** A message if the hub has an edit to this Bundle that has not been planned yet. Undefined once the Bundle is stalled. */
export function describePlanning(bundle: BundleState, nowMs: number): string | undefined {
  const { planning } = bundle;
  if (!planning || hasPlanningFailed(bundle)) return undefined;
  if (nowMs < planning.untilMs) return "a change is being planned";
  return `a change is still to be planned: ${describeFailure(planning)}`;
}

/** A crash also loses the other events of its batch, so other Bundles' edits may wait for the next sweep. */
export function describeDeadPlanner(bundles: BundleState[], nowMs: number): string | undefined {
  const names = bundles
    .filter((bundle) => !hasPlanningFailed(bundle))
    .filter(({ planning }) => planning && !planning.error && planning.untilMs <= nowMs)
    .map(({ name }) => name);
  if (names.length === 0) return undefined;
  return `planning is behind: the planner died on ${names.join(", ")}, and other edits may wait for the next sweep`;
}
