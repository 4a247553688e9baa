import { canonicalJson, hashJson } from "../json/hash.ts";
import { getField, type JsonObject } from "../json/json.ts";
import { differingPaths, expand, type Path, toPointer, valueAt } from "../json/pointer.ts";
import type { RenderedObject } from "./object.ts";
import type { Renderer } from "./renderer.ts";
import type { SpokeFacts } from "./values.ts";

// A chart is rendered twice to find the fields that it generates. The results are compared after patches, which may
// overwrite one. A generated field that `ignoreFields` names is kept: each spoke has one value for it, for good.

/** List items are addressed by name where possible, so the pointer stays valid when a later version adds an item. */
function stablePointer(manifest: JsonObject, path: Path): string {
  return toPointer(
    path.map((step, depth) => {
      const parent = valueAt(manifest, path.slice(0, depth));
      if (!Array.isArray(parent)) return step;
      const name = getField(parent[Number(step)], "name");
      const isUnique =
        typeof name === "string" && parent.filter((item) => getField(item, "name") === name).length === 1;
      return isUnique && path[depth + 1] !== "name" ? `[name=${name}]` : step;
    }),
  );
}

function isIgnored({ manifest, ignoredPaths }: RenderedObject, path: Path): boolean {
  const ignored = ignoredPaths.flatMap((pointer) => expand(manifest, pointer));
  return ignored.some((outer) => outer.every((step, depth) => String(step) === path[depth]));
}

/** An object's generated fields. */
interface Generated {
  paths: Path[];
  /** Pointers to those that are kept. */
  kept: string[];
  areAllKept: boolean;
}

/** By the object's id. The two lists have the same objects in the same order. */
function generatedFields(first: RenderedObject[], second: RenderedObject[]): Map<string, Generated> {
  return new Map(
    first.map((object, index) => {
      const twin = second[index];
      const paths = differingPaths(object.manifest, twin?.manifest);
      const ignored = paths.filter((path) => isIgnored(object, path));
      const kept = ignored.map((path) => stablePointer(object.manifest, path)).sort();
      return [object.id, { paths, kept, areAllKept: twin?.hash === object.hash }];
    }),
  );
}

/** Adds the kept paths to the hash. Their values are not hashed, but a version that adds one must be delivered. */
const withPaths = (hash: string, paths: unknown[]): string =>
  paths.length > 0 ? hashJson([hash, paths.map(canonicalJson).sort()]) : hash;

/** Generated fields are secret, because most are passwords and keys. */
function marked(plain: RenderedObject, generated: Generated | undefined): RenderedObject {
  if (!generated?.paths.length) return plain;
  const { paths, kept } = generated;
  const object = kept.length > 0 ? { ...plain, hash: withPaths(plain.hash, kept), keptPaths: kept } : plain;
  if (object.isSecret && !object.secretPaths) return object;
  // A name is never secret.
  const places = paths.map(toPointer).filter((pointer) => pointer !== "/metadata/name");
  return places.length > 0
    ? { ...object, isSecret: true, secretPaths: [...(object.secretPaths ?? []), ...places] }
    : object;
}

/** `first` and `second` render those objects of `whole` that differed between two runs of Helm. */
export function withGeneratedFields(
  whole: Renderer,
  first: Renderer,
  second: Renderer,
): { renderer: Renderer; keepsAllGenerated(spoke: SpokeFacts): boolean } {
  const fieldsFor = (spoke: SpokeFacts): Map<string, Generated> =>
    generatedFields(first.render(spoke).objects, second.render(spoke).objects);
  const keptIn = (fields: Map<string, Generated>): unknown[] =>
    [...fields].flatMap(([id, { kept }]) => (kept.length > 0 ? [[id, kept]] : []));
  return {
    keepsAllGenerated: (spoke) =>
      fieldsFor(spoke)
        .values()
        .every(({ areAllKept }) => areAllKept),
    renderer: {
      refsFor: whole.refsFor,
      hashFor: (spoke) => withPaths(whole.hashFor(spoke), keptIn(fieldsFor(spoke))),
      render(spoke) {
        const fields = fieldsFor(spoke);
        const { hash, objects } = whole.render(spoke);
        return {
          hash: withPaths(hash, keptIn(fields)),
          objects: objects.map((object) => marked(object, fields.get(object.id))),
        };
      },
    },
  };
}
