import pMap from "p-map";
import { AUDIT_FINDINGS_FORMAT, AUDIT_SPOKES_FORMAT, type SpokeAudit } from "../model/audit.ts";
import { batchRanges } from "../rollout/next-action.ts";
import { auditKey } from "../store/keys.ts";
import type { Store } from "../store/store.ts";

/** The findings of an audit that `hashgate audit` started, by spoke. Undefined until it has ended. */
export async function readAuditReport(store: Store, id: string): Promise<SpokeAudit[] | undefined> {
  // Listed, because S3 answers a read of a missing key with a refusal unless the reader may list the whole bucket.
  const keys = await store.bucket.list(auditKey(id, ""));
  if (!keys.includes(auditKey(id, "done"))) return undefined;
  const spokes = await store.require(auditKey(id, "spokes"), AUDIT_SPOKES_FORMAT);
  const readBatch = async ({ from }: { from: number }): Promise<SpokeAudit[]> =>
    keys.includes(auditKey(id, String(from))) ? store.require(auditKey(id, String(from)), AUDIT_FINDINGS_FORMAT) : [];
  const findings = (await pMap(batchRanges(spokes.length), readBatch, { concurrency: 8 })).flat();
  const bySpoke = new Map(findings.map((finding) => [finding.spoke, finding]));
  return spokes.map(
    (spoke) =>
      bySpoke.get(spoke) ?? { spoke, outcome: "Unverified", message: "the audit did not get to it", drifts: [] },
  );
}
