import { canonicalJson, hashJson } from "../json/hash.ts";
import { getField, type JsonObject } from "../json/json.ts";
import { differingPaths, expand, type Path, toPointer, valueAt } from "../json/pointer.ts";
import { ManifestError } from "../manifest/error.ts";
import type { RenderedObject } from "./object.ts";
import type { Renderer } from "./renderer.ts";
import { maskedPath } from "./secret-keys.ts";
import type { SpokeFacts } from "./values.ts";

// A chart is rendered twice to find random fields. The results are compared after patches, which may overwrite one.

/** The chart generates different values on each run, and the Bundle does not ignore those fields. */
export class RandomFieldsError extends ManifestError {}

const MAX_OBJECTS_NAMED = 12;
const MAX_PATHS_NAMED = 6;

/** List items are addressed by name where possible, so the pointer stays valid when a later version adds an item. */
function stablePointer(manifest: JsonObject, path: Path, nameOf: (item: string) => string): string {
  return toPointer(
    path.map((step, depth) => {
      const parent = valueAt(manifest, path.slice(0, depth));
      if (!Array.isArray(parent)) return step;
      const name = getField(parent[Number(step)], "name");
      const isUnique =
        typeof name === "string" && parent.filter((item) => getField(item, "name") === name).length === 1;
      return isUnique && path[depth + 1] !== "name" ? nameOf(name) : step;
    }),
  );
}

function isIgnored({ manifest, ignoredPaths }: RenderedObject, path: Path): boolean {
  const ignored = ignoredPaths.flatMap((pointer) => expand(manifest, pointer));
  return ignored.some((outer) => outer.every((step, depth) => String(step) === path[depth]));
}

/** An entry of `ignoreFields` that accepts these fields, in all items of their lists. */
function acceptingLine(object: RenderedObject, paths: Path[]): string {
  const { manifest, ref } = object;
  const pointers = new Set(paths.map((path) => stablePointer(manifest, maskedPath(path, object), () => "*")));
  const listed = [...pointers].slice(0, MAX_PATHS_NAMED).map((pointer) => JSON.stringify(pointer));
  return `{target: {kind: ${ref.kind}, name: ${JSON.stringify(ref.name)}}, paths: [${listed.join(", ")}]}`;
}

/** The accepted random fields, by object. @throws RandomFieldsError if there are others */
function randomPaths(first: RenderedObject[], second: RenderedObject[]): Map<string, string[]> {
  const twins = new Map(second.map((object) => [object.id, object]));
  const accepted = new Map<string, string[]>();
  const lines: string[] = [];
  for (const object of first) {
    const twin = twins.get(object.id);
    if (!twin) {
      throw new RandomFieldsError(
        `${object.origin}: the chart gives a ${object.ref.kind} another name each time. Set the name with a value or a patch.`,
      );
    }
    const paths = differingPaths(object.manifest, twin.manifest);
    const ignored = paths.filter((path) => isIgnored(object, path));
    if (twin.hash !== object.hash)
      lines.push(
        acceptingLine(
          object,
          paths.filter((path) => !ignored.includes(path)),
        ),
      );
    if (ignored.length > 0)
      accepted.set(
        object.id,
        ignored.map((path) => stablePointer(object.manifest, path, (name) => `[name=${name}]`)).sort(),
      );
  }
  if (lines.length === 0) return accepted;
  const more = lines.length > MAX_OBJECTS_NAMED ? ` and ${lines.length - MAX_OBJECTS_NAMED} more` : "";
  throw new RandomFieldsError(
    "the chart fills some fields with something new each time. Set them by values, or let each spoke keep values of its " +
      `own by adding to spec.ignoreFields: [${lines.slice(0, MAX_OBJECTS_NAMED).join(", ")}]${more}`,
  );
}

/** Adds the random paths to the hash. Their values are not hashed, but a version that adds one must be delivered. */
const withPaths = (hash: string, paths: unknown[]): string =>
  paths.length > 0 ? hashJson([hash, paths.map(canonicalJson).sort()]) : hash;

/** Random fields are secret, because most are passwords and keys. Their values in a shared render reach no spoke. */
function marked(plain: RenderedObject, paths: string[] | undefined): RenderedObject {
  if (!paths) return plain;
  const object = { ...plain, hash: withPaths(plain.hash, paths) };
  if (object.isSecret && !object.secretPaths) return { ...object, randomPaths: paths };
  const places = paths.flatMap((pointer) => expand(object.manifest, pointer)).map(toPointer);
  return { ...object, randomPaths: paths, isSecret: true, secretPaths: [...(object.secretPaths ?? []), ...places] };
}

/** `first` and `second` render those objects of `whole` that differed between two runs of Helm. */
export function withRandomFields(whole: Renderer, first: Renderer, second: Renderer): Renderer {
  const check = (spoke: SpokeFacts): Map<string, string[]> =>
    randomPaths(first.render(spoke).objects, second.render(spoke).objects);
  return {
    refsFor: whole.refsFor,
    hashFor: (spoke) => withPaths(whole.hashFor(spoke), [...check(spoke)]),
    render(spoke) {
      const paths = check(spoke);
      const { hash, objects } = whole.render(spoke);
      return {
        hash: withPaths(hash, [...paths]),
        objects: objects.map((object) => marked(object, paths.get(object.id))),
      };
    },
  };
}
