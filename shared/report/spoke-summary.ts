import { someNames } from "../api/some-names.ts";
import type { ChangeCause } from "../model/delivery.ts";
import type { ProgressReason, SpokeReason } from "../model/reasons.ts";
import type { Blocker, SpokePlan, Turn } from "../rollout/scheduler/turns.ts";
import {
  type Assessment,
  type DeliveryFacts,
  hasError,
  holdOn,
  isAdmitted,
  isDownBehindDependency,
} from "../rollout/spokes/assess.ts";
import { CAUSES } from "../rollout/spokes/causes.ts";
import type { DeliveryProgress, ProgressState } from "../rollout/spokes/delivery-progress.ts";
import { describeHold } from "./holds.ts";

// The state, reason and message that people are shown for one spoke, made from the scheduler's facts.

export interface SpokeSummary {
  state: ProgressState;
  reason: SpokeReason;
  message: string;
}

export type ShownSpoke = SpokePlan & SpokeSummary;
/** A spoke that the Bundle selects, or is leaving. */
export type ShownDelivery = DeliveryFacts &
  Turn &
  SpokeSummary &
  Partial<Pick<Assessment, "wave" | "target" | "change" | "admission">>;

export const CHANGE_NAMES: Record<ChangeCause, string> = {
  Rollout: "the revision",
  CatchUp: "the revision",
  Rollback: "the rollback",
  Join: "the first delivery",
  SpokeEdit: "an edit to Spokes",
  Rotation: "the rotation",
  Recheck: "the recheck",
};

export const approveCommand = (bundle: string, revision: number | undefined): string =>
  `\`hashgate approve ${bundle} --revision ${revision}\``;

const waiting = (reason: SpokeReason, message: string): SpokeSummary => ({ state: "waiting", reason, message });

export function summarizeProgress(
  { state, reason, detail = "" }: DeliveryProgress,
  bundle: string,
  revision?: number,
): SpokeSummary {
  const messages: Partial<Record<ProgressReason, string>> = {
    Delivering: `revision ${revision} is on its way`,
    Removing: "its objects are being deleted",
    AwaitingHealth: detail || "health is not known yet",
    // With the revision, so that the approval cannot land on a later push.
    AwaitingApproval: `${detail}, and waits for ${approveCommand(bundle, revision)}`,
  };
  return { state, reason, message: messages[reason] ?? detail };
}

function summarizeBlocker(blocker: Blocker, { change, wave }: SpokePlan): SpokeSummary {
  const what = CHANGE_NAMES[change?.cause ?? "Recheck"];
  switch (blocker.reason) {
    case "ChangeHalted": {
      const { cause, failed } = blocker.halt;
      const limit =
        CAUSES[cause].halts === "ThreeInARow" ? "three in a row" : `maxFailures is ${failed[0]?.wave.maxFailures}`;
      return waiting("ChangeHalted", `${what} failed on ${someNames(failed)} (${limit})`);
    }
    case "EarlierWave":
      return waiting("AwaitingTurn", `${what} goes to wave ${blocker.wave.name} first`);
    case "MaxConcurrency":
      return waiting("AwaitingTurn", `${what} waits for its turn (maxConcurrency is ${wave.maxConcurrency})`);
  }
}

/** The first that applies: it waits for a turn, has an error, is held, is changing, or lacks its wave's next revision. */
export function summarizeSelected(bundle: string, plan: SpokePlan): SpokeSummary {
  const { spoke, progress, target, next, change, admission, blocker } = plan;
  if (blocker) return summarizeBlocker(blocker, plan);
  const own = summarizeProgress(progress, bundle, target?.revision.number);
  if (hasError(progress) || (isAdmitted(plan) && progress.state === "ready")) return own;
  if (spoke.contact?.error && isDownBehindDependency(plan)) return { state: "unreachable", ...spoke.contact.error };

  const isBusy = isAdmitted(plan) || (change !== undefined && progress.state !== "ready");
  const hold = isBusy ? plan.hold : holdOn(plan);
  if (hold) return waiting(hold.reason, describeHold(hold));
  if (isBusy) return own;
  return admission.state === "RolledBack"
    ? waiting("RolledBack", `it was rolled back to revision ${target?.revision.number}`)
    : waiting("WaveNotOpen", `the rollout of revision ${next.revision.number} has not reached it`);
}

export function summarizeLeaving(bundle: string, { progress, hold }: DeliveryFacts): SpokeSummary {
  return hold && !hasError(progress) ? waiting(hold.reason, describeHold(hold)) : summarizeProgress(progress, bundle);
}
