import type { BundleSpec } from "../api/bundle.ts";
import type { Source } from "../api/bundle-content.ts";
import { ManifestError } from "../manifest/error.ts";
import { canonicalCondition } from "./layers.ts";
import type { Recipe, SourceSettings } from "./recipe.ts";
/** A source needs a name in a recipe if anything refers to it, as its own Helm settings do. */
export function nameInRecipe({ name, helm }: Source, index: number): string | undefined {
  return name ?? (helm && `sources[${index}]`);
}

/** All of a Bundle's Helm settings, from the most general to the most particular. @throws ManifestError */
export function layeredHelm(bundleName: string, spec: BundleSpec, charts: SourceSettings[]): Recipe["helm"] {
  const chartNames = new Set(charts.map(({ name }) => name));
  const named = spec.sources.flatMap(({ name }) => (name && chartNames.has(name) ? name : []));
  const hasSeveral = named.length > 0 && chartNames.size > 1;
  const ofSources = spec.sources.flatMap((source, index) =>
    source.helm ? { ...source.helm, source: nameInRecipe(source, index) } : [],
  );
  const ofOverrides = spec.overrides.flatMap(({ helm, sources = [], spokeSelector }) =>
    [helm ?? [], sources.flatMap((each) => (each.helm ? { ...each.helm, source: each.name } : []))]
      .flat()
      .map((layer): Recipe["helm"][number] => ({ ...layer, ...canonicalCondition(spokeSelector) })),
  );

  if (charts.length === 0 && [spec, ...spec.overrides].some(({ helm }) => helm))
    throw new ManifestError("the Bundle has helm settings, and none of its sources is a chart. Check the path.");
  const stray = [...ofSources, ...ofOverrides].find(({ source }) => source && !chartNames.has(source));
  if (stray)
    throw new ManifestError(`the source ${stray.source} has helm settings, and is not a chart. Check its path.`);

  const releaseNames =
    hasSeveral && !spec.helm?.releaseName ? named.map((name) => ({ source: name, releaseName: name })) : [];
  return [{ releaseName: bundleName, ...spec.helm }, ...releaseNames, ...ofSources, ...ofOverrides];
}
