import type { Delivery } from "../model/delivery.ts";
import type { Holds } from "../model/holds.ts";
import type { HoldReason } from "../model/reasons.ts";
import type { Assignment } from "../model/revision.ts";
import type { SpokeState } from "../model/spoke.ts";
import { incomingRevision, promotionTo, releasedRevision, targetRevision } from "./assignments.ts";
import { nextLeaseCheckMs } from "./backoff.ts";
import { applyProgress, type DeliveryProgress, removalProgress } from "./delivery-progress.ts";
import { isReturnToHeld } from "./held-before.ts";
import { deliveryPause } from "./pauses.ts";
import { type ChangeInputs, findChange, type SpokeChange } from "./spoke-change.ts";
import { waveFor } from "./waves.ts";
import type { ClosedWindow, WindowCheck } from "./windows.ts";

/** How far one spoke has got with one Bundle, with its wave, holds and pacing taken into account. */
export interface SpokeProgress extends DeliveryProgress {
  spoke: SpokeState;
  delivery?: Delivery;
  /** Empty for a spoke that the Bundle is leaving. */
  wave: string;
  /** The revision that it is to hold now. */
  target?: Assignment;
  /** The revision that is coming to its wave: a promoted one, or else the newest. */
  incoming?: Assignment;
  /** The hashes of what those two render to for it. */
  targetHash?: string;
  incomingHash?: string;
  /** Admitting it to the incoming revision would roll it back to manifests that it has held. */
  isReturningOnAdmission?: boolean;
  /** Its target is the incoming revision or a later one, or renders to the same manifests. */
  isAdmitted: boolean;
  /** Its target is later than what its wave was released or promoted to, as in mid-rollout. */
  isAheadOfWave: boolean;
  /** A rollback keeps the incoming revision from it. */
  isRolledBack?: boolean;
  change?: SpokeChange;
  /** It takes up one of its wave's `maxConcurrency`. */
  isChanging?: boolean;
  hold?: HoldReason;
  /** When the hold ends by itself. */
  heldUntilMs?: number;
  /** The window that keeps it from being admitted. */
  closedWindow?: ClosedWindow;
  /** No window holds its task. */
  passesWindows?: boolean;
}

export interface ProgressInputs extends ChangeInputs {
  holds: Holds;
  closedWindow: WindowCheck;
  /** Says which Bundle in `dependsOn` is not yet healthy on the spoke, if one is not. */
  unmetDependency(spoke: SpokeState): string | undefined;
}

const hasError = ({ state }: DeliveryProgress): boolean => state === "failed" || state === "unreachable";

function held(progress: SpokeProgress, hold: HoldReason, message: string, untilMs?: number): SpokeProgress {
  const isDone = progress.state === "ready" && !progress.task;
  const heldUntilMs = isDone ? undefined : untilMs;
  const stopped: SpokeProgress = { ...progress, hold, heldUntilMs, task: undefined, dueMs: heldUntilMs };
  if (progress.state === "ready" || hasError(progress)) return stopped;
  return { ...stopped, state: "waiting", reason: hold, message };
}

/** A retry or a wait that is due later counts too, so that nothing wakes up only to find the window closed. */
function needsWrite({ task, delivery }: SpokeProgress): boolean {
  return task ? task !== "checkHealth" : Boolean(delivery?.lastError ?? delivery?.wait);
}

function withHolds(inputs: ProgressInputs, progress: SpokeProgress): SpokeProgress {
  const { bundle, nowMs } = inputs.context;
  const { spoke, task, dueMs, isReturningOnAdmission, isAdmitted, isRolledBack, passesWindows } = progress;
  const pause = deliveryPause(bundle, spoke, inputs.holds, nowMs);
  if (pause) return held(progress, "Paused", pause.message, pause.untilMs);

  const awaitsAdmission = !isAdmitted && !isRolledBack;
  const isWriting = needsWrite(progress) && !passesWindows;
  const window = isWriting || awaitsAdmission ? inputs.closedWindow(spoke) : undefined;
  const isShutOut = awaitsAdmission && !isReturningOnAdmission;
  const gated = { ...progress, closedWindow: isShutOut ? window : undefined };
  if (window && isWriting) return held(gated, "WindowClosed", window.message, window.opensMs);
  // Its wave says when to wake up for it. Until the rollout gets there, the opening changes nothing.
  if (window && isShutOut && !task && dueMs === undefined) return held(gated, "WindowClosed", window.message);

  const dependency = task === "apply" || awaitsAdmission ? inputs.unmetDependency(spoke) : undefined;
  if (!dependency) return gated;
  const stopped = held(gated, "DependencyNotReady", dependency);
  // A dependency cannot become healthy on a spoke that is down, so the spoke counts against `maxUnreachable`.
  return stopped.state === "waiting" && spoke.contact?.error
    ? { ...stopped, state: "unreachable", ...spoke.contact.error }
    : stopped;
}

/** For a spoke that has nothing to report but that it lacks the incoming revision. */
function notAdmitted(
  target: Assignment | undefined,
  incoming: Assignment,
  isRolledBack: boolean,
): Pick<DeliveryProgress, "state" | "reason" | "message"> {
  return isRolledBack
    ? { state: "waiting", reason: "RolledBack", message: `it was rolled back to revision ${target?.number}` }
    : {
        state: "waiting",
        reason: "WaveNotOpen",
        message: `the rollout of revision ${incoming.number} has not reached it`,
      };
}

/** For a spoke that the Bundle selects. */
export function selectedSpokeProgress(
  inputs: ProgressInputs,
  newest: Assignment,
  spoke: SpokeState,
  delivery: Delivery | undefined,
): SpokeProgress {
  const { context, renderedHash } = inputs;
  const { bundle, nowMs } = context;
  const wave = waveFor(bundle, spoke.labels);
  const incoming = incomingRevision(bundle, wave) ?? newest;
  const target = targetRevision(bundle, spoke, delivery?.admitted);
  const goal = target && { revision: target, hash: renderedHash(target, spoke) };
  const incomingHash = renderedHash(incoming, spoke);
  const isAdmitted = goal !== undefined && (goal.revision.number >= incoming.number || goal.hash === incomingHash);
  const isRolledBack =
    !isAdmitted && targetRevision(bundle, spoke, delivery?.admitted, incoming)?.number !== incoming.number;
  const ofWave = promotionTo(bundle, wave)?.revision ?? releasedRevision(bundle, wave);
  const change = goal && findChange(inputs, spoke, delivery, goal);
  const toTarget = goal && applyProgress(context, spoke, delivery, goal);
  const hasNews = toTarget && (isAdmitted || hasError(toTarget) || (change && toTarget.state !== "ready"));
  const progress: DeliveryProgress = hasNews
    ? toTarget
    : { dueMs: nextLeaseCheckMs(delivery, nowMs), ...toTarget, ...notAdmitted(target, incoming, isRolledBack) };
  const isFinishing = change?.stage === "Begun" && !hasError(progress);
  const isReturning = change?.cause === "Rollback" && goal && isReturnToHeld(bundle, goal, delivery);
  return withHolds(inputs, {
    ...progress,
    ...{ spoke, delivery, wave: wave.name, target, incoming, isAdmitted, isRolledBack, change },
    targetHash: goal?.hash,
    incomingHash,
    isReturningOnAdmission: isReturnToHeld(bundle, { revision: incoming, hash: incomingHash }, delivery),
    isAheadOfWave: (target?.number ?? 0) > (ofWave?.number ?? 0),
    passesWindows: isFinishing || isReturning,
  });
}

/** For a spoke whose objects are to be deleted. */
export function leavingSpokeProgress(inputs: ProgressInputs, spoke: SpokeState, delivery: Delivery): SpokeProgress {
  const progress = removalProgress(inputs.context, spoke, delivery);
  const passesWindows = ["Removing", "Removed"].includes(delivery.contents.state) && !hasError(progress);
  return withHolds(inputs, {
    ...progress,
    spoke,
    delivery,
    wave: "",
    isAdmitted: true,
    isAheadOfWave: false,
    passesWindows,
  });
}
