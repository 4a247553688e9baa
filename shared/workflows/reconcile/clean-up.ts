import pMap from "p-map";
import { SECOND_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import { isGone } from "../../model/bundle-state.ts";
import { type Delivery, inventoryRef, isLeased } from "../../model/delivery.ts";
import type { Decision } from "../../rollout/decide.ts";
import type { Snapshot } from "../../rollout/snapshot.ts";
import { withFormerClusters } from "../../rollout/spokes/former-clusters.ts";
import type { Ports } from "../ports.ts";

const LEASE_POLL_MS = 5 * SECOND_MS;

/** Orphans or forgets the deliveries that have ended, without a request to any spoke. Returns whether there were any. */
export async function cleanUpDeliveries(
  { store }: Ports,
  { bundle, spokes, deliveries, nowMs }: Snapshot,
  { toOrphan, toForget }: Decision,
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
export function nextCleanUpMs(
  { bundle, deliveries, nowMs }: Snapshot,
  { toOrphan, toForget }: Decision,
): number | undefined {
  const ended = [...toForget, ...toOrphan, ...(bundle.lifecycle === "Deleting" ? deliveries.values() : [])];
  return ended.some((delivery) => isLeased(delivery, nowMs)) ? nowMs + LEASE_POLL_MS : undefined;
}
