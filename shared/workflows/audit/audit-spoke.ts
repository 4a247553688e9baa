import { errorMessage } from "../../api/error-message.ts";
import { NoResponseError } from "../../kubernetes/api.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import type { SpokeAudit } from "../../model/audit.ts";
import { type BundleState, isUnreadable } from "../../model/bundle-state.ts";
import { type Delivery, inventoryRef, isLeased } from "../../model/delivery.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { isSelected } from "../../rollout/releases/waves.ts";
import { MissingObject } from "../../store/blobs.ts";
import type { RowHandle } from "../../store/row-handle.ts";
import { tryReadCapabilities } from "../capabilities.ts";
import { withCluster } from "../contact.ts";
import type { Ports } from "../ports.ts";
import { auditDelivery, DELIVERY_UNDER_WAY, type DeliveryFindings, isAudited } from "./audit-delivery.ts";
import { auditHealth, monitoredEntries } from "./audit-health.ts";
import type { AuditedDelivery } from "./audited-delivery.ts";
import { observeObjects } from "./observe.ts";

const MAX_DRIFTS_REPORTED = 100;

/** A Bundle, and its deliveries to those spokes of a batch that it selects. */
export interface AuditedRows {
  bundle: BundleState;
  rowFor(spoke: string): RowHandle<Delivery>;
}

/** Looks for drift and ill health on one spoke, and never writes to it. It marks the rows, and the Bundles are requeued when the audit ends. */
export async function auditSpoke(
  ports: Ports,
  { spoke, row }: { spoke: SpokeState; row: RowHandle<SpokeState> },
  rows: AuditedRows[],
  { coversAllBundles }: { coversAllBundles: boolean },
): Promise<SpokeAudit> {
  const unverified = (message: string): SpokeAudit => ({
    spoke: spoke.name,
    outcome: "Unverified",
    message,
    drifts: [],
  });
  try {
    const { deliveries, unread } = await readDeliveries(ports, spoke, rows);
    return await withCluster(ports, spoke, async (result): Promise<SpokeAudit> => {
      if ("error" in result) return unverified(result.error.message);
      const current = deliveries.filter(({ delivery }) => inventoryRef(delivery)?.clusterUID === result.clusterUID);
      const isRebuilt = current.length < deliveries.length;
      const findings = [...unread, ...(await auditDeliveries(ports, current, result.cluster))];
      if (spoke.capabilities) await tryReadCapabilities(ports, spoke, result);
      await recordAudit(ports, row, findings, coversAllBundles && !isRebuilt);
      return { spoke: spoke.name, ...summarize(findings, isRebuilt) };
    });
  } catch (error) {
    ports.log("warn", "a spoke could not be audited", { spoke: spoke.name, error: errorMessage(error) });
    return unverified(errorMessage(error));
  }
}

const incomplete = ({ name }: BundleState, why: string): DeliveryFindings => ({
  drifts: [],
  hasChangedRow: false,
  whyIncomplete: `${name}: ${why}`,
});

/** A delivery whose record cannot be read leaves only its own Bundle unverified. */
async function readDeliveries(
  ports: Ports,
  spoke: SpokeState,
  rows: AuditedRows[],
): Promise<{ deliveries: AuditedDelivery[]; unread: DeliveryFindings[] }> {
  const unread = rows.flatMap(({ bundle }) =>
    isUnreadable(bundle) ? incomplete(bundle, "its state cannot be read") : [],
  );
  const read = async ({ bundle, rowFor }: AuditedRows): Promise<AuditedDelivery[]> => {
    try {
      const row = rowFor(spoke.name);
      // A worker that died at the wrong moment has left an entry that is not in the record yet. Any write copies it.
      await row.update((current) => (current?.newEntries ? current : undefined));
      const [delivery, inventory] = [row.last, inventoryRef(row.last)];
      if (!delivery || !inventory || delivery.isOrphaned) return [];
      return [{ bundle, spoke, row, delivery, entries: await ports.store.inventory(inventory.key) }];
    } catch (error) {
      const recheck = { id: ports.nonce(), cause: "its inventory was missing from the bucket" };
      const hasChangedRow =
        error instanceof MissingObject &&
        (await rowFor(spoke.name).update((current) =>
          current && !current.recheck ? { ...current, recheck } : undefined,
        ));
      unread.push({ ...incomplete(bundle, errorMessage(error)), hasChangedRow });
      return [];
    }
  };
  const selecting = rows.filter(({ bundle }) => isSelected(bundle, spoke.labels));
  return { deliveries: (await Promise.all(selecting.map(read))).flat(), unread };
}

async function auditDeliveries(
  ports: Ports,
  deliveries: AuditedDelivery[],
  cluster: Cluster,
): Promise<DeliveryFindings[]> {
  const idle = deliveries.filter(({ delivery }) => !isLeased(delivery, ports.now()));
  const forDrift = idle.flatMap(({ bundle, entries }) => entries.filter((entry) => isAudited(bundle, entry)));
  const observation = await observeObjects(cluster, { forDrift, forHealth: idle.flatMap(monitoredEntries) });
  const findings = idle.length < deliveries.length ? [DELIVERY_UNDER_WAY] : [];
  for (const audited of idle) {
    try {
      findings.push(await auditDelivery(ports, audited, observation), await auditHealth(ports, audited, observation));
    } catch (error) {
      if (error instanceof NoResponseError) throw error;
      findings.push(incomplete(audited.bundle, errorMessage(error)));
    }
  }
  return findings;
}

function summarize(findings: DeliveryFindings[], isRebuilt: boolean): Omit<SpokeAudit, "spoke"> {
  const drifts = findings.flatMap((found) => found.drifts).slice(0, MAX_DRIFTS_REPORTED);
  const message = findings.find(({ whyIncomplete }) => whyIncomplete)?.whyIncomplete;
  const degraded = findings.flatMap((found) => found.degraded ?? []);
  if (degraded.length > 0) return { outcome: drifts.length > 0 ? "Drifted" : "Degraded", message, drifts, degraded };
  if (drifts.length > 0) return { outcome: "Drifted", message, drifts };
  if (isRebuilt) return { outcome: "Rebuilt", message: "it is a new cluster, and is being filled again", drifts };
  return { outcome: message ? "Unverified" : "Clean", message, drifts };
}

async function recordAudit(
  ports: Ports,
  row: RowHandle<SpokeState>,
  findings: DeliveryFindings[],
  coversAll: boolean,
): Promise<void> {
  const changes = {
    ...(coversAll && !findings.some(({ whyIncomplete }) => whyIncomplete) && { auditedMs: ports.now() }),
    ...(findings.some(({ hasChangedRow }) => hasChangedRow) && { requeueToken: ports.nonce() }),
  };
  if (Object.keys(changes).length > 0) {
    await row.update((current) => current && { ...current, ...changes });
  }
  ports.count("DriftedObjects", findings.flatMap(({ drifts }) => drifts).length);
  const monitored = findings.filter(({ degraded }) => degraded);
  if (monitored.length > 0) ports.count("DegradedSpokes", Number(monitored.some(({ degraded }) => degraded?.length)));
}
