import type { Decision } from "../rollout/decide.ts";
import { promotionRefusal } from "../rollout/promotion-refusal.ts";
import { nextRevisionFor, releasedTo } from "../rollout/releases/assignments.ts";
import { type Wave, wavesOf } from "../rollout/releases/waves.ts";
import { planRollback } from "../rollout/rollback-plan.ts";
import type { Gate } from "../rollout/scheduler/gates.ts";
import type { WaveStatus } from "../rollout/scheduler/schedule.ts";
import { holdOn } from "../rollout/spokes/assess.ts";
import { isoTime } from "./bundle-report.ts";
import { describeHeldRollback } from "./headline.ts";
import type { ShownSpoke } from "./spoke-summary.ts";
import type { BundleView } from "./view.ts";
import { describeStop, isStopped } from "./wave-summary.ts";

interface StageState {
  /** `Queued` waits for the waves before it. `Failing` has passed, and has failed spokes. */
  state: Exclude<Gate["state"], "RolledBack"> | "Passed" | "Failing" | "Queued";
  message?: string;
  soaking?: { since: string; until: string };
  /** When a window opens, or a pause ends. */
  heldUntil?: string;
}

/** One wave of the pipeline. A Bundle without waves has one for all its spokes. */
export interface Stage extends Pick<Wave, "name" | "soak" | "approval">, StageState {
  /** The revision that it has passed with, or was rolled back to. */
  revision?: number;
  /** The revision that it is getting, or waits for. */
  incoming?: number;
  /** The revisions that `promote` would take, newest first. */
  promotable: number[];
  /** Where `rollback --wave` would take it. */
  fallback?: number;
}

function ofStatus(bundle: string, status: WaveStatus): StageState {
  if (status.state === "Soaking") {
    return { state: "Soaking", soaking: { since: isoTime(status.sinceMs), until: isoTime(status.untilMs) } };
  }
  const state = status.state === "RolledBack" ? "Held" : status.state;
  const heldUntil = state === "Held" && status.dueMs !== undefined ? isoTime(status.dueMs) : undefined;
  return { state, message: isStopped(status) ? describeStop(bundle, status) : undefined, heldUntil };
}

/** No revision is on its way through the wave, but its spokes may still be changing. */
function ofMembers(members: ShownSpoke[], otherwise: StageState["state"]): StageState {
  if (members.some(({ state }) => state === "progressing")) return { state: "Rolling" };
  const failed = members.find(({ state }) => state === "failed");
  if (failed) return { state: "Failing", message: `${failed.spoke.name}: ${failed.message}` };
  const pruning = members.find(({ reason }) => reason === "AwaitingApproval");
  if (pruning) return { state: "AwaitingApproval", message: `${pruning.spoke.name}: ${pruning.message}` };
  const held = members.find((member) => member.state === "waiting" && holdOn(member));
  if (!held || otherwise === "Queued") return { state: otherwise };
  const heldUntil = held.hold?.untilMs === undefined ? undefined : isoTime(held.hold.untilMs);
  return { state: "Held", message: `${held.spoke.name}: ${held.message}`, heldUntil };
}

/** A rollback that a pause holds has not happened yet. */
function pausedRollback(members: ShownSpoke[]): Pick<StageState, "message"> | undefined {
  const message = describeHeldRollback(members);
  return message === undefined ? undefined : { message };
}

function stageOf(decision: Decision, wave: Wave, members: ShownSpoke[]): Stage {
  const { bundle, rollout, promotions } = decision;
  const { name, soak, approval } = wave;
  const revision = releasedTo(bundle, wave)?.number;
  const incoming = nextRevisionFor(bundle, wave)?.number;
  const status = [...promotions, rollout].find((each) => each?.wave === wave);
  const isBehind = revision !== incoming && rollout !== undefined;
  const rollback = planRollback(decision, { wave: name });
  return {
    ...{ name, soak, approval, revision },
    ...(status ? ofStatus(bundle.name, status) : ofMembers(members, isBehind ? "Queued" : "Passed")),
    ...(status?.state === "RolledBack" && pausedRollback(members)),
    incoming: status || isBehind ? incoming : undefined,
    promotable: bundle.history.filter((each) => !promotionRefusal(decision, each, wave)).map(({ number }) => number),
    fallback: "to" in rollback ? rollback.to.number : undefined,
  };
}

export function stagesOf({ decision, selected }: BundleView): Stage[] {
  const byWave = Map.groupBy(selected, ({ wave }) => wave);
  return wavesOf(decision.bundle)
    .filter((wave) => wave.spokeSelector || byWave.has(wave))
    .map((wave) => stageOf(decision, wave, byWave.get(wave) ?? []));
}
