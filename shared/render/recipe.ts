import { type Helm, type ValuesFileRef, valuesFilesOf } from "../api/sources.ts";
import type { SourceObject } from "../manifest/parse.ts";
import type { ForeignAnnotations } from "../manifest/roles.ts";
import type { ImageRule } from "./images.ts";
import type { Patch } from "./patches.ts";
import { appliesTo, type Conditional, type SpokeFacts } from "./values.ts";
import type { ValuesFiles } from "./values-files.ts";
export interface SourceSettings {
  /** The source's own name or, for one with Helm settings and no name, its place in `spec.sources`. */
  name?: string;
  /** It may contain placeholders. */
  namespace?: string;
  phase?: number;
}

/** A chart, an overlay or a folder of manifests, unrendered. Which of them it is may depend on the spoke. */
export interface TreeSource extends SourceSettings {
  /** A packed tree, in base64. */
  archive: string;
  digest: string;
  /** It may contain placeholders. */
  path: string;
  /** The files in the tree that were decrypted. */
  secretFiles?: string[];
  /** A chart's values files that were decrypted. They are not in the tree, where a template could read them unnoticed. */
  secretValues?: ValuesFiles;
}

export interface ObjectsSource extends SourceSettings {
  objects: SourceObject[];
}

/** The values files that charts read from a named source, apart from those that are followed. */
export interface ValuesFilesSource {
  name: string;
  /** What their paths are relative to. It may contain placeholders. */
  path: string;
  files: ValuesFiles;
}

/** How to render the objects of one spoke. Spokes with the same inputs share one variant, which is ordinary content. */
export interface Recipe {
  /** Of those with the same name, a spoke gets the last that selects it. */
  sources: Conditional<TreeSource | ObjectsSource>[];
  /** Absent if no chart reads from another source. */
  valuesSources?: Conditional<ValuesFilesSource>[];
  /** In the order in which they are layered. The first has the release's name. One with `source` is for that source alone. */
  helm: Conditional<Helm & { source?: string }>[];
  patches: Conditional<Patch>[];
  images: { field: string; rule: Conditional<ImageRule> }[];
  createNamespace?: boolean;
  allowEmpty: boolean;
  foreignAnnotations?: ForeignAnnotations;
  /** It has a chart, or asks for the Kubernetes version. */
  needsCapabilities: boolean;
  /** The previous revision, whose renders may be reused. Not hashed. */
  earlier?: number;
}

/** The sources that the spoke gets, in their order. */
export function sourcesFor<T extends Conditional<{ name?: string }>>(sources: T[], spoke: SpokeFacts): T[] {
  const selected = sources.filter((source) => appliesTo(source, spoke));
  return selected.filter((source) => !source.name || selected.findLast(({ name }) => name === source.name) === source);
}

export function followedFiles(recipe: Recipe | undefined): ValuesFileRef[] {
  return (recipe?.helm ?? []).flatMap(valuesFilesOf).filter(({ follow }) => follow);
}
