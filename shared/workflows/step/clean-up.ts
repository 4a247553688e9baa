import pMap from "p-map";
import { HOUR_MS, SECOND_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import { type BundleState, isGone } from "../../model/bundle-state.ts";
import { type Delivery, inventoryRef, isLeased } from "../../model/delivery.ts";
import { withFormerClusters } from "../../rollout/former-clusters.ts";
import { lastSerial } from "../../rollout/revisions.ts";
import type { Snapshot } from "../../rollout/snapshot.ts";
import { bundlePrefix, privateValuesKey, readBlobKey } from "../../store/keys.ts";
import type { Ports } from "../ports.ts";

const LEASE_POLL_MS = 5 * SECOND_MS;

/** Orphans or forgets the deliveries that have ended, without a request to any spoke. Returns whether there were any. */
export async function cleanUpDeliveries(
  { store }: Ports,
  { bundle, spokes, deliveries, toOrphan, toForget, nowMs }: Snapshot,
): Promise<boolean> {
  const replace = (seen: Delivery, next: Delivery | null): Promise<boolean> =>
    store
      .delivery(bundle, seen.spoke)
      .update((current) => (current && hashJson(current) === hashJson(seen) ? next : undefined));
  const isIdle = (delivery: Delivery): boolean => !isLeased(delivery, nowMs);
  const [forgotten, orphaned] = [toForget.filter(isIdle), toOrphan.filter(isIdle)];
  // A Bundle that has come back since its tombstone was read may have made these deliveries.
  const isForgetting = isGone(bundle) && forgotten.length > 0;
  if (isForgetting && (await store.bundle(bundle).read())?.version !== bundle.version) return true;
  const repointed = spokes.flatMap(({ name, clusterUID }) => {
    const delivery = deliveries.get(name);
    return delivery && clusterUID && inventoryRef(delivery)?.clusterUID !== clusterUID ? [delivery] : [];
  });
  const hasFormerClusters = withFormerClusters(bundle, [...forgotten, ...repointed]) !== undefined;
  if (hasFormerClusters) {
    await store
      .bundle(bundle)
      .update((current) => current && withFormerClusters(current, [...forgotten, ...repointed]));
  }
  await pMap(forgotten, (delivery) => replace(delivery, null), { concurrency: 25 });
  // If it came back even later, an execution may be counting on one of them.
  if (isForgetting)
    await store.bundle(bundle).update((current) => current && { ...current, requeues: current.requeues + 1 });
  await pMap(orphaned, (delivery) => replace(delivery, { ...delivery, isOrphaned: true, lastError: undefined }), {
    concurrency: 25,
  });
  return hasFormerClusters || forgotten.length + orphaned.length > 0;
}

/** When to come back for deliveries that have ended but are still leased. */
export function nextCleanUpMs({ bundle, deliveries, toOrphan, toForget, nowMs }: Snapshot): number | undefined {
  const ended = [...toForget, ...toOrphan, ...(bundle.lifecycle === "Deleting" ? deliveries.values() : [])];
  return ended.some((delivery) => isLeased(delivery, nowMs)) ? nowMs + LEASE_POLL_MS : undefined;
}

export interface KeysInUse {
  keys: Set<string>;
  hash: string;
}

/** Undefined while any delivery is leased, because its worker may have stored an inventory that no row names yet. */
export function bucketKeysInUse(bundle: BundleState, snapshot: Snapshot): KeysInUse | undefined {
  const deliveries = [...snapshot.deliveries.values()];
  if (deliveries.some((delivery) => isLeased(delivery, snapshot.nowMs))) return undefined;
  const { released, formerClusters = [], promotions = [], rollbacks = [] } = bundle;
  const references = [
    ...bundle.history,
    bundle.stable,
    bundle.followed,
    ...(bundle.remotes ?? []).map(({ download }) => download),
    ...[released, formerClusters, promotions, rollbacks].flatMap((list) => list.map(({ revision }) => revision)),
    ...deliveries.flatMap((delivery) => [delivery.admitted, inventoryRef(delivery), { key: delivery.followedKey }]),
  ];
  const keys = new Set(references.flatMap((reference) => reference?.key ?? []));
  const hash = hashJson([bundle.lastRevision, [...keys].sort()]);
  for (const { name } of bundle.history.length === 0 ? [] : snapshot.spokes) keys.add(privateValuesKey(bundle, name));
  return { keys, hash };
}

/**
 * Deletes unused objects from the bucket. Each key holds a revision number. The planner writes only under a later
 * number than `lastRevision`, and workers only under `lastRevision` itself, so no older key can come back into use.
 * Followed values go by the serial in the same way. Renders and their hashes last as long as their revision.
 */
export async function collectGarbage({ store }: Ports, bundle: BundleState, { keys }: KeysInUse): Promise<void> {
  const revisions = [...keys].map(readBlobKey).filter(({ kind }) => kind === "revisions");
  const numbers = new Set(revisions.map(({ revision }) => revision));
  const unused = (await store.bucket.list(bundlePrefix(bundle))).filter((key) => {
    const { kind, revision } = readBlobKey(key);
    const isPlanned = revision > bundle.lastRevision && !isGone(bundle);
    if (kind === "renders" || kind === "hashes") return !numbers.has(revision) && !isPlanned;
    // The body of a row that is too large for the table. The current one was written just now.
    if (kind === "rows") return Date.now() - revision > HOUR_MS;
    if (kind === "files") return !keys.has(key) && !isPlanned;
    if (kind === "values") return !keys.has(key) && revision <= lastSerial(bundle);
    const mayBeWritten = revision === bundle.lastRevision && kind === "inventories" && bundle.history.length > 0;
    return !keys.has(key) && revision <= bundle.lastRevision && !mayBeWritten;
  });
  if (unused.length > 0) await store.bucket.remove(unused);
}
