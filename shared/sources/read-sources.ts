import { type Policy, policy } from "../api/bundle-policy.ts";
import type { Tools } from "../api/tools.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import { ManifestError } from "../manifest/error.ts";
import type { SourceFile } from "../manifest/parse.ts";
import type { Tree } from "../manifest/tree/tree.ts";
import type { Stall } from "../model/bundle-state.ts";
import type { StallReason } from "../model/reasons.ts";
import { buildRevision } from "../render/build-recipe.ts";
import type { Content } from "../render/content.ts";
import type { ValuesSource } from "../render/layers.ts";
import type { FollowedValues } from "../render/values.ts";
import { readFollowedValues } from "./followed-values.ts";
import { type HubInputs, inputName, sourceReferences, textValues, type ValidInputs } from "./hub-inputs.ts";
import { type LooseFiles, openSources } from "./open-sources.ts";
import type { Decrypt } from "./opening.ts";

/** A Bundle's content and policy, or the reason why they cannot be built. */
export type Sources =
  { stall: Stall } | { content: Content; policy: Policy; warnings: string[]; looseFiles: LooseFiles[] };

/** The files of each of the Bundle's downloads, in their order. */
export type Fetched = { stall: Stall } | Tree[];

export interface Elsewhere {
  /** Followed values from the bucket. */
  lastGood?: FollowedValues;
  fetched?: Fetched;
  /** The files that `push` is about to store. */
  localFiles?: SourceFile[];
  /** For KMS. Without it nothing is decrypted, and what is encrypted is left out. */
  tools?: Tools;
}

const stall = (reason: StallReason, message: string): Sources => ({ stall: { reason, message } });

/** Parses and prepares a Bundle's sources. This is the slow part of planning, and it touches neither table nor bucket. */
export async function readSources(
  inputs: HubInputs,
  { lastGood, fetched = [], localFiles = [], tools }: Elsewhere = {},
): Promise<Sources> {
  if ("stall" in inputs) return inputs;
  const { name, spec, objects } = inputs;
  const followed = readFollowedValues(inputs, lastGood);
  const required = [
    ...sourceReferences(spec),
    ...spec.valuesFrom.filter((source) => !source.follow || !followed[inputName(source)]),
  ];
  const missing = required.map(inputName).find((input) => objects.has(input) && !objects.get(input));
  if (missing) return stall("SourceMissing", `${missing} does not exist. Create it, or take it out of the Bundle.`);
  if ("stall" in fetched) return fetched;
  const valuesFrom = spec.valuesFrom.map((source): ValuesSource => {
    const input = inputName(source);
    const isSecret = Boolean(source.secret);
    if (!source.follow) return { isSecret, values: textValues(objects.get(input) as LiveObject, isSecret) };
    const keys = Object.keys(followed[input] ?? {});
    return { isSecret, follows: input, values: Object.fromEntries(keys.map((key) => [key, null])) };
  });
  try {
    const { sources, valuesSources, looseFiles } = await openSources(
      inputs,
      { fetched, localFiles },
      decrypterFor(inputs, tools),
    );
    const { content, warnings } = buildRevision(name.name, spec, sources, valuesFrom, valuesSources);
    if (content.objects.length > 0 || content.recipe || spec.allowEmpty)
      return { content, warnings, looseFiles, policy: policy.parse(spec) };
    return stall("EmptySources", "the sources contain no object. If that is meant, set spec.allowEmpty.");
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    return stall("InvalidManifest", error.message);
  }
}

/** SOPS and its ciphers are loaded only for a Bundle that has an encrypted file. */
function decrypterFor({ name, spec, objects }: ValidInputs, tools: Tools | undefined): Decrypt {
  return async (bytes, file) => {
    if (!tools) return undefined;
    const { Keyring } = await import("./sops/keyring.ts");
    const secretName = spec.decryption?.secretName;
    const secret = objects.get(`Secret/${secretName}`);
    const keys = secretName && secret ? { name: secretName, keys: textValues(secret, true) } : undefined;
    return new Keyring(keys, (key) => tools.unwrap(name.namespace, key)).decrypt(bytes, file);
  };
}
