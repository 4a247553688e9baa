import { HASH_ANNOTATION } from "../../api/names.ts";
import { possibleIds } from "../../apply/attempt/order.ts";
import { addedDrift, cleanEntry, combinedDrift, editedDrift, recreatedDrift } from "../../apply/drift.ts";
import { additionsDigest, findAdditions, placeDigest, possibleAdditions } from "../../apply/fields/additions.ts";
import { applyBody } from "../../apply/fields/body.ts";
import { fieldsDigest, ourFields } from "../../apply/fields/managed-fields.ts";
import { hasOtherVersion, versionOf } from "../../apply/fields/versions.ts";
import { dryRunApply } from "../../apply/objects/rewrite.ts";
import { loadRenderer } from "../../content/backend.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import { hasStatus, type LiveObject, type Metadata } from "../../kubernetes/resources.ts";
import { objectId } from "../../manifest/identity.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { appliedHash } from "../../model/delivery.ts";
import type { Drift, InventoryEntry } from "../../model/inventory.ts";
import type { RenderedObject } from "../../render/object.ts";
import { tryRender } from "../../render/renderer.ts";
import type { Ports } from "../ports.ts";
import type { AuditedDelivery } from "./audited-delivery.ts";

// Compares one live object with what was delivered: by its metadata, and by a dry run only where that leaves a doubt.

const OLD_ADDITIONS = "That is older than the upgrade of hashgate, so only `hashgate backfill --force` removes it";

export interface Drifted {
  entry: InventoryEntry;
  drift: Drift;
  /** False if all that has drifted are additions that `drift: Correct` leaves. */
  isCorrectable: boolean;
  toRemove?: "New";
}

/** An entry without drift is as it should now be recorded. It is unchanged if nothing could be told. */
type Comparison = Drifted | { entry: InventoryEntry };

interface Compared {
  cluster: Cluster;
  entry: InventoryEntry;
  address: Address;
  metadata: Metadata;
}

export async function compareObject(ports: Ports, audited: AuditedDelivery, compared: Compared): Promise<Comparison> {
  const { entry, metadata } = compared;
  const hasSameFields = entry.managedFieldsDigest !== undefined && entry.managedFieldsDigest === fieldsDigest(metadata);
  const hasNoAdditions = additionsDigest(possibleAdditions(entry, metadata)) === entry.additions?.harmlessDigest;
  const looksClean = hasSameFields && hasNoAdditions && !entry.drift;
  const version = versionOf(metadata);
  if (looksClean && version === entry.version) return { entry: cleanEntry(entry) };

  const wanted = await findDeliveredManifest(ports, audited, entry, metadata);
  if (looksClean && wanted && wanted.hash === metadata.annotations?.[HASH_ANNOTATION]) {
    return { entry: { ...cleanEntry(entry), version } };
  }
  return compareByDryRun(ports, audited, compared, wanted);
}

async function compareByDryRun(
  ports: Ports,
  { bundle }: AuditedDelivery,
  { cluster, entry, address }: Compared,
  wanted: RenderedObject | undefined,
): Promise<Comparison> {
  const drifted = (drift: Drift): Drifted => ({ entry, drift, isCorrectable: true });
  const live = await cluster.read(address);
  if (!live) return { entry };
  if (!ourFields(live.metadata)) return drifted(recreatedDrift(live));
  if (!wanted) {
    return hasOtherVersion(live.metadata, entry) ? drifted({ kind: "Reverted", fields: [], managers: [] }) : { entry };
  }
  try {
    const dryRun = await dryRunApply(cluster, address, applyBody(bundle, wanted, address, live, entry), live);
    return await judgeDryRun(ports, bundle, entry, { live, dryRun, wanted });
  } catch (error) {
    if (hasStatus(error, 422)) return drifted({ kind: "Edited", fields: [], managers: [] });
    throw error;
  }
}

async function judgeDryRun(
  ports: Ports,
  bundle: BundleState,
  entry: InventoryEntry,
  { live, dryRun, wanted }: { live: LiveObject; dryRun: LiveObject; wanted: RenderedObject },
): Promise<Comparison> {
  const edited = editedDrift(live, dryRun, entry, wanted);
  const additions = findAdditions(live, wanted, ourFields(dryRun.metadata));
  const drift = combinedDrift(edited, addedDrift(live, additions, wanted));
  if (!drift) {
    const harmlessDigest = additionsDigest(possibleAdditions(entry, live.metadata));
    return {
      entry: {
        ...cleanEntry(entry),
        // The digest comes from the dry run. A field that was edited and then put back is no longer managed by us, so a
        // second edit would not change the live digest.
        managedFieldsDigest: fieldsDigest(dryRun.metadata),
        version: versionOf(live.metadata),
        additions: harmlessDigest === undefined ? undefined : { harmlessDigest },
      },
    };
  }

  // A manager has one time for all its fields, so an old addition is remembered before a later edit moves that time.
  const upgradedMs = await ports.store.upgrade(bundle.namespace, ports.now());
  const old = additions.filter(
    (addition) => addition.editedMs < upgradedMs || entry.additions?.old?.includes(placeDigest(addition)),
  );
  const hasNew = old.length < additions.length;
  const isCorrectable = edited !== undefined || hasNew;
  const isLeft = !isCorrectable && bundle.policy?.drift === "Correct";
  return {
    entry: { ...entry, additions: { ...entry.additions, old: old.length > 0 ? old.map(placeDigest) : undefined } },
    drift: isLeft ? { ...drift, advice: OLD_ADDITIONS } : drift,
    isCorrectable,
    toRemove: hasNew ? "New" : undefined,
  };
}

/** The manifest that the live object was made from. Undefined if the spoke's values have changed since. */
async function findDeliveredManifest(
  ports: Ports,
  { delivery, spoke }: AuditedDelivery,
  entry: InventoryEntry,
  live: Metadata,
): Promise<RenderedObject | undefined> {
  const rendering =
    delivery.admitted && tryRender(await loadRenderer(ports, delivery.admitted, delivery.followedKey, spoke), spoke);
  const wanted = rendering?.objects.find(
    ({ ref }) => ref.name === entry.name && possibleIds([ref]).has(objectId(entry)),
  );
  const isDelivered =
    rendering?.hash === appliedHash(delivery) || wanted?.hash === (live.annotations?.[HASH_ANNOTATION] ?? entry.hash);
  return isDelivered ? wanted : undefined;
}
