import pMap from "p-map";
import { hashJson } from "../json/hash.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { appliedHash, type Delivery } from "../model/delivery.ts";
import type { RevisionRef } from "../model/revision.ts";
import type { SpokeState } from "../model/spoke.ts";
import type { SpokeFacts } from "../render/values.ts";
import { incomingRevision, targetRevision } from "../rollout/assignments.ts";
import { type ChangeInputs, renderingsForCause } from "../rollout/spoke-change.ts";
import { waveFor } from "../rollout/waves.ts";
import { MissingObject } from "../store/blobs.ts";
import { type Effort, loadSpokeHashes, type SpokeHashes } from "../store/spoke-hashes.ts";
import type { Store } from "../store/store.ts";

export interface RenderedHashes {
  hashFor: ChangeInputs["renderedHash"];
  /** How many spokes wait for a render. Their hashes match nothing. */
  unrendered: number;
  /** An object that the spokes' revisions need, and that the bucket lacks. */
  missingKey?: string;
}

interface Wanted {
  spoke: SpokeState;
  revision: RevisionRef;
  followedKey?: string;
}

/** Loads every revision that the spokes are judged by, so that their hashes can be had without waiting. */
export async function loadRenderedHashes(
  store: Store,
  bundle: BundleState,
  spokes: SpokeState[],
  deliveries: Map<string, Delivery>,
  effort: Effort,
): Promise<RenderedHashes> {
  const loaded = new Map<string, SpokeHashes[]>();
  const missingKeys: string[] = [];
  const idOf = ({ key }: RevisionRef, followedKey = bundle.followed?.key): string => `${key} ${followedKey}`;
  async function load(wanted: Wanted[]): Promise<void> {
    const groups = Map.groupBy(wanted, ({ revision, followedKey }) => idOf(revision, followedKey));
    const loadGroup = async ([id, group]: [string, Wanted[]]): Promise<void> => {
      const { revision, followedKey = bundle.followed?.key } = group[0] as Wanted;
      const members = [...new Set(group.map(({ spoke }) => spoke))];
      let hashes: SpokeHashes;
      try {
        hashes = await loadSpokeHashes(store, await store.renderable(revision, followedKey), members, effort);
      } catch (error) {
        if (!(error instanceof MissingObject)) throw error;
        missingKeys.push(error.key);
        hashes = asDelivered(deliveries, revision, followedKey);
      }
      loaded.set(id, [hashes, ...(loaded.get(id) ?? [])]);
    };
    // Each may fan out to the render function.
    await pMap(groups, loadGroup, { concurrency: effort.mayRender ? 1 : 8 });
  }
  const hashFor: RenderedHashes["hashFor"] = (revision, spoke, followedKey) => {
    const found = loaded.get(idOf(revision, followedKey));
    if (!found) throw new Error(`${revision.key} was not loaded`);
    const hash = found.reduce<string | undefined>((known, hashes) => known ?? hashes.of(spoke), undefined);
    return hash ?? hashJson({ unrendered: idOf(revision, followedKey) });
  };
  const targets = spokes.map((spoke) => targetRevision(bundle, spoke, deliveries.get(spoke.name)?.admitted));
  await load(
    spokes.flatMap((spoke, index) =>
      [targets[index], incomingRevision(bundle, waveFor(bundle, spoke.labels))].flatMap((revision) =>
        revision ? { spoke, revision } : [],
      ),
    ),
  );
  // The renderings that only tell why a spoke differs can be done without.
  const [missingKey] = missingKeys.sort();
  await load(
    spokes.flatMap((spoke, index) => {
      const [delivery, target] = [deliveries.get(spoke.name), targets[index]];
      if (!delivery || !target) return [];
      const others = renderingsForCause(bundle, delivery, target).filter(
        ({ revision, followedKey }) => idOf(revision, followedKey) !== idOf(target),
      );
      const hasChanged = others.length > 0 && appliedHash(delivery) !== hashFor(target, spoke);
      return hasChanged ? others.map((other) => ({ ...other, spoke })) : [];
    }),
  );
  const waiting = [...loaded.values()].flat().flatMap((hashes) => hashes.waiting);
  return { hashFor, unrendered: new Set(waiting).size, missingKey };
}

/** For a revision that cannot be loaded. A spoke that was given it in full is left as it is. */
function asDelivered(
  deliveries: Map<string, Delivery>,
  { key }: RevisionRef,
  followedKey: string | undefined,
): SpokeHashes {
  const of = ({ name }: SpokeFacts): string | undefined => {
    const delivery = deliveries.get(name);
    return delivery?.admitted?.key === key && delivery.followedKey === followedKey ? appliedHash(delivery) : undefined;
  };
  return { of, waiting: [], hasFailed: () => false };
}
