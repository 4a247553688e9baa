import { isUtf8 } from "node:buffer";
import type { Json } from "../json/json.ts";
import { expand, valueAt, withValue } from "../json/pointer.ts";
import type { RenderedObject } from "./object.ts";

/** What one spoke has in a chart's kept fields, by the object's id and the field's pointer. */
export type PrivateValues = Record<string, Json>;

/** A shorter string could appear inside another by chance. */
const MIN_PART_LENGTH = 8;

const placeOf = (id: string, pointer: string): string => `${id} ${pointer}`;

export const lacksPrivateValues = ({ id, keptPaths = [] }: RenderedObject, values: PrivateValues): boolean =>
  keptPaths.some((pointer) => !Object.hasOwn(values, placeOf(id, pointer)));

/** What `source`, which is another copy of the object, has in the object's kept fields. */
export function valuesIn({ id, keptPaths = [] }: RenderedObject, source: Json | undefined): PrivateValues {
  return Object.fromEntries(
    keptPaths.flatMap((pointer) => {
      const [value = null] = expand(source, pointer).map((path) => valueAt(source, path));
      return value === null || value === "" ? [] : [[placeOf(id, pointer), value]];
    }),
  );
}

const encoded = (text: string): string => Buffer.from(text).toString("base64");

function decoded(text: string): string | undefined {
  const bytes = Buffer.from(text, "base64");
  return bytes.toString("base64") === text && isUtf8(bytes) ? bytes.toString() : undefined;
}

/**
 * Merges the values of a new private render with those that the spoke already has. Where a new field repeats a value
 * that the spoke has its own version of, the spoke's version is used. A new webhook then trusts the existing CA.
 */
export function reconciledValues(fresh: PrivateValues, existing: PrivateValues): PrivateValues {
  const swaps = Object.entries(fresh).flatMap(([place, from]): [string, string][] => {
    const to = existing[place];
    if (typeof from !== "string" || typeof to !== "string") return [];
    const [plainFrom, plainTo] = [decoded(from), decoded(to)];
    return plainFrom && plainTo
      ? [
          [from, to],
          [plainFrom, plainTo],
        ]
      : [[from, to]];
  });
  swaps.sort(([a], [b]) => b.length - a.length);
  const swapped = (text: string): string =>
    swaps.reduce(
      (result, [from, to]) =>
        result === from || from.length >= MIN_PART_LENGTH ? result.replaceAll(from, () => to) : result,
      text,
    );
  const adjusted = (value: Json): Json => {
    if (typeof value !== "string") return value;
    const [direct, plain] = [swapped(value), decoded(value)];
    return direct === value && plain ? encoded(swapped(plain)) : direct;
  };
  return {
    ...Object.fromEntries(Object.entries(fresh).map(([place, value]) => [place, adjusted(value)])),
    ...existing,
  };
}

/** A field that has no private value is left out. What the shared render has in it is never sent. */
export function withPrivateValues(object: RenderedObject, values: PrivateValues): RenderedObject {
  const manifest = (object.keptPaths ?? []).reduce(
    (before, pointer) =>
      expand(before, pointer).reduce(
        (result, path) => withValue(result, path, values[placeOf(object.id, pointer)]),
        before,
      ),
    object.manifest,
  );
  return manifest === object.manifest ? object : { ...object, manifest };
}
