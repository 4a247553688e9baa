import { isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { valueAt } from "../../json/pointer.ts";
import { withoutNameDigests } from "../../render/digests.ts";
import { keysWithin } from "../../render/secret-keys.ts";

// What a chart made from secret values, judged by runs in which decoys took their place.

export interface Made {
  manifest: JsonObject;
  origin: string;
}

const metadataField = ({ manifest }: Made, field: string): string =>
  String(valueAt(manifest, ["metadata", field]) ?? "");

/** A name that ends in a checksum of the values is another in each run, and is still the same object. */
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

  /** `runs` are those that the chart accepted. `publicTexts` hold no secret value: its files, and the decoy values. */
  constructor(real: Made[], runs: Made[][], publicTexts: Iterable<string | Buffer>) {
    this.#runs = runs.map((objects) => Map.groupBy(objects, identityOf));
    this.#realIdentities = new Set(real.map(identityOf));
    this.#publicTexts = publicTexts;
  }

  /** The object in each run. If the chart accepted no decoy, there is one run, which lacks it. */
  twinsOf(object: Made): (JsonObject | undefined)[] {
    const twinIn = (run: Map<string, Made[]>): JsonObject | undefined => {
      const candidates = run.get(identityOf(object)) ?? [];
      const namesake = candidates.find((each) => metadataField(each, "name") === metadataField(object, "name"));
      return (namesake ?? candidates[0])?.manifest;
    };
    return this.#runs.length > 0 ? this.#runs.map(twinIn) : [undefined];
  }

  /** The keys that a twin lacks. Where there is nothing to compare with, those that are not in the chart's own words. */
  secretKeys(value: Json, twin: Json | undefined): string[] {
    if (Array.isArray(value) && Array.isArray(twin) && value.length === twin.length)
      return value.flatMap((item, index) => this.secretKeys(item, twin[index]));
    if (!isJsonObject(value) || !isJsonObject(twin)) return keysWithin(value).filter((key) => !this.#isPublic(key));
    return Object.entries(value).flatMap(([key, child]) =>
      Object.hasOwn(twin, key) ? this.secretKeys(child, twin[key]) : key,
    );
  }

  /** Whether decoys give the object another name, and its own is not made of the chart's words. */
  hasSecretName(object: Made): boolean {
    const isInItsPlace = ([identity, [other]]: [string, Made[]]): boolean =>
      other?.origin === object.origin &&
      other.manifest.kind === object.manifest.kind &&
      !this.#realIdentities.has(identity);
    const renamed = this.#runs.flatMap((run) => (run.has(identityOf(object)) ? [] : [...run].filter(isInItsPlace)));
    const kept = new Set(renamed.flatMap(([identity]) => wordsOf(identity)));
    return renamed.length > 0 && wordsOf(identityOf(object)).some((word) => !kept.has(word) && !this.#isPublic(word));
  }

  #isPublic(text: string): boolean {
    this.#publicWords ??= new Set([...this.#publicTexts].flatMap((each) => [...new Set(wordsOf(String(each)))]));
    const words = wordsOf(text);
    return words.length > 0 && words.every((word) => this.#publicWords?.has(word));
  }
}
