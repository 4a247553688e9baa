import { canonicalJson } from "../../json/hash.ts";
import { isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { type Path, toPointer, valueAt, withValue } from "../../json/pointer.ts";
import { hasStatus, type LiveObject } from "../../kubernetes/resources.ts";
import { mayBeCustom } from "../../manifest/identity.ts";
import { shownPointers } from "../fields/differences.ts";
import { locate, locateField, outermost, type Place, valueIn } from "../fields/field-sets.ts";
import { isOurs } from "../fields/managed-fields.ts";
import { leftoverFields, mergedWith } from "../fields/merge.ts";
import { allocatedPaths, createdAfresh } from "./as-new.ts";
import { dryRunPatch, type Edit, fewestThatWork, ImmutableError, rewrite } from "./rewrite.ts";

// The API server may accept an apply yet keep a field that the manifest dropped. It copies the value back from a
// deprecated alias or from the old object, or it has lost track of the field's manager.

/** The dropped fields that remain although nobody wants them, and parents that became null or vanished when emptied. */
function remaining(live: LiveObject, body: JsonObject, dropped: Place[]): Place[] {
  const allocated = new Set(allocatedPaths(live).map(toPointer));
  const others = (live.metadata.managedFields ?? []).filter((entry) => !isOurs(entry));
  const isWanted = (place: Place): boolean =>
    valueIn(body, place) !== undefined || others.some(({ fieldsV1 }) => valueAt(fieldsV1, place) !== undefined);
  // A built-in kind always returns some empty maps, and treats an empty list as absent.
  const isCustom = mayBeCustom(String(live.apiVersion));
  const unwanted = dropped.filter((place) => {
    const path = locate(live, place);
    const counts = isCustom || canonicalJson(valueIn(live, place)) !== "{}";
    return path && counts && !isWanted(place) && !allocated.has(toPointer(path));
  });
  const parents = dropped
    .map((place) => place.slice(0, -1))
    .filter((place) => isCustom || isJsonObject(valueIn(body, place)));
  const brokenParents = parents.filter((place) => {
    const value = valueIn(live, place);
    return value === null || (value === undefined && valueIn(body, place) !== undefined && locateField(live, place));
  });
  return outermost([...unwanted, ...brokenParents]);
}

/** Sibling fields with the same value, from which the API server may copy a kept value back. */
function twinsOf(live: LiveObject, body: JsonObject, place: Place): Path[] {
  const around = place.slice(0, -1);
  const [parent, value] = [valueIn(live, around), valueIn(live, place)];
  if (!isJsonObject(parent) || typeof value === "object" || place[0] === "f:metadata") return [];
  return Object.keys(parent)
    .filter((key) => [parent[key]].flat().includes(value))
    .map((key) => [...around, `f:${key}`])
    .filter((twin) => twin.at(-1) !== place.at(-1) && valueIn(body, twin) === undefined)
    .map((twin) => locate(live, twin) as Path);
}

function unownedFields(live: LiveObject, body: JsonObject): Place[] {
  return leftoverFields(live, body)
    .filter(({ path, isOwned }) => !isOwned && path.every((step) => typeof step === "string"))
    .map(({ path }) => path.map((step) => `f:${step}`));
}

function withValuesOf(source: JsonObject, places: Place[], object: JsonObject): JsonObject {
  return places.reduce((result, place) => {
    const path = locateField(result, place);
    return path ? withValue(result, path, valueIn(source, place)) : result;
  }, object);
}

const valuesIn = (object: Json, places: Place[]): string =>
  canonicalJson(places.map((place) => [valueIn(object, place)]));

/**
 * After an apply, resets each dropped field to the value that it would have in a new object. This takes no request if
 * the fields are gone, and one if they have their defaults.
 *
 * `hasMoved` means that a built-in object was last applied at another API version, whose fields had other names. The
 * API server then keeps each dropped field that has a default.
 * @throws ImmutableError
 */
export async function removeKeptValues(
  edit: Edit,
  live: LiveObject,
  dropped: Place[],
  hasMoved: boolean,
): Promise<LiveObject> {
  const candidates = remaining(live, edit.body, dropped);
  if (candidates.length === 0 && !hasMoved) return live;
  // Others' fields are part of the new object, since a default may depend on them.
  const withOthers = mergedWith(live, edit.body, ({ isOwned }) => isOwned);
  const fresh = await createdAfresh(edit, withValuesOf(edit.body, candidates, withOthers));
  const defaulted =
    hasMoved && fresh ? unownedFields(live, edit.body).filter((place) => valueIn(fresh, place) !== undefined) : [];
  const kept = outermost([...candidates, ...defaulted]).filter(
    (place) => !fresh || valuesIn(fresh, [place]) !== valuesIn(live, [place]),
  );
  if (kept.length === 0) return live;

  const paths = kept.map((place) => locateField(live, place) as Path);
  const reset = withValuesOf(fresh ?? edit.body, kept, live);
  const without = (twins: Path[]): JsonObject => twins.reduce((rest, twin) => withValue(rest, twin, undefined), reset);
  const valuesWithout = (twins: Path[]): Promise<string | undefined> =>
    dryRunPatch(edit, live, without(twins)).then(
      (result) => valuesIn(result, kept),
      (error: unknown) => {
        if (!hasStatus(error, 422)) throw error;
        return undefined;
      },
    );
  const twins = kept.flatMap((place) => twinsOf(live, edit.body, place));
  const best = await valuesWithout(twins);
  const isUnchanged = best === valuesIn(live, kept);
  // Without a new object to compare with, a value that comes back is assumed to be a default.
  if (isUnchanged && !fresh) return live;
  if (best === undefined || isUnchanged) {
    const fields = shownPointers(live, paths, edit.wanted).join(", ");
    throw new ImmutableError(`${fields} left the manifest, but the server keeps the old value`, live.metadata);
  }
  const needed = await fewestThatWork(twins, async (some) => (await valuesWithout(some)) === best);
  const cleared = [...paths.filter((path) => valueAt(live, path) !== undefined), ...needed];
  return rewrite(edit, live, without(needed), cleared);
}
