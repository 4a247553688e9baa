import { hashJson } from "../json/hash.ts";
import { ManifestError } from "../manifest/error.ts";
import type { ObjectRef } from "../manifest/identity.ts";
import { MIB } from "../manifest/limits.ts";
import type { Content } from "./content.ts";
import { hashLine, hashObjectList, type Identified, type RenderedObject, withoutCopies } from "./object.ts";
import { placeholdersIn } from "./placeholders.ts";
import { SharingHasher } from "./sharing-hasher.ts";
import { BundleSize, memoryFor, type Size, sizeOf } from "./size.ts";
import { filledRef, identityFields, isTemplate } from "./template.ts";
import { TemplateRenderer } from "./template-renderer.ts";
import { type FollowedValues, followedKeys, type SpokeFacts, withFollowedValues } from "./values.ts";

export type { RenderedObject, SpokeFacts };

export interface Rendering {
  hash: string;
  objects: RenderedObject[];
}

export interface Renderer {
  /** @throws ManifestError for that spoke alone. */
  render(spoke: SpokeFacts): Rendering;
  /** The hash that `render` gives, at a cost that depends on the templates alone. @throws ManifestError */
  hashFor(spoke: SpokeFacts): string;
  /** Never throws. Undefined if the name of some object cannot be made for this spoke. */
  refsFor(spoke: SpokeFacts): ObjectRef[] | undefined;
}

/** For a spoke whose chart or overlay does not render. */
export function failingRenderer(error: unknown): Renderer {
  if (!(error instanceof ManifestError)) throw error;
  const fail = (): never => {
    throw error;
  };
  return { render: fail, hashFor: fail, refsFor: () => undefined };
}

const NOTHING_FOLLOWED: FollowedValues = {};

const renderers = new WeakMap<Content, WeakMap<FollowedValues, Renderer>>();

/** One renderer for each content and set of followed values, so that its caches serve every caller. */
export function rendererFor(content: Content, values = NOTHING_FOLLOWED): Renderer {
  const followed = followedKeys(content.definitions).length > 0 ? values : NOTHING_FOLLOWED;
  const byValues = renderers.get(content) ?? new WeakMap<FollowedValues, Renderer>();
  const renderer =
    byValues.get(followed) ??
    createRenderer({ ...content, definitions: withFollowedValues(content.definitions, followed) });
  renderers.set(content, byValues.set(followed, renderer));
  return renderer;
}

/** The object refs, if they are the same for every spoke. A chart, a placeholder or a patch may make them differ. */
export function fixedRefs({ recipe, objects, scope }: Content): ObjectRef[] | undefined {
  const refs = objects.map((object) => {
    if (!isTemplate(object)) return object.ref;
    const identity = identityFields(object.manifest);
    const mayDiffer = object.patches.length > 0 || placeholdersIn(identity, object.origin).length > 0;
    return mayDiffer ? undefined : filledRef(identity, () => "", scope, object.origin);
  });
  return !recipe && refs.every((ref) => ref !== undefined) ? refs : undefined;
}

const COSTLY_BYTES = 64 * 1024;
const costly = new WeakMap<Content, boolean>();

/** An object that varies is hashed whole for each spoke, however little of it differs. */
export function isCostlyToHash(content: Content): boolean {
  const isCostly = costly.get(content) ?? sizeOf(content.objects.filter(isTemplate)).bytes > COSTLY_BYTES;
  costly.set(content, isCostly);
  return isCostly;
}

/** A failed rendering has a hash too, so that it is reported once and tried again only when the error would differ. */
function failedRendering(error: unknown): Rendering & { error: string } {
  if (!(error instanceof ManifestError)) throw error;
  return { hash: hashJson({ error: error.message }), objects: [], error: error.message };
}

/** Like `render`, but returns an error in the manifests instead of throwing it. */
export function tryRender(renderer: Pick<Renderer, "render">, spoke: SpokeFacts): Rendering & { error?: string } {
  try {
    return renderer.render(spoke);
  } catch (error) {
    return failedRendering(error);
  }
}

/** The hash that `tryRender` gives, at less cost. */
export function renderedHash(renderer: Renderer, spoke: SpokeFacts): string {
  try {
    return renderer.hashFor(spoke);
  } catch (error) {
    return failedRendering(error).hash;
  }
}

/** Templates share cached parts, which costs memory, until their total size reaches this. */
const SHARING_BYTES = 24 * MIB;
const PATCH_CACHE_BYTES = 16_384;

function partsOf(content: Content): (RenderedObject | TemplateRenderer)[] {
  const hasher = new SharingHasher();
  let bytes = 0;
  return content.objects.map((object) => {
    if (!isTemplate(object)) return object;
    bytes += memoryFor(sizeOf(object)) + (object.patches.length > 0 ? PATCH_CACHE_BYTES : 0);
    return new TemplateRenderer(object, content, bytes < SHARING_BYTES ? hasher : undefined);
  });
}

export function createRenderer(content: Content): Renderer {
  // A recipe has no `objects`, so rendering it directly would prune everything on the spoke.
  if (content.recipe) throw new Error("a recipe is rendered through one of its variants");
  const parts = partsOf(content);
  const templates = parts.filter((part) => part instanceof TemplateRenderer);
  const fixed = parts.filter((part): part is RenderedObject => !(part instanceof TemplateRenderer));
  const fixedById = new Map(fixed.map((object) => [object.id, object]));
  const secrecy = content.secrecyChanges ? [`secrecy ${content.secrecyChanges}\n`] : [];
  const fixedEntries = [...fixed.map(hashLine), ...secrecy].sort();
  const fixedHash = hashObjectList(fixedEntries);
  const fixedSize = sizeOf(templates.length > 0 ? fixed : []);

  function hashWith(varying: Identified[]): string {
    if (varying.length === 0) return fixedHash;
    return hashObjectList(fixedEntries.concat(withoutCopies(varying, fixedById).map(hashLine)));
  }

  function withinLimit<T extends { size: Size }>(make: (template: TemplateRenderer) => T): T[] {
    const total = new BundleSize(fixedSize);
    return templates.map((template) => {
      const made = make(template);
      total.add(made.size, template.origin);
      return made;
    });
  }

  return {
    render(spoke) {
      const varying = withinLimit((template) => template.render(spoke)).map(({ object }) => object);
      let next = 0;
      const objects = parts.map((part) =>
        part instanceof TemplateRenderer ? (varying[next++] as RenderedObject) : part,
      );
      return { hash: hashWith(varying), objects: varying.length > 0 ? withoutCopies(objects) : objects };
    },
    hashFor: (spoke) => hashWith(withinLimit((template) => template.digest(spoke))),
    refsFor(spoke) {
      const refs = parts.map((part) => (part instanceof TemplateRenderer ? part.ref(spoke) : part.ref));
      return refs.every((ref) => ref !== undefined) ? refs : undefined;
    },
  };
}
