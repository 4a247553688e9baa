import type { Helm } from "../api/sources.ts";
import type { SourceObject } from "../manifest/parse.ts";
import type { ForeignAnnotations } from "../manifest/roles.ts";
import type { ImageRule } from "./images.ts";
import type { Patch } from "./patches.ts";
import type { Conditional } from "./values.ts";

/** A chart, an overlay or a folder of manifests, unrendered. Which of them it is may depend on the spoke. */
export interface TreeSource {
  /** A packed tree, in base64. */
  archive: string;
  digest: string;
  /** It may contain placeholders. */
  path: string;
}

/** How to render the objects of one spoke. Spokes with the same inputs share one variant, which is ordinary content. */
export interface Recipe {
  sources: Conditional<TreeSource | { objects: SourceObject[] }>[];
  /** `spec.helm` and then that of each override. The first has the release's name. */
  helm: Conditional<Helm>[];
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
