import { backendOf } from "../../../shared/content/backend.ts";
import { Store } from "../../../shared/store/store.ts";
import { handlePlan } from "../../../shared/workflows/plan/handler.ts";
import { spokeState } from "../states.ts";
import { MemoryCluster } from "./cluster.ts";
import { MemoryBucket, MemoryTable } from "./storage.ts";

const namespace = "hashgate";

const unexpected = () => Promise.reject(new Error("This test has given the planner no tools."));
export const NO_TOOLS = { resolve: unexpected, download: unexpected, render: unexpected };

/** The real planner over storage and a hub in memory, for fleets too large to start. Executions are only noted. */
export async function plannerFor(spokes: number) {
  const [table, bucket, hub] = [new MemoryTable(), new MemoryBucket(), new MemoryCluster("hub")];
  const store = new Store(table, bucket);
  hub.put({ kind: "Namespace", name: namespace }, {});
  hub.put({ kind: "CustomResourceDefinition", name: "bundles.hashgate.dev" }, {});
  for (let index = 0; index < spokes; index++) {
    const name = `spoke-${index}`;
    const values = { url: `https://${name}.example.test` };
    await store.spoke({ namespace, name }).update(() => spokeState(name, { values }));
  }
  const [started, handedBack] = [[], []];
  const executions = { start: async (_machine, directive) => started.push(directive) };
  const ports = {
    namespaces: [namespace],
    spokesFrom: () => [],
    ...backendOf(store, NO_TOOLS),
    hub,
    executions,
    messengers: { startNotify: async () => {}, handBack: async (changed) => handedBack.push(...changed) },
    now: Date.now,
    deadlineMs: Number.MAX_SAFE_INTEGER,
    nonce: () => "nonce",
    log() {},
    count() {},
  };
  return {
    ports,
    table,
    bucket,
    hub,
    started,
    handedBack,
    put: (kind: string, name: string, fields: object) => hub.put({ kind, namespace, name }, fields),
    async plan(kind: string, ...names: string[]) {
      const changed = names.map((name) => ({ kind, namespace, name }));
      const failed = await handlePlan({ ...ports }, [{ format: 1, changed }]);
      if (failed.length > 0) throw new Error(`${kind}/${names} could not be planned`);
    },
  };
}
