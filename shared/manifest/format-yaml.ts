import { DUMP_SCHEMA, dump, floatCoreTag, floatYaml11Tag, intYaml11Tag } from "js-yaml";
import type { Json } from "../json/json.ts";
import { resolvePlain } from "./scalars.ts";

/** Writes 64-bit integers, and has every string quoted that kubectl would take for a number. */
const schema = DUMP_SCHEMA.withTags(
  {
    ...intYaml11Tag,
    identify: (value: unknown) => typeof value === "bigint" || intYaml11Tag.identify(value),
    checkPattern: (text: string) => intYaml11Tag.checkPattern(text) || typeof resolvePlain(text) === "bigint",
  },
  {
    ...floatYaml11Tag,
    checkPattern: (text: string) =>
      floatYaml11Tag.checkPattern(text) || floatCoreTag.checkPattern(text) || typeof resolvePlain(text) === "number",
  },
);

export function formatYaml(value: Json, { sortKeys = true, indent = 2 } = {}): string {
  return dump(value, { schema, sortKeys, indent, noRefs: true, lineWidth: -1 });
}
