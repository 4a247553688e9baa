import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../api/units.ts";
import { hashJson } from "../json/hash.ts";
import type { BundleState, ExecutionState } from "../model/bundle-state.ts";
import type { WorkItem } from "../model/round.ts";
import type { Decision } from "./decide.ts";
import type { Snapshot } from "./snapshot.ts";

const MAX_BATCHES = 200;
const MIN_BATCH_SIZE = 25;
/** Step Functions allows 25,000, and a round adds about 8 for each batch. */
const MAX_HISTORY_EVENTS = 15_000;
/** What is due later than this is left to the sweep, unless it ends at a set time. */
const MAX_WAIT_MS = 5 * MINUTE_MS;
/** An execution is recorded before it is started, and Step Functions is slow to show a new one. */
const START_GRACE_MS = 10 * SECOND_MS;
const MAX_ROUND_MS = 6 * HOUR_MS;
/**
 * A long freeze is waited out in parts. Step Functions ends an execution after a year, and a timer of Node, on which
 * the local fleet waits, reaches 24 days.
 */
const MAX_TIMED_WAIT_MS = 7 * 24 * HOUR_MS;

export function batchRanges(count: number, preferredSize = MIN_BATCH_SIZE): { from: number; to: number }[] {
  const size = Math.max(MIN_BATCH_SIZE, preferredSize, Math.ceil(count / MAX_BATCHES));
  return Array.from({ length: Math.ceil(count / size) }, (_, index) => ({
    from: index * size,
    to: Math.min((index + 1) * size, count),
  }));
}

/** What the heartbeat alone says. When it is `Unknown`, Step Functions has to be asked. */
export function executionLiveness(
  { activity, heartbeatMs }: ExecutionState,
  nowMs: number,
): "Alive" | "Unknown" | "Dead" {
  const silenceMs = nowMs - heartbeatMs;
  if (silenceMs < START_GRACE_MS) return "Alive";
  return silenceMs > (activity === "waiting" ? MINUTE_MS : MAX_ROUND_MS) ? "Dead" : "Unknown";
}

/** The name and the revision are for people. The nonce is there because Step Functions refuses a used name for 90 days. */
function newExecutionName({ name, lastRevision }: BundleState, nonce: string): string {
  return `${name.replaceAll(".", "-").slice(0, 48)}-${lastRevision}-${nonce}`;
}

export type NextAction =
  /** `execution` is one that already waits for the right time. `dueMs` is left to the sweep. */
  | { next: "end"; execution?: ExecutionState; dueMs?: number }
  | { next: "work"; execution: ExecutionState; isNew: boolean }
  | { next: "wait"; execution: ExecutionState; isNew: boolean; seconds: number };

type RoundCount = NonNullable<ExecutionState["round"]>;

function countRound({ deliveries }: Snapshot, work: WorkItem[], last: RoundCount | undefined): RoundCount {
  const sample = work.slice(0, MIN_BATCH_SIZE).map(({ spoke }) => deliveries.get(spoke) ?? null);
  const hash = hashJson([work.length, work[0], sample]);
  return { hash, repeats: last?.hash === hash ? last.repeats + 1 : 0 };
}

/** Whether to work, wait or end, and in which execution. `caller` is the execution that asks, if one does. */
export function nextAction(
  snapshot: Snapshot,
  { bundle, work, isTimed, isRetry, dueMs }: Decision,
  caller: ExecutionState | undefined,
  nonce: string,
): NextAction {
  const { nowMs } = snapshot;
  const isLongWait = work.length === 0 && dueMs !== undefined && dueMs - nowMs > 24 * HOUR_MS;
  const isNew = !caller || caller.historyEvents > MAX_HISTORY_EVENTS || isLongWait;
  const common = {
    name: isNew ? newExecutionName(bundle, nonce) : caller.name,
    planId: bundle.planId,
    historyEvents: (isNew ? 0 : caller.historyEvents) + 12 + 10 * batchRanges(work.length).length,
  };
  const wait = (untilMs: number, round?: RoundCount): NextAction => {
    const seconds = Math.max(Math.ceil((untilMs - nowMs) / SECOND_MS), 1);
    const heartbeatMs = nowMs + seconds * SECOND_MS;
    return { next: "wait", isNew, seconds, execution: { ...common, round, activity: "waiting", heartbeatMs } };
  };

  if (work.length > 0) {
    const round = countRound(snapshot, work, caller?.planId === bundle.planId ? caller.round : undefined);
    // The same round again means that its workers died before they recorded anything. Back off before the next try.
    if (round.repeats > 0 && caller?.activity !== "waiting") {
      return wait(nowMs + Math.min(SECOND_MS * 2 ** (round.repeats / 2), MAX_WAIT_MS), round);
    }
    const activity = isRetry ? "retrying" : "working";
    return { next: "work", isNew, execution: { ...common, round, activity, heartbeatMs: nowMs } };
  }
  if (dueMs === undefined || (dueMs - nowMs > MAX_WAIT_MS && !isTimed)) {
    return { next: "end", dueMs };
  }
  const waiting = !caller && bundle.execution?.activity === "waiting" ? bundle.execution : undefined;
  const wakesInTime = waiting && waiting.heartbeatMs > nowMs && waiting.heartbeatMs <= dueMs + SECOND_MS;
  return wakesInTime ? { next: "end", execution: waiting } : wait(Math.min(dueMs, nowMs + MAX_TIMED_WAIT_MS));
}
