import { appliedHash, type Delivery } from "../../model/delivery.ts";
import { assignmentOf } from "../../model/revision.ts";
import { withHeld } from "../../rollout/held-before.ts";
import type { WorkOrder } from "./work-order.ts";

// What a delivery's row keeps of a work order, for the next step to pace and to judge the change by.

/** Recorded before the first write. Only an apply admits: after a removal, the spoke could rejoin with a revision that its wave was not given. */
export function withAttemptBegun(delivery: Delivery, order: WorkOrder, hash: string, isBegun = true): Delivery {
  const { task, revision, cause, bundle } = order;
  if (task === "remove") return { ...delivery, change: undefined };
  if (task === "checkHealth") return delivery;
  const same = delivery.change?.hash === hash ? delivery.change : undefined;
  return {
    ...delivery,
    admitted: assignmentOf(revision),
    change: { hash, cause, isBegun: isBegun || (same?.isBegun ?? false) },
    followedKey: isBegun ? bundle.followed?.key : delivery.followedKey,
  };
}

/** Forgets the change once the spoke holds all of it, and is healthy with it. */
export function withChangeSettled(
  delivery: Delivery,
  { revision, isHealthChecked }: WorkOrder,
  hash: string,
): Delivery {
  const { change, health, lastError, wait } = delivery;
  if (appliedHash(delivery) !== hash) return delivery;
  const isHealthy = !isHealthChecked || (health?.state === "Healthy" && health.hash === hash && !wait);
  const isSettled = isHealthy && !lastError && change?.hash === hash && change.isBegun;
  return { ...withHeld(delivery, revision, hash), change: isSettled ? undefined : change };
}
