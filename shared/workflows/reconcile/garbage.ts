import { HOUR_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import { type BundleState, isGone } from "../../model/bundle-state.ts";
import { inventoryRef, isLeased } from "../../model/delivery.ts";
import { assignmentsIn } from "../../model/releases.ts";
import type { Snapshot } from "../../rollout/snapshot.ts";
import { bundlePrefix, ownRendersFolder, privateValuesKey, readBlobKey } from "../../store/keys.ts";
import type { Ports } from "../ports.ts";

export interface KeysInUse {
  keys: Set<string>;
  hash: string;
}

/** Undefined while any delivery is leased, because its worker may have stored an inventory that no row names yet. */
export function bucketKeysInUse(bundle: BundleState, snapshot: Snapshot): KeysInUse | undefined {
  const deliveries = [...snapshot.deliveries.values()];
  if (deliveries.some((delivery) => isLeased(delivery, snapshot.nowMs))) return undefined;
  const references = [
    ...bundle.history,
    ...assignmentsIn(bundle),
    bundle.followed,
    ...(bundle.remotes ?? []).map(({ download }) => download),
    ...bundle.formerClusters.map(({ revision }) => revision),
    ...deliveries.flatMap((delivery) => [delivery.admitted, inventoryRef(delivery), { key: delivery.followedKey }]),
    ...deliveries
      .flatMap((delivery) => inventoryRef(delivery)?.sent ?? [])
      .flatMap(({ revision, followedKey }) => [revision, { key: followedKey }]),
  ];
  const keys = new Set(references.flatMap((reference) => reference?.key ?? []));
  const hash = hashJson([bundle.lastRevision, [...keys].sort()]);
  for (const { name } of bundle.history.length === 0 ? [] : snapshot.spokes)
    keys.add(privateValuesKey(bundle, name)).add(ownRendersFolder(bundle, name));
  return { keys, hash };
}

/**
 * Deletes unused objects from the bucket. Each key holds a revision number. The planner writes only under a later
 * number than `lastRevision`, and workers only under `lastRevision` itself, so no older key can come back into use.
 * Followed values go by the serial in the same way. Renders and their hashes last as long as their revision.
 */
export async function collectGarbage(
  { store }: Ports,
  { before, after: bundle, keysInUse }: { before: BundleState; after: BundleState; keysInUse?: KeysInUse },
): Promise<void> {
  if (!keysInUse || keysInUse.hash === before.collectedHash) return;
  const { keys } = keysInUse;
  const revisions = [...keys].map(readBlobKey).filter(({ kind }) => kind === "revisions");
  const numbers = new Set(revisions.map(({ revision }) => revision));
  const unused = (await store.bucket.list(bundlePrefix(bundle))).filter((key) => {
    const { kind, revision } = readBlobKey(key);
    const isPlanned = revision > bundle.lastRevision && !isGone(bundle);
    if (kind === "renders" || kind === "hashes") return !numbers.has(revision) && !isPlanned;
    // The body of a row that is too large for the table. The current one was written just now.
    if (kind === "rows") return Date.now() - revision > HOUR_MS;
    if (kind === "own") return !keys.has(key.slice(0, key.lastIndexOf("/")));
    if (kind === "files") return !keys.has(key) && !isPlanned;
    if (kind === "values") return !keys.has(key) && revision <= bundle.lastSerial;
    const mayBeWritten = revision === bundle.lastRevision && kind === "inventories" && bundle.history.length > 0;
    return !keys.has(key) && revision <= bundle.lastRevision && !mayBeWritten;
  });
  if (unused.length > 0) await store.bucket.remove(unused);
}
