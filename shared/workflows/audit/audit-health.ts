import { isMonitored } from "../../api/bundle-policy.ts";
import { judgeDelivery } from "../../health/check.ts";
import { worstOf } from "../../health/verdict.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import { appliedHash, type Delivery, isLeased, isPastGate } from "../../model/delivery.ts";
import type { Ports } from "../ports.ts";
import { type AuditedDelivery, DELIVERY_UNDER_WAY, type DeliveryFindings } from "./audit-delivery.ts";
import { describeReadError } from "./observe.ts";

const NOTHING_FOUND: DeliveryFindings = { drifts: [], hasChangedRow: false };

/** For `health.monitor`. A spoke that has not been healthy yet is left to its rollout, which is still checking it. */
export async function auditHealth(ports: Ports, audited: AuditedDelivery, cluster: Cluster): Promise<DeliveryFindings> {
  const { bundle, row, delivery, entries: inventory } = audited;
  const [{ health }, policy] = [delivery, bundle.policy?.health];
  if (!policy || !isMonitored(bundle.policy)) return NOTHING_FOUND;
  if (!isPastGate(health) || health.hash !== appliedHash(delivery)) return NOTHING_FOUND;
  let message: string | undefined;
  try {
    const request = { cluster, bundle, inventory, policy, hash: health.hash, before: delivery, nowMs: ports.now() };
    message = worstOf(await judgeDelivery(request))?.message;
  } catch (error) {
    return { ...NOTHING_FOUND, whyIncomplete: describeReadError(error) };
  }
  const hasChangedRow = message !== health.degraded;
  // What looked unhealthy may be the work of a delivery that has begun since the row was read.
  const isUndisturbed = (current: Delivery | undefined): current is Delivery =>
    current?.health?.checkedMs === health.checkedMs &&
    appliedHash(current) === health.hash &&
    !isLeased(current, ports.now());
  const record = (current: Delivery | undefined): Delivery | undefined =>
    isUndisturbed(current) ? { ...current, health: { ...health, degraded: message } } : undefined;
  if (hasChangedRow && !(await row.update(record))) return DELIVERY_UNDER_WAY;
  return { drifts: [], hasChangedRow, degraded: message === undefined ? [] : [{ bundle: bundle.name, message }] };
}
