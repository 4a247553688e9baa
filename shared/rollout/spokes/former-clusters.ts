import { hashJson } from "../../json/hash.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import { type Delivery, inventoryRef } from "../../model/delivery.ts";
import type { Assignment, RevisionRef } from "../../model/revision.ts";
import { releasedTo } from "../releases/assignments.ts";
import { wavesOf } from "../releases/waves.ts";

// A delivery's row goes with its Spoke, but the cluster stays as it is. If it holds a revision that has not reached
// every wave, the Bundle remembers that, so that no later Spoke for the same cluster takes it back to an older one.

/** In all, since every step reads the Bundle's row. Those of the earliest revisions are forgotten first. */
const MAX_CLUSTERS = 10_000;

const shortId = (clusterUID: string): string => hashJson(clusterUID).slice(-10);

/** The revision that the cluster held when it lost its Spoke, unless every wave has caught up since. */
export function formerRevision({ formerClusters }: BundleState, clusterUID: string): Assignment | undefined {
  const id = shortId(clusterUID);
  return formerClusters
    .filter(({ clusters }) => clusters.includes(id))
    .map(({ revision }) => revision)
    .sort((a, b) => b.serial - a.serial)
    .at(0);
}

function isAheadOfSomeWave(bundle: BundleState, { number }: RevisionRef): boolean {
  return wavesOf(bundle).some((wave) => wave.isGated && number > (releasedTo(bundle, wave)?.number ?? 0));
}

/** Remembers the clusters of deliveries that are about to lose them. Returns undefined if there is nothing to add. */
export function withFormerClusters(bundle: BundleState, deliveries: Delivery[]): BundleState | undefined {
  const added = deliveries.flatMap((delivery) => {
    const [{ admitted }, clusterUID] = [delivery, inventoryRef(delivery)?.clusterUID];
    if (!admitted || !clusterUID || !isAheadOfSomeWave(bundle, admitted)) return [];
    const known = formerRevision(bundle, clusterUID);
    const isKnown = known && admitted.serial <= known.serial;
    return isKnown ? [] : [{ revision: admitted, clusters: [shortId(clusterUID)] }];
  });
  if (added.length === 0) return undefined;
  const all = [...bundle.formerClusters, ...added]
    .sort((a, b) => a.revision.serial - b.revision.serial)
    .flatMap(({ revision, clusters }) => clusters.map((id) => [id, revision] as const));
  const kept = [...new Map(all)].sort(([, a], [, b]) => a.serial - b.serial).slice(-MAX_CLUSTERS);
  const formerClusters = [...Map.groupBy(kept, ([, revision]) => revision.serial).values()].flatMap((group) =>
    group.slice(0, 1).map(([, revision]) => ({ revision, clusters: group.map(([id]) => id) })),
  );
  return { ...bundle, formerClusters };
}

/** A former cluster is forgotten once every wave has its revision, since no Spoke could then take it back to an older one. */
export function formerClustersStillNeeded(bundle: BundleState): BundleState["formerClusters"] {
  return bundle.formerClusters.filter(({ revision }) => isAheadOfSomeWave(bundle, revision));
}
