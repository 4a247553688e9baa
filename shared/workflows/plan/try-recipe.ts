import type { Variant } from "../../content/assemble.ts";
import { lacksCapabilities, type Renderable } from "../../content/renders.ts";
import { loadSpokeHashes, type RenderBudget, type SpokeHashes } from "../../content/spoke-hashes.ts";
import { ManifestError } from "../../manifest/error.ts";
import { MIB } from "../../manifest/limits.ts";
import type { Stall } from "../../model/bundle-state.ts";
import type { SpokeState } from "../../model/spoke.ts";
import type { SpokeFacts } from "../../render/values.ts";
import type { Ports } from "../ports.ts";

/** A spoke with a render of its own also holds a call to the `render` function. This keeps a worker to five at a time. */
const OWN_RENDER_BYTES = 6 * MIB;

export type Trial = { stall: Stall } | { hashes: SpokeHashes; warnings: string[]; memoryBytes: number };

/**
 * Renders a recipe for as many spokes as time allows. It stalls the Bundle if it fails for all of those spokes. One
 * that fails for some is left to fail on them alone.
 */
export async function tryRecipe(
  ports: Ports,
  renderable: Renderable,
  spokes: SpokeState[],
  budget: RenderBudget,
): Promise<Trial> {
  const errors: ManifestError[] = [];
  const working: Omit<Variant, "renderer">[] = [];
  function onVariant({ renderer, ...variant }: Variant, group: SpokeFacts[]): void {
    const works = (spoke: SpokeFacts): boolean => {
      try {
        return Boolean(renderer.hashFor(spoke));
      } catch (error) {
        if (!(error instanceof ManifestError)) throw error;
        if (!lacksCapabilities(renderable, spoke)) errors.push(error);
        return false;
      }
    };
    const hasOwnCharts = group.some((spoke) => variant.ownCharts(spoke).length > 0);
    if (group.some(works))
      working.push({ ...variant, memoryBytes: variant.memoryBytes + (hasOwnCharts ? OWN_RENDER_BYTES : 0) });
  }
  const failuresToRun: unknown[] = [];
  const onError = (error: unknown): void => void failuresToRun.push(error);
  const hashes = await loadSpokeHashes(ports, renderable, spokes, { ...budget, onVariant, onError });
  // The render function failed, and not the chart, so planning is retried.
  if (working.length === 0 && failuresToRun.length > 0) throw failuresToRun[0];
  // Sorted, so that planning the same inputs again gives the same message.
  errors.sort((a, b) => (a.message < b.message ? -1 : 1));
  const [error] = errors;
  if (error && working.length === 0 && hashes.waiting.length === 0)
    return { stall: { reason: "RenderFailed", message: error.message } };
  const inAll = (working[0]?.layerWarnings ?? []).filter((warning) =>
    working.every(({ layerWarnings }) => layerWarnings.includes(warning)),
  );
  return {
    hashes,
    warnings: [...new Set(working.flatMap(({ warnings }) => warnings).sort()), ...inAll],
    memoryBytes: working.reduce((most, { memoryBytes }) => Math.max(most, memoryBytes), 0),
  };
}
