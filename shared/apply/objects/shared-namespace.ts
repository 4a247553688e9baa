import type { JsonObject } from "../../json/json.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import type { Metadata } from "../../kubernetes/resources.ts";
import { objectId } from "../../manifest/identity.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { sharingManager } from "../../model/marks.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { newEntry } from "../attempt/inventory.ts";
import { withoutNulls, withPreconditions } from "../fields/body.ts";
import { differences } from "../fields/differences.ts";
import type { ExistingItem } from "./send-object.ts";

// A Namespace that several Bundles want is owned by the first. Each of the others applies its labels and annotations
// under a field manager of its own, so that they do not remove each other's.

const emptyNamespace = ({ name }: Address): JsonObject => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

function isSharing({ bundle }: Attempt, live: Metadata): boolean {
  return live.managedFields?.some(({ manager }) => manager === sharingManager(bundle)) ?? false;
}

async function applyShare(attempt: Attempt, address: Address, manifest: JsonObject, live: Metadata): Promise<void> {
  const manager = sharingManager(attempt.bundle);
  await attempt.write(() =>
    attempt.cluster.apply(address, withPreconditions(withoutNulls(manifest), live), { manager }),
  );
  attempt.writes.push({ id: objectId(address), action: "configured" });
}

export async function shareNamespace(
  attempt: Attempt,
  { wanted, address, live, entry }: ExistingItem,
): Promise<InventoryEntry> {
  const isInPlace = isSharing(attempt, live)
    ? entry?.hash === wanted.hash && !entry.isPending && !attempt.options.isForced
    : differences(wanted.manifest, emptyNamespace(address)).length === 0;
  if (!isInPlace) await applyShare(attempt, address, wanted.manifest, live);
  return { ...newEntry(address, "Shared"), hash: wanted.hash };
}

/** Removes the labels and annotations that this Bundle added. */
export async function stopSharingNamespace(attempt: Attempt, address: Address): Promise<void> {
  const live = (await attempt.cluster.read(address, true))?.metadata;
  if (live && !live.deletionTimestamp && isSharing(attempt, live)) {
    await applyShare(attempt, address, emptyNamespace(address), live);
  }
}
