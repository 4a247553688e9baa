import type { BundleSpec } from "../api/bundle.ts";
import { type Policy, policy } from "../api/bundle-policy.ts";
import { GROUP, PLAIN_CHUNK_LABEL } from "../api/names.ts";
import { asRemote, remoteFields } from "../api/sources.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import { ManifestError } from "../manifest/error.ts";
import type { SourceFile } from "../manifest/parse.ts";
import { joinParts, pushedName } from "../manifest/tree/pushed.ts";
import type { Tree } from "../manifest/tree/tree.ts";
import { cleanPath, hasPlaceholder, kindIn } from "../manifest/tree/used-files.ts";
import type { Stall } from "../model/bundle-state.ts";
import type { StallReason } from "../model/reasons.ts";
import { buildRevision, type GivenSource } from "../render/build-recipe.ts";
import type { Content } from "../render/content.ts";
import { canonicalCondition, type ValuesSource } from "../render/layers.ts";
import type { FollowedValues } from "../render/values.ts";
import { readFollowedValues } from "./followed-values.ts";
import {
  dataEntries,
  type HubInputs,
  inputName,
  sourceReferences,
  textValues,
  type ValidInputs,
} from "./hub-inputs.ts";

/** A Bundle's content and policy, or the reason why they cannot be built. */
export type Sources = { stall: Stall } | { content: Content; policy: Policy; warnings: string[] };

/** The files of each source that is fetched, in the order of `spec.sources`. */
export type Fetched = { stall: Stall } | Tree[];

export interface Elsewhere {
  /** Followed values from the bucket. */
  lastGood?: FollowedValues;
  fetched?: Fetched;
  /** The files that `push` is about to store. */
  localFiles?: SourceFile[];
}

const stall = (reason: StallReason, message: string): Sources => ({ stall: { reason, message } });

/** Parses and prepares a Bundle's sources. This is the slow part of planning, and it touches neither table nor bucket. */
export function readSources(inputs: HubInputs, { lastGood, fetched = [], localFiles = [] }: Elsewhere = {}): Sources {
  if ("stall" in inputs) return inputs;
  const { name, spec, objects } = inputs;
  const followed = readFollowedValues(inputs, lastGood);
  const required = [
    ...sourceReferences(spec),
    ...spec.valuesFrom.filter((source) => !source.follow || !followed[inputName(source)]),
  ];
  const missing = required.map(inputName).find((input) => objects.has(input) && !objects.get(input));
  if (missing) return stall("SourceMissing", `${missing} does not exist. Create it, or take it out of the Bundle.`);
  if ("stall" in fetched) return fetched;
  const valuesFrom = spec.valuesFrom.map((source): ValuesSource => {
    const input = inputName(source);
    const isSecret = Boolean(source.secret);
    if (!source.follow) return { isSecret, values: textValues(objects.get(input) as LiveObject, isSecret) };
    const keys = Object.keys(followed[input] ?? {});
    return { isSecret, follows: input, values: Object.fromEntries(keys.map((key) => [key, null])) };
  });
  try {
    const sources = withPushedTrees([...givenSources(inputs, fetched), { files: localFiles }]);
    const { content, warnings } = buildRevision(name.name, spec, sources, valuesFrom);
    if (content.objects.length > 0 || content.recipe || spec.allowEmpty)
      return { content, warnings, policy: policy.parse(spec) };
    return stall("EmptySources", "the sources contain no object. If that is meant, set spec.allowEmpty.");
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    return stall("InvalidManifest", error.message);
  }
}

function givenSources({ spec, objects }: ValidInputs, fetched: Tree[]): GivenSource[] {
  const trees = fetched.values();
  const read = (source: BundleSpec["sources"][number], index: number): GivenSource => {
    const remote = asRemote(source);
    if (remote) return fromTree(trees.next().value, remoteFields(remote).path ?? "");
    if (source.inline === undefined)
      return { files: sourceFiles(objects.get(inputName(source)) as LiveObject, Boolean(source.secret)) };
    return { files: [{ name: `spec.sources[${index}].inline`, bytes: Buffer.from(source.inline), isSecret: false }] };
  };
  return spec.sources.map((source, index) => ({
    ...read(source, index),
    ...canonicalCondition(source.spokeSelector ?? {}),
  }));
}

/** A folder of manifests at a fixed path is like any other files. */
function fromTree(tree: Tree | undefined, path: string): GivenSource {
  if (!tree) throw new Error("a source has not been fetched");
  if (hasPlaceholder(path) || kindIn(tree, cleanPath(path)) !== "Plain") return { tree, path };
  return { files: [...tree].map(([name, bytes]) => ({ name, bytes, isSecret: false })) };
}

function sourceFiles(object: LiveObject, isSecret: boolean): SourceFile[] {
  // The keys of a pushed chunk are the user's own file names. The chunk's name would mean nothing to them.
  const isChunk = Object.keys(object.metadata.labels ?? {}).some((label) => label.startsWith(`${GROUP}/`));
  return dataEntries(object, isSecret).map(([key, bytes]) => ({
    name: isChunk ? key : `${object.metadata.name}/${key}`,
    bytes,
    isSecret: isSecret && object.metadata.labels?.[PLAIN_CHUNK_LABEL] !== "true",
  }));
}

/** A pushed chart or overlay is cut into parts, which `push` lists in order. They become one source again. */
function withPushedTrees(sources: GivenSource[]): GivenSource[] {
  const isPart = ({ name }: SourceFile): boolean => pushedName(name) !== undefined;
  const parts = sources.flatMap((source) => ("files" in source ? source.files.filter(isPart) : []));
  const trees = [...Map.groupBy(parts, ({ name }) => pushedName(name) ?? "")].map(([name, files]) =>
    joinParts(
      files.map(({ bytes }) => bytes),
      name,
    ),
  );
  const others = sources.map((source) =>
    "files" in source ? { ...source, files: source.files.filter((file) => !isPart(file)) } : source,
  );
  return [...others.filter((source) => "tree" in source || source.files.length > 0), ...trees];
}
