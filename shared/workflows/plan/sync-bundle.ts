import type { BundleSpec } from "../../api/bundle.ts";
import { dependenciesOf } from "../../api/bundle-policy.ts";
import type { HubName } from "../../api/names.ts";
import { isGitHost } from "../../api/notifications.ts";
import { readSafetySettings } from "../../api/policy-edit.ts";
import type { Labels } from "../../api/selector.ts";
import { fetchFiles, needsAnotherDownload } from "../../content/remote-files.ts";
import { hashJson } from "../../json/hash.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { type BundleState, isGone, isUnreadable, newBundleState } from "../../model/bundle-state.ts";
import { qualifiedName } from "../../model/marks.ts";
import type { RemoteState } from "../../model/remotes.ts";
import { withObservedGeneration } from "../../report/bundle-status.ts";
import { applyChange, type BundleChange, dependsOnFleet, isRealChange } from "../../rollout/planning/bundle-change.ts";
import { findLostIntervention } from "../../rollout/planning/comeback.ts";
import { ridingOutOutage } from "../../rollout/planning/host-outages.ts";
import { hasPlanningFailed, planningStall, planningVerdict } from "../../rollout/planning/planning.ts";
import { withHubEdit } from "../../rollout/releases/entries.ts";
import { ABSENT, type HubBundle, readHubBundle } from "../../sources/hub-inputs.ts";
import { withPollRecorded } from "../../sources/poll-record.ts";
import { readSources, type Sources } from "../../sources/read-sources.ts";
import { behindTheirRefs, RefPoll, refLookupsFor } from "../../sources/remote-refs.ts";
import { unlessMissing } from "../../store/blobs.ts";
import type { RowHandle } from "../../store/row-handle.ts";
import type { Ports } from "../ports.ts";
import { publishedStatus } from "../publish.ts";
import { requeueNewDependencies, withRequeue } from "../reconcile/requeue.ts";
import { planChange } from "./plan-change.ts";
import { PlanningAttempt, PlanningDeferred } from "./planning-attempt.ts";

const MAX_COMPARISONS = 10;

export interface SyncResult {
  row: RowHandle<BundleState>;
  /** The Bundle's state before the sync. */
  before: BundleState;
  /** The Bundle on the hub, as last read. */
  object?: LiveObject;
}

export interface PlanOptions {
  /** Compare a dormant edit with today's spokes again. */
  hasFleetChanged?: boolean;
  /**
   * For a Bundle that has crashed an earlier planner. `Defer` throws PlanningDeferred, `Plan` is the default, and `Retry`
   * plans it even after it was stalled for that.
   */
  ifCrashed?: "Defer" | "Plan" | "Retry";
  /** Look for what is new in Git and registries. Without it, a host is asked only about a ref that is new to the Bundle. */
  poll?: RefPoll;
  /** The Bundles whose planning waits for this one's. It keeps a cycle from being followed for ever. */
  dependants?: string[];
}

interface Comparison {
  stored: BundleState;
  /** Its `fingerprint` is a hash of all that planning reads. The row keeps the one that was last planned. */
  hub: HubBundle;
  /** The commits, digests or versions that its remote sources resolve to. */
  remotes?: RemoteState[];
  isCurrent: boolean;
}

/** Copies a Bundle from the hub to the table, with a new revision if it calls for one, until the two agree. */
export function syncBundle(ports: Ports, name: HubName, options: PlanOptions): Promise<SyncResult> {
  return new BundleSync(ports, name, options).run();
}

class BundleSync {
  readonly #ports: Ports;
  readonly #name: HubName;
  readonly #row: RowHandle<BundleState>;
  readonly #attempt: PlanningAttempt;
  readonly #poll: RefPoll;
  readonly #chain: string[];
  #isPolling: boolean;
  #ifCrashed: PlanOptions["ifCrashed"];
  #mustCompareDormant: boolean;
  #comparisons = 0;

  constructor(ports: Ports, name: HubName, { hasFleetChanged = false, ifCrashed, poll, dependants = [] }: PlanOptions) {
    this.#chain = [...dependants, name.name];
    this.#poll = poll ?? new RefPoll(ports.tools, ports.now);
    this.#isPolling = poll !== undefined;
    this.#ports = ports;
    this.#name = name;
    this.#row = ports.store.bundle(name);
    this.#attempt = new PlanningAttempt(ports, this.#row);
    this.#ifCrashed = ifCrashed;
    this.#mustCompareDormant = hasFleetChanged;
  }

  async run(): Promise<SyncResult> {
    let comparison = await this.#compare();
    const before = comparison.stored;
    const hasPolled = this.#isPolling && comparison.remotes !== undefined;
    while (!comparison.isCurrent) comparison = await this.#plan(comparison);
    if (hasPolled) await this.#row.update((current) => current && withPollRecorded(current, this.#ports.now()));
    return { row: this.#row, before, object: comparison.hub.object };
  }

  /** Reads the row first and the hub second, so that what is committed is never older than what it replaces. */
  async #compare(): Promise<Comparison> {
    if (++this.#comparisons > MAX_COMPARISONS) throw new Error(`the Bundle ${qualifiedName(this.#name)} kept changing`);
    const stored = (await this.#row.read()) ?? newBundleState(this.#name);
    const onHub = await readHubBundle(this.#ports.hub, this.#name);
    const remotes = await this.#resolveRefs(stored, onHub);
    const answers = remotes?.map(({ answer }) => answer) ?? [];
    const hub = answers.length > 0 ? { ...onHub, fingerprint: hashJson([onHub.fingerprint, answers]) } : onHub;
    const retriesDownload = this.#isPolling && stored.stall && stored.remotes?.some(needsAnotherDownload);
    const isSame = hub.fingerprint === (stored.fingerprint ?? (isGone(stored) ? ABSENT : undefined));
    const isDue = hasPlanningFailed(stored)
      ? this.#ifCrashed === "Retry"
      : stored.planning !== undefined || retriesDownload || (dependsOnFleet(stored) && this.#mustCompareDormant);
    if (isSame && (await this.#copyLabels(stored, hub))) return this.#compare();
    const hasLostIntervention = hub.inputs && hub.object && findLostIntervention(stored, publishedStatus(hub.object));
    return { stored, hub, remotes, isCurrent: isSame && !isDue && !hasLostIntervention };
  }

  /** An edit to the spec may be the fix for a ref that failed, so such a ref is resolved again. */
  async #resolveRefs(stored: BundleState, { object, inputs }: HubBundle): Promise<RemoteState[] | undefined> {
    const lookups = refLookupsFor(inputs);
    const isEdited = object?.metadata.generation !== stored.generation;
    const asksAgain = ({ answer }: RemoteState): boolean => this.#isPolling || (isEdited && "error" in answer);
    if (!lookups) return undefined;
    const polled = await this.#poll.resolve(this.#name.namespace, lookups, stored.remotes ?? [], asksAgain);
    return polled.map((remote) => ridingOutOutage(remote, stored.remotes));
  }

  /** Only windows read the labels, so an edit to them plans nothing. Returns whether they differed. */
  async #copyLabels(stored: BundleState, { object, inputs }: HubBundle): Promise<boolean> {
    const labels = object?.metadata.labels ?? {};
    const differ = (a: Labels, b: Labels): boolean => hashJson(a) !== hashJson(b);
    if (!inputs || isGone(stored) || !differ(stored.labels, labels)) return false;
    const windows = (await this.#ports.store.holds(stored.namespace).read())?.windows ?? [];
    await this.#row.update((current) =>
      current && current.fingerprint === stored.fingerprint && !differ(current.labels, stored.labels)
        ? { ...current, labels, requeues: current.requeues + Number(windows.length > 0) }
        : undefined,
    );
    return true;
  }

  /** Plans one state of the hub, unless another planner is doing so or it has failed too often. */
  async #plan(comparison: Comparison): Promise<Comparison> {
    const { stored, hub } = comparison;
    if (!hub.inputs) return this.#commitWithRetries(comparison, undefined, undefined);
    const verdict = planningVerdict(stored.planning, hub.fingerprint, this.#ports.now());
    if (this.#ifCrashed === "Defer" && (verdict === "Crashed" || verdict === "InProgress"))
      throw new PlanningDeferred();
    if (verdict === "GiveUp" && stored.planning && this.#ifCrashed !== "Retry") {
      return this.#commitWithRetries(
        comparison,
        { stall: planningStall(stored.name, stored.planning) },
        comparison.remotes,
      );
    }
    if (verdict === "InProgress") {
      await this.#attempt.waitFor(stored);
      return this.#compare();
    }
    if ("spec" in hub.inputs) await this.#syncDependencies(hub.inputs.spec, comparison.remotes ?? []);
    // `paused`, `prune` and `deletionPolicy` are stored at once, so that they apply even if this planner crashes.
    const safetySettings = readSafetySettings(hub.object?.spec);
    if (!(await this.#attempt.begin(stored, hub.fingerprint, safetySettings))) return this.#compare();
    if (this.#ifCrashed === "Retry") this.#ifCrashed = "Plan";
    try {
      const lastGood = await unlessMissing(this.#ports.store.followedValues(stored.followed?.key));
      const { fetched, remotes } = await fetchFiles(this.#ports, stored, hub.inputs, comparison.remotes);
      const sources = await readSources(hub.inputs, { lastGood, fetched, tools: this.#ports.tools });
      return await this.#commitWithRetries(comparison, sources, remotes);
    } catch (error) {
      await this.#attempt.fail(error);
      throw error;
    }
  }

  /**
   * A dependency may have been edited together with this Bundle, and its event may come later. So each is planned first,
   * or this Bundle's new revision would not wait for it. The dependency's own event then reconciles it.
   */
  async #syncDependencies(spec: BundleSpec, remotes: RemoteState[]): Promise<void> {
    const { namespace } = this.#name;
    const names = dependenciesOf(spec).filter((name) => !this.#chain.includes(name));
    const rows = await this.#ports.store.bundlesNamed(namespace, names);
    const isBehind = behindTheirRefs([...remotes, ...rows.flatMap((row) => row.remotes ?? [])]);
    for (const name of names) {
      const row = rows.find((each) => each.name === name);
      if (row && isUnreadable(row)) continue;
      const poll = row?.remotes?.some(isBehind) ? this.#poll : undefined;
      const synced = await syncBundle(this.#ports, { namespace, name }, { poll, dependants: this.#chain });
      await requeueNewDependencies(this.#ports, synced.before, synced.row.last);
    }
  }

  /** Retries the commit with the same parsed sources, until it succeeds or the hub changes again. */
  async #commitWithRetries(
    first: Comparison,
    sources: Sources | undefined,
    remotes: RemoteState[] | undefined,
  ): Promise<Comparison> {
    let comparison = first;
    let isCommitted: boolean;
    do {
      const change = await planChange(this.#ports, comparison.stored, comparison.hub, sources, remotes);
      isCommitted = await this.#commit(comparison, change);
      if (isCommitted) [this.#mustCompareDormant, this.#isPolling] = [false, false];
      comparison = await this.#compare();
    } while (!isCommitted && !comparison.isCurrent && comparison.hub.fingerprint === first.hub.fingerprint);
    return comparison;
  }

  /** Returns false if another planner or a command has since changed what `change` was based on. A rollout's progress does not count. */
  #commit({ stored, hub }: Comparison, change: BundleChange): Promise<boolean> {
    const basis = ({ fingerprint, lastRevision, lastSerial, lifecycle, pin }: BundleState): string =>
      hashJson({ fingerprint, lastRevision, lastSerial, lifecycle, pin });
    return this.#row.update((current = newBundleState(stored)) => {
      if (basis(current) !== basis(stored)) return undefined;
      // A status that a reconcile published after the row was read makes the row look restored from a backup. That doubt is false.
      const isNewDoubt = "hub" in change && change.hub.comeback?.doubt && !stored.comeback?.doubt;
      if (isNewDoubt && current.reconciledMs !== stored.reconciledMs) return undefined;
      const changed = withHubEdit(current, applyChange(current, change), this.#ports.now());
      const planning = hasPlanningFailed(changed) ? current.planning : undefined;
      const next = { ...changed, planning, fingerprint: hub.fingerprint };
      if (isRealChange(current, next)) return withRequeue(next, this.#ports.now());
      // A Git commit that changes no manifest still gets a commit status from the reconcile, if notifications ask for one.
      const isReported = next.receivers?.some(isGitHost) && hashJson(next.commits) !== hashJson(current.commits);
      return withObservedGeneration({ ...next, requeues: next.requeues + Number(isReported ?? false) });
    });
  }
}
