import type { ApplyRequest } from "../../apply/attempt/request.ts";
import { loadRenderer } from "../../content/backend.ts";
import { appliedHash, type Delivery } from "../../model/delivery.ts";
import { renderedHash } from "../../render/renderer.ts";
import { isRollback } from "../../rollout/releases/assignments.ts";
import { hasCompleted, hasHadManifests } from "../../rollout/spokes/held-before.ts";
import { unlessMissing } from "../../store/blobs.ts";
import type { Ports } from "../ports.ts";
import type { WorkOrder } from "./work-order.ts";

/** Tells the engine whether hooks run. A rollback leaves them out only for content whose hooks have passed here. */
export async function changeCause(
  ports: Ports,
  order: WorkOrder,
  delivery: Delivery,
  hash: string,
): Promise<ApplyRequest["cause"]> {
  const { bundle, revision, cause } = order;
  if (appliedHash(delivery) === hash) return "Recheck";
  if (cause === "Rotation") return cause;
  if (cause !== "Rollback" || !isRollback(bundle, revision)) return "Change";
  const isCompleted =
    hasCompleted(delivery, revision) ||
    hasHadManifests(delivery, hash) ||
    (await rendersAsCompleted(ports, order, delivery, hash));
  return isCompleted ? "Rollback" : "Change";
}

/** A revision that changed nothing on this spoke was never delivered to it, so look for a completed revision with the same manifests. */
async function rendersAsCompleted(
  ports: Ports,
  { bundle, spoke }: WorkOrder,
  delivery: Delivery,
  hash: string,
): Promise<boolean> {
  for (const revision of bundle.history.filter((each) => hasCompleted(delivery, each))) {
    const renderer = await unlessMissing(loadRenderer(ports, revision, bundle.followed?.key, spoke));
    if (renderer && renderedHash(renderer, spoke) === hash) return true;
  }
  return false;
}
