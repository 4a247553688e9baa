import pMap from "p-map";
import { newEntry, summarizeInventory } from "../../apply/attempt/inventory.ts";
import { cleanEntry, driftedEntry } from "../../apply/drift.ts";
import { hashJson } from "../../json/hash.ts";
import { objectId } from "../../manifest/identity.ts";
import type { SpokeAudit } from "../../model/audit.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { isIgnored, isOwnedBy, markedOwner } from "../../model/marks.ts";
import { Lease } from "../lease.ts";
import type { Ports } from "../ports.ts";
import type { AuditedDelivery } from "./audited-delivery.ts";
import { compareObject, type Drifted } from "./compare-object.ts";
import { describeReadError, type Observation } from "./observe.ts";

export interface DeliveryFindings {
  drifts: SpokeAudit["drifts"];
  /** Absent if health was not read. */
  degraded?: SpokeAudit["degraded"];
  hasChangedRow: boolean;
  whyIncomplete?: string;
}

interface ObjectFinding {
  /** The entry as it should now be recorded. */
  entry: InventoryEntry;
  /** Why a worker has to visit the spoke for this object. */
  recheckCause?: string;
  readError?: string;
}

export const DELIVERY_UNDER_WAY: DeliveryFindings = {
  drifts: [],
  hasChangedRow: false,
  whyIncomplete: "a delivery to it was under way",
};

/** An ignored object is audited only to see whether it has stopped being ignored. */
export function isAudited({ policy }: BundleState, { state, mayBeAbsent }: InventoryEntry): boolean {
  if (state === "NotServed" || state === "Deferred") return true;
  if (state === "Ignored") return !mayBeAbsent;
  return policy?.drift !== "Ignore" && (state === "Applied" || state === "Shared");
}

/** Audits one Bundle on one spoke. The delivery's row is written only if something is new. */
export async function auditDelivery(
  ports: Ports,
  audited: AuditedDelivery,
  observation: Observation,
): Promise<DeliveryFindings> {
  const { bundle, delivery } = audited;
  const auditEntry = async (entry: InventoryEntry): Promise<ObjectFinding> => {
    if (!isAudited(bundle, entry) || entry.isPending) return { entry };
    const readError = observation.errors.get(objectId(entry));
    if (readError) return { entry, readError };
    return auditObject(ports, audited, observation, entry).catch((error: unknown) => ({
      entry,
      readError: describeReadError(error),
    }));
  };
  const findings = await pMap(audited.entries, auditEntry, { concurrency: 4 });
  const entries = findings.map(({ entry }) => entry);
  const cause = delivery.recheck ? undefined : findings.find(({ recheckCause }) => recheckCause)?.recheckCause;
  const isNew = (entry: InventoryEntry, index: number): boolean =>
    entry !== audited.entries[index] && hashJson(entry) !== hashJson(audited.entries[index]);
  const hasChangedRow = cause !== undefined || entries.some(isNew);
  if (hasChangedRow && !(await recordFindings(ports, audited, entries, cause))) return DELIVERY_UNDER_WAY;
  const drifts = entries.flatMap((entry) =>
    entry.drift && isAudited(bundle, entry) ? [{ bundle: bundle.name, id: objectId(entry), ...entry.drift }] : [],
  );
  return { drifts, hasChangedRow, whyIncomplete: findings.find(({ readError }) => readError)?.readError };
}

async function auditObject(
  ports: Ports,
  audited: AuditedDelivery,
  observation: Observation,
  entry: InventoryEntry,
): Promise<ObjectFinding> {
  const id = objectId(entry);
  const [live, address] = [observation.live.get(id), observation.addresses.get(id)];
  const drifted = ({ drift, isCorrectable, toRemove, entry: found }: Drifted): ObjectFinding => {
    const isCorrecting = audited.bundle.policy?.drift === "Correct" && isCorrectable;
    const next = driftedEntry(found, drift, isCorrecting ? { toRemove } : undefined, ports.now());
    return { entry: next, recheckCause: next.isCorrectionDue ? `correcting the drift of ${id}` : undefined };
  };
  const gone = (kind: "Deleted" | "Terminating"): ObjectFinding =>
    entry.mayBeAbsent
      ? { entry: cleanEntry(entry) }
      : drifted({ entry, drift: { kind, fields: [], managers: [] }, isCorrectable: true });

  // The other Bundle's claim can become known without anything requeueing this Bundle.
  if (entry.state === "Deferred") return { entry, recheckCause: `the deletion of ${id} was deferred` };
  if (entry.state === "NotServed") {
    const isServed = await observation.cluster.discovery.locate(entry);
    return { entry, recheckCause: isServed && `the cluster now serves ${entry.kind}` };
  }
  if (live && isIgnored(live)) return { entry: entry.state === "Applied" ? newEntry(entry, "Ignored") : entry };
  if (entry.state === "Ignored") return { entry, recheckCause: `${id} is no longer ignored` };
  if (!live || !address) return gone("Deleted");
  if (live.deletionTimestamp) return gone("Terminating");
  if (entry.state === "Shared") return { entry: cleanEntry(entry) };
  if (markedOwner(live) && !isOwnedBy(live, audited.bundle)) {
    return { entry, recheckCause: `${id} is marked as another Bundle's` };
  }
  const comparison = await compareObject(ports, audited, {
    cluster: observation.cluster,
    entry,
    address,
    metadata: live,
  });
  return "drift" in comparison ? drifted(comparison) : comparison;
}

/** Returns false if the row has changed since it was read. What looked like drift may then be a delivery's work. */
async function recordFindings(
  ports: Ports,
  { bundle, row, delivery }: AuditedDelivery,
  entries: InventoryEntry[],
  cause: string | undefined,
): Promise<boolean> {
  const lease = await Lease.take(ports, row, delivery.spoke, (current) => current === delivery);
  if (!lease) return false;
  try {
    const { lastRevision } = (await ports.store.bundle(bundle).read()) ?? bundle;
    const stored = {
      key: await ports.store.putInventory(bundle, lastRevision, entries),
      summary: summarizeInventory(entries),
    };
    const recheck =
      cause === undefined
        ? undefined
        : {
            id: ports.nonce(),
            cause,
          };
    await lease.release(({ contents, ...current }) => ({
      ...current,
      contents:
        contents.state === "Untouched" ? contents : { ...contents, inventory: { ...contents.inventory, ...stored } },
      recheck: current.recheck ?? recheck,
    }));
    return true;
  } finally {
    await lease.release();
  }
}
