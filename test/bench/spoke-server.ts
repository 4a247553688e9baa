// Simulated spokes: a light server in a thread of its own. They are for scale only.
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { MemoryCluster } from "../support/memory/cluster.ts";
import { serveClusters } from "../support/memory/cluster-server.ts";

export interface Realism {
  /** Of one round trip. A connection takes two more, for TCP and TLS. */
  latencyMs?: number;
  /** How long after an edit a Deployment is available. Without it, none ever is. */
  rolloutMs?: number;
  /** What a real API server gave, by "Kind/name". They are most of a list's bytes, and several times the stand-in's. */
  managedFields?: Record<string, object[]>;
}

let { latencyMs, rolloutMs, managedFields }: Realism = workerData;
const BALANCED = { loadBalancer: { ingress: [{ hostname: "shop.example.test" }] } };
const clusters = new Map<string, MemoryCluster>();
const totals = { writes: 0, lastWriteMs: 0, requests: {} as Record<string, number> };

function rollOut(cluster: MemoryCluster, place, { metadata, spec: { replicas = 1 } }): void {
  const counts = { replicas, updatedReplicas: replicas, readyReplicas: replicas, availableReplicas: replicas };
  const conditions = [{ type: "Available", status: "True" }];
  const status = { observedGeneration: metadata.generation, conditions, ...counts };
  const report = () => cluster.put(place, { status }, "kube-controller-manager");
  if (metadata.generation > 1 && rolloutMs > 0) setTimeout(report, rolloutMs);
  else queueMicrotask(report);
}

function clusterNamed(name: string): MemoryCluster {
  if (clusters.has(name)) return clusters.get(name);
  const cluster = new MemoryCluster(name);
  cluster.onChange = (place, before, after) => {
    if (before?.metadata.generation && before.metadata.generation === after?.metadata.generation) return;
    totals.writes++;
    totals.lastWriteMs = Date.now();
    if (rolloutMs !== undefined && after?.kind === "Deployment") rollOut(cluster, place, after);
    if (after?.spec?.type === "LoadBalancer" && !before) setImmediate(() => cluster.put(place, { status: BALANCED }));
  };
  clusters.set(name, cluster);
  return cluster;
}

async function answer(name: string, request) {
  totals.requests[name] = (totals.requests[name] ?? 0) + 1;
  if (latencyMs) await sleep(latencyMs * (request.path.endsWith("/kube-system") ? 3 : 1));
  const response = await clusterNamed(name).request(request);
  const kind = /\/(deployment|service|serviceaccount)s\b/.exec(request.path)?.[1];
  if (!managedFields || !kind || response.status >= 300) return response;
  const asReal = (object) => ({
    ...object,
    metadata: { ...object.metadata, managedFields: managedFields[`${kind}/${object.metadata.name}`] },
  });
  const { body } = response;
  return { ...response, body: body.items ? { ...body, items: body.items.map(asReal) } : asReal(body) };
}

const server = await serveClusters((name) => ({ request: (request) => answer(name, request) }));
parentPort.on("message", ({ original, copies = [], realism }) => {
  if (realism) ({ latencyMs, rolloutMs, managedFields } = realism);
  for (const name of copies) clusterNamed(name).copyFrom(clusterNamed(original));
  parentPort.postMessage({ ...totals, connections: server.connections() });
});
parentPort.postMessage({ url: server.url, ca: server.ca });
