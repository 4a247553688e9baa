import pMap from "p-map";
import { type Backend, loadRenderable } from "../content/backend.ts";
import { loadSpokeHashes, type RenderBudget, readingOnly, type SpokeHashes } from "../content/spoke-hashes.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { appliedHash } from "../model/delivery.ts";
import type { Assignment, RevisionRef } from "../model/revision.ts";
import type { SpokeState } from "../model/spoke.ts";
import type { SpokeFacts } from "../render/values.ts";
import { promotedTo, targetRevision } from "../rollout/releases/assignments.ts";
import { isSelected, waveFor } from "../rollout/releases/waves.ts";
import type { BundleRows, RenderedHashes, Rows, Snapshot } from "../rollout/snapshot.ts";
import { renderingsForCause } from "../rollout/spokes/change.ts";
import { MissingObject } from "../store/blobs.ts";

interface Wanted {
  spoke: SpokeState;
  revision: RevisionRef;
  followedKey?: string;
}

/** Adds to the rows the hash of every set of manifests that the decision compares. */
export async function renderHashes(
  backend: Backend,
  rows: Rows,
  nowMs: number,
  budget: RenderBudget,
): Promise<Snapshot> {
  const { bundle, deliveries } = rows;
  const selected = rows.spokes.filter(({ labels }) => isSelected(bundle, labels));

  const withTargetHashes = async (dependency: BundleRows): Promise<Snapshot["dependencies"][number]> => {
    const hashes = new LoadedHashes(backend, dependency, readingOnly(Date.now));
    const shared = selected.filter(({ labels }) => isSelected(dependency.bundle, labels));
    await hashes.load([...targetsOf(dependency, shared), ...comingTo(dependency.bundle, shared)]);
    return { ...dependency, hashes };
  };
  const dependencies = await Promise.all(rows.dependencies.map(withTargetHashes));

  const hashes = new LoadedHashes(backend, rows, budget);
  const targets = targetsOf(rows, selected);
  hashes.missingKey = await hashes.load([...targets, ...comingTo(bundle, selected)]);

  // These only tell why a spoke differs, so it does not matter if one is missing.
  const earlier = targets.flatMap(({ spoke, revision: target }) => {
    const delivery = deliveries.get(spoke.name);
    if (!delivery) return [];
    const others = renderingsForCause(delivery, waveFor(bundle, spoke.labels), target).filter(
      ({ revision, followedKey = bundle.followed?.key }) =>
        revision.key !== target.key || followedKey !== bundle.followed?.key,
    );
    const hasChanged = others.length > 0 && appliedHash(delivery) !== hashes.hashFor(target, spoke);
    return hasChanged ? others.map((other) => ({ ...other, spoke })) : [];
  });
  await hashes.load(earlier);
  return { ...rows, hashes, dependencies, nowMs };
}

/** The newest revision follows a promotion that ends in this very decision. */
function comingTo(bundle: BundleState, spokes: SpokeState[]): Wanted[] {
  return spokes.flatMap((spoke) =>
    [promotedTo(bundle, waveFor(bundle, spoke.labels)), bundle.history[0]].flatMap((revision) =>
      revision ? { spoke, revision } : [],
    ),
  );
}

function targetsOf(
  { bundle, deliveries }: BundleRows,
  spokes: SpokeState[],
): { spoke: SpokeState; revision: Assignment }[] {
  return spokes.flatMap((spoke) => {
    const revision = targetRevision(bundle, spoke, deliveries.get(spoke.name)?.admitted);
    return revision ? { spoke, revision } : [];
  });
}

class LoadedHashes implements RenderedHashes {
  missingKey: string | undefined;
  readonly #backend: Backend;
  readonly #rows: BundleRows;
  readonly #budget: RenderBudget;
  /** By a revision's key and that of the followed values. */
  readonly #loaded = new Map<string, SpokeHashes[]>();

  constructor(backend: Backend, rows: BundleRows, budget: RenderBudget) {
    this.#backend = backend;
    this.#rows = rows;
    this.#budget = budget;
  }

  get unrendered(): number {
    return new Set([...this.#loaded.values()].flat().flatMap(({ waiting }) => waiting)).size;
  }

  readonly hashFor: RenderedHashes["hashFor"] = (revision, spoke, followedKey) => {
    const id = this.#idOf(revision, followedKey);
    for (const hashes of this.#loaded.get(id) ?? []) {
      const hash = hashes.of(spoke);
      if (hash) return hash;
    }
    return `unknown ${id}`;
  };

  /** Returns the key of an object that is missing from the bucket, if one is. */
  async load(wanted: Wanted[]): Promise<string | undefined> {
    const missingKeys: string[] = [];
    const loadGroup = async ([id, group]: [string, Wanted[]]): Promise<void> => {
      const { revision, followedKey = this.#rows.bundle.followed?.key } = group[0] as Wanted;
      const spokes = [...new Set(group.map(({ spoke }) => spoke))];
      let hashes: SpokeHashes;
      try {
        const renderable = await loadRenderable(this.#backend.store, revision, followedKey);
        hashes = await loadSpokeHashes(this.#backend, renderable, spokes, this.#budget);
      } catch (error) {
        if (!(error instanceof MissingObject)) throw error;
        missingKeys.push(error.key);
        hashes = this.#asDelivered(revision, followedKey);
      }
      this.#loaded.set(id, [hashes, ...(this.#loaded.get(id) ?? [])]);
    };
    const groups = Map.groupBy(wanted, ({ revision, followedKey }) => this.#idOf(revision, followedKey));
    // Each may fan out to the render function.
    await pMap(groups, loadGroup, { concurrency: this.#budget.mayRender ? 1 : 8 });
    return missingKeys.sort()[0];
  }

  #idOf({ key }: RevisionRef, followedKey = this.#rows.bundle.followed?.key): string {
    return `${key} ${followedKey}`;
  }

  /** For a revision that cannot be loaded. A spoke that was given it in full is left as it is. */
  #asDelivered({ key }: RevisionRef, followedKey: string | undefined): SpokeHashes {
    const of = ({ name }: SpokeFacts): string | undefined => {
      const delivery = this.#rows.deliveries.get(name);
      return delivery?.admitted?.key === key && delivery.followedKey === followedKey
        ? appliedHash(delivery)
        : undefined;
    };
    return { of, waiting: [], hasFailed: () => false };
  }
}
