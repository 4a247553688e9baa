import type { BundleStatus } from "../api/bundle.ts";
import { kubernetesTime } from "../api/units.ts";
import type { BundleState } from "../model/bundle-state.ts";
import type { BundleReason } from "../model/reasons.ts";
import { hasPromotionEnded } from "../rollout/advance.ts";
import { promotionTo, waveRollback } from "../rollout/assignments.ts";
import type { Decision } from "../rollout/decide.ts";
import { describeBroughtBack } from "../rollout/manual-rollbacks.ts";
import { CHANGE_NAMES, type HaltedChange } from "../rollout/pacing.ts";
import { bundlePause } from "../rollout/pauses.ts";
import { withheldRevision } from "../rollout/revisions.ts";
import { activeRollback } from "../rollout/rollback.ts";
import type { Snapshot } from "../rollout/snapshot.ts";
import { isRevisionChange } from "../rollout/spoke-change.ts";
import type { SpokeProgress } from "../rollout/spoke-progress.ts";
import type { OpenWave, WaveState } from "../rollout/wave-state.ts";
import { someNames } from "../rollout/waves.ts";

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

const approveCommand = (bundle: string, revision: number | undefined): string =>
  `\`hashgate approve ${bundle} --revision ${revision}\``;

function waveHeadline(bundle: BundleState, waveState: WaveState, number: number | undefined): Headline | undefined {
  const revision = `revision ${number}`;
  const approve = approveCommand(bundle.name, number);
  switch (waveState.state) {
    case "Held": {
      const { wave: name, reason } = waveState;
      // After an automatic rollback the hub's content is not delivered, so a pipeline that waits for Ready must fail.
      const state = reason === "RolledBack" && waveRollback(bundle, { name })?.failure ? "Stalled" : "Held";
      return { state, reason, message: `${revision} is held in wave ${name}: ${waveState.message}` };
    }
    case "Halted": {
      const message = `${revision} halted in wave ${waveState.wave}: ${waveState.message}`;
      return { state: "Stalled", reason: waveState.reason, message };
    }
    case "AwaitingApproval": {
      const broughtBack = bundle.history[0]?.bringsBack?.find(({ wave }) => wave === waveState.wave);
      const since = broughtBack ? `, since ${describeBroughtBack(broughtBack)}` : "";
      const message = `wave ${waveState.wave} of ${revision} waits for ${approve}${since}`;
      return { state: "Held", reason: "AwaitingApproval", message };
    }
    case "Soaking": {
      const message = `wave ${waveState.wave} soaks until ${kubernetesTime(waveState.untilMs)}`;
      return { state: "Reconciling", reason: "Soaking", message };
    }
    default:
      return undefined;
  }
}

/** A change that is no rollout has failed over budget. */
function haltedChangeHeadline({ selected }: Snapshot, { cause, failed: [first] }: HaltedChange): Headline {
  const kept = selected.filter(({ reason }) => reason === "ChangeHalted");
  const others = kept.length > 0 ? `; it is kept from ${someNames(kept)}` : "";
  const message = `${CHANGE_NAMES[cause]} failed on ${first?.spoke.name}: ${first?.message}${others}`;
  return { state: "Stalled", reason: "SpokesFailed", message };
}

function promotionHeadline({ bundle, selected }: Snapshot, state: OpenWave): Headline {
  const number = promotionTo(bundle, { name: state.wave })?.revision.number;
  const members = selected.filter(({ wave }) => wave === state.wave);
  const isMoving = members.some(({ state }) => state === "progressing");
  const message = `revision ${number} is being promoted to wave ${state.wave}`;
  return (
    waveHeadline(bundle, state, number) ??
    (isMoving ? undefined : spokesHeadline(members)) ?? { state: "Reconciling", reason: "Progressing", message }
  );
}

/** The newest revision may be held for weeks, and that must not hide a rotation, an edit or a rollback behind it. */
function behindHold({ selected }: Snapshot, hold: Headline, progressing: Headline): Headline {
  const changing = selected.filter(
    ({ change, isAdmitted }) => change && !(isAdmitted && isRevisionChange(change.cause)),
  );
  if (changing.some(({ state }) => state === "progressing")) return progressing;
  const trouble = spokesHeadline(changing.filter(({ change }) => change?.cause === "Rollback"));
  return trouble?.reason === "SpokesFailed" || trouble?.reason === "AwaitingApproval" ? trouble : hold;
}

/** What is wrong comes first, then promotions, and then the newest revision. */
function rolloutHeadline(decision: Decision, snapshot: Snapshot, progressing: Headline): Headline | undefined {
  const { bundle, waveState, promotionStates, needsLeavingApproval } = decision;
  if (needsLeavingApproval) {
    const approve = approveCommand(bundle.name, bundle.lastRevision);
    const message = `${snapshot.leaving.length} spokes left the selector. Deleting from them waits for ${approve}`;
    return { state: "Held", reason: "AwaitingApproval", message };
  }
  if (hasPromotionEnded(snapshot.bundle, bundle)) return progressing;
  const ofPromotions = promotionStates.map((state) => promotionHeadline(snapshot, state));
  const ofWave = waveHeadline(bundle, waveState, bundle.lastRevision);
  const isHeld = waveState.state === "Held" || waveState.state === "AwaitingApproval";
  const ofNewest = ofWave && isHeld ? behindHold(snapshot, ofWave, progressing) : ofWave;
  // A revision that has failed in a passed wave is mended by the next one, so that one's approval is what to show.
  const isKept = !isHeld && snapshot.selected.some(({ reason }) => reason === "ChangeHalted");
  const halted = snapshot.haltedChanges.find(({ cause }) => cause === "Rotation" || cause === "SpokeEdit" || isKept);
  const all = [...ofPromotions, ofNewest, halted && haltedChangeHeadline(snapshot, halted)];
  const stalled = all.find((headline) => headline?.state === "Stalled");
  // What waits for approval may be the fix.
  if (stalled && ofWave?.reason === "AwaitingApproval")
    return { ...stalled, message: `${stalled.message}; ${ofWave.message}` };
  return stalled ?? all.find(Boolean);
}

/** The most serious thing that keeps a spoke from being ready. */
function spokesHeadline(everyone: SpokeProgress[]): Headline | undefined {
  const about = (
    state: Headline["state"],
    reason: BundleReason,
    matches: (progress: SpokeProgress) => boolean,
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
  return (
    about("Stalled", "SpokesFailed", ({ state }) => state === "failed") ??
    about("Held", "AwaitingApproval", ({ reason }) => reason === "AwaitingApproval") ??
    about("Reconciling", "SpokesUnreachable", ({ state }) => state === "unreachable") ??
    about("Reconciling", "DependencyNotReady", ({ reason }) => reason === "DependencyNotReady") ??
    about("Held", "Paused", ({ reason }) => reason === "Paused") ??
    about("Held", "WindowClosed", ({ reason }) => reason === "WindowClosed") ??
    about("Held", "RolledBack", ({ reason }) => reason === "RolledBack")
  );
}

function allReadyHeadline(bundle: BundleState, total: number, pause: string | undefined): Headline {
  const holds = `${total} of ${total} spokes hold revision ${bundle.lastRevision}`;
  const paused = pause ? `; ${pause}, and no change is waiting` : "";
  const rollback = activeRollback(bundle);
  if (!rollback) return { state: "Ready", reason: "UpToDate", message: holds + paused };
  const cause = rollback.failure ? ` after ${rollback.failure}` : "";
  // After an automatic rollback the hub's content is not delivered, so a pipeline that waits for Ready must fail.
  const state = rollback.failure ? "Stalled" : "Ready";
  return { state, reason: "RolledBack", message: `${holds}, a rollback to revision ${rollback.to}${cause}${paused}` };
}

/** For content on the hub that makes no revision until someone approves it. */
export function describeWithheld(bundle: BundleState): string | undefined {
  const revision = withheldRevision(bundle);
  if (revision === undefined) return undefined;
  return `what the hub holds waits for ${approveCommand(bundle.name, revision)}, since ${bundle.withheld?.message}`;
}

export function bundleHeadline(snapshot: Snapshot, decision: Decision): Headline {
  const { stall, withheld, comeback } = decision.bundle;
  if (stall) return { state: "Stalled", ...stall };
  if (withheld?.approval) return BEING_PLANNED;
  const message = describeWithheld(decision.bundle);
  const headline = revisionsHeadline(snapshot, decision);
  if (message === undefined) return headline;
  // The rollback that it would undo may still be on its way, or have failed.
  const isAtRest = comeback !== undefined || headline.state === "Ready" || headline.state === "Held";
  return isAtRest
    ? { state: "Held", reason: "AwaitingApproval", message }
    : { ...headline, message: `${headline.message}; ${message}` };
}

/** How the revisions that the Bundle has are doing on its spokes. */
function revisionsHeadline(snapshot: Snapshot, decision: Decision): Headline {
  const { bundle, waveState, work } = decision;
  const everyone = [...snapshot.selected, ...snapshot.leaving];
  const ready = everyone.filter(({ state }) => state === "ready").length;
  const pause = bundlePause(bundle, snapshot.holds, snapshot.nowMs)?.message;
  if (snapshot.missingKey) {
    const remedy = `\`hashgate backfill ${bundle.name}\` puts it back if the hub still has that content. Otherwise push, or roll back.`;
    return {
      state: "Stalled",
      reason: "StorageMissing",
      message: `${snapshot.missingKey} is missing from the bucket. ${remedy}`,
    };
  }
  if (snapshot.dependencyCycle) {
    const message = `dependsOn forms a cycle: ${snapshot.dependencyCycle.join(" -> ")}`;
    return { state: "Stalled", reason: "DependencyCycle", message };
  }
  if (snapshot.unrendered > 0) {
    const message = `the manifests of ${snapshot.unrendered} of ${everyone.length} spokes are being rendered`;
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
  // Someone who has just mended a failure and runs `--wait` must get the retry's outcome, not the old failure.
  if (everyone.some(({ isRetryPending, hold }) => isRetryPending && !hold) && !decision.needsLeavingApproval) {
    return progressing;
  }
  const isMoving = everyone.some(({ state }) => state === "progressing") || work.some(({ admitInWave }) => admitInWave);
  return (
    rolloutHeadline(decision, snapshot, progressing) ??
    (isMoving ? progressing : spokesHeadline(everyone)) ??
    (waveState.state === "Done" && ready === everyone.length ? allReadyHeadline(bundle, ready, pause) : progressing)
  );
}

/** The headline that a stored status was made from. */
export function statusHeadline({ conditions = [] }: BundleStatus): Headline {
  const condition = conditions.find(({ status }) => status === "True") ?? conditions[0];
  if (!condition) return BEING_PLANNED;
  const { type, status, reason, message } = condition;
  return { state: status === "True" ? type : "Held", reason, message } as Headline;
}
