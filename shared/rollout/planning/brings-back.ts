import { canonicalJson, hashJson } from "../../json/hash.ts";
import { getField, isJsonObject, type Json } from "../../json/json.ts";
import type { RenderedObject } from "../../render/object.ts";

// Whether new manifests repeat a change that a person has rolled back. They are compared field by field, so that an
// unrelated edit to the same object, or to the same file in a ConfigMap, does not hide it.

/** Each field's value, by its path. An item of a list without names, and a line of a multi-line string, each count as a field. */
type Fields = Map<string, string>;

/** Kustomize ends a generated name with a hash of the whole object, which any edit changes. */
const GENERATED_SUFFIX = /-[bcdfghkmt24-9]{10}\b/g;

/** Charts put versions and checksums here, which any edit changes too. */
const METADATA = /\/metadata\/(labels|annotations)\//;

function addMembers(fields: Fields, place: string, members: string[]): void {
  for (const [member, copies] of Map.groupBy(members, (text) => text.replace(GENERATED_SUFFIX, ""))) {
    fields.set(`${place}[${member}]`, String(copies.length));
  }
}

function addFields(fields: Fields, place: string, value: Json): void {
  if (isJsonObject(value)) {
    for (const [key, inner] of Object.entries(value)) addFields(fields, `${place}/${key}`, inner);
  } else if (Array.isArray(value)) {
    const names = value.map((item) => getField(item, "name"));
    const isKeyed = names.every((name) => typeof name === "string") && new Set(names).size === names.length;
    if (isKeyed) for (const [index, item] of value.entries()) addFields(fields, `${place}[${names[index]}]`, item);
    else addMembers(fields, place, value.map(canonicalJson));
  } else if (typeof value === "string" && value.includes("\n")) {
    addMembers(fields, place, value.split("\n"));
  } else {
    fields.set(place, canonicalJson(value).replace(GENERATED_SUFFIX, ""));
  }
}

function fieldsOf(objects: RenderedObject[]): Fields {
  const fields: Fields = new Map();
  for (const { id, manifest } of objects) addFields(fields, id.replace(GENERATED_SUFFIX, ""), manifest);
  return fields;
}

/** One spoke's objects before a change that was rolled back, and with it. */
export interface RolledBackChange {
  restored: RenderedObject[];
  rejected: RenderedObject[];
}

/** Returns a test of whether some objects have everything that the change set, and lack everything that it removed. */
export function containsChange({ restored, rejected }: RolledBackChange): (objects: RenderedObject[]) => boolean {
  const [before, after] = [fieldsOf(restored), fieldsOf(rejected)];
  const changed = [...new Set([...before.keys(), ...after.keys()])].filter(
    (place) => before.get(place) !== after.get(place),
  );
  const outsideMetadata = changed.filter((place) => !METADATA.test(place));
  const compared = outsideMetadata.length > 0 ? outsideMetadata : changed;
  const hashesOf = (objects: RenderedObject[]): string => hashJson(objects.map(({ hash }) => hash).sort());
  return (objects) => {
    // The change only put lines or items in another order.
    if (compared.length === 0) return hashesOf(objects) === hashesOf(rejected);
    const fields = fieldsOf(objects);
    return compared.every((place) => fields.get(place) === after.get(place));
  };
}
