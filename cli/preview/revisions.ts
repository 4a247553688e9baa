import { type Backend, loadRenderable } from "../../shared/content/backend.ts";
import { previewRenderer } from "../../shared/content/previewing.ts";
import type { BundleState } from "../../shared/model/bundle-state.ts";
import type { RevisionRef } from "../../shared/model/revision.ts";
import type { SpokeFacts } from "../../shared/render/renderer.ts";
import { findBundle, requireRevision } from "../../shared/report/answers.ts";
import { isDenied } from "../fleet/denial.ts";
import type { Fleet } from "../fleet/deployment.ts";
import { asIfHeld, type Side } from "./effects.ts";
import { type Comparison, compareFleet } from "./fleet.ts";

/** Without `from`, everything in `to` is new. */
export async function previewMove(
  { store, renders }: Backend,
  bundle: BundleState,
  spokes: SpokeFacts[],
  { from, to }: { from?: RevisionRef; to: RevisionRef },
): Promise<Comparison> {
  const { name, policy } = bundle;
  if (!policy) throw new Error(`${name} has no revision yet. \`hashgate why ${name}\` says why.`);
  const side = async (revision: RevisionRef): Promise<Side> => ({
    policy,
    render: previewRenderer(renders, await loadRenderable(store, revision, bundle.followed?.key)),
  });
  const before = from && asIfHeld(await side(from), from.number);
  return compareFleet(name, spokes, { before, after: await side(to) });
}

/** What going from one revision to another changes on the spokes that the Bundle selects today. It needs no hub. */
export async function compareRevisions(
  fleet: Fleet,
  name: string,
  from: number,
  to: number | undefined,
): Promise<Comparison> {
  const { store, namespace } = fleet;
  const bundle = await findBundle(fleet, name).catch((error: unknown) => {
    if (!isDenied(error)) throw error;
  });
  if (!bundle) return (await import("./as-viewer.ts")).compareAsViewer(fleet, name, from, to);
  const move = { from: requireRevision(bundle, from), to: requireRevision(bundle, to ?? bundle.lastRevision) };
  return previewMove(fleet, bundle, await store.spokes(namespace), move);
}
