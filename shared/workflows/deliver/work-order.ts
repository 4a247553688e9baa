import type { Policy } from "../../api/bundle-policy.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { ChangeCause, Delivery } from "../../model/delivery.ts";
import { type Assignment, rolloutOf } from "../../model/revision.ts";
import type { Round, Task, WorkItem } from "../../model/round.ts";
import { type SpokeState, spokeHash } from "../../model/spoke.ts";
import { recordOf, targetRevision } from "../../rollout/releases/assignments.ts";
import { isSelected, waveFor } from "../../rollout/releases/waves.ts";
import { ownHoldCheck } from "../../rollout/spokes/hold.ts";
import type { DeliveryContext } from "../../store/store.ts";

/** A work item that is still wanted now that the worker has the lease, with all that it needs to carry it out. */
export interface WorkOrder {
  bundle: BundleState;
  policy: Policy;
  spoke: SpokeState;
  /** The revision to deliver. For a removal it is the newest, and nothing of it is delivered. */
  revision: Assignment;
  task: Task;
  cause: ChangeCause;
  /** The hash that the reconcile expects. A failure to render is recorded under it. */
  expectedHash: string;
}

/** Checks a work item against what the table says now, which may be minutes after the reconcile handed it out. */
export function confirmWork(
  { bundle, spoke, holds }: DeliveryContext,
  delivery: Delivery,
  { executionName, round, nowMs }: { executionName: string; round: Round; nowMs: number },
  item: WorkItem,
): WorkOrder | "Outdated" | "Superseded" {
  if (!bundle?.policy || bundle.execution?.name !== executionName || bundle.planId !== round.planId) {
    return "Superseded";
  }
  const { task, cause, admitTo } = item;
  if (!spoke || ownHoldCheck(bundle, holds, nowMs)(spoke, item)) return "Outdated";
  if (isSelected(bundle, spoke.labels) === (task === "remove")) return "Outdated";
  if (item.spokeHash && item.spokeHash !== spokeHash(spoke)) return "Outdated";
  const incoming =
    admitTo === undefined ? undefined : recordOf(bundle, waveFor(bundle, spoke.labels)).incoming?.revision;
  if (incoming?.serial !== admitTo) return "Outdated";
  const [newest] = bundle.history;
  const revision =
    task === "remove" ? newest && rolloutOf(newest) : targetRevision(bundle, spoke, delivery.admitted, incoming);
  if (!revision) return "Outdated";
  return { bundle, policy: bundle.policy, spoke, revision, task, cause, expectedHash: item.hash };
}
