import { type Rendering, tryRender } from "../render/renderer.ts";
import type { SpokeFacts } from "../render/values.ts";
import type { OwnChart } from "./assemble.ts";
import { lacksCapabilities, type Renderable, type Renders } from "./renders.ts";

/** A fault in the manifests is returned, and not thrown. */
export type PreviewRenderer = (spoke: SpokeFacts) => Promise<Rendering & { error?: string; warnings: string[] }>;

export type RenderView = "Own" | "Shared";

const ASSUMED = "Helm's defaults stand in for the version and APIs of a spoke that has not been read yet.";

function aboutOwnChart({ release, shared }: OwnChart): string {
  const what = `The release ${release} is rendered for each spoke as it is delivered`;
  if ("error" in shared)
    return `${what}, and its objects are not shown: without its lookups it fails with ${shared.error}`;
  return `${what}. This shows an install whose lookups find nothing. Generated values are stand-ins, and those that an upgrade makes anew show as changed.`;
}

/**
 * For previews, which cannot ask a spoke for its Kubernetes version. With `Own`, a spoke's own render of a chart is
 * shown if there is one. With `Shared` it never is, so that two revisions can be compared.
 */
export function previewRenderer(renders: Renders, given: Renderable, view: RenderView = "Shared"): PreviewRenderer {
  const renderable = { ...given, assumesCapabilities: true };
  const { recipe } = renderable.content;
  return async (spoke) => {
    if (!recipe) return { ...tryRender(await renders.renderer(renderable, spoke), spoke), warnings: [] };
    const variant = await renders.variant(renderable, recipe, spoke);
    const renderer = view === "Own" ? await renders.renderer(renderable, spoke) : variant.renderer;
    const warnings = [
      ...(lacksCapabilities(renderable, spoke) ? [ASSUMED] : []),
      ...(renderer === variant.renderer ? variant.ownCharts(spoke).map(aboutOwnChart) : []),
      ...variant.warnings,
    ];
    return { ...tryRender(renderer, spoke), warnings };
  };
}
