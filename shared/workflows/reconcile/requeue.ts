import pMap from "p-map";
import { dependenciesOf } from "../../api/bundle-policy.ts";
import type { HubName } from "../../api/names.ts";
import { MIB } from "../../manifest/limits.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { UnreadableRecord } from "../../model/format.ts";
import { grantOf, type SpokeState } from "../../model/spoke.ts";
import { withPendingStatus } from "../../report/bundle-status.ts";
import { isSelected } from "../../rollout/releases/waves.ts";
import type { Snapshot } from "../../rollout/snapshot.ts";
import { Failures } from "../failures.ts";
import { type GrantSync, syncGrantedSpokes, teamsOf } from "../granted-spokes.ts";
import type { Ports } from "../ports.ts";
import { isExecutionAlive } from "./execution.ts";
import { reconcileOnce } from "./reconcile-once.ts";

// A requeue raises a counter in the Bundle's row, and then reconciles the Bundle. If an execution is at work on it,
// that execution sees the counter before it ends.

/** Each holds its Bundle's revisions and the rows of all its spokes in memory. */
const RECONCILES_AT_ONCE = 2;
/** Each may have a render made for a spoke that joins, and a new account's Lambda concurrency is 10. */
const SMALL_RECONCILES_AT_ONCE = 6;

/** Loading such a revision might crash the function. */
export const hasLargeRevision = ({ history }: BundleState): boolean => (history[0]?.sizeBytes ?? 0) > 8 * MIB;

const isSmall = (bundle: BundleState): boolean =>
  !hasLargeRevision(bundle) && (bundle.status.spokes?.total ?? 0) <= 2000;

/** The state after a change that needs a reconcile. */
export function withRequeue(bundle: BundleState, nowMs: number): BundleState {
  return withPendingStatus({ ...bundle, requeues: bundle.requeues + 1 }, nowMs);
}

/** Whether the Bundle has an unhandled requeue, a retry that is due, or an execution that has died. */
export async function needsReconcile(ports: Ports, bundle: BundleState): Promise<boolean> {
  const { requeues, handledRequeues, dueMs, execution } = bundle;
  if (requeues !== handledRequeues || (dueMs !== undefined && dueMs <= ports.now())) return true;
  return execution !== undefined && !(await isExecutionAlive(ports, execution));
}

/** The Bundles that depend on the snapshot's Bundle, or share an object with it. */
export function bundlesWatching({ bundle: { name }, siblings }: Snapshot): BundleState[] {
  return siblings.filter(
    ({ policy, watchedBundles }) => dependenciesOf(policy).includes(name) || watchedBundles.includes(name),
  );
}

/** Reconciles the Bundles, and then those that watch any whose status changed. An error in one stops no other. */
export async function reconcile(ports: Ports, bundles: HubName[], concurrency = RECONCILES_AT_ONCE): Promise<void> {
  const failures = new Failures();
  for (let queue = bundles; queue.length > 0; ) {
    const next = new Map<string, HubName>();
    const reconcileOne = async (name: HubName): Promise<void> => {
      const { snapshot, hasStatusChanged } = await reconcileOnce(ports, name);
      const watchers = snapshot && hasStatusChanged ? bundlesWatching(snapshot) : [];
      await raiseRequeueCounters(ports, watchers);
      for (const watcher of watchers) next.set(watcher.name, watcher);
    };
    await pMap(queue, (name) => failures.note(unlessUnreadable(ports, reconcileOne(name))), { concurrency });
    queue = [...next.values()];
  }
  failures.throwFirst();
}

/** A retry cannot fix a damaged row, so its Bundle is skipped and the others go on. The sweep reports it. */
async function unlessUnreadable(ports: Ports, work: Promise<unknown>): Promise<void> {
  try {
    await work;
  } catch (error) {
    if (!(error instanceof UnreadableRecord)) throw error;
    ports.log("warn", "a Bundle was left out", { error: error.message });
  }
}

export async function requeue(ports: Ports, bundles: HubName[]): Promise<void> {
  await raiseRequeueCounters(ports, bundles);
  await reconcile(ports, bundles);
}

/** A reconcile of the dependency that is under way does not know of its new dependant, and would not requeue it. */
export async function requeueNewDependencies(ports: Ports, before: BundleState, after = before): Promise<void> {
  const added = dependenciesOf(after.policy).filter((other) => !dependenciesOf(before.policy).includes(other));
  await requeue(
    ports,
    added.map((name) => ({ namespace: after.namespace, name })),
  );
}

/** Requeues the Bundles of those spokes that have a requeue token, teams' included, and clears the tokens. */
export async function requeueForSpokes(ports: Ports, namespace: string, spokes: SpokeState[]): Promise<void> {
  await requeueInNamespace(ports, namespace, spokes);
  const shared = spokes.filter((spoke) => spoke.requeueToken && !grantOf(spoke)).map(({ name }) => name);
  if (shared.length > 0) await requeueTeams(ports, namespace, shared);
}

/** Passes a change to an owner's Spokes, or to what holds all of them, on to its teams. After a crash, the sweep does it. */
export async function requeueTeams(ports: Ports, owner: string, names?: string[]): Promise<void> {
  const requeueTeam = async (team: string): Promise<void> =>
    requeueForGrants(ports, team, await syncGrantedSpokes(ports, team, names));
  await pMap(await teamsOf(ports, owner), requeueTeam, { concurrency: 2, stopOnError: false });
}

export async function requeueForGrants(
  ports: Ports,
  team: string,
  { spokes, hasLostSpokes }: GrantSync,
): Promise<void> {
  await requeueInNamespace(ports, team, spokes);
  if (hasLostSpokes) await requeue(ports, await ports.store.existingBundles(team));
}

async function requeueInNamespace(ports: Ports, namespace: string, spokes: SpokeState[]): Promise<void> {
  const changed = spokes.filter(({ requeueToken }) => requeueToken);
  if (changed.length === 0) return;
  const bundles = await bundlesOnSpokes(ports, namespace, changed);
  await raiseRequeueCounters(ports, bundles);
  await pMap(changed, (spoke) => clearRequeueToken(ports, spoke), { concurrency: 25 });
  await reconcile(ports, bundles, bundles.every(isSmall) ? SMALL_RECONCILES_AT_ONCE : RECONCILES_AT_ONCE);
}

export async function raiseRequeueCounters(ports: Ports, bundles: HubName[]): Promise<void> {
  const raise = (name: HubName): Promise<boolean> =>
    ports.store.bundle(name).update((bundle) => bundle && { ...bundle, requeues: bundle.requeues + 1 });
  const failures = new Failures();
  await pMap(bundles, (name) => failures.note(unlessUnreadable(ports, raise(name))), { concurrency: 8 });
  failures.throwFirst();
}

/** A token that has changed since the read stands for a later change, and stays. */
async function clearRequeueToken({ store }: Ports, spoke: SpokeState): Promise<void> {
  await store
    .spoke(spoke)
    .update((current) =>
      current && current.requeueToken === spoke.requeueToken
        ? { ...current, requeueToken: undefined, formerLabels: undefined }
        : undefined,
    );
}

/** The Bundles that select one of the spokes, used to select it, or have delivered to it. */
async function bundlesOnSpokes({ store }: Ports, namespace: string, spokes: SpokeState[]): Promise<BundleState[]> {
  const isOnSpokes = async (bundle: BundleState): Promise<boolean> => {
    const selectsSpoke = ({ labels, formerLabels = labels }: SpokeState): boolean =>
      isSelected(bundle, labels) || isSelected(bundle, formerLabels);
    if (spokes.some(selectsSpoke)) return true;
    return store.hasDeliveries(
      bundle,
      spokes.map(({ name }) => name),
    );
  };
  const bundles = await store.existingBundles(namespace);
  const results = await pMap(bundles, isOnSpokes, { concurrency: 4 });
  return bundles.filter((_, index) => results[index]);
}
