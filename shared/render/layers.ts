import type { BundleSpec } from "../api/bundle.ts";
import { allOf, type LabelSelector } from "../api/selector.ts";
import { canonicalJson } from "../json/hash.ts";
import type { Json } from "../json/json.ts";
import type { ImageRule } from "./images.ts";
import type { Patch } from "./patches.ts";
import type { Conditional, Definition, Definitions } from "./values.ts";

export interface ValuesSource {
  /** Null for each key of a source that is followed. */
  values: Record<string, string | null>;
  isSecret: boolean;
  follows?: string;
}

/** A Bundle's own settings and those of its overrides, as flat lists in the order in which they act. */
export interface Layers {
  definitions: Definitions;
  patches: Conditional<Patch>[];
  images: Conditional<ImageRule>[];
  /** The Bundle field that each of `images` came from. It is kept separately because the rules are hashed. */
  imageFields: Map<ImageRule, string>;
}

/** Rewrites a selector in one canonical form, so that equal selectors hash alike. One that selects every spoke is dropped. */
export function canonicalCondition(selector: LabelSelector): { when?: LabelSelector } {
  const requirements = (allOf([selector]).matchExpressions ?? [])
    .map(({ key, operator, values = [] }) => ({ key, operator, values: values.toSorted() }))
    .sort((a, b) => (canonicalJson(a) < canonicalJson(b) ? -1 : 1));
  return requirements.length === 0 ? {} : { when: { matchExpressions: requirements } };
}

/** Appends a definition. It drops earlier ones that it overrides everywhere, and is dropped itself if it changes nothing. */
function redefined(earlier: Definition[], next: Definition): Definition[] {
  if (!next.when) return [next];
  const isSame = (a: unknown, b: unknown): boolean => canonicalJson(a) === canonicalJson(b);
  const rest = earlier.filter(({ when }) => !when || !isSame(when, next.when));
  const isIdle =
    rest.some(({ when }) => !when) && rest.every(({ value, follows }) => !follows && isSame(value, next.value));
  return isIdle ? rest : [...rest, next];
}

export function buildLayers(spec: BundleSpec, valuesFrom: ValuesSource[]): Layers {
  const layers: Layers = { definitions: {}, patches: [], images: [], imageFields: new Map() };
  const define = (values: Record<string, Json>, rest: Omit<Definition, "value">): void => {
    for (const [key, value] of Object.entries(values)) {
      layers.definitions[`values.${key}`] = redefined(layers.definitions[`values.${key}`] ?? [], { ...rest, value });
    }
  };
  for (const { values, ...rest } of valuesFrom) define(values, rest);
  const parts = [{ ...spec, spokeSelector: {} }, ...spec.overrides];
  for (const [index, { spokeSelector, values = {}, patches = [], images = [] }] of parts.entries()) {
    const condition = canonicalCondition(spokeSelector);
    const field = index === 0 ? "spec" : `spec.overrides[${index - 1}]`;
    define(values, { ...condition, isSecret: false });
    layers.patches.push(...patches.map((patch, at) => ({ ...patch, ...condition, field: `${field}.patches[${at}]` })));
    for (const [at, written] of images.entries()) {
      const rule = { ...written, ...condition };
      layers.images.push(rule);
      layers.imageFields.set(rule, `${field}.images[${at}]`);
    }
  }
  return layers;
}
