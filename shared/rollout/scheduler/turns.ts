import { resolveCount } from "../../api/units.ts";
import { type ChangeCause, isLeased } from "../../model/delivery.ts";
import type { Task, WorkItem } from "../../model/round.ts";
import { spokeHash } from "../../model/spoke.ts";
import type { Wave } from "../releases/waves.ts";
import { type Assessment, type DeliveryFacts, isAdmitted, isDownBehindDependency } from "../spokes/assess.ts";
import { CAUSES } from "../spokes/causes.ts";
import { waveEffect } from "../spokes/hold.ts";
import { changeKey, type HaltedChange } from "./budgets.ts";
import type { Gate } from "./gates.ts";
import type { WaveOrder } from "./wave-order.ts";

// Who goes now. Every write to a spoke that the Bundle selects gets its turn here, whatever its cause.

/** Why a change that is due does not begin yet. */
export type Blocker =
  { reason: "ChangeHalted"; halt: HaltedChange } | { reason: "EarlierWave"; wave: Wave } | { reason: "MaxConcurrency" };

export interface Turn {
  /** What a worker is to do on the spoke now. */
  work?: WorkItem;
  blocker?: Blocker;
  /** When to look at the spoke again, if it has no work now. */
  dueMs?: number;
}

export type SpokePlan = Assessment & Turn;

export interface WaveTurns {
  wave: Wave;
  members: Assessment[];
  /** Where the revision that is being promoted to the wave stands, if there is one. */
  gate?: Gate;
  halts: Map<string, HaltedChange>;
  order: WaveOrder;
  nowMs: number;
}

/** `maxConcurrency`: how many more of the wave's spokes may begin to change. */
function freeTurns({ wave, members }: WaveTurns, taken: number): number {
  if (wave.maxConcurrency === undefined) return Number.POSITIVE_INFINITY;
  return Math.max(resolveCount(wave.maxConcurrency, members.length), 1) - taken;
}

/** A worker is on the spoke, or it has been written to and is not healthy yet. */
function isChanging({ change, admission, hold, progress, delivery }: Assessment, nowMs: number): boolean {
  if (hold) return false;
  if (change && change.stage !== "Pending") return progress.state === "progressing";
  return (change !== undefined || admission.state === "Awaited") && isLeased(delivery, nowMs);
}

/** It was admitted, and waits for a dependency or for the approval of a large prune. No other spoke is admitted in its place. */
function isStuckHalfWay(member: Assessment): boolean {
  const { hold, progress } = member;
  const isWaiting = hold
    ? waveEffect(hold) === "KeepsRolling" && progress.state === "progressing"
    : progress.state === "waiting";
  return isAdmitted(member) && isWaiting && !isDownBehindDependency(member);
}

/** Whether the spoke has a change that would begin now, if it had a turn. */
export function needsTurn({ change, progress, hold }: Assessment): boolean {
  return change?.stage === "Pending" && progress.task === "apply" && !hold;
}

/** Rollbacks come first, and spokes that are down last. */
function urgency({ change, spoke }: Assessment): number {
  return Number(change !== undefined && CAUSES[change.cause].isUrgent) - 2 * Number(spoke.contact?.error !== undefined);
}

function findBlocker(turns: WaveTurns, member: Assessment, cause: ChangeCause, taken: number): Blocker | undefined {
  const key = changeKey(member) ?? "";
  const halt = turns.halts.get(key);
  if (halt) return { reason: "ChangeHalted", halt };
  const wave = CAUSES[cause].isInWaveOrder ? turns.order.waveAhead(key, turns.wave) : undefined;
  if (wave) return { reason: "EarlierWave", wave };
  return freeTurns(turns, taken) > 0 ? undefined : { reason: "MaxConcurrency" };
}

export function takeTurns(turns: WaveTurns): SpokePlan[] {
  const { wave, members, gate, order, nowMs } = turns;
  const changing = new Set(members.filter((member) => isChanging(member, nowMs)));

  // First, the changes towards a revision that the spoke is already allowed.
  const blockers = new Map<Assessment, Blocker>();
  for (const member of members.filter(needsTurn).sort((a, b) => urgency(b) - urgency(a))) {
    const blocker = member.change && findBlocker(turns, member, member.change.cause, changing.size);
    if (blocker) blockers.set(member, blocker);
    else changing.add(member);
  }
  for (const member of members) {
    const [key, blocker] = [changeKey(member), blockers.get(member)];
    const isLeft =
      changing.has(member) || (blocker && blocker.reason !== "ChangeHalted") || waveEffect(member.hold) === "IsHeld";
    if (key && isLeft && member.progress.state !== "unreachable") order.markUnfinished(key, wave);
  }

  // Then, with the turns that are left, admissions to the wave's next revision. A spoke that is changing has its turn.
  const admitted = new Set<Assessment>();
  const stuckCount = members.filter(isStuckHalfWay).length;
  for (const member of gate?.state === "Rolling" ? members : []) {
    const { admission, delivery } = member;
    if (admission.state !== "Awaited" || admission.hold || isLeased(delivery, nowMs)) continue;
    if (!changing.has(member) && freeTurns(turns, changing.size + stuckCount) <= 0) continue;
    changing.add(member);
    admitted.add(member);
  }

  const toCheck = new Set(gate?.toCheck);
  return members.map((member): SpokePlan => {
    const own = ownTurn(member, blockers.get(member), toCheck.has(member));
    if (!admitted.has(member)) return { ...member, ...own };
    // The spoke is admitted only after the alarms have been read. Being due now starts the reconcile that reads them.
    if (gate?.state === "Rolling" && gate.awaitsAlarms) return { ...member, ...own, dueMs: nowMs };
    return { ...member, work: admissionWork(member) };
  });
}

/** The turn of a spoke that is not being admitted. */
function ownTurn(member: Assessment, blocker: Blocker | undefined, isHealthWanted: boolean): Turn {
  const { spoke, progress, hold } = member;
  if (hold) {
    const isDone = isAdmitted(member) && progress.state === "ready" && !progress.task;
    return { dueMs: isDone ? undefined : hold.untilMs };
  }
  if (blocker) {
    // A spoke that is down is only probed, so that it takes no other spoke's turn.
    const isDown = spoke.contact?.error && progress.state === "unreachable";
    return isDown ? { work: ownWork(member, "checkHealth") } : { blocker };
  }
  const task = progress.task ?? (isHealthWanted ? "checkHealth" : undefined);
  return task ? { work: ownWork(member, task) } : { dueMs: progress.dueMs };
}

function ownWork({ spoke, wave, target, change, passesWindows }: Assessment, task: Task): WorkItem {
  // If the Spoke is edited after it got its turn, the worker drops the item, since that edit has to wait for a turn too.
  const hasTakenTurn = task === "apply" && (wave.isGated || passesWindows);
  return {
    ...{ spoke: spoke.name, task, passesWindows },
    cause: change?.cause ?? "Recheck",
    hash: target?.hash ?? "",
    spokeHash: hasTakenTurn ? spokeHash(spoke) : undefined,
  };
}

function admissionWork({ spoke, next, admission }: Assessment): WorkItem | undefined {
  if (admission.state !== "Awaited") return undefined;
  const { cause, passesWindows } = admission;
  const admitTo = next.revision.serial;
  return {
    spoke: spoke.name,
    task: "apply",
    cause,
    hash: next.hash,
    admitTo,
    spokeHash: spokeHash(spoke),
    passesWindows,
  };
}

/** A spoke that the Bundle is leaving is in no wave, so only a hold keeps it waiting. */
export function removalTurn({ spoke, progress, hold, passesWindows }: DeliveryFacts): Turn {
  if (hold) return { dueMs: hold.untilMs };
  if (!progress.task) return { dueMs: progress.dueMs };
  return { work: { spoke: spoke.name, task: "remove", cause: "Recheck", hash: "", passesWindows } };
}
