import type { ApplyRequest, ApplyResult } from "../../shared/apply/attempt/request.ts";
import { applyDelivery } from "../../shared/apply/engine.ts";
import type { KubeApi } from "../../shared/kubernetes/api.ts";
import { Cluster } from "../../shared/kubernetes/cluster.ts";
import { renderOf } from "./bundle-content.ts";

interface Visit {
  cause?: ApplyRequest["cause"];
  isForced?: boolean;
  /** The user whose rights the engine has. */
  as?: string;
}

/** Runs the apply engine by itself for one Bundle on one cluster, and carries its record from each visit to the next. */
export function engineFor(api: KubeApi, name: string) {
  const record: Pick<ApplyResult, "inventory" | "sequence"> = { inventory: [] };

  async function visit(manifests: object[], { cause = "Change", isForced = false, as }: Visit = {}) {
    const text = manifests.map((manifest) => JSON.stringify(manifest)).join("\n---\n");
    const { objects, hash } = manifests.length > 0 ? renderOf(text) : { objects: [], hash: "nothing" };
    const result = await applyDelivery({
      ...record,
      cluster: as ? new Cluster(api).as(as) : new Cluster(api),
      bundle: { namespace: "hashgate", name },
      objects,
      hash,
      cause,
      jobOutcomes: {},
      options: {
        adopt: "IfIdentical",
        prune: true,
        foreignAnnotations: "Honor",
        health: { timeout: "10m", checks: [] },
        keptIds: [],
        hasRoles: true,
        prunesWhenHealthy: false,
        isForced,
        isRedelivery: false,
        mayHaveLateWrite: false,
      },
      claims: { areCurrent: true, others: async () => [], heldByOthers: async () => [] },
      clock: { now: Date.now, sleep: async () => {}, deadlineMs: Number.POSITIVE_INFINITY },
      saveProgress: async () => {},
    });
    Object.assign(record, { inventory: result.inventory, sequence: result.sequence });
    const writes = result.writes.map(({ action, id }) => `${action} ${id.split(/[./]/)[0]}/${id.split("/").at(-1)}`);
    return { ...result, writes: writes.sort() };
  }

  return { visit, record };
}
