import { byKind } from "../../kubernetes/cluster.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import type { Metadata } from "../../kubernetes/resources.ts";
import { objectId } from "../../manifest/identity.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { ownerSelector } from "../../model/marks.ts";
import type { RenderedObject } from "../../render/object.ts";
import { type Attempt, inParallel } from "../attempt/attempt.ts";
import { objectError } from "../attempt/errors.ts";
import { applyStage, isNamespaceOrCrd, possibleIds, WEBHOOK_STAGE } from "../attempt/order.ts";
import { isWorkload } from "../attempt/references.ts";
import { isCustomResource } from "../objects/data.ts";
import { needsFinalizing } from "./prune-verdict.ts";

/** A recorded object that the manifests no longer have. */
export interface Leftover extends Address {
  entry: InventoryEntry;
  live?: Metadata;
}

export function leftoverEntries({ inventory }: Attempt, objects: RenderedObject[]): InventoryEntry[] {
  const ownIds = possibleIds(objects.map(({ ref }) => ref));
  return [...inventory].filter(([id]) => !ownIds.has(id)).map(([, entry]) => entry);
}

/** The entry stays while an unanswered write may still create the object. */
export function forget(attempt: Attempt, entry: InventoryEntry): void {
  if (!attempt.mayHaveLateWrite) attempt.inventory.delete(objectId(entry));
}

/** Reads the metadata of leftovers that still have this Bundle's label. Errors for the `unread` ones are recorded. */
export async function observeLeftovers(
  attempt: Attempt,
  entries: InventoryEntry[],
): Promise<{ observed: Leftover[]; unread: InventoryEntry[] }> {
  const { cluster, bundle, errors } = attempt;
  const located: Leftover[] = [];
  const unread: InventoryEntry[] = [];
  await inParallel(entries, async (entry) => {
    try {
      const address = await cluster.discovery.locateAtAnyVersion(entry);
      if (address && entry.state !== "NotServed") located.push({ ...address, entry });
      else forget(attempt, entry);
    } catch (error) {
      errors.push(objectError(objectId(entry), error));
      unread.push(entry);
    }
  });
  const observed: Leftover[] = [];
  await inParallel(byKind(located), async (kind) => {
    try {
      const live = await cluster.list(kind, { labelSelector: ownerSelector(bundle), isMetadataOnly: true });
      observed.push(...kind.map((leftover) => ({ ...leftover, live: live.get(objectId(leftover))?.metadata })));
    } catch (error) {
      errors.push(...kind.map((leftover) => objectError(objectId(leftover), error)));
      unread.push(...kind.map(({ entry }) => entry));
    }
  });
  return { observed, unread };
}

/** Lower ranks go first. Webhooks could refuse the other deletions, and a controller must outlive what it finalizes. */
function removalRank(leftover: Leftover): number[] {
  const stage = applyStage(leftover);
  if (isNamespaceOrCrd(leftover)) return [3];
  if (stage === WEBHOOK_STAGE && leftover.kind !== "APIService") return [0];
  const isManaged = isCustomResource(leftover) || (leftover.live && needsFinalizing(leftover, leftover.live));
  return [
    isManaged && !isWorkload(leftover) ? 1 : 2,
    -(leftover.entry.sourcePhase ?? 0),
    -(leftover.entry.phase ?? 0),
    -stage,
  ];
}

/** Groups that are deleted one after another. Within a rank, phases and stages go in reverse apply order. */
export function inRemovalOrder(leftovers: Leftover[]): Leftover[][] {
  const ranked = leftovers.map((leftover) => ({ leftover, rank: removalRank(leftover) }));
  ranked.sort((a, b) => a.rank.reduce((order, part, index) => order || part - (b.rank[index] ?? 0), 0));
  const groups = Map.groupBy(ranked, ({ rank }) => rank.join());
  return [...groups.values()].map((group) => group.map(({ leftover }) => leftover));
}
