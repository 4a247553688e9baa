import { objectId } from "../../shared/manifest/identity.ts";
import { currentInventory } from "../../shared/model/delivery.ts";
import { isOnSpoke } from "../../shared/model/inventory.ts";
import type { Move } from "../../shared/report/moves.ts";
import type { BundleView } from "../../shared/report/view.ts";
import { byInventoryId, readWanted } from "../../shared/report/written.ts";
import { findRevision } from "../../shared/rollout/releases/revisions.ts";
import type { Fleet } from "../fleet/deployment.ts";
import type { Comparison, Preview } from "../preview/fleet.ts";
import { diffHunks } from "../preview/objects.ts";
import { previewMove } from "../preview/revisions.ts";
import type { Plan } from "./protocol.ts";

// The objects that an act changes. These render manifests, so they are read only for a plan that is to be shown.

/** The spokes are rarely on more revisions than this. */
const MAX_DIFFS = 3;

export type ComparedMove = Comparison & { from?: number; to: number };

/** `diff` only lists the objects of a first delivery, but whoever approves one has seen them nowhere else. */
function withFirstContent({ preview, changing }: Comparison): Preview {
  const groups = preview.groups.map((group) => {
    const wanted = new Map(
      changing.find(({ spoke }) => spoke.name === group.spokes[0])?.wanted.map((object) => [object.id, object]),
    );
    const objects = group.objects.map((change) => {
      const object = wanted.get(change.id);
      return object ? { ...change, diff: diffHunks(undefined, object) } : change;
    });
    return {
      ...group,
      objects,
      note: group.note ?? (group.spokes.length > 1 ? `The values are those of ${group.spokes[0]}.` : undefined),
    };
  });
  return { ...preview, groups };
}

/** One comparison for each pair of revisions, those with the most spokes first. */
export function compareMoves(
  fleet: Fleet,
  { snapshot: { bundle, spokes } }: BundleView,
  moves: Move[],
): Promise<ComparedMove[]> {
  const pairs = [...Map.groupBy(moves, ({ from, to }) => `${from} ${to}`).values()].flatMap((same) => {
    const [from, to] = [same[0]?.from, findRevision(bundle, same[0]?.to ?? 0)];
    const before = from === undefined ? undefined : findRevision(bundle, from);
    const isComparable = to && from !== to.number && (from === undefined || before);
    return isComparable ? { from: before, to, names: new Set(same.flatMap((move) => move.spokes)) } : [];
  });
  const compare = async ({ from, to, names }: (typeof pairs)[number]): Promise<ComparedMove> => {
    const comparison = await previewMove(
      fleet,
      bundle,
      spokes.filter(({ name }) => names.has(name)),
      { from, to },
    );
    return {
      ...comparison,
      preview: from ? comparison.preview : withFirstContent(comparison),
      from: from?.number,
      to: to.number,
    };
  };
  return Promise.all(
    pairs
      .sort((a, b) => b.names.size - a.names.size)
      .slice(0, MAX_DIFFS)
      .map(compare),
  );
}

/** The objects whose deletion waits for an approval, from the inventories of the spokes where it does. */
export async function readDeletions(
  fleet: Fleet,
  { snapshot: { bundle }, selected }: BundleView,
): Promise<Plan["deletions"]> {
  const waiting = selected.filter(({ progress }) => progress.reason === "AwaitingApproval");
  const found: Plan["deletions"] = [];
  for (const [key, same] of Map.groupBy(waiting, ({ spoke, delivery }) => currentInventory(spoke, delivery)?.key)) {
    if (!key || !same[0]) continue;
    const wanted = byInventoryId((await readWanted(fleet, bundle, same[0].spoke, same[0].delivery))?.objects ?? []);
    const leftovers = (await fleet.store.inventory(key)).filter(
      (entry) =>
        isOnSpoke(entry) &&
        !["Kept", "Deferred", "Shared", "Ignored"].includes(entry.state) &&
        !wanted.has(objectId(entry)),
    );
    found.push({ ids: leftovers.map(objectId).sort(), spokes: same.map(({ spoke }) => spoke.name) });
  }
  return [...Map.groupBy(found, ({ ids }) => ids.join()).values()].map((same) => ({
    ids: same[0]?.ids ?? [],
    spokes: same.flatMap(({ spokes }) => spokes),
  }));
}
