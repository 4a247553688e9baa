import type { HubName } from "../../api/names.ts";
import { toPointer } from "../../json/pointer.ts";
import type { Metadata } from "../../kubernetes/resources.ts";
import { groupKind } from "../../manifest/identity.ts";
import { readRole } from "../../manifest/roles.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { qualifiedName } from "../../model/marks.ts";
import { NOT_KNOWN } from "../../model/sent.ts";
import { maskedPath } from "../../render/secret-keys.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { ObjectError } from "../attempt/errors.ts";
import { newEntry } from "../attempt/inventory.ts";
import { possibleIds } from "../attempt/order.ts";
import type { Claim } from "../attempt/request.ts";
import { applyBody } from "../fields/body.ts";
import { dryRunChanges } from "../fields/differences.ts";
import { withoutDeployers } from "../fields/managed-fields.ts";
import { dryRunApply } from "./rewrite.ts";
import { type ExistingItem, readWhole, sendObject } from "./send-object.ts";
import { shareNamespace, stopSharingNamespace } from "./shared-namespace.ts";

/** Applies an object that other tools have managed, after taking them out of its `managedFields`. */
export async function takeOver(
  attempt: Attempt,
  item: ExistingItem,
  mode: "inherit" | "release",
): Promise<InventoryEntry> {
  const { address, live } = item;
  const fields = withoutDeployers(live, address.apiVersion, mode);
  if (!fields) return sendObject(attempt, item, "adopted");
  const whole = await attempt.write(() => attempt.cluster.setManagedFields(address, live, fields));
  return sendObject(attempt, { ...item, live: whole.metadata }, "adopted", whole);
}

/** The tool that created this hook would have replaced it at its next upgrade. */
function wasUpgradeHook({ annotations = {} }: Metadata): boolean {
  const role = readRole({ metadata: { annotations } }, "Honor", "the live object");
  return role.kind === "Hook" && role.triggers.some(({ on }) => on === "Upgrade");
}

/** For an object that belongs to no Bundle. Follows `spec.adopt`. */
export async function adopt(attempt: Attempt, item: ExistingItem): Promise<InventoryEntry> {
  const { wanted, address, entry } = item;
  const { adopt: policy } = attempt.options;
  if (policy === "Always") return takeOver(attempt, item, "inherit");
  if (policy === "Never")
    throw new ObjectError("Persistent", "NotAdopted", "it exists already, and spec.adopt is Never");
  if (item.isHook && wasUpgradeHook(item.live)) return takeOver(attempt, item, "inherit");
  const whole = await readWhole(attempt, item);
  const body = applyBody(attempt.bundle, wanted, address, whole, entry);
  const dryRun = await dryRunApply(attempt.cluster, address, body, whole);
  const changes = dryRunChanges(dryRun, whole, "withoutMarks");
  const fields = [...new Set(changes.map((path) => toPointer(maskedPath(path, wanted))))].slice(0, 3);
  if (fields.length === 0) return takeOver(attempt, item, "release");
  const message = `it exists already and differs in ${fields.join(", ")}. To overwrite it, set spec.adopt: Always`;
  throw new ObjectError("Persistent", "NotAdopted", message);
}

/** For an object that is marked as another Bundle's: takes it, shares it, leaves it, or reports the conflict. */
export async function claimFromOwner(attempt: Attempt, item: ExistingItem, owner: HubName): Promise<InventoryEntry> {
  const { claims, bundle } = attempt;
  const theirs = await claims.of(owner);
  if (!theirs) return adopt(attempt, item);
  const ours = await claims.own();
  const isWantedBy = ({ refs }: Claim): boolean => possibleIds(refs).has(item.id);
  const isForeign = owner.namespace !== bundle.namespace;
  // Newest revisions are compared. Two Bundles that each want it in an older one would take it from each other for ever.
  const isGivenUp = !theirs.doubt && !isWantedBy(theirs) && !(isForeign && ours.isGranted);
  if (isWantedBy(ours) && isGivenUp) return takeFromOwner(attempt, item, owner);
  if (groupKind(item.address) === "Namespace") return shareNamespace(attempt, item);
  if (item.address.kind === "CustomResourceDefinition" && (await isAlike(attempt, item)))
    return { ...newEntry(item.address, "Shared"), hash: item.wanted.hash };
  if (!isWantedBy(ours)) {
    // Our newest revision dropped the object but has not reached this spoke. If a later one wants it back, the
    // delivery's hash may not change, so only the recorded handover makes a worker check again.
    attempt.noteHandover(ours);
    return newEntry(item.address, "HandedOver");
  }
  // What this Bundle once wrote is no longer what the object holds.
  if (item.entry) attempt.inventory.set(item.id, { ...item.entry, sentIndex: NOT_KNOWN });
  const message = `it belongs to the Bundle ${isForeign ? qualifiedName(owner) : owner.name}. Remove it from one of the two.`;
  const { planId, olderRevision } = theirs;
  const conflict = isForeign ? undefined : { bundle: owner.name, planId, olderRevision };
  throw new ObjectError("Persistent", "Conflict", message, conflict);
}

/** Whether the other Bundle's copy agrees with ours, or did when ours last changed. Its owner may have upgraded it since. */
async function isAlike(attempt: Attempt, item: ExistingItem): Promise<boolean> {
  const { wanted, address, entry } = item;
  if (entry?.state === "Shared" && entry.hash === wanted.hash) return true;
  const whole = await readWhole(attempt, item);
  const dryRun = await dryRunApply(
    attempt.cluster,
    address,
    applyBody(attempt.bundle, wanted, address, whole, entry),
    whole,
  );
  return dryRunChanges(dryRun, whole, "withoutMarks").length === 0;
}

async function takeFromOwner(attempt: Attempt, item: ExistingItem, owner: HubName): Promise<InventoryEntry> {
  const tellOwner = (): Promise<void> =>
    attempt.claims.requestRecheck(owner, `${item.id} moved to the Bundle ${attempt.bundle.name}`);
  // Tell the owner before the write in case we crash, and after it in case the owner checked in between.
  await tellOwner();
  const entry = await sendObject(attempt, item, "adopted");
  await tellOwner();
  if (item.entry?.state === "Shared") await stopSharingNamespace(attempt, item.address);
  return entry;
}
