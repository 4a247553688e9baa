import { LRUCache } from "lru-cache";
import type { HubName } from "../api/names.ts";
import type { ToolObjects, ToolOutput, Tools } from "../api/tools.ts";
import { hashJson } from "../json/hash.ts";
import { ManifestError } from "../manifest/error.ts";
import { MIB } from "../manifest/limits.ts";
import { parseManifests } from "../manifest/parse.ts";
import { filesOf } from "../manifest/tree/tree.ts";
import { usedFiles } from "../manifest/tree/used-files.ts";
import { APIS_FORMAT, RENDER_FORMAT } from "../model/renders.ts";
import type { Content } from "../render/content.ts";
import type { Recipe } from "../render/recipe.ts";
import { failingRenderer, type Renderer, rendererFor } from "../render/renderer.ts";
import type { SpokeValues } from "../render/spoke-values.ts";
import { type FollowedValues, type SpokeFacts, withFollowedValues } from "../render/values.ts";
import {
  buildVariant,
  sourceObjects,
  type Variant,
  type VariantObject,
  withSourceSettings,
} from "../render/variant.ts";
import { type RenderJob, type VariantInputs, variantInputs } from "../render/variant-inputs.ts";
import type { Blobs } from "../store/blobs.ts";
import { blobKey } from "../store/keys.ts";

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

  /** A fault in a chart is thrown when the renderer is used. @throws if the `render` function cannot run */
  async renderer(renderable: Renderable, spoke: SpokeFacts): Promise<Renderer> {
    const { content, followed } = renderable;
    return content.recipe
      ? (await this.variant(renderable, content.recipe, spoke)).renderer
      : rendererFor(content, followed);
  }

  /** Spokes with the same id have the same variant. */
  variantId(renderable: Renderable, recipe: Recipe, spoke: SpokeFacts): string {
    try {
      return readInputs(renderable, recipe, spoke).inputs.id;
    } catch (error) {
      if (error instanceof ManifestError) return error.message;
      throw error;
    }
  }

  /** @throws NotRendered unless `mayRender` */
  async variant(renderable: Renderable, recipe: Recipe, spoke: SpokeFacts, mayRender = true): Promise<Variant> {
    const { bundle, number, content } = renderable;
    let read: ReturnType<typeof readInputs>;
    try {
      read = readInputs(renderable, recipe, spoke);
    } catch (error) {
      return failedVariant(error);
    }
    const { inputs, values } = read;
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
    const making = assemble(content, recipe, inputs, values, output).catch(failedVariant);
    if (mayRender) this.#underWay.set(id, making);
    const variant = await making.finally(() => mayRender && this.#underWay.delete(id));
    this.#variants.set(id, variant, { size: Math.min(variant.memoryBytes, CACHE_BYTES / 2) + 1024 });
    return variant;
  }

  /** From a run of Helm that no other spoke shares, and that is not kept. @throws ManifestError */
  async privateRenderer(renderable: Renderable, recipe: Recipe, spoke: SpokeFacts): Promise<Renderer> {
    const { inputs, values } = readInputs(renderable, recipe, spoke);
    const output = (job: RenderJob): Promise<ToolOutput> =>
      job.helm ? this.#run(job, true) : this.#storedOutput(renderable, recipe, job, true);
    return (await assemble(renderable.content, recipe, inputs, values, output)).renderer;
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
    const output = inherited && !("error" in inherited) ? inherited : await this.#run(job, false);
    // Two runs may differ, as when a chart reads the clock. Everyone goes by the one that was stored first.
    return this.#blobs.putOnce(keyIn(number), RENDER_FORMAT, output);
  }

  async #run({ archive, path, helm, secretFiles }: RenderJob, isOnce: boolean): Promise<ToolOutput> {
    if (!helm) return this.#tools.render({ archive, path, isSecret: secretFiles && true });
    const { apisKey, ...run } = helm;
    const apiVersions = apisKey ? await this.#apis.forceFetch(apisKey) : [];
    return this.#tools.render({ archive, path, helm: { ...run, apiVersions }, isOnce });
  }
}

function readInputs(
  renderable: Renderable,
  recipe: Recipe,
  spoke: SpokeFacts,
): { inputs: VariantInputs; values: SpokeValues } {
  const { content, number: revision, followed = {}, assumesCapabilities } = renderable;
  if (lacksCapabilities(renderable, spoke) && !assumesCapabilities) throw new ManifestError(UNKNOWN_CAPABILITIES);
  const values = { spoke, definitions: withFollowedValues(content.definitions, followed), followed, revision };
  return { inputs: variantInputs(content, recipe, values), values };
}

const failedVariant = (error: unknown): Variant => ({
  renderer: failingRenderer(error),
  warnings: [],
  layerWarnings: [],
  memoryBytes: 0,
});

async function readFolder({ tree, path, secretFiles = [] }: RenderJob): Promise<ToolObjects> {
  const files = [...(await usedFiles(filesOf(tree), path))];
  return parseManifests(
    files.map(([name, bytes]) => ({ name, bytes, isSecret: secretFiles.includes(name), isInRepository: true })),
  );
}

async function assemble(
  content: Content,
  recipe: Recipe,
  inputs: VariantInputs,
  values: SpokeValues,
  outputOf: (job: RenderJob) => Promise<ToolOutput>,
): Promise<Variant> {
  const objects: VariantObject[][] = [];
  const warnings: string[] = [];
  for (const part of inputs.parts) {
    if ("objects" in part) {
      objects.push(part.objects.map((object) => withSourceSettings(object, part)));
      continue;
    }
    const output = await (part.kind === "Plain" ? readFolder(part) : outputOf(part));
    if ("error" in output) throw new ManifestError(output.error);
    objects.push(sourceObjects(part, output).map((object) => withSourceSettings(object, part)));
    warnings.push(...output.warnings);
  }
  return buildVariant(content, recipe, inputs, values, { objects: objects.flat(), warnings });
}
