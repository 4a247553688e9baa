import type { ToolObjects, ToolOutput } from "../api/tools.ts";
import { hashJson } from "../json/hash.ts";
import { ManifestError } from "../manifest/error.ts";
import { parseManifests } from "../manifest/parse.ts";
import { filesOf } from "../manifest/tree/tree.ts";
import { usedFiles } from "../manifest/tree/used-files.ts";
import type { Content } from "../render/content.ts";
import type { Recipe } from "../render/recipe.ts";
import { failingRenderer, type Renderer } from "../render/renderer.ts";
import type { SpokeValues } from "../render/spoke-values.ts";
import { withStandIns } from "../render/stand-ins.ts";
import { appliesTo, type SpokeFacts } from "../render/values.ts";
import { type BuiltVariant, buildVariant, sourceObjects, withSourceSettings } from "../render/variant.ts";
import type { RenderJob, VariantInputs } from "../render/variant-inputs.ts";

/** All that a variant is made from, but the outputs of Helm and Kustomize. */
export interface Assembly {
  content: Content;
  recipe: Recipe;
  inputs: VariantInputs;
  values: SpokeValues;
}

/** A chart that each spoke needs a render of its own of. */
export interface OwnChart {
  /** Its namespace and release name. */
  release: string;
  /** A hash of its inputs. The cluster's version and APIs count only through what they change in the shared render. */
  inputsId: string;
  job: RenderJob & Required<Pick<RenderJob, "helm">>;
  shared: ToolOutput;
}

/** What the spokes with the same inputs share. */
export interface Variant extends Pick<BuiltVariant, "warnings" | "layerWarnings" | "memoryBytes"> {
  /** Where a spoke has `ownCharts`, only its hash is final. Its objects are then stand-ins. */
  renderer: Renderer;
  /** Empty too for a spoke that cannot be rendered. */
  ownCharts(spoke: SpokeFacts): OwnChart[];
}

export type OutputOf = (job: RenderJob) => Promise<ToolOutput>;
type Part = VariantInputs["parts"][number];
type Made = [part: Part, output: ToolOutput];

export const failedVariant = (error: unknown): Variant => ({
  renderer: failingRenderer(error),
  ownCharts: () => [],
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

/** A chart that fails without its lookups may still work with them. @throws ManifestError for any other failure */
async function outputsOf({ inputs }: Assembly, outputOf: OutputOf): Promise<Made[]> {
  const made: Made[] = [];
  for (const part of inputs.parts) {
    const output: ToolOutput =
      "objects" in part
        ? { objects: part.objects, warnings: [] }
        : await (part.kind === "Plain" ? readFolder(part) : outputOf(part));
    if ("error" in output && !output.needsOwnRender) throw new ManifestError(output.error);
    made.push([part, output]);
  }
  return made;
}

function build({ content, recipe, inputs, values }: Assembly, made: Made[]): BuiltVariant {
  const objects = made.flatMap(([part, output]) => {
    if ("error" in output) return [];
    return ("objects" in part ? output.objects : sourceObjects(part, output)).map((object) =>
      withSourceSettings(object, part),
    );
  });
  const warnings = made.flatMap(([, output]) => ("error" in output ? [] : output.warnings));
  const allowEmpty = recipe.allowEmpty || made.some(([, output]) => output.needsOwnRender);
  return buildVariant(content, { ...recipe, allowEmpty }, inputs, values, { objects, warnings });
}

/** From outputs that are final, as a spoke's own are. @throws ManifestError */
export async function assembleOwn(assembly: Assembly, outputOf: OutputOf): Promise<BuiltVariant> {
  return build(assembly, await outputsOf(assembly, outputOf));
}

function standingIn(output: ToolOutput, showsRenewals: boolean): ToolOutput {
  if ("error" in output) return output;
  return {
    ...output,
    objects: output.objects.map((object) => withStandIns(object, showsRenewals ? output.runId : undefined)),
  };
}

function asOwnChart([part, shared]: Made): OwnChart[] {
  if (!("helm" in part) || !part.helm) return [];
  const { releaseName, namespace, values } = part.helm;
  const output = standingIn(shared, false);
  const manifests = "error" in output ? [] : output.objects.map(({ manifest }) => manifest);
  const inputsId = hashJson([part.digest, part.path, releaseName, namespace, values, manifests]);
  return [{ release: `${namespace}/${releaseName}`, inputsId, job: { ...part, helm: part.helm }, shared }];
}

/** A patch or a rule may match only objects of a spoke's own render, so all that could apply counts as an input. */
function layersFor({ content, recipe }: Assembly, spoke: SpokeFacts): unknown {
  const patches = recipe.patches
    .filter((patch) => appliesTo(patch, spoke))
    .map(({ field: _field, when: _when, ...patch }) => patch);
  const images = recipe.images
    .filter(({ rule }) => appliesTo(rule, spoke))
    .map(({ rule: { when: _when, ...rule } }) => rule);
  return [patches, images, content.rules];
}

function withOwnCharts(assembly: Assembly, made: Made[], plain: BuiltVariant): Variant {
  const generates = ([, output]: Made): boolean => !("error" in output) && output.objects.some(({ again }) => again);
  const needing = made.filter(([, output]) => output.needsOwnRender);
  const [always, withGenerating] = [needing, made.filter((each) => needing.includes(each) || generates(each))].map(
    (some) => some.flatMap(asOwnChart),
  ) as [OwnChart[], OwnChart[]];
  const chartsFor = (spoke: SpokeFacts): OwnChart[] =>
    always.length === 0 && plain.keepsAllGenerated(spoke) ? [] : withGenerating;

  const standIns = new Map<boolean, Renderer>();
  function standIn(showsRenewals: boolean): Renderer {
    const outputs = (): Made[] => made.map(([part, output]) => [part, standingIn(output, showsRenewals)]);
    const renderer = standIns.get(showsRenewals) ?? build(assembly, outputs()).renderer;
    standIns.set(showsRenewals, renderer);
    return renderer;
  }
  function hashFor(spoke: SpokeFacts): string {
    const ids = chartsFor(spoke).map(({ inputsId }) => inputsId);
    if (ids.length === 0) return plain.renderer.hashFor(spoke);
    return hashJson([standIn(false).hashFor(spoke), ids, layersFor(assembly, spoke)]);
  }
  const failures = needing.flatMap(([, output]) => ("error" in output ? output.error : []));
  return {
    ...plain,
    ownCharts(spoke) {
      try {
        return chartsFor(spoke);
      } catch (error) {
        if (error instanceof ManifestError) return [];
        throw error;
      }
    },
    renderer: {
      hashFor,
      refsFor: (spoke) => (failures.length > 0 ? undefined : plain.renderer.refsFor(spoke)),
      render: (spoke) =>
        chartsFor(spoke).length === 0
          ? plain.renderer.render(spoke)
          : { hash: hashFor(spoke), objects: standIn(true).render(spoke).objects },
    },
  };
}

/** From the outputs that spokes share. @throws ManifestError */
export async function assembleShared(assembly: Assembly, outputOf: OutputOf): Promise<Variant> {
  const made = await outputsOf(assembly, outputOf);
  return withOwnCharts(assembly, made, build(assembly, made));
}
