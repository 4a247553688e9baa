import pMap from "p-map";
import type { Batch, Directive, Job } from "../../api/directive.ts";
import { SECOND_MS } from "../../api/units.ts";
import { AUDIT_END_FORMAT, AUDIT_FINDINGS_FORMAT, AUDIT_ROUND_FORMAT, type SpokeAudit } from "../../model/audit.ts";
import { type BundleState, isUnreadable } from "../../model/bundle-state.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { isSelected } from "../../rollout/releases/waves.ts";
import { auditKey } from "../../store/keys.ts";
import type { RowHandle } from "../../store/row-handle.ts";
import type { Ports } from "../ports.ts";
import { requeueForSpokes } from "../reconcile/requeue.ts";
import { type AuditedRows, auditSpoke } from "./audit-spoke.ts";

const PARALLEL_SPOKES = 25;
const MIN_TIME_LEFT_MS = 15 * SECOND_MS;

/** The `audit` function. The audit's execution calls it for each batch of spokes, and once more at the end. */
export async function handleAudit(ports: Ports, input: Batch | Job): Promise<Directive | undefined> {
  if (!("job" in input)) return finishAudit(ports, input);
  await auditBatch(ports, input);
  return undefined;
}

async function auditBatch(ports: Ports, { job, key, from, to }: Batch): Promise<void> {
  const { store } = ports;
  const [round, all] = await Promise.all([store.round(key, AUDIT_ROUND_FORMAT), store.bundles(job.namespace)]);
  const bundles = all.filter(({ name }) => !job.bundle || name === job.bundle);
  const spokeRows = await store.neighbouringSpokes(job.namespace, round.spokes.slice(from, to));
  const spokes = spokeRows.flatMap(({ last }) => last ?? []);
  // The rows are read before the clusters, so that a delivery in between shows as a changed row and not as drift.
  // A stale read is caught in the same way, but leaves the spoke unverified. So `hashgate audit` reads consistently.
  const options = { mayLag: !round.isReported };
  const readRows = async (bundle: BundleState): Promise<AuditedRows[]> => {
    const names = spokes.filter(({ labels }) => isSelected(bundle, labels)).map(({ name }) => name);
    return names.length > 0 || isUnreadable(bundle)
      ? [{ bundle, rowFor: await store.neighbouringDeliveries(bundle, names, options) }]
      : [];
  };
  const rows = (await pMap(bundles, readRows, { concurrency: 10 })).flat();
  const auditIfTime = async (row: RowHandle<SpokeState>): Promise<SpokeAudit[]> => {
    if (!row.last || ports.deadlineMs - ports.now() <= MIN_TIME_LEFT_MS) return [];
    return [await auditSpoke(ports, { spoke: row.last, row }, rows, { coversAllBundles: !job.bundle })];
  };
  // If time runs out, the next audit starts with the spokes that this one left.
  const longestUnaudited = spokeRows.toSorted((a, b) => (a.last?.auditedMs ?? 0) - (b.last?.auditedMs ?? 0));
  const findings = (await pMap(longestUnaudited, auditIfTime, { concurrency: PARALLEL_SPOKES })).flat();
  if (round.isReported) await store.put(auditKey(job.run, String(from)), AUDIT_FINDINGS_FORMAT, findings);
}

async function finishAudit(ports: Ports, job: Job): Promise<Directive> {
  try {
    await requeueForSpokes(ports, job.namespace, await ports.store.spokes(job.namespace));
  } finally {
    await ports.store.put(auditKey(job.run, "done"), AUDIT_END_FORMAT, true);
  }
  return { next: "end", job };
}
