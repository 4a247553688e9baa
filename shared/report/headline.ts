import type { BundleStatus } from "../api/bundle.ts";
import { someNames } from "../api/some-names.ts";
import { kubernetesTime } from "../api/units.ts";
import type { BundleState } from "../model/bundle-state.ts";
import type { BundleReason, HoldReason } from "../model/reasons.ts";
import { describeBroughtBack } from "../rollout/releases/manual-rollbacks.ts";
import { withheldRevision } from "../rollout/releases/revisions.ts";
import { activeRollback } from "../rollout/releases/rollback.ts";
import type { HaltedChange } from "../rollout/scheduler/budgets.ts";
import type { WaveStatus } from "../rollout/scheduler/schedule.ts";
import { isAdmitted } from "../rollout/spokes/assess.ts";
import { isRevisionChange } from "../rollout/spokes/causes.ts";
import { describePause, STATE_WHILE_HELD } from "./holds.ts";
import type { Shown } from "./shown.ts";
import { approveCommand, CHANGE_NAMES, type ShownDelivery, type ShownSpoke } from "./spoke-summary.ts";
import { describeStop } from "./wave-summary.ts";

/** A Bundle's state in one line. `Held` means that it waits on purpose, for a person or a time, and then none of its conditions is true. */
export interface Headline {
  state: "Ready" | "Reconciling" | "Stalled" | "Held";
  reason: BundleReason;
  message: string;
}

export const BEING_PLANNED: Headline = {
  state: "Reconciling",
  reason: "Progressing",
  message: "a change is being planned",
};

function waveHeadline(bundle: BundleState, status: WaveStatus): Headline | undefined {
  const { wave, revision } = status;
  switch (status.state) {
    case "Held":
    case "RolledBack": {
      const message = `revision ${revision.number} is held in wave ${wave.name}: ${describeStop(bundle.name, status)}`;
      if (status.state === "Held") return { state: "Held", reason: status.reason, message };
      // After an automatic rollback the hub's content is not delivered, so a pipeline that waits for Ready must fail.
      return { state: status.rollback.failure ? "Stalled" : "Held", reason: "RolledBack", message };
    }
    case "Halted": {
      const message = `revision ${revision.number} halted in wave ${wave.name}: ${describeStop(bundle.name, status)}`;
      return { state: "Stalled", reason: status.reason, message };
    }
    case "AwaitingApproval": {
      const broughtBack = bundle.history[0]?.bringsBack?.find((each) => each.wave === wave.name);
      const since = broughtBack ? `, since ${describeBroughtBack(broughtBack)}` : "";
      const message = `wave ${wave.name} of revision ${revision.number} waits for ${approveCommand(bundle.name, revision.number)}${since}`;
      return { state: "Held", reason: "AwaitingApproval", message };
    }
    case "Soaking":
      return {
        state: "Reconciling",
        reason: "Soaking",
        message: `wave ${wave.name} soaks until ${kubernetesTime(status.untilMs)}`,
      };
    case "Rolling":
      return undefined;
  }
}

function haltedChangeHeadline({ selected }: Shown, { cause, failed: [first] }: HaltedChange): Headline {
  const kept = selected.filter(({ reason }) => reason === "ChangeHalted");
  const others = kept.length > 0 ? `; it is kept from ${someNames(kept)}` : "";
  const message = `${CHANGE_NAMES[cause]} failed on ${first?.spoke.name}: ${first?.progress.detail}${others}`;
  return { state: "Stalled", reason: "SpokesFailed", message };
}

function promotionHeadline({ decision, selected }: Shown, status: WaveStatus): Headline {
  const members = selected.filter(({ wave }) => wave === status.wave);
  const isMoving = members.some(({ state }) => state === "progressing");
  const message = `revision ${status.revision.number} is being promoted to wave ${status.wave.name}`;
  return (
    waveHeadline(decision.bundle, status) ??
    (isMoving ? undefined : spokesHeadline(members)) ?? { state: "Reconciling", reason: "Progressing", message }
  );
}

/** Undefined unless a pause or a window keeps a rollback from some of these spokes. */
export function describeHeldRollback(spokes: ShownSpoke[]): string | undefined {
  const held = spokes.filter(({ change, hold, state }) => change?.cause === "Rollback" && hold && state === "waiting");
  const [first] = held;
  return (
    first &&
    `the rollback to revision ${first.target?.revision.number} has not reached ${someNames(held)}, since ${first.message}`
  );
}

/** The newest revision may be held for weeks, and that must not hide a rotation, an edit or a rollback behind it. */
function behindHold({ selected }: Shown, hold: Headline, progressing: Headline): Headline {
  const changing = selected.filter(
    (spoke) => spoke.change && !(isAdmitted(spoke) && isRevisionChange(spoke.change.cause)),
  );
  if (changing.some(({ state }) => state === "progressing")) return progressing;
  const ofRollback = spokesHeadline(changing.filter(({ change }) => change?.cause === "Rollback"));
  if (ofRollback?.reason === "SpokesFailed" || ofRollback?.reason === "AwaitingApproval") return ofRollback;
  const message = describeHeldRollback(changing);
  if (!message || !ofRollback) return hold;
  return hold.state === "Stalled" ? { ...hold, message: `${message}; ${hold.message}` } : { ...ofRollback, message };
}

/** What is wrong comes first, then promotions, and then the newest revision. */
function rolloutHeadline(shown: Shown, progressing: Headline): Headline | undefined {
  const { bundle, rollout, promotions, halts, leaving, needsLeavingApproval } = shown.decision;
  if (needsLeavingApproval) {
    const approve = approveCommand(bundle.name, bundle.lastRevision);
    const message = `${leaving.length} spokes left the selector. Deleting from them waits for ${approve}`;
    return { state: "Held", reason: "AwaitingApproval", message };
  }
  const ofPromotions = promotions.map((status) => promotionHeadline(shown, status));
  const ofWave = rollout && waveHeadline(bundle, rollout);
  const isHeld = rollout?.state === "Held" || rollout?.state === "RolledBack" || rollout?.state === "AwaitingApproval";
  const ofNewest = ofWave && isHeld ? behindHold(shown, ofWave, progressing) : ofWave;
  // If a newer revision is waiting, it may be the fix for the halted change, so why that waits is shown instead.
  const isKept = !isHeld && shown.selected.some(({ reason }) => reason === "ChangeHalted");
  const halted = halts.find(({ cause }) => cause === "Rotation" || cause === "SpokeEdit" || isKept);
  const all = [...ofPromotions, ofNewest, halted && haltedChangeHeadline(shown, halted)];
  const stalled = all.find((headline) => headline?.state === "Stalled");
  // The revision that waits for approval may be the fix, so both are shown.
  if (stalled && ofWave?.reason === "AwaitingApproval")
    return { ...stalled, message: `${stalled.message}; ${ofWave.message}` };
  return stalled ?? all.find(Boolean);
}

/** No delivery can end this wait. It takes an edit to a selector, a label or `dependsOn`. */
function waitsInVain({ reason, hold, admission }: ShownDelivery): boolean {
  const found = hold ?? (admission?.state === "Awaited" ? admission.hold : undefined);
  return reason === "DependencyNotReady" && found?.reason === reason && found.dependency.why === "NotSelected";
}

/** The most serious thing that keeps a spoke from being ready. */
function spokesHeadline(everyone: ShownDelivery[]): Headline | undefined {
  const about = (
    state: Headline["state"],
    reason: BundleReason,
    matches: (spoke: ShownDelivery) => boolean,
  ): Headline | undefined => {
    const [first, ...others] = everyone.filter(matches);
    const more = others.length > 0 ? ` and ${others.length} more` : "";
    return (
      first && {
        state,
        reason,
        message: `${first.spoke.name}${more}: ${first.message}`,
      }
    );
  };
  const ofHolds = (Object.keys(STATE_WHILE_HELD) as HoldReason[]).map((hold) =>
    about(STATE_WHILE_HELD[hold], hold, ({ reason }) => reason === hold),
  );
  return (
    about("Stalled", "SpokesFailed", ({ state }) => state === "failed") ??
    about("Stalled", "DependencyNotReady", waitsInVain) ??
    about("Held", "AwaitingApproval", ({ reason }) => reason === "AwaitingApproval") ??
    about("Reconciling", "SpokesUnreachable", ({ state }) => state === "unreachable") ??
    ofHolds.find(Boolean) ??
    about("Held", "RolledBack", ({ reason }) => reason === "RolledBack")
  );
}

/** Says so where Ready means only that the manifests are written. */
function describeUnchecked({ policy }: BundleState, everyone: ShownDelivery[]): string {
  if (!policy?.health.enabled) return "; health is not checked";
  const unchecked = everyone.filter(({ delivery }) => delivery?.health?.state === "Unchecked").length;
  return unchecked > 0 ? `; ${unchecked} of them finished without a health check` : "";
}

function allReadyHeadline(bundle: BundleState, everyone: ShownDelivery[], pause: string | undefined): Headline {
  const holds = `${everyone.length} of ${everyone.length} spokes hold revision ${bundle.lastRevision}`;
  const notes = describeUnchecked(bundle, everyone) + (pause ? `; ${pause}, and no change is waiting` : "");
  const rollback = activeRollback(bundle);
  if (!rollback) return { state: "Ready", reason: "UpToDate", message: holds + notes };
  const cause = rollback.failure ? ` after ${rollback.failure}` : "";
  // After an automatic rollback the hub's content is not delivered, so a pipeline that waits for Ready must fail.
  const state = rollback.failure ? "Stalled" : "Ready";
  return { state, reason: "RolledBack", message: `${holds}, a rollback to revision ${rollback.to}${cause}${notes}` };
}

/** For content on the hub that makes no revision until someone approves it. */
export function describeWithheld(bundle: BundleState): string | undefined {
  const revision = withheldRevision(bundle);
  if (revision === undefined) return undefined;
  return `what the hub holds waits for ${approveCommand(bundle.name, revision)}, since ${bundle.withheld?.message}`;
}

export function bundleHeadline(shown: Shown): Headline {
  const { bundle } = shown.decision;
  const { stall, withheld, comeback } = bundle;
  if (stall) return { state: "Stalled", ...stall };
  if (withheld?.approval) return BEING_PLANNED;
  const message = describeWithheld(bundle);
  const headline = revisionsHeadline(shown);
  if (message === undefined) return headline;
  // The rollback that it would undo may still be on its way, or have failed.
  const isAtRest = comeback !== undefined || headline.state === "Ready" || headline.state === "Held";
  return isAtRest
    ? { state: "Held", reason: "AwaitingApproval", message }
    : { ...headline, message: `${headline.message}; ${message}` };
}

/** How the revisions that the Bundle has are doing on its spokes. */
function revisionsHeadline(shown: Shown): Headline {
  const { snapshot, decision, everyone } = shown;
  const { bundle, rollout, work, dependencyCycle } = decision;
  const { missingKey, unrendered } = snapshot.hashes;
  const ready = everyone.filter(({ state }) => state === "ready").length;
  const pause = decision.pause && describePause(decision.pause);
  if (missingKey) {
    const remedy = `\`hashgate backfill ${bundle.name}\` puts it back if the hub still has that content. Otherwise push, or roll back.`;
    return {
      state: "Stalled",
      reason: "StorageMissing",
      message: `${missingKey} is missing from the bucket. ${remedy}`,
    };
  }
  if (dependencyCycle) {
    const message = `dependsOn forms a cycle: ${dependencyCycle.join(" -> ")}`;
    return { state: "Stalled", reason: "DependencyCycle", message };
  }
  if (unrendered > 0) {
    const message = `the manifests of ${unrendered} of ${everyone.length} spokes are being rendered`;
    return { state: "Reconciling", reason: "Progressing", message };
  }
  if (everyone.length === 0)
    return { state: "Held", reason: "NoSpokes", message: "spec.spokeSelector matches no Spoke" };
  if (pause && ready < everyone.length) {
    const message = `${pause}; a change is waiting for ${everyone.length - ready} of ${everyone.length} spokes`;
    return { state: "Held", reason: "Paused", message };
  }
  const waiter = everyone.find(
    ({ state, reason, delivery }) => state === "progressing" && reason === delivery?.wait?.reason,
  );
  const waits = waiter ? `; ${waiter.spoke.name}: ${waiter.message}` : "";
  const progressing: Headline = {
    state: "Reconciling",
    reason: bundle.lifecycle === "Deleting" ? "Deleting" : "Progressing",
    message: `${ready} of ${everyone.length} spokes are ready at revision ${bundle.lastRevision}${waits}`,
  };
  // Someone who has just fixed a failure and runs `--wait` must get the retry's outcome, not the old failure.
  if (
    everyone.some(({ progress, hold, blocker }) => progress.isRetryPending && !hold && !blocker) &&
    !decision.needsLeavingApproval
  ) {
    return progressing;
  }
  const isMoving = everyone.some(({ state }) => state === "progressing") || work.some(({ admitTo }) => admitTo);
  return (
    rolloutHeadline(shown, progressing) ??
    (isMoving ? progressing : spokesHeadline(everyone)) ??
    (!rollout && ready === everyone.length ? allReadyHeadline(bundle, everyone, pause) : progressing)
  );
}

/** The headline that a stored status was made from. */
export function statusHeadline({ conditions = [] }: Pick<BundleStatus, "conditions">): Headline {
  const condition = conditions.find(({ status }) => status === "True") ?? conditions[0];
  if (!condition) return BEING_PLANNED;
  const { type, status, reason, message } = condition;
  return { state: status === "True" ? type : "Held", reason, message } as Headline;
}
