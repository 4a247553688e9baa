import type { Policy } from "../../api/bundle-policy.ts";
import { type Backend, loadRenderable } from "../../content/backend.ts";
import type { Renderable } from "../../content/renders.ts";
import { loadSpokeHashes, type RenderBudget } from "../../content/spoke-hashes.ts";
import type { BundleState } from "../../model/bundle-state.ts";
import type { RevisionRef } from "../../model/revision.ts";
import type { SpokeState } from "../../model/spoke.ts";
import type { RenderedObject } from "../../render/object.ts";
import { tryRender } from "../../render/renderer.ts";
import { containsChange } from "../../rollout/planning/brings-back.ts";
import { targetRevision } from "../../rollout/releases/assignments.ts";
import { type ManualRollback, manualRollbacks } from "../../rollout/releases/manual-rollbacks.ts";
import { waveFor, wavesOf } from "../../rollout/releases/waves.ts";
import { unlessMissing } from "../../store/blobs.ts";

/** Spokes differ in values, and seldom in whether they have a change. */
const MAX_SAMPLES = 25;

/** A rollback by a person whose rejected change the new content would deliver again. */
export interface BroughtBack extends ManualRollback {
  /** The waves of the spokes that it was rolled back from. */
  waves: string[];
  /** Those waves can wait for an approval at their gates, while the others go on. */
  canWaitForApproval: boolean;
}

/** New content, and the spokes that it would go to. */
export interface Proposal {
  after: Renderable;
  policy: Policy;
  spokes: SpokeState[];
  budget: RenderBudget;
}

export async function findBroughtBack(
  backend: Backend,
  stored: BundleState,
  proposal: Proposal,
): Promise<BroughtBack[]> {
  const found: BroughtBack[] = [];
  for (const rollback of manualRollbacks(stored)) {
    const inScope = proposal.spokes.filter(({ name, labels }) => {
      const { wave, spoke } = rollback;
      return (spoke ?? name) === name && (wave === undefined || wave === waveFor(proposal, labels).name);
    });
    if (!(await unlessMissing(isBroughtBack(backend, stored, rollback, { ...proposal, spokes: inScope })))) continue;
    const canWaitForApproval =
      (rollback.wave ?? rollback.spoke) !== undefined && wavesOf(proposal).every(({ isGated }) => isGated);
    found.push({
      ...rollback,
      canWaitForApproval,
      waves: [...new Set(inScope.map(({ labels }) => waveFor(proposal, labels).name))],
    });
  }
  return found;
}

async function isBroughtBack(
  backend: Backend,
  stored: BundleState,
  rollback: ManualRollback,
  { after, spokes, budget }: Proposal,
): Promise<boolean> {
  // With no spoke to render for, only the very same content can be known.
  if (spokes.length === 0) return !rollback.wave && !rollback.spoke && after.content.hash === rollback.rejected.hash;

  const load = async (revision: RevisionRef): Promise<Renderable> => ({
    ...(await loadRenderable(backend.store, revision, undefined)),
    followed: after.followed,
  });
  const objectsOf = async (renderable: Renderable, spoke: SpokeState): Promise<RenderedObject[]> =>
    tryRender(await backend.renders.sharedRenderer(renderable, spoke), spoke).objects;

  const [restored, rejected] = [await load(rollback.restored), await load(rollback.rejected)];
  const restoredHashes = await loadSpokeHashes(backend, restored, spokes, budget);
  const rejectedHashes = await loadSpokeHashes(backend, rejected, spokes, budget);
  const afterHashes = await loadSpokeHashes(backend, after, spokes, budget);
  const affected = spokes.filter((spoke) => {
    const [good, bad] = [restoredHashes.of(spoke), rejectedHashes.of(spoke)];
    const isRendered = [restoredHashes, rejectedHashes, afterHashes].every(
      (hashes) => hashes.of(spoke) !== undefined && !hashes.hasFailed(spoke),
    );
    return isRendered && good !== bad;
  });
  const distinct = Map.groupBy(affected, (spoke) => `${restoredHashes.of(spoke)} ${rejectedHashes.of(spoke)}`);

  let isNewToSomeSpoke = false;
  for (const [spoke] of [...distinct.values()].slice(0, MAX_SAMPLES) as [SpokeState][]) {
    const hasChange = containsChange({
      restored: await objectsOf(restored, spoke),
      rejected: await objectsOf(rejected, spoke),
    });
    if (!hasChange(await objectsOf(after, spoke))) return false;
    // Someone may have promoted it, or rolled forward to it, since.
    const isScoped = rollback.wave !== undefined || rollback.spoke !== undefined;
    const current = isScoped ? targetRevision(stored, spoke) : stored.history[0];
    isNewToSomeSpoke ||= !current || !hasChange(await objectsOf(await load(current), spoke));
  }
  return isNewToSomeSpoke;
}
