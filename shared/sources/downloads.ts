import type { BundleSpec } from "../api/bundle.ts";
import type { Source } from "../api/bundle-content.ts";
import { helmSettingsFor, type SourceVariant, sourceVariants } from "../api/source-variants.ts";
import { asRemote, type RemoteSource, remoteFields, type ValuesFileRef, valuesFilesOf } from "../api/sources.ts";
import type { Selection } from "../manifest/tree/used-files.ts";
/** What has to be fetched of one variant of a source. A source may be fetched twice: for its objects, and for values. */
export interface Download {
  variant: SourceVariant;
  remote: RemoteSource;
  selection: Selection;
}

/** The values files that a source's chart reads from its own files. */
export function ownValuesFiles(spec: BundleSpec, source: Source): ValuesFileRef[] {
  return helmSettingsFor(spec, source)
    .flatMap(valuesFilesOf)
    .filter(({ from }) => !from);
}

export const pathOf = (source: Source): string => source.git?.path ?? source.oci?.path ?? "";

/** The values files that charts read from this source by its name, with their paths from its top. */
export function valuesFilesFrom(spec: BundleSpec, source: Source): ValuesFileRef[] {
  const refs = helmSettingsFor(spec)
    .flatMap(valuesFilesOf)
    .filter(({ from }) => from !== undefined && from === source.name);
  return refs.map((ref) => ({ ...ref, path: withinFolder(pathOf(source), ref.path) }));
}

/** Joins two paths, in whose placeholders a slash is no separator. */
export function withinFolder(folder: string, path: string): string {
  return [folder.replace(/^\/+|\/+$/g, ""), path].filter(Boolean).join("/");
}

export function downloadsOf(spec: BundleSpec): Download[] {
  const paths = (refs: ValuesFileRef[]): string[] => [...new Set(refs.map(({ path }) => path))];
  return sourceVariants(spec).flatMap((variant) => {
    const { source } = variant;
    const remote = asRemote(source);
    if (!remote) return [];
    const exclude = remoteFields(remote).exclude ?? [];
    const ofObjects = { path: pathOf(source), exclude, valuesFiles: paths(ownValuesFiles(spec, source)) };
    const ofValues = { exclude: [], valuesFiles: paths(valuesFilesFrom(spec, source)) };
    const selections = [
      ...(source.valuesOnly ? [] : [ofObjects]),
      ...(ofValues.valuesFiles.length > 0 ? [ofValues] : []),
    ];
    return selections.map((selection) => ({ variant, remote, selection }));
  });
}
