import { canonicalJson } from "../../json/hash.ts";
import { isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { type Path, toPointer, valueAt, withValue } from "../../json/pointer.ts";
import { hasStatus, type LiveObject } from "../../kubernetes/resources.ts";
import { shownPointers } from "../fields/differences.ts";
import { mayBeCustom } from "../fields/dropped-fields.ts";
import { locate, locateField, outermost, type Place, valueIn } from "../fields/field-sets.ts";
import { isOurs } from "../fields/managed-fields.ts";
import { leftoverFields, mergedWith } from "../fields/merge.ts";
import { allocatedPaths, createdAfresh } from "./as-new.ts";
import { type Edit, fewestThatWork, ImmutableError, rehearse, rewrite } from "./rewrite.ts";

// A server may accept an apply and keep the value of a field that it no longer has: it copies the value back from a
// deprecated twin, or from the old object, or has lost track of who set it.

/** The dropped fields that are still there although nobody wants them, and the blocks that emptying has spoilt. */
function remaining(live: LiveObject, body: JsonObject, dropped: Place[]): Place[] {
  const allocated = new Set(allocatedPaths(live).map(toPointer));
  const others = (live.metadata.managedFields ?? []).filter((entry) => !isOurs(entry));
  const isWanted = (place: Place): boolean =>
    valueIn(body, place) !== undefined || others.some(({ fieldsV1 }) => valueAt(fieldsV1, place) !== undefined);
  // A built-in kind always shows some blocks, and takes an empty list for none.
  const isCustom = mayBeCustom(String(live.apiVersion));
  const unwanted = dropped.filter((place) => {
    const path = locate(live, place);
    const counts = isCustom || canonicalJson(valueIn(live, place)) !== "{}";
    return path && counts && !isWanted(place) && !allocated.has(toPointer(path));
  });
  const blocks = dropped
    .map((place) => place.slice(0, -1))
    .filter((place) => isCustom || isJsonObject(valueIn(body, place)));
  const spoilt = blocks.filter((place) => {
    const value = valueIn(live, place);
    return value === null || (value === undefined && valueIn(body, place) !== undefined && locateField(live, place));
  });
  return outermost([...unwanted, ...spoilt]);
}

/** Fields beside a kept value that hold it too, and from which the server may copy it back. */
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
 * For an object that has just been applied. Gives each dropped field the value that it would have in a new object. It
 * makes no request if the fields are gone, and one if they hold defaults.
 *
 * `hasMoved` is for a built-in object that was last applied in another version, whose fields had other names. The server
 * then keeps each dropped field that has a default.
 *
 * @throws ImmutableError
 */
export async function removeKeptValues(
  edit: Edit,
  live: LiveObject,
  dropped: Place[],
  hasMoved: boolean,
): Promise<LiveObject> {
  const suspects = remaining(live, edit.body, dropped);
  if (suspects.length === 0 && !hasMoved) return live;
  // Others' fields are part of the new object, since a default may depend on them.
  const withOthers = mergedWith(live, edit.body, ({ isOwned }) => isOwned);
  const fresh = await createdAfresh(edit, withValuesOf(edit.body, suspects, withOthers));
  const defaulted =
    hasMoved && fresh ? unownedFields(live, edit.body).filter((place) => valueIn(fresh, place) !== undefined) : [];
  const kept = outermost([...suspects, ...defaulted]).filter(
    (place) => !fresh || valuesIn(fresh, [place]) !== valuesIn(live, [place]),
  );
  if (kept.length === 0) return live;

  const paths = kept.map((place) => locateField(live, place) as Path);
  const reset = withValuesOf(fresh ?? edit.body, kept, live);
  const without = (twins: Path[]): JsonObject => twins.reduce((rest, twin) => withValue(rest, twin, undefined), reset);
  const valuesWithout = (twins: Path[]): Promise<string | undefined> =>
    rehearse(edit, live, without(twins)).then(
      (result) => valuesIn(result, kept),
      (error: unknown) => {
        if (!hasStatus(error, 422)) throw error;
        return undefined;
      },
    );
  const twins = kept.flatMap((place) => twinsOf(live, edit.body, place));
  const best = await valuesWithout(twins);
  const isUnchanged = best === valuesIn(live, kept);
  // With no new object to compare with, a value that comes back is taken for a default.
  if (isUnchanged && !fresh) return live;
  if (best === undefined || isUnchanged) {
    const fields = shownPointers(live, paths, edit.wanted).join(", ");
    throw new ImmutableError(`${fields} left the manifest, but the server keeps the old value`, live.metadata);
  }
  const needed = await fewestThatWork(twins, async (some) => (await valuesWithout(some)) === best);
  const cleared = [...paths.filter((path) => valueAt(live, path) !== undefined), ...needed];
  return rewrite(edit, live, without(needed), cleared);
}
