import type { RollbackMove, RollbackPreview } from "../api/requests.ts";
import { type Backend, loadRenderer } from "../content/backend.ts";
import { readingOnly } from "../content/spoke-hashes.ts";
import { hashJson } from "../json/hash.ts";
import type { Json } from "../json/json.ts";
import { expand, valueAt } from "../json/pointer.ts";
import { isSecretKind } from "../manifest/objects.ts";
import type { BundleState } from "../model/bundle-state.ts";
import type { RevisionRef } from "../model/revision.ts";
import type { SpokeState } from "../model/spoke.ts";
import type { RenderedObject } from "../render/object.ts";
import { withPrivateValues } from "../render/private-values.ts";
import { type Rendering, type SpokeFacts, tryRender } from "../render/renderer.ts";
import { decide } from "../rollout/decide.ts";
import { findRevision } from "../rollout/releases/revisions.ts";
import { namedWavesOf, waveFlag, wavesOf } from "../rollout/releases/waves.ts";
import { isInScope, planRollback, type RollbackPlan, withPlannedRollback } from "../rollout/rollback-plan.ts";
import type { Snapshot } from "../rollout/snapshot.ts";
import type { Goal } from "../rollout/spokes/up-to-date.ts";
import { renderHashes } from "../snapshot/render-hashes.ts";
import type { BundleView } from "./view.ts";

/** Of each wave and revision. A Spoke's own values are never secret, so spokes differ little in this. */
const SPOKES_SEARCHED = 50;

/** All of an object that is secret. */
function secretValues(object: RenderedObject): Json[] {
  // Each spoke keeps what it has in a chart's random fields.
  const { manifest, isSecret, secretPaths } = withPrivateValues(object, {});
  if (isSecretKind(manifest)) return [manifest.data ?? null, manifest.stringData ?? null];
  if (!isSecret) return [];
  return (
    secretPaths?.map((pointer) => expand(manifest, pointer).map((path) => valueAt(manifest, path) ?? null)) ?? [
      manifest,
    ]
  );
}

function restoredSecrets(now: Rendering, then: Rendering): string[] {
  const current = new Map(now.objects.map((object) => [object.id, object]));
  const isRestored = (old: RenderedObject): boolean => {
    const [held, values] = [current.get(old.id), secretValues(old)];
    return values.length > 0 && held !== undefined && hashJson(secretValues(held)) !== hashJson(values);
  };
  return then.objects.filter(isRestored).map(({ id }) => id);
}

function editedHubSecrets(bundle: BundleState, from: number[], to: RevisionRef): string[] {
  const versions = (number: number): Record<string, string> => findRevision(bundle, number)?.secretVersions ?? {};
  return Object.entries(versions(to.number))
    .filter(([name, version]) => from.some((number) => versions(number)[name] !== version))
    .map(([name]) => name);
}

/** One spoke before the rollback, and what the scheduler gives it afterwards. */
interface Move {
  spoke: SpokeState;
  before?: Goal;
  after?: Goal;
}

async function findRestoredSecrets(backend: Backend, { bundle, hashes }: Snapshot, changed: Move[]): Promise<string[]> {
  // A rollback must not wait for Helm.
  if (hashes.unrendered > 0) return [];
  const render = async ({ revision }: Goal, spoke: SpokeFacts): Promise<Rendering> =>
    tryRender(await loadRenderer(backend, revision, bundle.followed?.key, spoke), spoke);
  const found: string[] = [];
  for (const [, moves] of Map.groupBy(changed, ({ before }) => before?.revision.key)) {
    for (const { spoke, before, after } of moves.slice(0, SPOKES_SEARCHED)) {
      if (before && after) found.push(...restoredSecrets(await render(before, spoke), await render(after, spoke)));
    }
  }
  return found;
}

/** Says what a rollback would do, by making it in memory and asking the scheduler. */
export async function previewRollback(
  backend: Backend,
  { snapshot, decision }: BundleView,
  plan: RollbackPlan,
): Promise<RollbackPreview> {
  const { bundle } = decision;
  const { to, scope } = plan;
  const rolledBack = withPlannedRollback(bundle, plan, { by: "preview", atMs: snapshot.nowMs });
  const then = await renderHashes(backend, { ...snapshot, bundle: rolledBack }, snapshot.nowMs, readingOnly(Date.now));
  const plans = new Map(decide(then).selected.map((each) => [each.spoke.name, each]));

  const moves: RollbackMove[] = [];
  const secretObjects = new Set<string>();
  const inScope = decision.selected.filter((each) => isInScope(scope, each));
  for (const wave of wavesOf(bundle)) {
    const members = inScope
      .filter((each) => each.wave === wave)
      .map(({ spoke, target }): Move => {
        // A rollback of the fleet is a revision, which may have to pass the wave's gates first.
        const after = plans.get(spoke.name);
        return { spoke, before: target, after: scope ? after?.target : after?.next };
      });
    if (members.length === 0) continue;
    const changed = members.filter(({ before, after }) => before?.hash !== after?.hash);
    for (const id of await findRestoredSecrets(backend, then, changed)) secretObjects.add(id);

    const from = [...new Set(members.flatMap(({ before }) => before?.revision.number ?? []))].sort((a, b) => b - a);
    const isUntouched = !scope && changed.length === 0 && namedWavesOf(bundle).length > 0;
    const canGoBackAlone = isUntouched && "to" in planRollback(decision, { wave: wave.name });
    const instead = canGoBackAlone ? `hashgate rollback ${bundle.name} ${waveFlag(wave)}` : undefined;
    moves.push({ wave: wave.name, spoke: scope?.spoke, from, to: to.number, changedSpokes: changed.length, instead });
  }
  const from = moves.flatMap((move) => (move.changedSpokes > 0 ? move.from : []));
  return {
    moves,
    secretObjects: [...secretObjects],
    hubSecrets: secretObjects.size > 0 ? editedHubSecrets(bundle, from, to) : [],
  };
}
