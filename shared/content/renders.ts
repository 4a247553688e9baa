import { LRUCache } from "lru-cache";
import type { HubName } from "../api/names.ts";
import type { ReleaseFacts, ToolOutput, Tools } from "../api/tools.ts";
import { hashJson } from "../json/hash.ts";
import { ManifestError } from "../manifest/error.ts";
import { MIB } from "../manifest/limits.ts";
import { APIS_FORMAT, RENDER_FORMAT } from "../model/renders.ts";
import type { Content } from "../render/content.ts";
import type { Recipe } from "../render/recipe.ts";
import { failingRenderer, type Renderer, rendererFor } from "../render/renderer.ts";
import { type FollowedValues, type SpokeFacts, withFollowedValues } from "../render/values.ts";
import { type RenderJob, variantInputs } from "../render/variant-inputs.ts";
import type { Blobs } from "../store/blobs.ts";
import { blobKey } from "../store/keys.ts";
import { type Assembly, assembleOwn, assembleShared, failedVariant, type OutputOf, type Variant } from "./assemble.ts";
import { readOwnRenders } from "./own-renders.ts";

/** Content that is a revision or may become one, with all else that rendering it takes. */
export interface Renderable {
  bundle: HubName;
  /** The revision's number, under which its renders are kept. */
  number: number;
  content: Content;
  followed?: FollowedValues;
  /** For previews: a spoke whose cluster has not been read is rendered with Helm's defaults. */
  assumesCapabilities?: boolean;
}

/** A render is not in the bucket, and the caller did not want one made. */
export class NotRendered extends Error {}

export const UNKNOWN_CAPABILITIES = "the cluster's Kubernetes version has not been read yet";

const CACHE_BYTES = 128 * MIB;

export const lacksCapabilities = ({ content }: Renderable, spoke: SpokeFacts): boolean =>
  content.recipe?.needsCapabilities === true && !spoke.capabilities;

/** Finds each spoke's renderer. Helm and Kustomize run once for each distinct set of inputs, and the bucket keeps the result. */
export class Renders {
  readonly #blobs: Blobs;
  readonly #tools: Tools;
  readonly #variants = new LRUCache<string, Variant>({ maxSize: CACHE_BYTES });
  /** Spokes that want one variant at the same time share the work. */
  readonly #underWay = new Map<string, Promise<Variant>>();
  readonly #apis = new LRUCache<string, string[]>({
    max: 50,
    fetchMethod: (key) => this.#blobs.require(key, APIS_FORMAT),
  });

  constructor(blobs: Blobs, tools: Tools) {
    this.#blobs = blobs;
    this.#tools = tools;
  }

  /**
   * With the spoke's own renders of its charts, if a worker has made them, and otherwise with stand-ins. A fault in a chart
   * is thrown when the renderer is used. @throws if the `render` function cannot run
   */
  async renderer(renderable: Renderable, spoke: SpokeFacts): Promise<Renderer> {
    const { bundle, content, followed } = renderable;
    if (!content.recipe) return rendererFor(content, followed);
    const variant = await this.variant(renderable, content.recipe, spoke);
    const charts = variant.ownCharts(spoke);
    const outputs = charts.length > 0 ? await readOwnRenders(this.#blobs, bundle, spoke.name, charts) : undefined;
    return outputs ? this.withOwnRenders(renderable, content.recipe, spoke, outputs) : variant.renderer;
  }

  /** For comparing revisions, where what a spoke's own render generated or looked up would only be noise. */
  async sharedRenderer(renderable: Renderable, spoke: SpokeFacts): Promise<Renderer> {
    const { content, followed } = renderable;
    return content.recipe
      ? (await this.variant(renderable, content.recipe, spoke)).renderer
      : rendererFor(content, followed);
  }

  /** `outputs` are by the id of their job. The hash is that of the shared variant. */
  async withOwnRenders(
    renderable: Renderable,
    recipe: Recipe,
    spoke: SpokeFacts,
    outputs: Map<string, ToolOutput>,
  ): Promise<Renderer> {
    const { hashFor } = (await this.variant(renderable, recipe, spoke)).renderer;
    const outputOf: OutputOf = async (job) => outputs.get(job.id) ?? this.#storedOutput(renderable, recipe, job, true);
    const { render, refsFor } = await assembleOwn(assemblyFor(renderable, recipe, spoke), outputOf).then(
      ({ renderer }) => renderer,
      failingRenderer,
    );
    return { hashFor, refsFor, render: (each) => ({ hash: hashFor(each), objects: render(each).objects }) };
  }

  /** Spokes with the same id have the same variant. */
  variantId(renderable: Renderable, recipe: Recipe, spoke: SpokeFacts): string {
    try {
      return assemblyFor(renderable, recipe, spoke).inputs.id;
    } catch (error) {
      if (error instanceof ManifestError) return error.message;
      throw error;
    }
  }

  /** @throws NotRendered unless `mayRender` */
  async variant(renderable: Renderable, recipe: Recipe, spoke: SpokeFacts, mayRender = true): Promise<Variant> {
    const { bundle, number, content } = renderable;
    let assembly: Assembly;
    try {
      assembly = assemblyFor(renderable, recipe, spoke);
    } catch (error) {
      return failedVariant(error);
    }
    const { inputs, values } = assembly;
    const id = hashJson([
      bundle.namespace,
      bundle.name,
      number,
      content.hash,
      content.secrecyChanges,
      values.definitions,
      inputs.id,
    ]);
    const known = this.#variants.get(id) ?? this.#underWay.get(id);
    if (known) return known;
    const output = (job: RenderJob): Promise<ToolOutput> => this.#storedOutput(renderable, recipe, job, mayRender);
    const making = assembleShared(assembly, output).catch(failedVariant);
    if (mayRender) this.#underWay.set(id, making);
    const variant = await making.finally(() => mayRender && this.#underWay.delete(id));
    this.#variants.set(id, variant, { size: Math.min(variant.memoryBytes, CACHE_BYTES / 2) + 1024 });
    return variant;
  }

  /** From a run of Helm that no other spoke shares, and that is not kept. It gives values for kept fields. @throws ManifestError */
  async privateRenderer(renderable: Renderable, recipe: Recipe, spoke: SpokeFacts): Promise<Renderer> {
    const outputOf: OutputOf = (job) =>
      job.helm ? this.run(job, { isOnce: true }) : this.#storedOutput(renderable, recipe, job, true);
    return (await assembleOwn(assemblyFor(renderable, recipe, spoke), outputOf)).renderer;
  }

  async #storedOutput(
    { bundle, number }: Renderable,
    { earlier }: Recipe,
    job: RenderJob,
    mayRender: boolean,
  ): Promise<ToolOutput> {
    const keyIn = (revision: number): string => blobKey(bundle, "renders", revision, job.id);
    const own = await this.#blobs.get(keyIn(number), RENDER_FORMAT);
    if (own) return own;
    if (!mayRender) throw new NotRendered();
    const inherited = earlier === undefined ? undefined : await this.#blobs.get(keyIn(earlier), RENDER_FORMAT);
    const output = inherited && !("error" in inherited) ? inherited : await this.run(job, {});
    // Two runs may differ, as when a chart reads the clock. Everyone goes by the one that was stored first.
    return this.#blobs.putOnce(keyIn(number), RENDER_FORMAT, output);
  }

  /** Calls the `render` function, and keeps nothing. */
  async run(job: RenderJob, { isOnce, release }: { isOnce?: boolean; release?: ReleaseFacts }): Promise<ToolOutput> {
    const { archive, path, helm, secretFiles } = job;
    if (!helm) return this.#tools.render({ archive, path, isSecret: secretFiles && true });
    const { apisKey = job.apisKeyForLookups, hiddenApis, ...run } = helm;
    const apiVersions = withoutApis(apisKey ? await this.servedApis(apisKey) : [], hiddenApis ?? []);
    return this.#tools.render({ archive, path, helm: { ...run, apiVersions, release }, isOnce });
  }

  servedApis(apisKey: string): Promise<string[]> {
    return this.#apis.forceFetch(apisKey);
  }
}

/** An API version stays if it has kinds that are not hidden. */
function withoutApis(served: string[], hidden: string[]): string[] {
  const shown = served.filter((api) => !hidden.includes(api));
  const stillUsed = hidden.filter((api) => served.includes(api) && shown.some((other) => other.startsWith(`${api}/`)));
  return [...shown, ...stillUsed];
}

function assemblyFor(renderable: Renderable, recipe: Recipe, spoke: SpokeFacts): Assembly {
  const { bundle, content, number: revision, followed = {}, assumesCapabilities } = renderable;
  if (lacksCapabilities(renderable, spoke) && !assumesCapabilities) throw new ManifestError(UNKNOWN_CAPABILITIES);
  const brought = spoke.broughtApis?.[bundle.name];
  const hiddenApis = brought && revision <= brought.revision ? brought.apis : undefined;
  const values = {
    spoke,
    definitions: withFollowedValues(content.definitions, followed),
    followed,
    revision,
    hiddenApis,
  };
  return { content, recipe, inputs: variantInputs(content, recipe, values), values };
}
