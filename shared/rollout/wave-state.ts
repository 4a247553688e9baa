import type { Rollout, Wave } from "../api/bundle-policy.ts";
import { durationMs, kubernetesTime, MINUTE_MS, resolveCount } from "../api/units.ts";
import type { BundleState } from "../model/bundle-state.ts";
import type { HaltReason } from "../model/reasons.ts";
import { alarmGate } from "./alarms.ts";
import { nextPollMs } from "./backoff.ts";
import type { ProgressState } from "./delivery-progress.ts";
import type { SpokeProgress } from "./spoke-progress.ts";
import { freeCapacity, someNames, waveFlag } from "./waves.ts";

/** Where one revision stands in one wave that it has not passed. */
export type OpenWave = (
  | { state: "Rolling"; toAdmit: SpokeProgress[]; toCheck: SpokeProgress[] }
  | { state: "Soaking"; sinceMs: number; untilMs: number; toCheck: SpokeProgress[] }
  | { state: "AwaitingApproval" }
  /** On purpose, and nothing is wrong. */
  | { state: "Held"; reason: "Paused" | "WindowClosed" | "RolledBack"; message: string }
  | { state: "Halted"; reason: HaltReason; message: string }
) & {
  wave: string;
  /** When to look again for the wave's own sake: for its soak, its alarms or the end of a hold. */
  dueMs?: number;
};

/** The state of the first wave that the newest revision has not passed. `Done` if there is no such wave. */
export type WaveState = OpenWave | { state: "Done"; dueMs?: undefined };

/** A soak of more than an hour checks health this many times, and a shorter one every minute. */
const POLLS_OF_A_LONG_SOAK = 60;

const PASSED = { state: "Passed" } as const;

type Verdict = OpenWave | typeof PASSED;

/** One revision's way through one wave, by the rollout of the newest or by a promotion. */
export interface Passage {
  atMs: number;
  /** It needs no approval, or has one. */
  isApproved: boolean;
  /** A rollback is the way out while an alarm fires, so none gates it. */
  isRollback: boolean;
  wasHalted: boolean;
  soakSinceMs?: number;
}

export interface WaveFacts {
  bundle: BundleState;
  rollout: Rollout;
  passage: Passage;
  wave: Wave;
  members: SpokeProgress[];
  /** The spokes that `maxFailures` counts. */
  exposed: SpokeProgress[];
  hasLaterSpokes: boolean;
  nowMs: number;
}

const admittedWith = (spokes: SpokeProgress[], state: ProgressState): SpokeProgress[] =>
  spokes.filter((progress) => progress.isAdmitted && progress.state === state);

/** A spoke that is only waiting for its turn does not count yet: it may respond when it is tried. */
function countsAsUnreachable({ isAdmitted, state, hold }: SpokeProgress): boolean {
  return state === "unreachable" && (hold === "DependencyNotReady" || (hold !== "Paused" && isAdmitted));
}

/** A spoke that was paused or rolled back does not hold its wave. Nor does one that waits for another change to be mended. */
function holdsWave(progress: SpokeProgress): boolean {
  const { isAdmitted, isRolledBack, state, reason, hold } = progress;
  const isFinished = isAdmitted && (state === "ready" || state === "failed" || reason === "ChangeHalted");
  return !isFinished && !countsAsUnreachable(progress) && hold !== "Paused" && !isRolledBack;
}

export function haltOverBudget({ rollout, wave, members, exposed }: WaveFacts): OpenWave | undefined {
  const halted = { state: "Halted", wave: wave.name } as const;
  const failed = admittedWith(exposed, "failed");
  if (failed.length > resolveCount(rollout.maxFailures, exposed.length)) {
    const message = `${someNames(failed)} failed (maxFailures is ${rollout.maxFailures}): ${failed[0]?.message}`;
    return { ...halted, reason: "TooManyFailures", message };
  }
  const unreachable = members.filter(countsAsUnreachable);
  if (unreachable.length <= resolveCount(rollout.maxUnreachable, members.length)) return undefined;
  const message = `${someNames(unreachable)} cannot be reached (maxUnreachable is ${rollout.maxUnreachable})`;
  return { ...halted, reason: "TooManyUnreachable", message };
}

/** The soak starts again when a spoke that was in it becomes healthy again. One that joins later does not hold it up. */
function soakStartMs({ passage: { soakSinceMs }, nowMs }: WaveFacts, healthy: SpokeProgress[]): number {
  if (soakSinceMs === undefined) return nowMs;
  const healthySinceMs = ({ delivery }: SpokeProgress): number =>
    delivery?.contents.state === "Applied" && delivery.contents.atMs <= soakSinceMs
      ? (delivery.health?.sinceMs ?? 0)
      : 0;
  return healthy.reduce((latest, member) => Math.max(latest, healthySinceMs(member)), soakSinceMs);
}

/** The soak's start is kept through its health checks, also those that get no answer, so that it does not start again. */
export function nextSoakSinceMs(sinceMs: number | undefined, state: OpenWave): number | undefined {
  if (state.state === "Soaking") return state.sinceMs;
  const isSilent = state.state === "Halted" && ["TooManyUnreachable", "NoHealthySpoke"].includes(state.reason);
  return state.state === "Rolling" || isSilent ? sinceMs : undefined;
}

/** The spokes are checked together, once the first of them is due. */
function soaking({ wave, nowMs }: WaveFacts, healthy: SpokeProgress[], sinceMs: number, untilMs: number): OpenWave {
  const oldestMs = healthy.reduce((oldest, { delivery }) => Math.min(oldest, delivery?.health?.checkedMs ?? 0), nowMs);
  const pollMs = nextPollMs(sinceMs, oldestMs, Math.max(MINUTE_MS, (untilMs - sinceMs) / POLLS_OF_A_LONG_SOAK));
  const toCheck = pollMs <= nowMs ? healthy : [];
  return { state: "Soaking", wave: wave.name, sinceMs, untilMs, toCheck, dueMs: Math.min(pollMs, untilMs) };
}

/** A wave cannot pass without a spoke that vouches for the revision. */
function withoutHealthySpoke({ wave, members, bundle }: WaveFacts): OpenWave {
  const paused = members.filter(({ hold }) => hold === "Paused");
  const rolledBack = members.filter(({ isRolledBack }) => isRolledBack);
  const held = { state: "Held", wave: wave.name } as const;
  if (paused.length > 0) {
    const message = `${someNames(paused)} ${paused.length > 1 ? "are" : "is"} paused`;
    const untilMs = paused.reduce((first, { spoke }) => Math.min(first, spoke.pause?.untilMs ?? first), Infinity);
    if (paused.some(({ spoke }) => spoke.isPaused) || !Number.isFinite(untilMs))
      return { ...held, reason: "Paused", message };
    return { ...held, reason: "Paused", message: `${message} until ${kubernetesTime(untilMs)}`, dueMs: untilMs };
  }
  if (rolledBack.length > 0) {
    const promote = `hashgate promote ${bundle.name} --revision ${rolledBack[0]?.incoming?.number} ${waveFlag(wave)}`;
    return {
      ...held,
      reason: "RolledBack",
      message: `a rollback holds ${someNames(rolledBack)}, until a push or \`${promote}\``,
    };
  }
  return { state: "Halted", wave: wave.name, reason: "NoHealthySpoke", message: "none of its spokes is healthy" };
}

/** For a wave whose spokes have all finished. It passes on health checks made after the revision and after the soak. */
function soakAndRecheck(facts: WaveFacts): Verdict {
  const { passage, wave, members, hasLaterSpokes, nowMs } = facts;
  const healthy = admittedWith(members, "ready").filter(({ hold }) => hold !== "Paused");
  if (healthy.length === 0) return withoutHealthySpoke(facts);
  const sinceMs = soakStartMs(facts, healthy);
  const untilMs = wave.soak ? sinceMs + durationMs(wave.soak) : 0;
  if (nowMs < untilMs) return soaking(facts, healthy, sinceMs, untilMs);
  const checkedAfterMs = Math.max(hasLaterSpokes ? passage.atMs : 0, untilMs > sinceMs ? untilMs : 0);
  const toCheck = healthy.filter(({ delivery }) => (delivery?.health?.checkedMs ?? 0) < checkedAfterMs);
  return toCheck.length > 0 ? { state: "Rolling", wave: wave.name, toAdmit: [], toCheck } : PASSED;
}

/** What the wave would do next, held back for as long as its alarms are not known to be quiet. */
function behindAlarms({ bundle, passage, wave, nowMs }: WaveFacts, next: Verdict): Verdict {
  if (passage.isRollback || next.state === "Held") return next;
  const { isOpen, halt, dueMs } = alarmGate(bundle, wave, passage.wasHalted, nowMs);
  if (halt) return { state: "Halted", wave: wave.name, ...halt, dueMs };
  if (next.state === "Soaking") return { ...next, dueMs: Math.min(next.dueMs ?? Infinity, dueMs ?? Infinity) };
  const wouldMove = next.state === "Passed" || (next.state === "Rolling" && next.toAdmit.length > 0);
  return wouldMove && !isOpen ? { state: "Rolling", wave: wave.name, toAdmit: [], toCheck: [], dueMs: nowMs } : next;
}

/** Admits as many as `maxConcurrency` allows. A spoke that is changing anyway needs no turn of its own. */
function admitting({ wave, members }: WaveFacts, unfinished: SpokeProgress[]): OpenWave {
  const isHeldByWindow = ({ hold, closedWindow }: SpokeProgress): boolean => hold === "WindowClosed" || !!closedWindow;
  const started = unfinished.filter(
    (each) => each.isAdmitted && each.reason !== "AwaitingTurn" && !isHeldByWindow(each),
  );
  const inFlight = new Set([...started, ...members.filter(({ isChanging }) => isChanging)]);
  const candidates = unfinished.filter(({ isAdmitted, hold, closedWindow }) => !isAdmitted && !hold && !closedWindow);
  const toAdmit = [
    ...candidates.filter(({ isChanging }) => isChanging),
    ...candidates.filter(({ isChanging }) => !isChanging).slice(0, freeCapacity(wave, members.length, inFlight.size)),
  ];
  const opensMs = ({ closedWindow, heldUntilMs }: SpokeProgress): number =>
    closedWindow?.opensMs ?? heldUntilMs ?? Number.MAX_SAFE_INTEGER;
  const closed = unfinished.filter(isHeldByWindow).sort((a, b) => opensMs(a) - opensMs(b));
  const [first] = closed;
  const dueMs = first?.closedWindow?.opensMs ?? first?.heldUntilMs;
  if (!first || closed.length < unfinished.length)
    return { state: "Rolling", wave: wave.name, toAdmit, toCheck: [], dueMs };
  const message = `${someNames(closed)}: ${first.closedWindow?.message ?? first.message}`;
  return { state: "Held", wave: wave.name, reason: "WindowClosed", message, dueMs };
}

/** A wave opens here: once its budgets, approval and alarms allow, its spokes are admitted. */
export function judgeWave(facts: WaveFacts): Verdict {
  const { passage, wave, members } = facts;
  if (members.length === 0 && wave.spokeSelector) {
    const message = "its spokeSelector matches none of the Bundle's spokes. Mend the selector or the labels.";
    return { state: "Halted", wave: wave.name, reason: "EmptyWave", message };
  }
  const halt = haltOverBudget(facts);
  if (halt) return halt;
  if (!passage.isApproved) return { state: "AwaitingApproval", wave: wave.name };
  if (members.length === 0) return PASSED;
  const unfinished = members.filter(holdsWave);
  return behindAlarms(facts, unfinished.length === 0 ? soakAndRecheck(facts) : admitting(facts, unfinished));
}
