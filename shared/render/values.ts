import { type LabelSelector, type Labels, selects } from "../api/selector.ts";
import { getField, type Json } from "../json/json.ts";
import { ManifestError } from "../manifest/error.ts";
import { asStored, resolvePlain } from "../manifest/scalars.ts";

export const KUBERNETES_VERSION = "spoke.kubernetesVersion";

export interface SpokeFacts {
  name: string;
  labels: Labels;
  values: Record<string, Json>;
  /** Read from the cluster once a Bundle needs it. */
  capabilities?: Capabilities;
  /** By Bundle, the APIs that its charts brought to the cluster, and the revision that did. */
  broughtApis?: Record<string, { revision: number; apis: string[] }>;
}

export interface Capabilities {
  /** As the API server gives it, such as v1.34.3-eks-113cf36. */
  version: string;
  /** Where the list of its API versions and kinds is in the bucket. Equal lists have one key. */
  apisKey: string;
}

/** `when` selects the spokes that it applies to. Without it, it applies to every spoke. */
export type Conditional<T> = T & { when?: LabelSelector };

export type Definition = Conditional<{
  value: Json;
  isSecret: boolean;
  /** The value is in no revision. It is taken from this source, "Kind/name", when a spoke is rendered. */
  follows?: string;
}>;

/** By source, and then by key. */
export type FollowedValues = Record<string, Record<string, string>>;

/** By placeholder, such as `values.tag`. The last definition that applies to a spoke wins. */
export type Definitions = Record<string, Definition[]>;

/** Each followed value that the definitions name, as its source and its key. */
export function followedKeys(definitions: Definitions): [source: string, key: string][] {
  return Object.entries(definitions).flatMap(([placeholder, entries]) =>
    entries.flatMap(({ follows }): [string, string][] => (follows ? [[follows, keyOf(placeholder)]] : [])),
  );
}

const keyOf = (placeholder: string): string => placeholder.slice("values.".length);

/** A followed value that is not there is left undefined, and fails the spokes that need it. */
export function withFollowedValues(definitions: Definitions, followed: FollowedValues): Definitions {
  const filled = (placeholder: string, entry: Definition): Definition[] => {
    const value = entry.follows ? getField(followed[entry.follows], keyOf(placeholder)) : entry.value;
    return value === undefined ? [] : [{ ...entry, value }];
  };
  return Object.fromEntries(
    Object.entries(definitions).map(([name, entries]) => [name, entries.flatMap((entry) => filled(name, entry))]),
  );
}

export function appliesTo({ when }: { when?: LabelSelector }, spoke: SpokeFacts): boolean {
  return !when || selects(when, spoke.labels);
}

export const withoutDefault = (placeholder: string): string => placeholder.replace(/:-.*/s, "");

/** What follows `:-`, read as a YAML scalar. */
function defaultOf(placeholder: string): Json | undefined {
  const text = /:-(.*)/s.exec(placeholder)?.[1]?.trim();
  if (!text) return text;
  return /^(["'])(.*)\1$/s.exec(text)?.[2] ?? asStored(resolvePlain(text));
}

/** The definitions of a `values.` placeholder, with its default first. Undefined if there are none. */
export function definitionsOf(placeholder: string, definitions: Definitions): Definition[] | undefined {
  const value = placeholder.startsWith("values.") && !definitions[placeholder] ? defaultOf(placeholder) : undefined;
  if (value === undefined) return definitions[placeholder];
  const given = definitions[withoutDefault(placeholder)] ?? [];
  return given.some(({ when }) => !when) ? given : [{ value, isSecret: false }, ...given];
}

export const mayBeSecret = (placeholder: string, definitions: Definitions): boolean =>
  definitionsOf(placeholder, definitions)?.some(({ isSecret }) => isSecret) ?? false;

function spokeValue(placeholder: string, { name, labels, values, capabilities }: SpokeFacts): Json | undefined {
  if (placeholder === "spoke.name") return name;
  if (placeholder === KUBERNETES_VERSION) return /\d+\.\d+/.exec(capabilities?.version ?? "")?.[0];
  return getField(placeholder.startsWith("spoke.labels.") ? labels : values, placeholder.slice("spoke.labels.".length));
}

export function resolve(placeholder: string, definitions: Definitions, spoke: SpokeFacts): Definition | undefined {
  if (placeholder.startsWith("values."))
    return definitionsOf(placeholder, definitions)?.findLast((entry) => appliesTo(entry, spoke));
  const value = [
    spokeValue(placeholder, spoke),
    spokeValue(withoutDefault(placeholder), spoke),
    defaultOf(placeholder),
  ].find((each) => each !== undefined);
  return value === undefined ? undefined : { value, isSecret: false };
}

function remedyFor(placeholder: string): string {
  if (placeholder === KUBERNETES_VERSION) return "It is read from the cluster at the first delivery that needs it.";
  if (placeholder.startsWith("values.")) return "Set it in spec.values or spec.valuesFrom.";
  return placeholder.startsWith("spoke.labels.") ? "Label the Spoke." : "Set it in the Spoke's spec.values.";
}

export function missingValue(placeholder: string, origin: string, spokeName?: string): ManifestError {
  const where = spokeName === undefined ? "" : ` for spoke ${spokeName}`;
  return new ManifestError(`${origin}: \${hashgate:${placeholder}} has no value${where}. ${remedyFor(placeholder)}`);
}
