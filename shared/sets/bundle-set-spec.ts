import { bundleSpec } from "../api/bundle.ts";
import { describeIssues } from "../api/common.ts";
import { type BundleSetSpec, bundleSetSpec } from "../api/sets.ts";
import type { DefinitionPlaces } from "../api/tools.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import { hasPlaceholder } from "../manifest/tree/used-files.ts";
import type { Stall } from "../model/bundle-state.ts";

/** The set's name is the value of a label. */
export const MAX_SET_NAME_LENGTH = 63;

export function parseBundleSet({ metadata, spec: written }: LiveObject): { spec: BundleSetSpec } | { stall: Stall } {
  const invalid = (message: string): { stall: Stall } => ({ stall: { reason: "InvalidSpec", message } });
  if (metadata.name.length > MAX_SET_NAME_LENGTH)
    return invalid(`its name has more than ${MAX_SET_NAME_LENGTH} characters`);
  const { data: spec, error } = bundleSetSpec.safeParse(written);
  if (error) return invalid(describeIssues(error, "spec"));
  if (hasPlaceholder(`${spec.git.path} ${spec.folders}`))
    return invalid("spec.git.path and spec.folders take no placeholder");
  if (/\*\*|[?[{]/.test(spec.folders ?? "")) return invalid("spec.folders takes only * within a name, as in apps/*");
  // Anything else that is wrong with the defaults may be put right by each Bundle's own fields.
  const unknown = bundleSpec.safeParse(spec.defaults).error?.issues.find(({ code }) => code === "unrecognized_keys");
  return unknown ? invalid(`${["spec.defaults", ...unknown.path].join(".")}: ${unknown.message}`) : { spec };
}

/** With neither `path` nor `folders`, the files are at the top of the repository. */
export function definitionPlaces({ git, folders }: BundleSetSpec): DefinitionPlaces {
  return { path: git.path ?? (folders === undefined ? "" : undefined), folders, exclude: git.exclude ?? [] };
}
