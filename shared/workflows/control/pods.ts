import pMap from "p-map";
import type { PodReport, RequestFor } from "../../api/requests.ts";
import { isWorkload } from "../../apply/attempt/references.ts";
import { podReport, warningReasons } from "../../health/pod-reports.ts";
import { field, listAt } from "../../health/status.ts";
import type { JsonObject } from "../../json/json.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import { ApiStatusError } from "../../kubernetes/resources.ts";
import { objectId } from "../../manifest/identity.ts";
import { currentInventory } from "../../model/delivery.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { withCluster } from "../contact.ts";
import type { Ports } from "../ports.ts";
import { type CommandResult, RefusedError, requireBundle } from "./command.ts";

const MAX_PODS = 100;
const KINDS = {
  pods: { apiVersion: "v1", kind: "Pod" },
  events: { apiVersion: "v1", kind: "Event" },
  replicasets: { apiVersion: "apps/v1", kind: "ReplicaSet" },
  jobs: { apiVersion: "batch/v1", kind: "Job" },
};

const nameOf = (object: JsonObject): string => String(field(object, "metadata.name"));
const ownersOf = (object: JsonObject): string[] =>
  listAt(object, "metadata.ownerReferences").map(({ kind, name }) => `${kind}/${name}`);

/** The pods of some workloads of one namespace. What may not be listed is added to `refused`. */
async function podsIn(
  cluster: Cluster,
  namespace: string,
  workloads: InventoryEntry[],
  refused: Set<string>,
): Promise<PodReport[]> {
  async function list(resource: keyof typeof KINDS, options = {}): Promise<JsonObject[]> {
    try {
      return await Array.fromAsync(cluster.each({ ...KINDS[resource], resource, namespace }, options));
    } catch (error) {
      if (!(error instanceof ApiStatusError && error.code === 403)) throw error;
      refused.add(`${resource} in ${namespace}`);
      return [];
    }
  }
  const byName = new Map(workloads.map((entry) => [`${entry.kind}/${entry.name}`, entry]));
  // A Deployment owns its pods through ReplicaSets, and a CronJob through Jobs.
  for (const [kind, resource] of [
    ["Deployment", "replicasets"],
    ["CronJob", "jobs"],
  ] as const) {
    const between = workloads.some((entry) => entry.kind === kind)
      ? await list(resource, { isMetadataOnly: true })
      : [];
    for (const object of between) {
      const owner = ownersOf(object)
        .map((name) => byName.get(name))
        .find(Boolean);
      if (owner) byName.set(`${KINDS[resource].kind}/${nameOf(object)}`, owner);
    }
  }
  const [pods, events] = await Promise.all([
    list("pods"),
    list("events", { fieldSelector: "type=Warning,involvedObject.kind=Pod" }),
  ]);
  const warnings = warningReasons(events);
  return pods.flatMap((pod) => {
    const workload = [`Pod/${nameOf(pod)}`, ...ownersOf(pod)].map((name) => byName.get(name)).find(Boolean);
    // The inventory has the hash of a secret object, and in such an object a container may be named after a secret value.
    return workload
      ? podReport(pod, { workload: objectId(workload), isSecret: workload.hash !== undefined, warnings })
      : [];
  });
}

/** Reads a delivery's pods now, with the identity that its deliveries have. */
export async function readPods(ports: Ports, request: RequestFor<"pods">): Promise<CommandResult> {
  const { namespace } = request;
  const bundle = await requireBundle(ports, { namespace, name: request.bundle });
  const spoke = await ports.store.spoke({ namespace, name: request.spoke }).read();
  if (!spoke) throw new RefusedError(`there is no Spoke ${request.spoke} in ${namespace}`);
  const inventory = currentInventory(spoke, await ports.store.delivery(bundle, spoke.name).read());
  const workloads = (inventory ? await ports.store.inventory(inventory.key) : []).filter(isWorkload);
  if (workloads.length === 0) return { message: `${bundle.name} has no workload on ${spoke.name}`, pods: [] };

  return withCluster(ports, spoke, async (connection) => {
    if ("error" in connection) throw new RefusedError(`${spoke.name}: ${connection.error.message}`);
    const refused = new Set<string>();
    const byNamespace = Map.groupBy(workloads, (entry) => entry.namespace ?? "default");
    const found = await pMap(byNamespace, ([name, some]) => podsIn(connection.cluster, name, some, refused), {
      concurrency: 4,
    });
    const pods = found.flat().sort((a, b) => Number(a.isFine) - Number(b.isFine) || b.restarts - a.restarts);
    const counted =
      pods.length > MAX_PODS
        ? `the worst ${MAX_PODS} of ${pods.length} pods`
        : `${pods.length} ${pods.length === 1 ? "pod" : "pods"}`;
    const lacking = refused.size > 0 ? `. The Bundle's identity may not list ${[...refused].join(", ")}` : "";
    return { message: counted + lacking, pods: pods.slice(0, MAX_PODS) };
  });
}
