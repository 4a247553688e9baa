import type { Job } from "../../api/directive.ts";
import { AUDIT_ROUND_FORMAT, AUDIT_SPOKES_FORMAT, type AuditRound } from "../../model/audit.ts";
import { batchRanges } from "../../rollout/next-action.ts";
import { isSelected } from "../../rollout/releases/waves.ts";
import { auditId, auditKey } from "../../store/keys.ts";
import type { Ports } from "../ports.ts";
import { storeRound } from "../round.ts";

// Each batch costs a state transition every hour, so an audit's batches are larger than a rollout's where time allows.
const MAX_BATCH_SIZE = 100;
const DELIVERIES_PER_BATCH = 2000;
const MIN_BATCHES = 6;

/** Starts an audit's execution and returns its name. With `request`, a person is waiting for the findings. */
export async function startAudit(ports: Ports, namespace: string, request?: { bundle?: string }): Promise<string> {
  const { store } = ports;
  const job: Job = { namespace, bundle: request?.bundle, run: auditId(namespace, ports.nonce()) };
  const bundle = job.bundle ? await store.bundle({ namespace, name: job.bundle }).read() : undefined;
  const spokes = (await store.spokes(namespace)).filter(({ labels }) => !bundle || isSelected(bundle, labels));
  const round: AuditRound = { spokes: spokes.map(({ name }) => name), isReported: request !== undefined };
  if (round.isReported) await store.put(auditKey(job.run, "spokes"), AUDIT_SPOKES_FORMAT, round.spokes);
  else if (spokes.length === 0) return job.run;
  const bundleCount = job.bundle ? 1 : (await store.existingBundles(namespace)).length;
  const batchSize = Math.floor(
    Math.min(spokes.length / MIN_BATCHES, DELIVERIES_PER_BATCH / bundleCount, MAX_BATCH_SIZE),
  );
  const batches = await storeRound(ports, job, AUDIT_ROUND_FORMAT, round, batchRanges(spokes.length, batchSize));
  await ports.executions.start("audit", { next: "work", job, batches });
  return job.run;
}
