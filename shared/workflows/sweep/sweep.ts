import pMap from "p-map";
import type { HubName } from "../../api/names.ts";
import { SET_KINDS } from "../../api/sets.ts";
import { HOUR_MS } from "../../api/units.ts";
import { type BundleState, isGone, isUnreadable, REMEMBERED_MS, tombstone } from "../../model/bundle-state.ts";
import { grantOf, isProbeDue, type SpokeState } from "../../model/spoke.ts";
import { statusHeadline } from "../../report/headline.ts";
import { ownHeadline } from "../../report/sets.ts";
import { isPlanningRetryDue } from "../../rollout/planning/planning.ts";
import { RefPoll } from "../../sources/remote-refs.ts";
import { probe } from "../contact.ts";
import { Failures } from "../failures.ts";
import { fromAnywhere, takingTurns } from "../fair-order.ts";
import { indexClaims } from "../index-claims.ts";
import { resend } from "../outbox.ts";
import { planBundle, planUnlessCrashed } from "../plan/plan-bundle.ts";
import { pollKnownRefs } from "../plan/poll-refs.ts";
import { allBundleNames, resyncSpokes } from "../plan/resync.ts";
import { syncWindows, syncWindowsOver } from "../plan/sync-windows.ts";
import type { Ports } from "../ports.ts";
import { publishUnreadable } from "../publish.ts";
import { hasLargeRevision, needsReconcile, reconcile, requeueForSpokes, withRequeue } from "../reconcile/requeue.ts";
import { resyncSets } from "../sets/triggers.ts";
import { reportLostSpokes } from "./lost-spokes.ts";

const MAX_PROBES = 200;
const PARALLEL_NAMESPACES = 4;
/** Every Bundle is reconciled at least this often, in case a function died before it could requeue it. */
const RESYNC_MS = HOUR_MS;

/** The share of the function's time after which each stage starts no more work, so that the next gets its turn. */
const STAGE_ENDS = { prepare: 0.35, plan: 0.65, survey: 0.8, reconcile: 0.95 };

/** Makes up for lost events, and restarts due retries and dead executions. A failure in one Bundle stops no other. */
export class Sweep {
  readonly #ports: Ports;
  readonly #startMs: number;
  readonly #failures = new Failures();
  readonly #poll: RefPoll;
  /** By namespace, as last read. */
  readonly #spokes = new Map<string, SpokeState[]>();

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#startMs = ports.now();
    this.#poll = new RefPoll(ports.tools, ports.now);
  }

  async run(): Promise<void> {
    const ports = this.#ports;
    const options = { hasFleetChanged: true, poll: this.#poll };
    const namespaces = fromAnywhere(ports.namespaces, ports.nonce());

    const onHub = await this.#stage("prepare", namespaces, (each) => this.#prepare(each), PARALLEL_NAMESPACES);
    const crashed: HubName[] = [];
    await this.#stage("plan", this.#inFairOrder(onHub), async (name) => {
      if ((await planUnlessCrashed(ports, name, options)) === "Deferred") crashed.push(name);
    });

    const inTable = await this.#stage("survey", namespaces, (each) => this.#survey(each), PARALLEL_NAMESPACES);
    const largeLast = (a: BundleState, b: BundleState): number =>
      Number(hasLargeRevision(a)) - Number(hasLargeRevision(b));
    const bundles = this.#inFairOrder(inTable).sort(largeLast);
    await this.#stage("reconcile", bundles, (bundle) => this.#reconcileIfDue(bundle));

    for (const [namespace, spokes] of this.#spokes) await this.#failures.note(indexClaims(ports, namespace, spokes));

    // These come last, because they may crash the function. They are planned only if `prepare` has read their windows.
    const prepared = new Set(onHub.flat().map(({ namespace }) => namespace));
    const givenUp = bundles.filter(
      (bundle) => prepared.has(bundle.namespace) && isPlanningRetryDue(bundle, ports.now()),
    );
    for (const name of crashed) await this.#failures.note(planBundle(ports, name, options));
    for (const name of givenUp)
      await this.#failures.note(planBundle(ports, name, { ifCrashed: "Retry", poll: this.#poll }));
    this.#failures.throwAs("the sweep could not finish");
  }

  /** Returns the results of the items that were reached, and did not fail. */
  async #stage<T, R>(
    name: keyof typeof STAGE_ENDS,
    items: T[],
    work: (item: T) => Promise<R>,
    concurrency = 1,
  ): Promise<R[]> {
    const { now, deadlineMs } = this.#ports;
    const endMs = this.#startMs + (deadlineMs - this.#startMs) * STAGE_ENDS[name];
    const results: R[] = [];
    let left = 0;
    const workIfTime = async (item: T): Promise<void> => {
      if (now() >= endMs) left++;
      else await this.#failures.note(work(item).then((result) => results.push(result)));
    };
    await pMap(items, workIfTime, { concurrency });
    if (left > 0) this.#failures.add(`there was no time to ${name} ${left} of ${items.length}`);
    return results;
  }

  #inFairOrder<T>(byNamespace: T[][]): T[] {
    return takingTurns(byNamespace.map((items) => fromAnywhere(items, this.#ports.nonce())));
  }

  /** Copies the namespace's windows and Spokes from the hub, and returns its Bundles. None is planned without the windows. */
  async #prepare(namespace: string): Promise<HubName[]> {
    const ports = this.#ports;
    await syncWindowsOver(ports, namespace);
    const spokes = await this.#failures.note(this.#readSpokes(namespace));
    if (spokes) await this.#failures.note(resyncSpokes(ports, namespace, spokes));
    await this.#failures.note(pollKnownRefs(ports, namespace, this.#poll));
    // A set may have written a freeze along with its Bundles.
    if ((await this.#failures.note(resyncSets(ports, "BundleSet", namespace, this.#poll))) !== 0)
      await syncWindows(ports, namespace);
    await this.#failures.note(resyncSets(ports, "SpokeSet", namespace));
    return (await allBundleNames(ports, namespace)).map((name) => ({ namespace, name }));
  }

  async #readSpokes(namespace: string): Promise<SpokeState[]> {
    const spokes = this.#spokes.get(namespace) ?? (await this.#ports.store.spokes(namespace));
    this.#spokes.set(namespace, spokes);
    return spokes;
  }

  /** Needs only the table, and so works while the hub is down. Returns the namespace's rows, tombstones included. */
  async #survey(namespace: string): Promise<BundleState[]> {
    const { store, count } = this.#ports;
    await this.#failures.note(this.#probeUnreachable(namespace));
    await this.#failures.note(store.upgrade(namespace, this.#ports.now()));
    const bundles = await store.bundles(namespace);
    const isStalled = (bundle: BundleState): boolean =>
      isUnreadable(bundle) || (!isGone(bundle) && statusHeadline(bundle.status).state === "Stalled");
    const stalledSets = (await this.#failures.note(this.#surveySets(namespace))) ?? 0;
    count("StalledBundles", bundles.filter(isStalled).length + stalledSets);
    await this.#failures.note(
      this.#readSpokes(namespace).then((spokes) => reportLostSpokes(this.#ports, namespace, spokes, bundles)),
    );
    return bundles;
  }

  /** Returns how many of them are stalled. */
  async #surveySets(namespace: string): Promise<number> {
    let stalled = 0;
    for (const kind of SET_KINDS) {
      for (const set of await this.#ports.store.sets.all(kind, namespace)) {
        await resend(this.#ports, kind, set);
        stalled += Number(ownHeadline(kind, set)?.state === "Stalled");
      }
    }
    return stalled;
  }

  /** One request to each unreachable spoke replaces the retries of all its Bundles. A probe that a planner owes is made too. */
  async #probeUnreachable(namespace: string): Promise<void> {
    const ports = this.#ports;
    const readEarlier = await this.#readSpokes(namespace);
    if (!readEarlier.some((spoke) => spoke.contact?.error || spoke.requeueToken || isProbeDue(spoke))) return;
    const spokes = await ports.store.spokes(namespace);
    const due = spokes.filter((spoke) => (spoke.contact?.error && !grantOf(spoke)) || isProbeDue(spoke));
    const longestUntried = due.sort((a, b) => (a.contact?.triedMs ?? 0) - (b.contact?.triedMs ?? 0));
    const probeOne = (spoke: SpokeState): Promise<unknown> => this.#failures.note(probe(ports, spoke));
    await pMap(longestUntried.slice(0, MAX_PROBES), probeOne, { concurrency: 100 });
    const probed = due.length > 0 ? await ports.store.spokes(namespace) : spokes;
    this.#spokes.set(namespace, probed);
    await requeueForSpokes(ports, namespace, probed);
  }

  async #reconcileIfDue(bundle: BundleState): Promise<void> {
    const ports = this.#ports;
    await this.#failures.note(ports.store.claimIndex.listIfUndecided(bundle));
    if (isUnreadable(bundle)) return publishUnreadable(ports, bundle);
    await this.#failures.note(resend(ports, "Bundle", bundle));
    if (bundle.goneMs !== undefined && ports.now() - bundle.goneMs > REMEMBERED_MS) return forgetForGood(ports, bundle);
    const isResyncDue = !isGone(bundle) && ports.now() - bundle.reconciledMs > RESYNC_MS;
    if (isResyncDue || (await needsReconcile(ports, bundle))) await reconcile(ports, [bundle]);
  }
}

/** The reconcile then deletes the Bundle's objects from the bucket. */
async function forgetForGood(ports: Ports, bundle: BundleState): Promise<void> {
  await ports.store
    .bundle(bundle)
    .update((current) =>
      current?.version === bundle.version ? withRequeue(tombstone(current), ports.now()) : undefined,
    );
  await reconcile(ports, [bundle]);
}
