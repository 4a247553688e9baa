import { LRUCache } from "lru-cache";
import { hashText } from "../json/hash.ts";
import { type JsonObject, stringifyJson } from "../json/json.ts";
import { ManifestError } from "../manifest/error.ts";
import { isTarget, type ObjectRef } from "../manifest/identity.ts";
import { MIB } from "../manifest/limits.ts";
import type { Content } from "./content.ts";
import { finish, type Identified } from "./object.ts";
import { applyPatch } from "./patches.ts";
import type { Lookup } from "./placeholders.ts";
import type { SharingHasher } from "./sharing-hasher.ts";
import { memoryFor, type Size } from "./size.ts";
import {
  fillDraft,
  filledRef,
  identityFields,
  refuseSecretIdentity,
  type Template,
  templatePlaceholders,
} from "./template.ts";
import { appliesTo, type Definition, missingValue, resolve, type SpokeFacts } from "./values.ts";

const CACHED_PATCHINGS = 64;
const LONG_KEY = 200;

/** The part of a rendered object that a spoke's hash needs. */
type Digest = Identified & { size: Size };

type Result = ReturnType<typeof finish>;

// These caches are shared by all templates and revisions in the process. Digests are small, so many more are kept.
const digests = new LRUCache<string, Digest>({ maxSize: 30_000, sizeCalculation: () => 1 });
const results = new LRUCache<string, Result>({
  maxSize: 32 * MIB,
  sizeCalculation: ({ size }) => memoryFor(size),
});
let rendererCount = 0;

/** Renders a template once for each distinct set of inputs. A hasher caches shared parts, doubling the memory used. */
export class TemplateRenderer {
  readonly #template: Template;
  readonly #content: Content;
  readonly #placeholders: string[];
  readonly #number = rendererCount++;
  readonly #hasher: SharingHasher | undefined;
  #patched: LRUCache<string, JsonObject> | undefined;

  constructor(template: Template, content: Content, hasher: SharingHasher | undefined) {
    this.#template = template;
    this.#content = content;
    this.#hasher = hasher;
    this.#placeholders = templatePlaceholders(template);
  }

  get origin(): string {
    return this.#template.origin;
  }

  render(spoke: SpokeFacts): Result {
    const key = this.#keyFor(spoke);
    const result = results.get(key) ?? this.#renderAnew(spoke);
    results.set(key, result);
    return result;
  }

  digest(spoke: SpokeFacts): Digest {
    const key = this.#keyFor(spoke);
    const cached = digests.get(key);
    if (cached) return cached;
    const { object, size } = results.get(key) ?? this.#renderAnew(spoke);
    const digest = { id: object.id, hash: object.hash, origin: object.origin, size };
    digests.set(key, digest);
    return digest;
  }

  #keyFor(spoke: SpokeFacts): string {
    const { patches, images } = this.#template;
    const key = stringifyJson([
      this.#number,
      [...patches, ...images].map((step) => appliesTo(step, spoke)),
      this.#placeholders.map((name) => resolve(name, this.#content.definitions, spoke)),
    ]);
    return key.length > LONG_KEY ? hashText(key) : key;
  }

  ref(spoke: SpokeFacts): ObjectRef | undefined {
    const { manifest, origin } = this.#template;
    for (const manifestOf of [() => this.#patchedFor(spoke), () => manifest]) {
      try {
        return filledRef(identityFields(manifestOf()), this.#lookupFor(spoke), this.#content.scope, origin);
      } catch (error) {
        if (!(error instanceof ManifestError)) throw error;
      }
    }
    return undefined;
  }

  #define(name: string, spoke: SpokeFacts): Definition {
    const definition = resolve(name, this.#content.definitions, spoke);
    if (!definition) throw missingValue(name, this.#template.origin, spoke.name);
    return definition;
  }

  #lookupFor(spoke: SpokeFacts): Lookup {
    return (name) => this.#define(name, spoke).value;
  }

  #patchedFor(spoke: SpokeFacts): JsonObject {
    const { manifest, identity, patches, origin } = this.#template;
    if (patches.length === 0) return manifest;
    const ref = filledRef(identity, this.#lookupFor(spoke), this.#content.scope, origin);
    const applicable = patches.filter((patch) => appliesTo(patch, spoke) && isTarget(patch.target, ref));
    const key = applicable.map(({ field }) => field).join();
    this.#patched ??= this.#hasher && new LRUCache({ max: CACHED_PATCHINGS });
    const cached = this.#patched?.get(key);
    if (cached) return cached;
    const result = applicable.reduce((patched, patch) => applyPatch(patched, patch, origin), manifest);
    refuseSecretIdentity(result, this.#content.definitions, origin);
    this.#patched?.set(key, result);
    return result;
  }

  #renderAnew(spoke: SpokeFacts): Result {
    const { images } = this.#template;
    const source = { ...this.#template, manifest: this.#patchedFor(spoke) };
    this.#hasher?.share(source.manifest);
    const applicable = images.filter((rule) => appliesTo(rule, spoke));
    const draft = fillDraft(source, applicable, (name) => this.#define(name, spoke));
    return finish(draft, this.#content, this.#hasher?.hash);
  }
}
