import { type BundleState, isGone, isUnreadable } from "../model/bundle-state.ts";
import { bundlesAtStake, type Delivery, inventoryRef } from "../model/delivery.ts";
import { NO_HOLDS } from "../model/holds.ts";
import type { SpokeState } from "../model/spoke.ts";
import { targetRevision } from "../rollout/assignments.ts";
import { type BundleContext, bundleContext } from "../rollout/context.ts";
import { applyProgress } from "../rollout/delivery-progress.ts";
import { findDependencyCycle } from "../rollout/dependencies.ts";
import { pace } from "../rollout/pacing.ts";
import type { Snapshot } from "../rollout/snapshot.ts";
import { leavingSpokeProgress, type ProgressInputs, selectedSpokeProgress } from "../rollout/spoke-progress.ts";
import { isSelected } from "../rollout/waves.ts";
import { windowCheck } from "../rollout/windows.ts";
import { type Effort, readingOnly } from "../store/spoke-hashes.ts";
import type { Store } from "../store/store.ts";
import { loadRenderedHashes } from "./rendered-hashes.ts";

type DependencyCheck = ProgressInputs["unmetDependency"];

/** Reads from the table and the bucket where every spoke of a Bundle stands. It contacts neither the hub nor a spoke. */
export async function readSnapshot(
  store: Store,
  bundle: BundleState,
  now: () => number,
  effort: Effort = readingOnly(now),
): Promise<Snapshot> {
  const { namespace, history } = bundle;
  const [deliveries, watchers, holds = NO_HOLDS] = await Promise.all([
    store.deliveries(bundle),
    store.directory.watchersOf(bundle),
    store.holds(namespace).read(),
  ]);
  // Read after the deliveries, so that a delivery without a Spoke means that the Spoke was deleted, not that it is new.
  const [spokes, bundles] = await Promise.all([
    store.spokes(namespace),
    readSiblings(store, bundle, [...watchers, ...atStakeIn(deliveries)]),
  ]);
  const context = bundleContext(bundle, bundles, now());
  const selected = spokes.filter(({ labels }) => isSelected(bundle, labels));
  const dependencies = await Promise.all(
    (bundle.policy?.dependsOn ?? []).map((name) => loadDependency(store, name, context, selected)),
  );
  const { hashFor, unrendered, missingKey } = await loadRenderedHashes(store, bundle, selected, deliveries, effort);
  const inputs: ProgressInputs = {
    context,
    holds,
    closedWindow: windowCheck(holds.windows, bundle.labels ?? {}, context.nowMs),
    renderedHash: hashFor,
    unmetDependency: (spoke) => dependencies.map((check) => check(spoke)).find(Boolean),
  };
  const [newest] = history;
  const unselected = spokes.flatMap((spoke) => {
    const delivery = deliveries.get(spoke.name);
    const isLeaving = newest && delivery && !delivery.isOrphaned && !isSelected(bundle, spoke.labels);
    return isLeaving ? [{ spoke, delivery }] : [];
  });
  const unpaced = newest
    ? selected.map((spoke) => selectedSpokeProgress(inputs, newest, spoke, deliveries.get(spoke.name)))
    : [];
  return {
    ...context,
    holds,
    spokes,
    deliveries,
    unrendered,
    missingKey,
    ...pace(context, unpaced),
    leaving: unselected
      .filter(({ delivery }) => deletesOnLeaving(bundle, delivery))
      .map(({ spoke, delivery }) => leavingSpokeProgress(inputs, spoke, delivery)),
    toOrphan: unselected.map(({ delivery }) => delivery).filter((delivery) => !deletesOnLeaving(bundle, delivery)),
    toForget: deliveriesToForget(bundle, spokes, deliveries),
    dependencyCycle: bundle.lifecycle === "Live" ? findDependencyCycle(bundle, context.siblings) : undefined,
  };
}

const atStakeIn = (deliveries: Map<string, Delivery>): string[] => [
  ...new Set([...deliveries.values()].flatMap(bundlesAtStake)),
];

/** The Bundles of these names, and those that the Bundle depends on, at any remove. */
async function readSiblings(store: Store, bundle: BundleState, names: string[]): Promise<BundleState[]> {
  const siblings = new Map<string, BundleState>();
  const followed = new Set([bundle.name]);
  let dependencies = bundle.policy?.dependsOn ?? [];
  for (let wanted = [...names, ...dependencies]; wanted.length > 0; wanted = dependencies) {
    const unread = [...new Set(wanted)].filter((name) => name !== bundle.name && !siblings.has(name));
    for (const other of await store.bundlesNamed(bundle.namespace, unread)) siblings.set(other.name, other);
    const fresh = [...new Set(dependencies).difference(followed)];
    for (const name of fresh) followed.add(name);
    dependencies = fresh.flatMap((name) => siblings.get(name)?.policy?.dependsOn ?? []);
  }
  return [...siblings.values()];
}

/** What an earlier Bundle of the same name delivered is never deleted. */
function deletesOnLeaving({ lifecycle, policy, firstRevision }: BundleState, delivery: Delivery): boolean {
  const isDeleting = lifecycle === "Deleting" || policy?.deletionPolicy === "Delete";
  return isDeleting && (inventoryRef(delivery)?.revision ?? firstRevision) >= firstRevision;
}

function deliveriesToForget(bundle: BundleState, spokes: SpokeState[], deliveries: Map<string, Delivery>): Delivery[] {
  const names = new Set(spokes.map(({ name }) => name));
  // A delivery with a later revision belongs to a new Bundle of this name, created since the tombstone was read.
  const isOfDeletedBundle = ({ admitted }: Delivery): boolean =>
    isGone(bundle) && (admitted?.number ?? 0) <= bundle.lastRevision;
  return [...deliveries.values()].filter((delivery) => !names.has(delivery.spoke) || isOfDeletedBundle(delivery));
}

/** A dependency is met on a spoke that holds what was released to it, and is healthy. */
async function loadDependency(
  store: Store,
  name: string,
  { bundle: dependant, siblings, nowMs }: BundleContext,
  spokes: SpokeState[],
): Promise<DependencyCheck> {
  const bundle = [dependant, ...siblings].find((other) => other.name === name);
  if (!bundle || isGone(bundle)) return () => `it depends on ${name}, and there is no such Bundle`;
  if (isUnreadable(bundle)) return () => `it depends on ${name}, whose state cannot be read`;
  const deliveries = await store.deliveries(bundle);
  const selected = spokes.filter(({ labels }) => isSelected(bundle, labels));
  const { hashFor } = await loadRenderedHashes(store, bundle, selected, deliveries, readingOnly(Date.now));
  const atStake = await store.bundlesNamed(bundle.namespace, atStakeIn(deliveries));
  const context = bundleContext(bundle, [dependant, ...atStake], nowMs);
  return (spoke) => {
    if (bundle.policy && !isSelected(bundle, spoke.labels)) return `it depends on ${name}, which does not select it`;
    const delivery = deliveries.get(spoke.name);
    const revision = bundle.policy && targetRevision(bundle, spoke, delivery?.admitted);
    const progress = revision && applyProgress(context, spoke, delivery, { revision, hash: hashFor(revision, spoke) });
    return progress?.state === "ready" ? undefined : `${name} is not healthy here yet`;
  };
}
