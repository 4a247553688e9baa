import pMap from "p-map";
import { type Condition, describeIssues } from "../../api/common.ts";
import { spokeGrantSpec, userName } from "../../api/spoke-grant.ts";
import { kubernetesTime } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import { valueAt } from "../../json/pointer.ts";
import { listOnHub, writeStatus } from "../../kubernetes/hub.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import type { Grant } from "../../model/grants.ts";
import { possibleTeams, syncGrantedSpokes } from "../granted-spokes.ts";
import { notServedMessage, type Ports } from "../ports.ts";
import { requeueForGrants } from "../reconcile/requeue.ts";
import { planFleetDependants } from "./plan-bundle.ts";

const MAX_COMPARISONS = 10;

interface Verdict extends Pick<Condition, "reason" | "message"> {
  /** Absent if it is not in force. */
  grant?: Grant;
}

function judgeGrant(ports: Ports, owner: string, { metadata, spec }: LiveObject): Verdict {
  const parsed = spokeGrantSpec.safeParse(spec);
  if (!parsed.success) return { reason: "InvalidSpec", message: describeIssues(parsed.error, "spec") };
  const { bundleNamespace: team, serviceAccount } = parsed.data;
  if (team === owner) return { reason: "InvalidSpec", message: "spec.bundleNamespace is the grant's own namespace" };
  if (!ports.namespaces.includes(team)) return { reason: "NotServed", message: notServedMessage(ports, team) };
  if (!ports.spokesFrom(team).includes(owner)) {
    const message = `${team} takes no Spokes from ${owner}. Add ${owner} to its spokesFrom, and deploy the stack.`;
    return { reason: "NotAccepted", message };
  }
  const message = `the Bundles of ${team} may use these Spokes, as ${userName(serviceAccount)}`;
  return { reason: "Granted", message, grant: { name: metadata.name, ...parsed.data } };
}

async function publishVerdict(ports: Ports, namespace: string, object: LiveObject): Promise<void> {
  const { name, uid, generation: observedGeneration } = object.metadata;
  const { grant, reason, message } = judgeGrant(ports, namespace, object);
  const status = grant ? "True" : "False";
  const before = valueAt(object, ["status", "conditions", 0]) as Condition | undefined;
  const lastTransitionTime = before?.status === status ? before.lastTransitionTime : kubernetesTime(ports.now());
  const ready = { type: "Ready", status, reason, message, lastTransitionTime, observedGeneration };
  if (hashJson(ready) === hashJson(before ?? null)) return;
  await writeStatus(ports.hub, "SpokeGrant", { namespace, name, uid }, { conditions: [ready] });
}

/** Copies a namespace's SpokeGrants from the hub to the table, until the two agree. Returns those on the hub. */
export async function syncGrants(ports: Ports, owner: string): Promise<LiveObject[]> {
  const row = ports.store.grants(owner);
  for (let comparisons = 0; comparisons < MAX_COMPARISONS; comparisons++) {
    const stored = await row.read();
    const listed = await listOnHub(ports.hub, "SpokeGrant", owner);
    const objects = listed.filter(({ metadata }) => !metadata.deletionTimestamp);
    const grants = objects.flatMap((object) => judgeGrant(ports, owner, object).grant ?? []);
    grants.sort((a, b) => (a.name < b.name ? -1 : 1));
    if (hashJson(grants) === hashJson(stored ?? [])) return objects;
    await row.update((current) => (current !== stored ? undefined : grants.length > 0 ? grants : null));
  }
  throw new Error(`the SpokeGrants of ${owner} kept changing`);
}

export async function publishGrants(ports: Ports, owner: string, objects: LiveObject[]): Promise<void> {
  await pMap(objects, (object) => publishVerdict(ports, owner, object), { concurrency: 8 });
}

/** Gives a team the Spokes that are granted to it now, or those of some names, and requeues the Bundles on them. */
export async function planGrantedSpokes(ports: Ports, team: string, names?: string[]): Promise<void> {
  const sync = await syncGrantedSpokes(ports, team, names);
  if (sync.spokes.some(({ requeueToken }) => requeueToken)) await planFleetDependants(ports, team);
  await requeueForGrants(ports, team, sync);
}

/** An error for one team does not stop the others. */
export async function planTeams(ports: Ports, teams: string[], names?: string[]): Promise<void> {
  await pMap(teams, (team) => planGrantedSpokes(ports, team, names), { concurrency: 2, stopOnError: false });
}

/** After an edit to a SpokeGrant. Its status comes last, so that a team has its Spokes once the grant is Ready. */
export async function planGrants(ports: Ports, owner: string): Promise<void> {
  const objects = await syncGrants(ports, owner);
  await planTeams(ports, possibleTeams(ports, owner));
  await publishGrants(ports, owner, objects);
}

/** For the sweep and a backfill: this namespace's grants to others, and its Spokes from others. */
export async function resyncGrants(ports: Ports, namespace: string, hasGrantedSpokes: boolean): Promise<void> {
  if (possibleTeams(ports, namespace).length > 0) {
    await publishGrants(ports, namespace, await syncGrants(ports, namespace));
  }
  if (hasGrantedSpokes || ports.spokesFrom(namespace).length > 0) await planGrantedSpokes(ports, namespace);
}
