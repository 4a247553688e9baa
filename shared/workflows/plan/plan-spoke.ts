import pMap from "p-map";
import { agentOf, type SpokeState } from "../../model/spoke.ts";
import { Failures } from "../failures.ts";
import { teamsOf } from "../granted-spokes.ts";
import type { Ports } from "../ports.ts";
import { requeue, requeueForSpokes } from "../reconcile/requeue.ts";
import { advanceAgentKeys } from "./agents.ts";
import { planFleetDependants } from "./plan-bundle.ts";
import { planTeams } from "./plan-grants.ts";
import { syncSpoke } from "./sync-spoke.ts";

/** Copies the Spokes from the hub to the table, and then requeues each Bundle that they affect, once. */
export async function planSpokes(ports: Ports, namespace: string, names: string[]): Promise<void> {
  if (names.length === 0) return;
  const failures = new Failures();
  const sync = (name: string): Promise<{ spoke?: SpokeState } | undefined> =>
    failures.note(syncSpoke(ports, { namespace, name }).then((spoke) => ({ spoke })));
  const synced = (await pMap(names, sync, { concurrency: 16 })).filter((result) => result !== undefined);
  // A Spoke that is granted to this namespace may have the same name as one of these.
  const ownNamespace = ports.spokesFrom(namespace).length > 0 ? [namespace] : [];
  const teams = [...ownNamespace, ...(await teamsOf(ports, namespace))];
  await failures.note(planTeams(ports, teams, names));
  await failures.note(
    requeueOwn(
      ports,
      namespace,
      synced.map(({ spoke }) => spoke),
    ),
  );
  const agents = synced.flatMap(({ spoke }) => (spoke && agentOf(spoke) ? spoke : []));
  await pMap(agents, (spoke) => failures.note(advanceAgentKeys(ports, spoke)), { concurrency: 16 });
  failures.throwFirst();
}

async function requeueOwn(ports: Ports, namespace: string, spokes: (SpokeState | undefined)[]): Promise<void> {
  const changed = spokes.filter((spoke): spoke is SpokeState => spoke?.requeueToken !== undefined);
  if (changed.length > 0) {
    await planFleetDependants(ports, namespace);
    await requeueForSpokes(ports, namespace, changed);
  }
  // A deleted Spoke's labels are gone with its row, so any Bundle may have been waiting for it.
  if (spokes.includes(undefined)) await requeue(ports, await ports.store.existingBundles(namespace));
}
