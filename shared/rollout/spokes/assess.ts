import { type ChangeCause, currentInventory, type Delivery, newDelivery } from "../../model/delivery.ts";
import type { Assignment, RevisionRef } from "../../model/revision.ts";
import type { Task } from "../../model/round.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { isRollback, nextRevisionFor, promotedTo, releasedTo, targetRevision } from "../releases/assignments.ts";
import { type Wave, waveFor } from "../releases/waves.ts";
import type { RenderedHashes } from "../snapshot.ts";
import { nextLeaseCheckMs } from "./backoff.ts";
import { CAUSES } from "./causes.ts";
import { type Change, findChange } from "./change.ts";
import type { BundleContext } from "./context.ts";
import { applyProgress, type DeliveryProgress, removalProgress } from "./delivery-progress.ts";
import { hasHadManifests } from "./held-before.ts";
import type { Hold, HoldCheck } from "./hold.ts";
import type { Goal } from "./up-to-date.ts";

// The facts about one spoke that the scheduler goes by. None of them depends on any other spoke.

/** What a Bundle has to do on one spoke, and what holds that. */
export interface DeliveryFacts {
  spoke: SpokeState;
  delivery?: Delivery;
  progress: DeliveryProgress;
  hold?: Hold;
  /** Its work is exempt from closed windows. */
  passesWindows: boolean;
}

/** How a spoke stands towards the revision that its wave gets next. */
export type Admission =
  /** It is allowed that revision, or has a later one, or one that gives it the same manifests. */
  | { state: "Admitted" }
  /** A rollback keeps that revision from it. */
  | { state: "RolledBack" }
  | { state: "Awaited"; cause: ChangeCause; passesWindows: boolean; hold?: Hold };

/** The facts about a spoke that the Bundle selects. Its `progress` is towards `target`. */
export interface Assessment extends DeliveryFacts {
  wave: Wave;
  /** What it may have now. Absent if nothing has been released to its wave. */
  target?: Goal;
  change?: Change;
  /** What its wave gets next. */
  next: Goal;
  admission: Admission;
  /** It was admitted to a revision that has not been released to its wave, nor promoted to it by a person. */
  isAheadOfWave: boolean;
}

export interface AssessmentInputs {
  context: BundleContext;
  hashes: RenderedHashes;
  findHold: HoldCheck;
}

const WITHOUT_TARGET: DeliveryProgress = { state: "waiting", reason: "WaveNotOpen" };

export const hasError = ({ state }: DeliveryProgress): boolean => state === "failed" || state === "unreachable";

/** What a worker will do next, now or after a back-off. Holds are checked against this, so that they hold a retry too. */
function comingTask({ task }: DeliveryProgress, delivery: Delivery | undefined): Task | undefined {
  return task ?? (delivery?.lastError ?? delivery?.wait)?.intent.action;
}

/**
 * A rollback is exempt from a closed window only with manifests that the spoke has had. Comparing revisions would not be enough,
 * since an old revision is rendered with today's followed values.
 */
function isUrgentReturn(cause: ChangeCause, { hash }: Goal, delivery: Delivery | undefined): boolean {
  return CAUSES[cause].isUrgent && hasHadManifests(delivery, hash);
}

/** A spoke that has never had the Bundle waits for its dependencies, even if its first revision is a rollback. */
function revisionBehindDependencies(
  cause: ChangeCause | undefined,
  goal: Goal | undefined,
  spoke: SpokeState,
  delivery: Delivery | undefined,
): RevisionRef | undefined {
  const isExempt = cause !== undefined && !CAUSES[cause].waitsForDependencies && currentInventory(spoke, delivery);
  return isExempt ? undefined : goal?.revision;
}

function findAdmission(
  { context: { bundle }, findHold }: AssessmentInputs,
  { spoke, delivery, target, next }: Pick<Assessment, "spoke" | "delivery" | "target" | "next">,
): Admission {
  if (target && (target.revision.number >= next.revision.number || target.hash === next.hash))
    return { state: "Admitted" };
  const ifAdmitted = targetRevision(bundle, spoke, delivery?.admitted, next.revision);
  if (ifAdmitted?.number !== next.revision.number) return { state: "RolledBack" };
  const cause = isRollback(bundle, next.revision) ? "Rollback" : "Rollout";
  const passesWindows = isUrgentReturn(cause, next, delivery);
  const awaitsDependenciesOf = revisionBehindDependencies(cause, next, spoke, delivery);
  return {
    state: "Awaited",
    cause,
    passesWindows,
    hold: findHold(spoke, { task: "apply", passesWindows, awaitsDependenciesOf }),
  };
}

/** The Bundle must have a revision. */
export function assessSelected(
  inputs: AssessmentInputs,
  spoke: SpokeState,
  delivery: Delivery | undefined,
): Assessment {
  const { context, hashes, findHold } = inputs;
  const { bundle, nowMs } = context;
  const goalOf = (revision: Assignment): Goal => ({ revision, hash: hashes.hashFor(revision, spoke) });

  const wave = waveFor(bundle, spoke.labels);
  const next = goalOf(nextRevisionFor(bundle, wave) as Assignment);
  const revision = targetRevision(bundle, spoke, delivery?.admitted);
  const target = revision && goalOf(revision);
  // Gate 3: there is a change only if the target's manifests are not those that the spoke was last given, or a recheck is due.
  const change = target && findChange(context, hashes, spoke, delivery ?? newDelivery(spoke.name), target);
  const progress = target
    ? applyProgress(context, spoke, delivery, target)
    : { ...WITHOUT_TARGET, dueMs: nextLeaseCheckMs(delivery, nowMs) };

  // A change that has begun is finished, whatever window closes meanwhile.
  const isFinishing = change?.stage === "Begun" && !hasError(progress);
  const passesWindows =
    isFinishing || (target !== undefined && change !== undefined && isUrgentReturn(change.cause, target, delivery));
  const ofWave = promotedTo(bundle, wave) ?? releasedTo(bundle, wave);
  return {
    ...{ spoke, delivery, wave, target, next, change, progress, passesWindows },
    hold: findHold(spoke, {
      task: comingTask(progress, delivery),
      passesWindows,
      awaitsDependenciesOf: revisionBehindDependencies(change?.cause, target, spoke, delivery),
    }),
    admission: findAdmission(inputs, { spoke, delivery, target, next }),
    isAheadOfWave: (revision?.number ?? 0) > (ofWave?.number ?? 0),
  };
}

/** For a spoke whose objects are to be deleted. */
export function assessLeaving(
  { context, findHold }: AssessmentInputs,
  spoke: SpokeState,
  delivery: Delivery,
): DeliveryFacts {
  const progress = removalProgress(context, spoke, delivery);
  const hasBegun = delivery.contents.state === "Removing" || delivery.contents.state === "Removed";
  const passesWindows = hasBegun && !hasError(progress);
  const hasWork = comingTask(progress, delivery) !== undefined;
  return {
    spoke,
    delivery,
    progress,
    passesWindows,
    hold: findHold(spoke, { task: hasWork ? "remove" : undefined, passesWindows }),
  };
}

export const isAdmitted = ({ admission }: Assessment): boolean => admission.state === "Admitted";

/** What holds the spoke's own work or, failing that, its admission. */
export function holdOn({ hold, admission }: Assessment): Hold | undefined {
  return hold ?? (admission.state === "Awaited" ? admission.hold : undefined);
}

/** The spoke's last contact failed, so the Bundle's dependency cannot become healthy there. It is counted and shown as unreachable. */
export function isDownBehindDependency(spoke: Assessment): boolean {
  return (
    holdOn(spoke)?.reason === "DependencyNotReady" &&
    spoke.spoke.contact?.error !== undefined &&
    spoke.progress.state !== "failed"
  );
}
