import pMap from "p-map";
import { SECOND_MS } from "../api/units.ts";
import { hashJson } from "../json/hash.ts";
import { SPOKE_HASHES_FORMAT } from "../model/renders.ts";
import { spokeHash } from "../model/spoke.ts";
import { isCostlyToHash, renderedHash, rendererFor } from "../render/renderer.ts";
import { type SpokeFacts, withFollowedValues } from "../render/values.ts";
import { filesAmong } from "../render/values-files.ts";
import { blobKey } from "../store/keys.ts";
import type { Variant } from "./assemble.ts";
import type { Backend } from "./backend.ts";
import { NotRendered, type Renderable } from "./renders.ts";

export interface RenderBudget {
  /** Whether Helm and Kustomize may run, and what is found may be stored. */
  mayRender: boolean;
  hasTimeLeft(): boolean;
  /** Called if the `render` function could not run, which then fails those spokes alone. Without it, that is thrown. */
  onError?(error: unknown): void;
  /** Called with each variant that had to be loaded, with its spokes. */
  onVariant?(variant: Variant, spokes: SpokeFacts[]): void;
}

/** For commands that only read. They use the renders in the bucket, for a few seconds at most. */
export function readingOnly(now: () => number): RenderBudget {
  const untilMs = now() + 3 * SECOND_MS;
  return { mayRender: false, hasTimeLeft: () => now() < untilMs };
}

export interface SpokeHashes {
  /** Undefined for a spoke that has not been rendered. */
  of(spoke: SpokeFacts): string | undefined;
  /** The names of the spokes that are left for later. */
  waiting: string[];
  /** The `render` function could not run for this spoke. Its hash is a stand-in that no manifests have. */
  hasFailed(spoke: SpokeFacts): boolean;
}

/** With two planners and the caller, this fits an account whose Lambda concurrency is 10. */
const PARALLEL_RENDERS = 6;

/**
 * The hash of each spoke's manifests. For a recipe, or large objects that vary, they are kept together in one object of
 * the bucket, so that each is worked out once. That object is only a cache: if two writers overwrite each other, the lost hashes are worked out again.
 */
export async function loadSpokeHashes(
  { store, renders }: Backend,
  renderable: Renderable,
  spokes: SpokeFacts[],
  { mayRender, hasTimeLeft, onError, onVariant }: RenderBudget,
): Promise<SpokeHashes> {
  const { bundle, number, content, followed } = renderable;
  const { recipe, hash, secrecyChanges } = content;
  // The planner asks for them one by one, and stops at the first that has changed.
  if (!recipe && (onVariant || !isCostlyToHash(content))) {
    const renderer = rendererFor(content, followed);
    return { of: (spoke) => renderedHash(renderer, spoke), waiting: [], hasFailed: () => false };
  }
  const values = withFollowedValues(content.definitions, followed ?? {});
  const files = filesAmong(followed ?? {});
  const key = blobKey(bundle, "hashes", number, hashJson([hash, secrecyChanges, values, ...(files ? [files] : [])]));
  const stored = spokes.length > 0 && !onVariant ? await store.get(key, SPOKE_HASHES_FORMAT) : undefined;
  const entries = new Map(stored?.map((entry) => [entry[0], entry]));
  const hashOf = (spoke: SpokeFacts): string | undefined => {
    const [, facts, found] = entries.get(spoke.name) ?? [];
    return facts === spokeHash(spoke) ? found : undefined;
  };
  const standIn = hashJson({ couldNotRender: key });
  const hasFailed = (spoke: SpokeFacts): boolean => hashOf(spoke) === standIn;
  const missing = spokes.filter((spoke) => hashOf(spoke) === undefined || hasFailed(spoke));
  const groups = Map.groupBy(missing, (spoke) => (recipe ? renders.variantId(renderable, recipe, spoke) : spoke.name));
  const waiting: string[] = [];
  let hasNews = false;
  const record = (spoke: SpokeFacts, found: string): void => {
    entries.set(spoke.name, [spoke.name, spokeHash(spoke), found]);
    hasNews = true;
  };

  async function addGroup(group: SpokeFacts[], index: number): Promise<void> {
    // The first group is always rendered, so that every call makes progress.
    if (index > 0 && !hasTimeLeft()) throw new NotRendered();
    // After a failure it is a worker that tries again, with the delivery's back-off. Its result is in the bucket.
    const mayRun = mayRender && !group.every(hasFailed);
    const variant = recipe && (await renders.variant(renderable, recipe, group[0] as SpokeFacts, mayRun));
    const renderer = variant?.renderer ?? rendererFor(content, followed);
    for (const spoke of group) record(spoke, renderedHash(renderer, spoke));
    if (variant) onVariant?.(variant, group);
  }
  const addOrLeave = (group: SpokeFacts[], index: number): Promise<void> =>
    addGroup(group, index).catch((error: unknown) => {
      if (error instanceof NotRendered) {
        waiting.push(...group.filter((spoke) => !hasFailed(spoke)).map(({ name }) => name));
      } else if (onError) {
        onError(error);
        for (const spoke of group) record(spoke, standIn);
      } else throw error;
    });
  // Those that have failed come last, so that they do not delay the others.
  const ordered = [...groups.values()].sort((a, b) => Number(a.every(hasFailed)) - Number(b.every(hasFailed)));
  await pMap(ordered, addOrLeave, { concurrency: PARALLEL_RENDERS });
  if (mayRender && hasNews) await store.put(key, SPOKE_HASHES_FORMAT, [...entries.values()]);
  return { of: hashOf, waiting, hasFailed };
}
