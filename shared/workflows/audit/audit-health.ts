import { type Health, isMonitored } from "../../api/bundle-policy.ts";
import { CRD } from "../../apply/attempt/order.ts";
import { describeGuesses, isHealthChecked, judgeEntries } from "../../health/check.ts";
import { worstOf } from "../../health/verdict.ts";
import { groupKind, isTarget, objectId } from "../../manifest/identity.ts";
import { appliedHash, type Delivery, type HealthResult, isLeased, isPastGate } from "../../model/delivery.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import type { Ports } from "../ports.ts";
import { DELIVERY_UNDER_WAY, type DeliveryFindings } from "./audit-delivery.ts";
import type { AuditedDelivery } from "./audited-delivery.ts";
import type { Observation } from "./observe.ts";

const NOTHING_FOUND: DeliveryFindings = { drifts: [], hasChangedRow: false };

/** For `health.monitor`. A spoke that has not been healthy yet is left to its rollout, which is still checking it. */
function monitored({
  bundle: { policy },
  delivery,
}: AuditedDelivery): { policy: Health; health: HealthResult } | undefined {
  const { health } = delivery;
  const hasFinished = isPastGate(health) && health.hash === appliedHash(delivery);
  return policy && isMonitored(policy) && hasFinished ? { policy: policy.health, health } : undefined;
}

/** The objects whose health the audit reads. CRDs are large, and stay Established, so only a user's check reads them. */
export function monitoredEntries(audited: AuditedDelivery): InventoryEntry[] {
  const policy = monitored(audited)?.policy;
  if (!policy) return [];
  const isWorthReading = (entry: InventoryEntry): boolean =>
    groupKind(entry) !== CRD || policy.checks.some(({ target }) => isTarget(target, entry));
  return audited.entries.filter((entry) => isHealthChecked(entry, policy) && isWorthReading(entry));
}

export async function auditHealth(
  ports: Ports,
  audited: AuditedDelivery,
  { cluster, whole, errors }: Observation,
): Promise<DeliveryFindings> {
  const { bundle, row, delivery } = audited;
  const watched = monitored(audited);
  if (!watched) return NOTHING_FOUND;
  const { policy, health } = watched;
  const inventory = monitoredEntries(audited);
  const readError = inventory.map((entry) => errors.get(objectId(entry))).find(Boolean);
  if (readError) return { ...NOTHING_FOUND, whyIncomplete: readError };

  const request = { cluster, bundle, inventory, policy, hash: health.hash, before: delivery, nowMs: ports.now() };
  const verdicts = await judgeEntries({ ...request, mayWrite: false }, inventory, whole);
  const [message, guesses] = [worstOf(verdicts)?.message, health.state === "Healthy" ? describeGuesses(verdicts) : ""];
  const hasChangedRow = message !== health.degraded || guesses !== health.message;
  // What looked unhealthy may be the work of a delivery that has begun since the row was read.
  const isUndisturbed = (current: Delivery | undefined): current is Delivery =>
    current?.health?.checkedMs === health.checkedMs &&
    appliedHash(current) === health.hash &&
    !isLeased(current, ports.now());
  const record = (current: Delivery | undefined): Delivery | undefined =>
    isUndisturbed(current) ? { ...current, health: { ...health, message: guesses, degraded: message } } : undefined;
  if (hasChangedRow && !(await row.update(record))) return DELIVERY_UNDER_WAY;
  return { drifts: [], hasChangedRow, degraded: message === undefined ? [] : [{ bundle: bundle.name, message }] };
}
