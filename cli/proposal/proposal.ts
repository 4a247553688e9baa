import { resolve } from "node:path";
import { type BundleSpec, bundleSpec } from "../../shared/api/bundle.ts";
import { describeIssues } from "../../shared/api/common.ts";
import { API_VERSION, SOURCE_REF_ANNOTATION } from "../../shared/api/names.ts";
import type { LabelSelector } from "../../shared/api/selector.ts";
import { isJsonObject, type Json, type JsonObject } from "../../shared/json/json.ts";
import { valueAt } from "../../shared/json/pointer.ts";
import { readBundleFile } from "../input/bundle-file.ts";
import { type LocalFile, readFiles } from "../input/files.ts";
import { parseSelector } from "../input/selector.ts";
import { isChartOrOverlay, type LocalTree, readTree } from "../input/trees.ts";
import { type Chunk, isChunkName, pack, packTrees } from "./pack.ts";

export interface ProposalOptions {
  filename?: string[];
  bundle?: string;
  selector?: string;
  all?: boolean;
  sourceRef?: string;
}

/** What `push` and `diff` are given, read and checked without the hub. */
export interface Proposal {
  name: string;
  files: LocalFile[];
  trees: LocalTree[];
  /** Those of the files, and then those of the trees. */
  chunks: Chunk[];
  /** There was no -f, so what earlier pushes stored stays. */
  keepsChunks: boolean;
  /** The Bundle from --bundle. */
  template?: JsonObject;
  selector?: LabelSelector;
  sourceRef?: string;
}

export async function readProposal(name: string, options: ProposalOptions): Promise<Proposal> {
  if (options.bundle === "-" && options.filename?.includes("-"))
    throw new Error("Only one of -f and --bundle can read stdin.");
  const selector = options.selector === undefined ? undefined : parseSelector(options.selector);
  const template = options.bundle === undefined ? undefined : await readBundleFile(options.bundle, name);
  const paths = [...new Set(options.filename)];
  const isTree = await Promise.all(paths.map(isChartOrOverlay));
  const trees = await Promise.all(paths.filter((_, index) => isTree[index]).map(readTree));
  if (trees.filter(({ kind }) => kind === "chart").length > 1)
    throw new Error("A Bundle has one chart at most. Push each chart as a Bundle of its own.");
  const all = await readFiles(paths.filter((_, index) => !isTree[index]));
  // The Bundle's own file is often kept in the folder that it describes.
  const files = all.filter((file) => options.bundle === undefined || resolve(file.name) !== resolve(options.bundle));
  return {
    name,
    files,
    trees,
    chunks: [...pack(name, files), ...packTrees(name, trees)],
    keepsChunks: options.filename === undefined,
    template,
    selector: options.all ? {} : selector,
    sourceRef: options.sourceRef,
  };
}

/** As in kubectl, the namespace in the --bundle file is used, and -n may not contradict it. */
export function namespaceFor({ template }: Proposal, flag: string | undefined): string | undefined {
  const own = valueAt(template, ["metadata", "namespace"]);
  if (typeof own !== "string" || !own) return flag;
  if (flag && flag !== own)
    throw new Error(`--bundle names the namespace ${own}, but -n gives ${flag}. Drop one of them.`);
  return own;
}

function mapAt(object: Json | undefined, ...path: string[]): JsonObject {
  const value = valueAt(object, path);
  return isJsonObject(value) ? value : {};
}

function listedSources(bundle: Json | undefined): Json[] {
  const sources = valueAt(bundle, ["spec", "sources"]);
  return Array.isArray(sources) ? sources : [];
}

function sourceName(source: Json): string {
  return String(valueAt(source, ["configMap", "name"]) ?? valueAt(source, ["secret", "name"]) ?? "");
}

export function sourceNames(bundle: Json | undefined): string[] {
  return listedSources(bundle).map(sourceName);
}

export interface Proposed {
  /** The Bundle to write. */
  bundle: JsonObject;
  spec: BundleSpec;
  /** The sources that push did not make. They stay, since dropping them would prune their objects. */
  otherSources: BundleSpec["sources"];
}

function metadataFor({ name, template, sourceRef }: Proposal, existing: JsonObject | undefined): JsonObject {
  const merged = (field: string): JsonObject => ({
    ...mapAt(existing, "metadata", field),
    ...mapAt(template, "metadata", field),
  });
  const { [SOURCE_REF_ANNOTATION]: _outdated, ...annotations } = merged("annotations");
  if (sourceRef) annotations[SOURCE_REF_ANNOTATION] = sourceRef;
  return { ...mapAt(existing, "metadata"), name, labels: merged("labels"), annotations };
}

export function proposed(proposal: Proposal, existing: JsonObject | undefined): Proposed {
  const { name, template, chunks } = proposal;
  const base = template ?? existing;
  const spokeSelector = proposal.selector ?? mapAt(base, "spec").spokeSelector ?? mapAt(existing, "spec").spokeSelector;
  if (!spokeSelector) {
    throw new Error(
      `Bundle ${name} is new, so say where it goes: --selector, --all, or --bundle with a spokeSelector.`,
    );
  }
  const isChunk = (source: Json): boolean => isChunkName(sourceName(source), name);
  const others = [
    ...listedSources(base).filter((source) => !isChunk(source)),
    ...(proposal.keepsChunks ? listedSources(existing).filter(isChunk) : []),
  ];
  const own = chunks.map((chunk) => ({ [chunk.kind === "Secret" ? "secret" : "configMap"]: { name: chunk.name } }));
  const spec = { ...mapAt(base, "spec"), spokeSelector: spokeSelector as Json, sources: [...others, ...own] };
  const parsed = bundleSpec.safeParse(spec);
  if (!parsed.success) throw new Error(`Bundle ${name} is not valid: ${describeIssues(parsed.error, "spec")}`);
  return {
    bundle: { apiVersion: API_VERSION, kind: "Bundle", metadata: metadataFor(proposal, existing), spec },
    spec: parsed.data,
    otherSources: parsed.data.sources.slice(0, others.length),
  };
}
