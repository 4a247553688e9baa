import { policy } from "../../shared/api/bundle-policy.ts";
import { type Backend, loadRenderable } from "../../shared/content/backend.ts";
import { previewRenderer } from "../../shared/content/previewing.ts";
import { previewFiles } from "../../shared/content/remote-files.ts";
import type { Renderable } from "../../shared/content/renders.ts";
import type { BundleState } from "../../shared/model/bundle-state.ts";
import type { SpokeState } from "../../shared/model/spoke.ts";
import type { Content } from "../../shared/render/content.ts";
import { withSecrecyChanges } from "../../shared/render/secrecy.ts";
import type { FollowedValues } from "../../shared/render/values.ts";
import { heldReader } from "../../shared/report/held.ts";
import { activeRollback } from "../../shared/rollout/releases/rollback.ts";
import { readFollowedValues, withFollowedFiles } from "../../shared/sources/followed-values.ts";
import type { HubInputs, ValidInputs } from "../../shared/sources/hub-inputs.ts";
import { type Elsewhere, readSources } from "../../shared/sources/read-sources.ts";
import type { Baseline } from "./effects.ts";
import { type Comparison, compareFleet } from "./fleet.ts";

// Compares what a Bundle would be with what its spokes have.

/** The planner would stall the Bundle. */
export class WouldStall extends Error {}

export interface ProposedContent {
  content: Content;
  warnings: string[];
  followed: FollowedValues;
}

/** What the planner would build of these inputs, by the same code. @throws WouldStall */
export async function buildContent(inputs: HubInputs, elsewhere: Elsewhere): Promise<ProposedContent> {
  const sources = await readSources(inputs, elsewhere);
  if ("stall" in sources) throw new WouldStall(sources.stall.message);
  return {
    ...sources,
    followed: withFollowedFiles(readFollowedValues(inputs, elsewhere.lastGood), sources.looseFiles),
  };
}

/** The Bundle's newest revision, and what its spokes have. Undefined if it has no revision. */
export async function loadBaseline(
  backend: Backend,
  bundle: BundleState | undefined,
  spokes: SpokeState[],
): Promise<(Baseline & { renderable: Renderable }) | undefined> {
  const newest = bundle?.lifecycle === "Live" ? bundle.history[0] : undefined;
  if (!newest || !bundle?.policy) return undefined;
  const renderable = await loadRenderable(backend.store, newest, bundle.followed?.key);
  return {
    renderable,
    policy: bundle.policy,
    render: previewRenderer(backend.renders, renderable),
    revision: renderable.number,
    readHeld: await heldReader(backend, bundle, spokes),
  };
}

export interface ProposedSpec {
  inputs: ValidInputs;
  /** The Bundle's row, if it has one. */
  bundle: BundleState | undefined;
  isOnHub: boolean;
}

/** @throws WouldStall */
export async function compareSpec(
  backend: Backend,
  { inputs, bundle, isOnHub }: ProposedSpec,
  spokes: SpokeState[],
): Promise<Comparison> {
  const { store, renders, tools } = backend;
  const { name } = inputs.name;
  const lastGood = await store.followedValues(bundle?.followed?.key);
  const fetched = await previewFiles(backend, bundle, inputs, { isPolling: true });
  const { content, warnings, followed } = await buildContent(inputs, { lastGood, fetched, tools });

  const before = isOnHub ? await loadBaseline(backend, bundle, spokes) : undefined;
  const stored = before?.renderable;
  const isRolledBack = stored && bundle && activeRollback(bundle) && content.hash === bundle.hubContentHash;
  const holds = [
    ...(bundle?.pin ? [`${name} is pinned, so this would wait for \`hashgate resume\`.`] : []),
    ...(isRolledBack && !bundle?.pin
      ? ["This is the content that was rolled back. Pushing it again delivers nothing."]
      : []),
  ];
  // Using the newest revision's number reuses that revision's renders where the inputs are the same.
  const renderable =
    stored && isRolledBack && !bundle?.pin
      ? stored
      : {
          bundle: inputs.name,
          number: stored?.number ?? 0,
          content: withSecrecyChanges(stored?.content, content),
          followed,
        };
  const after = { policy: policy.parse(inputs.spec), render: previewRenderer(renders, renderable) };
  return compareFleet(name, spokes, { before, after, warnings: [...holds, ...warnings] });
}

/** Every spoke loses the Bundle. Undefined if none has had anything of it. */
export async function compareDeletion(
  backend: Backend,
  bundle: BundleState | undefined,
  spokes: SpokeState[],
): Promise<Comparison | undefined> {
  const before = await loadBaseline(backend, bundle, spokes);
  if (!bundle || !before) return undefined;
  const isNowhere = (["Exists", "DoesNotExist"] as const).map((operator) => ({ key: "any", operator }));
  const after = { ...before, policy: { ...before.policy, spokeSelector: { matchExpressions: isNowhere } } };
  const comparison = await compareFleet(bundle.name, spokes, { before, after });
  return { ...comparison, preview: { ...comparison.preview, settings: [] } };
}
