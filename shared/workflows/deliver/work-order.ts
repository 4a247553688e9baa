import type { Policy } from "../../api/bundle-policy.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { ChangeCause, Delivery } from "../../model/delivery.ts";
import type { Holds } from "../../model/holds.ts";
import type { Assignment } from "../../model/revision.ts";
import type { Round, Task, WorkItem } from "../../model/round.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { incomingRevision, promotionTo, targetRevision } from "../../rollout/assignments.ts";
import { deliveryPause } from "../../rollout/pauses.ts";
import { planHash } from "../../rollout/revisions.ts";
import { spokeHash } from "../../rollout/spoke-change.ts";
import { isSelected, waveFor } from "../../rollout/waves.ts";
import { windowCheck } from "../../rollout/windows.ts";
import type { DeliveryContext } from "../../store/store.ts";

/** A work item that still holds now that the worker has the lease, with all that it needs to carry it out. */
export interface WorkOrder {
  bundle: BundleState;
  policy: Policy;
  spoke: SpokeState;
  /** The revision to deliver. For a removal it is the newest, and nothing of it is delivered. */
  revision: Assignment;
  task: Task;
  cause: ChangeCause;
  isHealthChecked: boolean;
  /** The hash that the step expects. A failure to render is recorded under it. */
  expectedHash: string;
}

/** Whether a pause or a window has come to hold the work since the step handed it out. */
function isHeld(bundle: BundleState, spoke: SpokeState, holds: Holds, item: WorkItem, nowMs: number): boolean {
  if (deliveryPause(bundle, spoke, holds, nowMs)) return true;
  if (item.task === "checkHealth" || item.passesWindows) return false;
  return windowCheck(holds.windows, bundle.labels ?? {}, nowMs)(spoke) !== undefined;
}

/** Checks a work item against what the table says now, which may be minutes after the step handed it out. */
export function confirmWork(
  { bundle, spoke, holds }: DeliveryContext,
  delivery: Delivery,
  { executionName, round, nowMs }: { executionName: string; round: Round; nowMs: number },
  item: WorkItem,
): WorkOrder | "Outdated" | "Superseded" {
  if (!bundle?.policy || bundle.execution?.name !== executionName || planHash(bundle) !== round.planHash) {
    return "Superseded";
  }
  const { task, admitInWave, cause = admitInWave ? "Rollout" : "Recheck" } = item;
  if (!spoke || isHeld(bundle, spoke, holds, item, nowMs)) return "Outdated";
  if (isSelected(bundle, spoke.labels) === (task === "remove")) return "Outdated";
  if (item.spokeHash && item.spokeHash !== spokeHash(spoke)) return "Outdated";
  const wave = waveFor(bundle, spoke.labels);
  const isSameAdmission = admitInWave === wave.name && item.promotion === promotionTo(bundle, wave)?.revision.serial;
  if (admitInWave && !isSameAdmission) return "Outdated";
  const incoming = admitInWave ? incomingRevision(bundle, wave) : undefined;
  const revision = task === "remove" ? bundle.history[0] : targetRevision(bundle, spoke, delivery.admitted, incoming);
  if (!revision) return "Outdated";
  const { isHealthChecked } = round;
  return {
    bundle,
    policy: bundle.policy,
    spoke,
    revision,
    task,
    cause,
    isHealthChecked,
    expectedHash: item.hash ?? "",
  };
}
