import { type Rendering, tryRender } from "../render/renderer.ts";
import type { SpokeFacts } from "../render/values.ts";
import { lacksCapabilities, type Renderable, type Renders } from "./renders.ts";

/** A fault in the manifests is returned, and not thrown. */
export type PreviewRenderer = (spoke: SpokeFacts) => Promise<Rendering & { error?: string; warnings: string[] }>;

const ASSUMED = "Helm's defaults stand in for the version and APIs of a spoke that has not been read yet.";

/** For previews, which cannot ask a spoke for its Kubernetes version. */
export function previewRenderer(renders: Renders, given: Renderable): PreviewRenderer {
  const renderable = { ...given, assumesCapabilities: true };
  const { recipe } = renderable.content;
  return async (spoke) => {
    if (!recipe) return { ...tryRender(await renders.renderer(renderable, spoke), spoke), warnings: [] };
    const { renderer, warnings } = await renders.variant(renderable, recipe, spoke);
    return {
      ...tryRender(renderer, spoke),
      warnings: lacksCapabilities(renderable, spoke) ? [ASSUMED, ...warnings] : warnings,
    };
  };
}
