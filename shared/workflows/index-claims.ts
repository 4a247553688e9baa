import pMap from "p-map";
import { errorMessage } from "../api/error-message.ts";
import type { HubName } from "../api/names.ts";
import { loadRenderable } from "../content/backend.ts";
import { NotRendered } from "../content/renders.ts";
import { type ObjectRef, objectId } from "../manifest/identity.ts";
import { isUnreadable } from "../model/bundle-state.ts";
import type { Outline } from "../model/outline.ts";
import type { RevisionRef } from "../model/revision.ts";
import type { SpokeState } from "../model/spoke.ts";
import { isSelected } from "../rollout/releases/waves.ts";
import { olderClaimedRevision } from "../rollout/spokes/claims.ts";
import { unlessMissing } from "../store/blobs.ts";
import type { Ports } from "./ports.ts";
import { renderBudget } from "./render-budget.ts";

// Adds what charts and other varying Bundles want to the claim index, so that a prune need not ask each of them.
// A change to a Bundle marks that Bundle as unindexed, and a change to a Spoke ends its `hasIndexedClaims`. Each of
// the two is then indexed against all of the other kind, which are read after it. So none is missed if both change at once.

/** The Spokes that are indexed together. A sweep that runs out of time keeps the groups that it has finished. */
const SPOKES_AT_ONCE = 100;

/** `NotYet` if a render is still to be made. `Never` if one fails or is a spoke's own, or the objects are too many. */
type Outcome = "Indexed" | "NotYet" | "Never";

/** Until a cluster has been read, no chart can be rendered for it. Such a Spoke is never marked as indexed. */
const isIndexable = ({ capabilities }: SpokeState): boolean => capabilities !== undefined;

/** Undefined if it cannot be told in advance. @throws NotRendered */
async function sharedRefs(
  { store, renders }: Ports,
  bundle: Outline,
  revision: RevisionRef,
  spoke: SpokeState,
): Promise<ObjectRef[] | undefined> {
  const renderable = await loadRenderable(store, revision, bundle.followed?.key);
  const { recipe } = renderable.content;
  if (!recipe) return (await renders.sharedRenderer(renderable, spoke)).refsFor(spoke);
  const variant = await renders.variant(renderable, recipe, spoke, false);
  return variant.ownCharts(spoke).length > 0 ? undefined : variant.renderer.refsFor(spoke);
}

async function addClaims(ports: Ports, bundle: Outline, spokes: SpokeState[]): Promise<Outcome> {
  const wanted = new Map<string, ObjectRef>();
  for (const spoke of spokes.filter(({ labels }) => isSelected(bundle, labels))) {
    const revisions = [bundle.history[0], olderClaimedRevision(bundle, spoke)];
    for (const revision of revisions.filter((each) => each !== undefined)) {
      try {
        const refs = await unlessMissing(sharedRefs(ports, bundle, revision, spoke));
        if (!refs) return "Never";
        for (const ref of refs) wanted.set(objectId(ref), ref);
      } catch (error) {
        if (error instanceof NotRendered) return "NotYet";
        throw error;
      }
    }
  }
  return (await ports.store.claimIndex.add(bundle, [...wanted.values()])) ? "Indexed" : "Never";
}

async function indexBundle(ports: Ports, name: HubName): Promise<void> {
  const { store } = ports;
  const mark = store.claimIndex.mark(name);
  const marked = await mark.read();
  if (!marked || marked.isFinal) return;
  const [bundle] = await store.bundlesNamed(name.namespace, [name.name]);
  if (!bundle || isUnreadable(bundle) || bundle.version < marked.version) return;
  const outcome = await addClaims(ports, bundle, (await store.spokes(name.namespace)).filter(isIndexable));
  if (outcome === "NotYet") return;
  await mark.updateIfUnchanged(outcome === "Indexed" ? null : { ...marked, isFinal: true });
}

/** For a Bundle that has just been planned. If this fails, prunes ask the Bundle until the sweep has indexed it. */
export async function indexClaimsOf(ports: Ports, name: HubName): Promise<void> {
  await indexBundle(ports, name).catch((error: unknown) =>
    ports.log("warn", "indexing a Bundle's objects is left to the sweep", { ...name, error: errorMessage(error) }),
  );
}

async function indexSpokes(ports: Ports, namespace: string, names: string[]): Promise<void> {
  const { store } = ports;
  const rows = await store.neighbouringSpokes(namespace, names);
  const indexable = rows.flatMap((row) => (row.last && isIndexable(row.last) ? [{ row, spoke: row.last }] : []));
  const spokes = indexable.map(({ spoke }) => spoke);
  const bundles = await store.bundlesNamed(namespace, await store.claimIndex.varying(namespace));
  for (const bundle of bundles) {
    const outcome = isUnreadable(bundle) ? "NotYet" : await addClaims(ports, bundle, spokes);
    if (outcome !== "Indexed")
      await store.claimIndex.markUnindexed(bundle, { version: bundle.version, isFinal: outcome === "Never" });
  }
  await pMap(indexable, ({ row, spoke }) => row.updateIfUnchanged({ ...spoke, hasIndexedClaims: true }), {
    concurrency: 16,
  });
}

/** For the sweep: the Spokes that have changed, and the Bundles that no planner has indexed. */
export async function indexClaims(ports: Ports, namespace: string, spokes: SpokeState[]): Promise<void> {
  const { claimIndex } = ports.store;
  const { hasTimeLeft } = renderBudget(ports);
  if ((await claimIndex.varying(namespace)).length === 0) return;
  for (const [name, { isFinal }] of await claimIndex.unindexed(namespace)) {
    if (!isFinal && hasTimeLeft()) await indexBundle(ports, { namespace, name });
  }
  const names = spokes.filter((spoke) => isIndexable(spoke) && !spoke.hasIndexedClaims).map(({ name }) => name);
  for (let start = 0; start < names.length && hasTimeLeft(); start += SPOKES_AT_ONCE)
    await indexSpokes(ports, namespace, names.slice(start, start + SPOKES_AT_ONCE));
}
