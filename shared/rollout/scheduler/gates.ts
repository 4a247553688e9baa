import { earliest } from "../../api/units.ts";
import type { AlarmProblem } from "../../model/alarms.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { HoldReason } from "../../model/reasons.ts";
import type { Promotion, ScopedRollback } from "../../model/releases.ts";
import { isRollback } from "../releases/assignments.ts";
import { awaitsApproval, findRevision, isEmptyWaveApproved } from "../releases/revisions.ts";
import type { Wave } from "../releases/waves.ts";
import { type Assessment, holdOn, isAdmitted } from "../spokes/assess.ts";
import { waveEffect } from "../spokes/hold.ts";
import { alarmGate } from "./alarms.ts";
import { countsAsUnreachable, failuresOverBudget, unreachableOverBudget } from "./budgets.ts";
import { findSoak, nextSoakCheckMs, type Soak } from "./soak.ts";

// Whether a wave lets its spokes have the revision that is being promoted to it, and whether it has passed with it.

export type Halt =
  | { state: "Halted"; reason: "TooManyFailures" | "TooManyUnreachable"; spokes: Assessment[] }
  | { state: "Halted"; reason: "NoHealthySpoke" | "EmptyWave" }
  | { state: "Halted"; reason: "AlarmFiring" | "AlarmUnavailable"; alarm: AlarmProblem };

/** Where one revision stands in a wave that it has not passed. */
export type Gate = (
  | { state: "AwaitingApproval" }
  /** Spokes are admitted as their turn comes. While it `awaitsAlarms`, those have to be read first. */
  | { state: "Rolling"; awaitsAlarms?: boolean }
  | ({ state: "Soaking" } & Soak)
  /** It waits on purpose, because of these spokes. */
  | { state: "Held"; reason: HoldReason | "RolledBack"; spokes: Assessment[] }
  /** The whole wave was rolled back from the revision. */
  | { state: "RolledBack"; rollback: ScopedRollback }
  | Halt
) & {
  /** Spokes whose health has to be read for the wave's sake. */
  toCheck?: Assessment[];
  /** When to look again: for its soak, its alarms or the end of a hold. */
  dueMs?: number;
};

export type Verdict = Gate | { state: "Passed" };

export interface WaveFacts {
  bundle: BundleState;
  wave: Wave;
  promotion: Promotion;
  /** The wave's spokes. */
  members: Assessment[];
  /** The spokes that `maxFailures` counts. */
  counted: Assessment[];
  /** The members that will not get the revision for now, because another change of theirs is halted. */
  isBehindHalt(member: Assessment): boolean;
  hasLaterSpokes: boolean;
  nowMs: number;
}

export function judgeWave(facts: WaveFacts): Verdict {
  const { bundle, wave, promotion, members, counted } = facts;
  const isPassedOver = members.length === 0 && (wave.optional || isEmptyWaveApproved(bundle, promotion.revision, wave));
  if (members.length === 0 && wave.spokeSelector && !isPassedOver) return { state: "Halted", reason: "EmptyWave" };

  const failed = failuresOverBudget(counted, isAdmitted);
  if (failed) return { state: "Halted", reason: "TooManyFailures", spokes: failed };
  if (isPassedOver) return { state: "Passed" };
  const unreachable = unreachableOverBudget(wave, members);
  if (unreachable) return { state: "Halted", reason: "TooManyUnreachable", spokes: unreachable };

  // A person's promotion counts as the approval.
  const entry = promotion.revision.via === "Rollout" ? findRevision(bundle, promotion.revision.number) : undefined;
  if (entry && awaitsApproval(entry, wave)) return { state: "AwaitingApproval" };
  if (members.length === 0) return { state: "Passed" };

  const unfinished = members.filter((member) => !isFinished(facts, member));
  return behindAlarms(facts, unfinished.length > 0 ? whileUnfinished(unfinished) : onceFinished(facts));
}

const isPassedWithout = (member: Assessment): boolean => waveEffect(holdOn(member)) === "PassesWithout";

/** Whether the wave has nothing to wait for on this spoke: it is ready, failed, paused, rolled back, unreachable or behind a halt. */
function isFinished({ isBehindHalt }: WaveFacts, member: Assessment): boolean {
  const { admission, progress } = member;
  if (isPassedWithout(member) || admission.state === "RolledBack" || countsAsUnreachable(member)) return true;
  return isAdmitted(member) && (progress.state === "ready" || progress.state === "failed" || isBehindHalt(member));
}

/** The wave waits for these spokes until the first of their holds ends. */
function heldBy(spokes: Assessment[]): Gate | undefined {
  const endsMs = (member: Assessment): number => holdOn(member)?.untilMs ?? Number.MAX_SAFE_INTEGER;
  const soonestFirst = spokes.toSorted((a, b) => endsMs(a) - endsMs(b));
  const hold = soonestFirst[0] && holdOn(soonestFirst[0]);
  return hold && { state: "Held", reason: hold.reason, spokes: soonestFirst, dueMs: hold.untilMs };
}

function whileUnfinished(unfinished: Assessment[]): Gate {
  const held = unfinished.filter((member) => waveEffect(holdOn(member)) === "IsHeld");
  const gate = heldBy(held);
  const canAnyMove =
    held.length < unfinished.length || held.some(({ admission }) => admission.state === "Awaited" && !admission.hold);
  return gate && !canAnyMove ? gate : { state: "Rolling", dueMs: gate?.dueMs };
}

/**
 * The wave passes only on fresh health checks: made after its soak ended and, if there are later waves, after the
 * promotion began.
 */
function onceFinished({ bundle, wave, promotion, members, hasLaterSpokes, nowMs }: WaveFacts): Verdict {
  const healthy = members.filter(
    (member) => isAdmitted(member) && member.progress.state === "ready" && !isPassedWithout(member),
  );
  if (healthy.length === 0) return withoutHealthySpoke(members);

  const soak = findSoak(wave, promotion.soakSinceMs, healthy, nowMs);
  const hasSoak = soak.untilMs > soak.sinceMs;
  if (!bundle.policy?.health.enabled) {
    return nowMs < soak.untilMs ? { state: "Soaking", ...soak, dueMs: soak.untilMs } : { state: "Passed" };
  }
  if (hasSoak && nowMs < soak.untilMs) {
    const checkMs = nextSoakCheckMs(soak, healthy, nowMs);
    return {
      state: "Soaking",
      ...soak,
      toCheck: checkMs <= nowMs ? healthy : [],
      dueMs: Math.min(checkMs, soak.untilMs),
    };
  }
  const checkedAfterMs = Math.max(hasLaterSpokes ? promotion.sinceMs : 0, hasSoak ? soak.untilMs : 0);
  const toCheck = healthy.filter(({ delivery }) => (delivery?.health?.checkedMs ?? 0) < checkedAfterMs);
  return toCheck.length > 0 ? { state: "Rolling", toCheck } : { state: "Passed" };
}

/** A wave cannot pass unless at least one of its spokes is healthy with the revision. */
function withoutHealthySpoke(members: Assessment[]): Gate {
  const held = heldBy(members.filter(isPassedWithout));
  if (held) return held;
  const rolledBack = members.filter(({ admission }) => admission.state === "RolledBack");
  return rolledBack.length > 0
    ? { state: "Held", reason: "RolledBack", spokes: rolledBack }
    : { state: "Halted", reason: "NoHealthySpoke" };
}

/** No spoke is admitted, and the wave does not pass, until its alarms are known to be quiet. */
function behindAlarms({ bundle, wave, promotion, nowMs }: WaveFacts, verdict: Verdict): Verdict {
  // A rollback is the way out while an alarm fires.
  if (isRollback(bundle, promotion.revision) || verdict.state === "Held") return verdict;
  const { isOpen, problem, dueMs } = alarmGate(bundle, wave, promotion.isHalted, nowMs);
  if (problem) {
    return {
      state: "Halted",
      reason: problem.state === "Firing" ? "AlarmFiring" : "AlarmUnavailable",
      alarm: problem,
      dueMs,
    };
  }
  if (verdict.state === "Soaking") return { ...verdict, dueMs: earliest([verdict.dueMs, dueMs]) };
  if (verdict.state === "Passed" && !isOpen) return { state: "Rolling", dueMs: nowMs };
  return verdict.state === "Rolling" ? { ...verdict, awaitsAlarms: !isOpen } : verdict;
}

/** The promotion's record after this verdict. The soak keeps its start while the wave is Rolling for a health check, or halted because one got no answer. */
export function promotionAfter(promotion: Promotion, gate: Gate): Promotion {
  const isSilent =
    gate.state === "Halted" && (gate.reason === "TooManyUnreachable" || gate.reason === "NoHealthySpoke");
  const keptSoakMs = gate.state === "Rolling" || isSilent ? promotion.soakSinceMs : undefined;
  return {
    ...promotion,
    isHalted: gate.state === "Halted",
    soakSinceMs: gate.state === "Soaking" ? gate.sinceMs : keptSoakMs,
  };
}
