import { durationMs, SECOND_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import {
  type Delivery,
  type DeliveryError,
  errorFor,
  type Intent,
  isLeased,
  isPastGate,
  type LastError,
  newDelivery,
  type Wait,
  waitFor,
} from "../../model/delivery.ts";
import type { ProgressReason } from "../../model/reasons.ts";
import type { Task } from "../../model/round.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { isPruneApproved } from "../releases/revisions.ts";
import { nextHealthCheckMs, nextLeaseCheckMs, nextWaitCheckMs, waitTimeout } from "./backoff.ts";
import { olderClaimedRevision } from "./claims.ts";
import type { BundleContext } from "./context.ts";
import { type Goal, hasHandoverChanged, whyOutdated } from "./up-to-date.ts";

export type ProgressState = "ready" | "progressing" | "waiting" | "failed" | "unreachable";

interface Condition {
  state: ProgressState;
  reason: ProgressReason;
  /** What a worker recorded of the error, the wait or the health. */
  detail?: string;
}

/** Either a task for a worker now, or the time to look again, or neither if there is nothing to do. */
interface NextWork {
  task?: Task;
  dueMs?: number;
}

/** How far one delivery has got, apart from pauses, waves and dependencies. */
export interface DeliveryProgress extends Condition, NextWork {
  /** Something has changed that may fix the delivery, and the next attempt will tell. */
  isRetryPending?: boolean;
}

const REMOVE: Intent = { action: "remove" };

const STATE_BY_ERROR_KIND: Record<DeliveryError["kind"], ProgressState> = {
  Unreachable: "unreachable",
  Waiting: "waiting",
  Transient: "progressing",
  Persistent: "progressing",
};

/** A hash of everything but the manifests that can change how an attempt ends. */
export function attemptSettingsHash(
  bundle: BundleState,
  spoke: SpokeState,
  delivery: Delivery,
  revision: number,
): string {
  const { adopt, prune, maxPrune, foreignAnnotations } = bundle.policy ?? {};
  const isApproved = isPruneApproved(bundle, revision);
  return hashJson({
    adopt,
    prune,
    maxPrune,
    ignoresForeignAnnotations: foreignAnnotations === "Ignore" || undefined,
    isApproved,
    access: spoke.accessHash,
    conflict: spoke.conflict,
    recheck: delivery.recheck?.id,
  });
}

/** When to retry after an error. 0 means at once, because something that bears on the error has changed. */
function retryTimeMs(
  { bundle, siblings }: BundleContext,
  spoke: SpokeState,
  delivery: Delivery,
  error: LastError,
  revision: number,
): number | undefined {
  const { conflict, kind, atMs } = error;
  if (error.settingsHash !== attemptSettingsHash(bundle, spoke, delivery, revision)) return 0;
  const owner = conflict && siblings.find(({ name }) => name === conflict.bundle);
  if (owner && owner.planId !== conflict.planId) return 0;
  if (owner && olderClaimedRevision(owner, spoke)?.number !== conflict.olderRevision) return 0;
  const { contact } = spoke;
  const isReachableAgain = kind === "Unreachable" && contact && !contact.error && contact.sinceMs >= atMs;
  return isReachableAgain ? atMs + 2 * SECOND_MS : error.retryMs;
}

function taskAt(dueMs: number | undefined, task: Task, nowMs: number): NextWork {
  return dueMs !== undefined && dueMs <= nowMs ? { task } : { dueMs };
}

/** A failed spoke stays failed while it is retried. Otherwise each retry would lift a halt for a moment. */
function errorCondition({ countsAsFailure, kind, reason, message }: LastError): Condition {
  return { state: countsAsFailure ? "failed" : STATE_BY_ERROR_KIND[kind], reason, detail: message };
}

function waitCondition({ state, reason, message }: Wait): Condition {
  return { state: state === "Failed" ? "failed" : "progressing", reason, detail: message };
}

function waitWork({ health, nowMs }: BundleContext, delivery: Delivery, wait: Wait): NextWork {
  const timeout = waitTimeout(wait.reason, wait.intent, health, delivery);
  const dueMs = delivery.recheck || delivery.lastError ? 0 : nextWaitCheckMs(wait, timeout);
  return taskAt(dueMs, wait.intent.action, nowMs);
}

function applyCondition(context: BundleContext, spoke: SpokeState, delivery: Delivery, goal: Goal): Condition {
  const error = errorFor(delivery, { action: "apply", hash: goal.hash });
  const health = context.health.enabled && delivery.health?.hash === goal.hash ? delivery.health : undefined;
  if (health?.state === "Failed" && !error?.countsAsFailure) {
    return { state: "failed", reason: "Unhealthy", detail: health.message };
  }
  const wait = waitFor(delivery, { action: "apply", hash: goal.hash });
  // Without health checking, a deletion that waits is only a warning.
  const blocking = wait && waitTimeout(wait.reason, wait.intent, context.health, delivery) ? wait : undefined;
  if (blocking?.state === "Failed" && !error?.countsAsFailure) return waitCondition(blocking);
  if (error) return errorCondition(error);
  if (blocking) return waitCondition(blocking);
  const isVisited = isLeased(delivery, context.nowMs) && !wait;
  if (delivery.lastError || isVisited || whyOutdated(context, spoke, delivery, goal)) {
    return { state: "progressing", reason: "Delivering" };
  }
  const accessError = spoke.contact?.error;
  if (accessError) return { state: "unreachable", reason: accessError.reason, detail: accessError.message };
  if (context.health.enabled && (!isPastGate(health) || health.checksHash !== context.checksHash)) {
    return { state: "progressing", reason: "AwaitingHealth", detail: health?.message };
  }
  return { state: "ready", reason: "UpToDate" };
}

function applyWork(context: BundleContext, spoke: SpokeState, delivery: Delivery, goal: Goal): NextWork {
  const wait = waitFor(delivery, { action: "apply", hash: goal.hash });
  const outdated = whyOutdated(context, spoke, delivery, goal);
  if (wait && (delivery.contents.state === "Applying" || !outdated)) return waitWork(context, delivery, wait);
  if (delivery.lastError || outdated) return { task: "apply" };
  const { health } = context;
  if (!health.enabled) return { dueMs: delivery.lateWriteUntilMs };
  if (delivery.health?.checksHash !== context.checksHash) return { task: "checkHealth" };
  if (isPastGate(delivery.health)) return { dueMs: delivery.lateWriteUntilMs };
  return taskAt(nextHealthCheckMs(delivery.health, durationMs(health.timeout)), "checkHealth", context.nowMs);
}

/** The next work is `work`, unless another worker holds the lease or the last error is backing off. */
function afterLeaseAndBackoff(
  context: BundleContext,
  spoke: SpokeState,
  delivery: Delivery,
  { intent, revision, work }: { intent: Intent; revision: number; work: NextWork },
): NextWork & Pick<DeliveryProgress, "isRetryPending"> {
  const { lastError, recheck } = delivery;
  const retryMs = lastError && retryTimeMs(context, spoke, delivery, lastError, revision);
  const isRetryPending = lastError ? retryMs === 0 : recheck !== undefined;
  const leaseCheckMs = nextLeaseCheckMs(delivery, context.nowMs);
  if (leaseCheckMs !== undefined) return { dueMs: leaseCheckMs, isRetryPending };
  return { ...(errorFor(delivery, intent) ? taskAt(retryMs, intent.action, context.nowMs) : work), isRetryPending };
}

/** The progress of a spoke that is to have `goal`. */
export function applyProgress(
  context: BundleContext,
  spoke: SpokeState,
  stored: Delivery | undefined,
  goal: Goal,
): DeliveryProgress {
  const delivery = stored ?? newDelivery(spoke.name);
  return {
    ...applyCondition(context, spoke, delivery, goal),
    ...afterLeaseAndBackoff(context, spoke, delivery, {
      intent: { action: "apply", hash: goal.hash },
      revision: goal.revision.number,
      work: applyWork(context, spoke, delivery, goal),
    }),
  };
}

/** The progress of a spoke whose objects are to be deleted. It is done when its row is gone. */
export function removalProgress(context: BundleContext, spoke: SpokeState, delivery: Delivery): DeliveryProgress {
  const error = errorFor(delivery, REMOVE);
  const waitUntilMs = delivery.contents.state === "Removed" ? delivery.lateWriteUntilMs : undefined;
  const wait = waitFor(delivery, REMOVE);
  const removing: Condition = { state: "progressing", reason: "Removing" };
  return {
    ...(error ? errorCondition(error) : wait ? waitCondition(wait) : removing),
    ...afterLeaseAndBackoff(context, spoke, delivery, {
      intent: REMOVE,
      revision: context.bundle.lastRevision,
      work:
        wait && !hasHandoverChanged(context, spoke, delivery)
          ? waitWork(context, delivery, wait)
          : taskAt(waitUntilMs ?? 0, "remove", context.nowMs),
    }),
  };
}
