import pMap from "p-map";
import { COPIED_FROM_ANNOTATION, type HubName, SPOKE_SET_LABEL } from "../../api/names.ts";
import type { SetProblem } from "../../api/sets.ts";
import type { JsonObject } from "../../json/json.ts";
import { valueAt } from "../../json/pointer.ts";
import { AccessRefused } from "../../kubernetes/api.ts";
import { deleteFromHub, listOnHub, writeToHub } from "../../kubernetes/hub.ts";
import { parseKubeconfig } from "../../kubernetes/kubeconfig.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { copyNameFor, type SpokeSetPlan, spokeSetOf, type UsableCluster } from "../../sets/spoke-set-plan.ts";
import type { Ports } from "../ports.ts";
import { hubRefusal } from "./set-row.ts";

const PARALLEL_WRITES = 8;

/** One cluster's writes, in order. */
interface ClusterWrites {
  cluster: UsableCluster;
  secret?: JsonObject;
  spoke?: JsonObject;
}

export interface SpokeWrites {
  clusters: ClusterWrites[];
  deletions: { kind: "Spoke" | "Secret"; live: LiveObject }[];
  problems: SetProblem[];
  /** The Spokes that the set has if every write succeeds. */
  spokes: Set<string>;
}

const problemWith = ({ foundAt }: UsableCluster, why: string): SetProblem => ({
  subject: foundAt,
  message: `${foundAt}: ${why}`,
});

/** Undefined if the copy is current, or none is needed. @throws AccessRefused */
async function secretFor(
  set: HubName,
  { name, access }: UsableCluster,
  secrets: Map<string, LiveObject>,
): Promise<JsonObject | undefined> {
  if ("eks" in access) return undefined;
  const copy = secrets.get(copyNameFor(name));
  if (copy && spokeSetOf(copy) !== set.name)
    throw new AccessRefused(`the name ${copyNameFor(name)} is taken by a Secret that this set did not make`);
  if (copy?.metadata.annotations?.[COPIED_FROM_ANNOTATION] === access.kubeconfig.version) return undefined;
  const text = await access.kubeconfig.read();
  parseKubeconfig(text);
  const metadata = {
    name: copyNameFor(name),
    namespace: set.namespace,
    ...(copy && { resourceVersion: copy.metadata.resourceVersion }),
    labels: { [SPOKE_SET_LABEL]: set.name },
    annotations: { [COPIED_FROM_ANNOTATION]: access.kubeconfig.version },
  };
  return { apiVersion: "v1", kind: "Secret", metadata, data: { value: Buffer.from(text).toString("base64") } };
}

/** Adds the copies of credentials to a plan. It reads the hub, and writes nothing. */
export async function prepareWrites(
  { hub }: Ports,
  set: HubName,
  plan: SpokeSetPlan,
  onHub: Map<string, LiveObject>,
): Promise<SpokeWrites> {
  const secrets = new Map((await listOnHub(hub, "Secret", set.namespace)).map((live) => [live.metadata.name, live]));
  const writes: SpokeWrites = { clusters: [], deletions: [], problems: [], spokes: new Set(plan.kept) };
  const unneeded = new Set<string>();
  const prepare = async ({ cluster, object: spoke }: SpokeSetPlan["wanted"][number]): Promise<void> => {
    try {
      const secret = await secretFor(set, cluster, secrets);
      if (secret ?? spoke) writes.clusters.push({ cluster, secret, spoke });
      if ("eks" in cluster.access && !spoke) unneeded.add(cluster.name);
      writes.spokes.add(cluster.name);
    } catch (error) {
      if (!(error instanceof AccessRefused)) throw error;
      writes.problems.push(problemWith(cluster, error.message));
      if (onHub.has(cluster.name)) writes.spokes.add(cluster.name);
    }
  };
  await pMap(plan.wanted, prepare, { concurrency: PARALLEL_WRITES });

  // A Spoke that has been taken out of the set may still name its copy.
  const unmanaged = [...onHub.values()].filter((live) => spokeSetOf(live) !== set.name);
  const inUse = new Set([
    ...[...writes.spokes.difference(unneeded)].map(copyNameFor),
    ...unmanaged.map((live) => valueAt(live, ["spec", "kubeconfig", "secretName"])),
  ]);
  const unused = [...secrets.values()].filter(
    (live) => spokeSetOf(live) === set.name && !inUse.has(live.metadata.name),
  );
  writes.deletions = [
    ...plan.toDelete.map((live) => ({ kind: "Spoke" as const, live })),
    ...unused.map((live) => ({ kind: "Secret" as const, live })),
  ];
  return writes;
}

/** A cluster that the hub refuses stops no other. Returns those refusals. */
export async function carryOutWrites(
  { hub }: Ports,
  namespace: string,
  writes: SpokeWrites,
  checkLease: () => void,
): Promise<SetProblem[]> {
  const problems: SetProblem[] = [];
  const keptCopies = new Set<string>();
  const write = async ({ cluster, secret, spoke }: ClusterWrites): Promise<void> => {
    checkLease();
    try {
      if (secret) await writeToHub(hub, "Secret", { namespace, name: copyNameFor(cluster.name) }, secret);
      if (spoke) await writeToHub(hub, "Spoke", { namespace, name: cluster.name }, spoke);
    } catch (error) {
      const refusal = hubRefusal(error, secret);
      if (!refusal) throw error;
      problems.push(problemWith(cluster, refusal));
      if (spoke && !valueAt(spoke, ["metadata", "uid"])) writes.spokes.delete(cluster.name);
    }
  };
  const options = { concurrency: PARALLEL_WRITES, stopOnError: false };
  const remove = async ({ kind, live }: SpokeWrites["deletions"][number]): Promise<void> => {
    const { name } = live.metadata;
    if (kind === "Secret" && keptCopies.has(name)) return;
    checkLease();
    try {
      await deleteFromHub(hub, kind, namespace, live);
    } catch (error) {
      const refusal = hubRefusal(error, live);
      if (!refusal) throw error;
      problems.push({ subject: `${kind}/${name}`, message: `${kind}/${name} is to be deleted, and ${refusal}` });
      if (kind !== "Spoke") return;
      keptCopies.add(copyNameFor(name));
      writes.spokes.add(name);
    }
  };
  // A cluster that has been renamed is the same cluster, and two Spokes may not stand for it.
  for (const kind of ["Spoke", "Secret"])
    await pMap(
      writes.deletions.filter((each) => each.kind === kind),
      remove,
      options,
    );
  await pMap(writes.clusters, write, options);
  return problems;
}
