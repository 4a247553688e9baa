import { dependenciesOf } from "../api/bundle-policy.ts";
import { type BundleState, isGone, isUnreadable } from "../model/bundle-state.ts";
import { bundlesSharingObjects, type Delivery } from "../model/delivery.ts";
import { NO_HOLDS } from "../model/holds.ts";
import type { BundleRows, Rows } from "../rollout/snapshot.ts";
import type { Store } from "../store/store.ts";

/** Reads all that the table says about a Bundle. It contacts neither the hub nor a spoke. */
export async function loadRows(store: Store, bundle: BundleState): Promise<Rows> {
  const { namespace } = bundle;
  const [deliveries, watchers, holds = NO_HOLDS] = await Promise.all([
    store.deliveries(bundle),
    store.directory.watchersOf(bundle),
    store.holds(namespace).read(),
  ]);
  // Read after the deliveries, so that a delivery without a Spoke means that the Spoke was deleted, not that it is new.
  const [spokes, siblings] = await Promise.all([
    store.spokes(namespace),
    loadSiblings(store, bundle, [...watchers, ...sharingObjects(deliveries)]),
  ]);
  const awaited = siblings.filter(
    (other) => dependenciesOf(bundle.policy).includes(other.name) && !isGone(other) && !isUnreadable(other),
  );
  const dependencies = await Promise.all(awaited.map((dependency) => loadDependency(store, dependency, bundle)));
  return { bundle, deliveries, siblings, holds, spokes, dependencies };
}

/** The names of the Bundles that have, or are to take, an object of these deliveries. */
function sharingObjects(deliveries: Map<string, Delivery>): string[] {
  return [...new Set([...deliveries.values()].flatMap(bundlesSharingObjects))];
}

/** The Bundles of these names, and those that the Bundle depends on, directly or not. */
async function loadSiblings(store: Store, bundle: BundleState, names: string[]): Promise<BundleState[]> {
  const siblings = new Map<string, BundleState>();
  const followed = new Set([bundle.name]);
  let dependencies = dependenciesOf(bundle.policy);
  for (let wanted = [...names, ...dependencies]; wanted.length > 0; wanted = dependencies) {
    const unread = [...new Set(wanted)].filter((name) => name !== bundle.name && !siblings.has(name));
    for (const other of await store.bundlesNamed(bundle.namespace, unread)) siblings.set(other.name, other);
    const fresh = [...new Set(dependencies).difference(followed)];
    for (const name of fresh) followed.add(name);
    dependencies = fresh.flatMap((name) => dependenciesOf(siblings.get(name)?.policy));
  }
  return [...siblings.values()];
}

async function loadDependency(store: Store, bundle: BundleState, dependant: BundleState): Promise<BundleRows> {
  const deliveries = await store.deliveries(bundle);
  const others = await store.bundlesNamed(bundle.namespace, sharingObjects(deliveries));
  return { bundle, deliveries, siblings: [dependant, ...others] };
}
