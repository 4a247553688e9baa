import { isJsonObject, type Json, type JsonObject } from "../../../shared/json/json.ts";
import { asName, selectingCluster } from "../draft.ts";
import type { Fields, Notes } from "../fields.ts";
import { type Parameters, SERVER, type Templates } from "./templates.ts";

/** What one Bundle is made from. All the clusters of a cluster generator are one target. */
export interface Target {
  parameters: Parameters;
  /** Absent unless the parameters are those of each cluster. */
  selector?: JsonObject;
  /** Parameters that replace these for some clusters. Later ones win. */
  overrides: { selector: JsonObject; parameters: Parameters }[];
}

interface Context {
  templates: Templates;
  notes: Notes;
  /** Those of the first generator of a matrix, which the second may use. */
  outer: Parameters;
}

const SECRET_TYPE = "argocd.argoproj.io/secret-type";

export const layered =
  (...layers: Parameters[]): Parameters =>
  (name) =>
    layers.map((layer) => layer(name)).findLast((value) => value !== undefined);

function parametersIn(value: Json, prefix = ""): Parameters {
  const flat = (each: Json, name: string): [string, string][] =>
    isJsonObject(each)
      ? Object.entries(each).flatMap(([key, child]) => flat(child, name ? `${name}.${key}` : key))
      : [[name, String(each ?? "")]];
  const entries = new Map(flat(value, prefix));
  return (name) => entries.get(name);
}

function ofEachCluster({ templates }: Context): Parameters {
  return (name) => {
    const [, map, key] = /^metadata\.(labels|annotations)\.(.+)$/.exec(name) ?? [];
    if (key) return templates.wordFor(`spoke.${map === "labels" ? "labels" : "values"}.${key}`);
    if (name === "server") return templates.wordFor(SERVER);
    return name === "name" || name === "nameNormalized" ? templates.wordFor("spoke.name") : undefined;
  };
}

function withValues(generator: Fields, own: Parameters, { templates, outer }: Context): Parameters {
  return layered(own, parametersIn(templates.fill(generator.map("values"), layered(outer, own)), "values"));
}

function fromClusters(generator: Fields, context: Context): Target[] {
  const { matchLabels, ...rest } = context.templates.fill(generator.map("selector"), context.outer) as JsonObject;
  // Every cluster's Secret has this label. It only keeps Argo CD's own cluster out.
  const labels = Object.entries(isJsonObject(matchLabels) ? matchLabels : {}).filter(([key]) => key !== SECRET_TYPE);
  const selector = labels.length > 0 ? { matchLabels: Object.fromEntries(labels), ...rest } : rest;
  return [{ parameters: withValues(generator, ofEachCluster(context), context), selector, overrides: [] }];
}

function fromList(generator: Fields, { templates, outer }: Context): Target[] {
  const elements = templates.fill(generator.take("elements") ?? [], outer);
  return (Array.isArray(elements) ? elements : []).map((element) => ({
    parameters: parametersIn(element),
    overrides: [],
  }));
}

/** The repository is not read, so only folders that are named outright can be listed. */
function fromGit(generator: Fields, context: Context): Target[] {
  generator.skip("repoURL", "revision", "requeueAfterSeconds");
  const prefix = generator.text("pathParamPrefix");
  const entries = generator
    .children("directories")
    .map((each) => ({ path: each.text("path") ?? "", isExcluded: each.isTrue("exclude") }));
  const paths = entries
    .filter(({ isExcluded }) => !isExcluded)
    .map(({ path }) => String(context.templates.fill(path, context.outer)));
  if (
    generator.take("files") !== undefined ||
    entries.some(({ path, isExcluded }) => isExcluded || /[*?[]/.test(path))
  ) {
    context.notes.gaps.add(
      `${generator.path} finds what is in the repository, which import does not read. A BundleSet's folders makes a Bundle of each folder. For a file for each cluster, put a placeholder in the path of a source or a values file.`,
    );
    return [];
  }
  return paths.map((path) => {
    const basename = path.split("/").at(-1) ?? "";
    const named = parametersIn(
      { path, basename, basenameNormalized: asName(basename) },
      [prefix, "path"].filter(Boolean).join("."),
    );
    const own = layered(named, parametersIn({ path }, prefix));
    return { parameters: withValues(generator, own, context), overrides: [] };
  });
}

function fromMatrix(generator: Fields, context: Context): Target[] {
  const [first, second] = generator.children("generators");
  if (!first || !second) return [];
  return targetsOf(first, context).flatMap((left) =>
    targetsOf(second, { ...context, outer: layered(context.outer, left.parameters) }).flatMap((right): Target[] => {
      if (left.selector && right.selector) {
        context.notes.gaps.add(
          `${generator.path} pairs clusters with clusters. Write a Bundle for each cluster of one side.`,
        );
        return [];
      }
      const overrides = [...left.overrides, ...right.overrides];
      return [
        {
          parameters: layered(right.parameters, left.parameters),
          selector: left.selector ?? right.selector,
          overrides,
        },
      ];
    }),
  );
}

function fromMerge(generator: Fields, context: Context): Target[] {
  const keys = generator.texts("mergeKeys");
  const [bases = [], ...layers] = generator.children("generators").map((each) => targetsOf(each, context));
  const isByCluster = keys.length === 1 && ["server", "name", "nameNormalized"].includes(keys[0] ?? "");

  function merged(base: Target, other: Target): Target {
    const { parameters, selector } = other;
    if (!base.selector && !selector) {
      const isMatch = keys.every((key) => base.parameters(key) === parameters(key));
      return isMatch ? { ...base, parameters: layered(base.parameters, parameters) } : base;
    }
    const name = isByCluster && keys[0] !== "server" ? parameters(keys[0] ?? "") : undefined;
    if (base.selector && isByCluster && selector)
      return { ...base, overrides: [...base.overrides, { selector, parameters }, ...other.overrides] };
    if (base.selector && name) {
      const others: Parameters = (each) => (each === keys[0] ? undefined : parameters(each));
      return {
        ...base,
        overrides: [...base.overrides, { selector: selectingCluster(name, context.notes), parameters: others }],
      };
    }
    context.notes.gaps.add(
      `${generator.path} merges by ${keys.join(" and ")}, which picks no Spoke. Write that layer as an override.`,
    );
    return base;
  }
  return bases.map((base) => layers.flat().reduce(merged, base));
}

const READERS = { clusters: fromClusters, list: fromList, git: fromGit, matrix: fromMatrix, merge: fromMerge };

/** Empty for a kind of generator that has no equal. It is then noted as a field that nothing has read. */
export function targetsOf(entry: Fields, context: Context): Target[] {
  return Object.entries(READERS).flatMap(([kind, read]) => (entry.has(kind) ? read(entry.child(kind), context) : []));
}
