import type * as z from "zod";
import type { ContentSpec, Source, SourceOverride } from "./bundle-content.ts";
import type { LabelSelector } from "./selector.ts";
import { asRemote, type Helm, REF_FIELDS, valuesFilesOf } from "./sources.ts";
// An override may give some spokes another version, path, namespace or phase of a source. Each outcome is a variant of
// that source, and is fetched by itself.

/** A source as some spokes get it. Of the variants of one source, a spoke gets the last that selects it. */
export interface SourceVariant {
  /** Its place in `spec.sources`. */
  index: number;
  source: Source;
  /** All of them must select a spoke. */
  selectors: LabelSelector[];
}

type SourceSpec = Pick<ContentSpec, "sources" | "overrides" | "helm">;

/** The Bundle's row stores the resolved commit or digest of each. */
export const MAX_FETCHED_VARIANTS = 50;

const REMOTE_KINDS = ["git", "oci", "chart"] as const;

/** The fields that the override sets, with all that name a ref counted as one. Helm's settings are layered, not merged. */
function fieldsSetBy({ git, oci, chart, namespace, phase }: SourceOverride): Set<string> {
  const given = Object.entries({ ...git, ...oci, ...chart, namespace, phase }).filter(
    ([, value]) => value !== undefined,
  );
  return new Set(given.map(([field]) => (REF_FIELDS.includes(field) ? "ref" : field)));
}

function merged(source: Source, override: SourceOverride): Source {
  const { namespace = source.namespace, phase = source.phase } = override;
  const remote = REMOTE_KINDS.filter((kind) => source[kind] && override[kind]).map((kind) => {
    const kept = Object.entries(source[kind] ?? {}).filter(
      ([field]) => !REF_FIELDS.includes(field) || !fieldsSetBy(override).has("ref"),
    );
    return [kind, { ...Object.fromEntries(kept), ...override[kind] }];
  });
  return { ...source, ...Object.fromEntries(remote), namespace, phase };
}

/** Whether two of them ask for different values of one label. */
function areContradictory(selectors: LabelSelector[]): boolean {
  const wanted = selectors.flatMap(({ matchLabels = {}, matchExpressions = [] }) => [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, values: [value] })),
    ...matchExpressions.filter(({ operator }) => operator === "In").map(({ key, values = [] }) => ({ key, values })),
  ]);
  return wanted.some((a) => wanted.some((b) => a.key === b.key && !a.values.some((value) => b.values.includes(value))));
}

function variantsOf(source: Source, index: number, overrides: SourceSpec["overrides"]): SourceVariant[] {
  const own = { index, source, selectors: source.spokeSelector ? [source.spokeSelector] : [] };
  const variants = [{ ...own, fields: new Set<string>() }];
  for (const { spokeSelector, sources = [] } of overrides) {
    for (const override of sources.filter(({ name }) => name === source.name)) {
      const fields = fieldsSetBy(override);
      if (fields.size === 0 || variants.length > MAX_FETCHED_VARIANTS) continue;
      // A spoke may match an earlier override too. That makes a difference only if this one leaves some of its fields.
      const bases = variants.filter((earlier, at) => at === 0 || !earlier.fields.isSubsetOf(fields));
      const added = bases.map((base) => ({
        index,
        source: merged(base.source, override),
        selectors: [...base.selectors, spokeSelector],
        fields: base.fields.union(fields),
      }));
      variants.push(...added.filter(({ selectors }) => !areContradictory(selectors)));
    }
  }
  return variants;
}

export function sourceVariants({ sources, overrides }: SourceSpec): SourceVariant[] {
  return sources.flatMap((source, index) => variantsOf(source, index, overrides));
}

/** The Helm settings that bear on a source for any spoke, or without `source` on any source. */
export function helmSettingsFor({ helm, sources, overrides }: SourceSpec, source?: Source): Helm[] {
  const inOverrides = overrides.flatMap((override) => [
    override.helm,
    ...(override.sources ?? []).filter(({ name }) => !source || name === source.name).map((each) => each.helm),
  ]);
  return [helm, ...(source ? [source] : sources).map((each) => each.helm), ...inOverrides].filter(
    (each) => each !== undefined,
  );
}

type IssuePath = (string | number)[];

function* faultsInSources(spec: SourceSpec): Generator<[message: string, path: IssuePath]> {
  const { sources, overrides } = spec;
  const named = (name: string): Source | undefined => sources.find((source) => source.name === name);
  for (const [index, source] of sources.entries()) {
    const { name, valuesOnly, namespace, phase, helm } = source;
    if (name && named(name) !== source) yield [`another source is named ${name} too`, ["sources", index, "name"]];
    if (!valuesOnly) continue;
    if (!name) yield ["give it a name, by which valuesFiles can read from it", ["sources", index]];
    if ((namespace ?? phase ?? helm) !== undefined)
      yield ["it delivers nothing, so it takes no namespace, phase or helm", ["sources", index]];
  }
  for (const [at, { sources: changes = [] }] of overrides.entries()) {
    for (const [index, change] of changes.entries()) {
      const [source, path] = [named(change.name), ["overrides", at, "sources", index]];
      const kind = REMOTE_KINDS.find((each) => change[each] && !source?.[each]);
      if (!source) yield [`there is no source named ${change.name}`, path];
      else if (kind) yield [`${change.name} is not a ${kind} source`, [...path, kind]];
      const refs = Object.keys({ ...change.git, ...change.oci }).filter((field) => REF_FIELDS.includes(field));
      if (refs.length > 1) yield [`give at most one of ${refs.join(" and ")}`, path];
    }
  }
  for (const { from } of helmSettingsFor(spec).flatMap(valuesFilesOf)) {
    if (from && !named(from))
      yield [`valuesFiles reads from ${from}, and there is no source of that name`, ["sources"]];
    else if (from && named(from)?.inline !== undefined)
      yield [`valuesFiles reads from ${from}, which is inline and has no files`, ["sources"]];
  }
  const variants = sourceVariants(spec).filter(({ source }) => source.name ?? asRemote(source));
  if (variants.length > MAX_FETCHED_VARIANTS)
    yield [
      `give at most ${MAX_FETCHED_VARIANTS} sources that are fetched or named, counting each form that overrides give them`,
      ["sources"],
    ];
}

export function refineSources(spec: SourceSpec, context: z.RefinementCtx): void {
  for (const [message, path] of faultsInSources(spec)) context.addIssue({ code: "custom", message, path });
}
