import { isWorkload } from "../../apply/attempt/references.ts";
import { mayBeCustom, objectId } from "../../manifest/identity.ts";
import { type InventoryEntry, isOnSpoke } from "../../model/inventory.ts";
import { NOT_KNOWN, type Sent } from "../../model/sent.ts";
import type { RenderedObject } from "../../render/object.ts";

// Keeps track of which manifests each object was last written from, so that reports can show what was written and not
// only what is wanted. The engine knows nothing of this. It makes a new inventory entry for an object that matches its
// manifest, and carries the other entries over. So an entry that still has its `sentIndex` afterwards was not written.

/** Each keeps its revision in the bucket. */
const MAX_SENT = 8;

export interface SentInventory {
  /** Newest first. */
  sent: Sent[];
  inventory: InventoryEntry[];
}

/** Before the engine runs: puts these manifests first, unless they are the ones that were sent last. */
export function withSending({ sent, inventory }: SentInventory, sending: Omit<Sent, "outcome">): SentInventory {
  const [last, ...earlier] = sent;
  if (last?.hash === sending.hash) return { sent: [{ ...sending, outcome: last.outcome }, ...earlier], inventory };
  const movedBack = (entry: InventoryEntry): InventoryEntry =>
    isOnSpoke(entry) && entry.sentIndex !== NOT_KNOWN ? { ...entry, sentIndex: (entry.sentIndex ?? 0) + 1 } : entry;
  return { sent: [{ ...sending, outcome: "Partial" }, ...sent], inventory: inventory.map(movedBack) };
}

/** The engine also makes a new entry when it decides to leave an object as it is. */
function wasLeftAlone(entry: InventoryEntry, before: InventoryEntry, wantedHashes: Set<string>): boolean {
  const { state, hash, isPending } = entry;
  if (state === "Hook") return !isPending && hash !== undefined && hash === before.hash && !wantedHashes.has(hash);
  return state === "Kept" || state === "Deferred" || state === "Ignored";
}

/** A kept PVC or Namespace may stay for years and names no image, so its revision is not kept for it. */
function isWorthRemembering(entry: InventoryEntry): boolean {
  return entry.state !== "Kept" || isWorkload(entry) || mayBeCustom(entry.apiVersion);
}

/**
 * After the engine has run, or before it writes: returns its inventory with the `sent` manifests that are still needed.
 * `before` is what the engine was given.
 */
export function withSent(
  before: SentInventory,
  inventory: InventoryEntry[],
  { wanted, outcome }: { wanted: RenderedObject[]; outcome: Sent["outcome"] },
): SentInventory {
  const earlierEntries = new Map(before.inventory.map((entry) => [objectId(entry), entry]));
  const wantedHashes = new Set(wanted.map(({ hash }) => hash));
  const indexes = inventory.map((entry) => {
    const earlier = earlierEntries.get(objectId(entry));
    if (!isWorthRemembering(entry)) return NOT_KNOWN;
    return (earlier && wasLeftAlone(entry, earlier, wantedHashes) ? earlier : entry).sentIndex ?? 0;
  });

  // Complete stays so through a later correction, and Unknown until every object has been seen to match.
  const all = before.sent.map((each, index) =>
    index === 0 && (each.outcome === "Partial" || outcome === "Complete") ? { ...each, outcome } : each,
  );
  const used = new Set([0, all.findIndex((each) => each.outcome === "Complete"), ...indexes]);
  const hasPending = inventory.some(({ isPending }) => isPending);
  const sent = all
    .filter((each, index) => used.has(index) || (hasPending && each.outcome === "Unknown"))
    .slice(0, MAX_SENT);
  const newIndexes = all.map((each) => sent.indexOf(each));

  return {
    sent,
    inventory: inventory.map((entry, at) => {
      const sentIndex = isOnSpoke(entry) ? (newIndexes[indexes[at] ?? 0] ?? NOT_KNOWN) : 0;
      return { ...entry, sentIndex: sentIndex || undefined };
    }),
  };
}
