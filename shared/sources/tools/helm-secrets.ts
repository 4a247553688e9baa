import { isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { valueAt } from "../../json/pointer.ts";
import { withoutNameDigests } from "../../render/digests.ts";
import { keysWithin } from "../../render/secret-keys.ts";

// Finds what a chart derived from secret values, by comparing with runs in which decoys replaced them.

export interface Made {
  manifest: JsonObject;
  origin: string;
}

const metadataField = ({ manifest }: Made, field: string): string =>
  String(valueAt(manifest, ["metadata", field]) ?? "");

/** Ignores a checksum in the name, which differs in each run although the object is the same. */
const identityOf = (object: Made): string =>
  [object.manifest.kind, metadataField(object, "namespace"), withoutNameDigests(metadataField(object, "name"))].join(
    "/",
  );

const wordsOf = (text: string): string[] => text.match(/[\p{L}\p{N}]+/gu) ?? [];

export class DecoyRuns {
  readonly #runs: Map<string, Made[]>[];
  readonly #realIdentities: Set<string>;
  readonly #publicTexts: Iterable<string | Buffer>;
  #publicWords: Set<string> | undefined;

  /** `runs` are the successful decoy runs. `publicTexts` are the chart's files and the decoy values. */
  constructor(real: Made[], runs: Made[][], publicTexts: Iterable<string | Buffer>) {
    this.#runs = runs.map((objects) => Map.groupBy(objects, identityOf));
    this.#realIdentities = new Set(real.map(identityOf));
    this.#publicTexts = publicTexts;
  }

  /** The same object in each decoy run. If no decoy run succeeded, returns `[undefined]`. */
  twinsOf(object: Made): (JsonObject | undefined)[] {
    const twinIn = (run: Map<string, Made[]>): JsonObject | undefined => {
      const candidates = run.get(identityOf(object)) ?? [];
      const namesake = candidates.find((each) => metadataField(each, "name") === metadataField(object, "name"));
      return (namesake ?? candidates[0])?.manifest;
    };
    return this.#runs.length > 0 ? this.#runs.map(twinIn) : [undefined];
  }

  /** The keys that the decoy run lacks. With nothing to compare, the keys that have a word not found in the chart. */
  secretKeys(value: Json, twin: Json | undefined): string[] {
    if (Array.isArray(value) && Array.isArray(twin) && value.length === twin.length)
      return value.flatMap((item, index) => this.secretKeys(item, twin[index]));
    if (!isJsonObject(value) || !isJsonObject(twin)) return keysWithin(value).filter((key) => !this.isPublic(key));
    return Object.entries(value).flatMap(([key, child]) =>
      Object.hasOwn(twin, key) ? this.secretKeys(child, twin[key]) : key,
    );
  }

  /** Whether decoys change the object's name, and the real name has a word that is not found in the chart. */
  hasSecretName(object: Made): boolean {
    const isInItsPlace = ([identity, [other]]: [string, Made[]]): boolean =>
      other?.origin === object.origin &&
      other.manifest.kind === object.manifest.kind &&
      !this.#realIdentities.has(identity);
    const renamed = this.#runs.flatMap((run) => (run.has(identityOf(object)) ? [] : [...run].filter(isInItsPlace)));
    const kept = new Set(renamed.flatMap(([identity]) => wordsOf(identity)));
    return renamed.length > 0 && wordsOf(identityOf(object)).some((word) => !kept.has(word) && !this.isPublic(word));
  }

  /** Whether each of its words is found in the chart. */
  isPublic(text: string): boolean {
    this.#publicWords ??= new Set([...this.#publicTexts].flatMap((each) => [...new Set(wordsOf(String(each)))]));
    const words = wordsOf(text);
    return words.length > 0 && words.every((word) => this.#publicWords?.has(word));
  }
}
