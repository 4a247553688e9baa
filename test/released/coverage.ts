import { hash } from "node:crypto";
import { recorded } from "./fixtures.ts";
import type { StoredRecord } from "./places.ts";

// A variant is one thing that a schema allows: a field, a member of a union, or a value of an enum. It is named by its
// path, such as `DELIVERY_FORMAT.contents<Applied>.hash` or `DELIVERY_FORMAT.change.cause=Join`.

const membersOf = (schema) => schema.oneOf ?? schema.anyOf ?? [];
const fieldsOf = (schema) => Object.entries(schema.properties ?? {});
const elementOf = (schema) => schema.items || schema.additionalProperties;

/** A member of a union is named for its discriminator, its first required field, or its type. */
function labelOf(member): string {
  const discriminator = fieldsOf(member).find(([, field]) => "const" in field);
  if (discriminator) return discriminator[1].const;
  return fieldsOf(member).find(([name]) => member.required?.includes(name))?.[0] ?? member.type;
}

/** Enough to tell the members of a union apart. */
function fits(member, value): boolean {
  if (member.type === "integer") return Number.isInteger(value);
  if (member.type !== typeof value) return false;
  const hasConstants = fieldsOf(member).every(([name, field]) => !("const" in field) || value[name] === field.const);
  return hasConstants && (member.required ?? []).every((name) => name in value);
}

/** The parts of a JSON Schema, each with its step in a path and a way to find its values. */
function partsOf(schema) {
  const members = membersOf(schema);
  const parts = [
    ...(schema.enum ?? []).map((option) => ({
      step: `=${option}`,
      schema: {},
      valuesIn: (value) => (value === option ? [value] : []),
    })),
    ...members.map((member) => ({
      step: `<${labelOf(member)}>`,
      schema: member,
      valuesIn: (value) => (members.find((each) => fits(each, value)) === member ? [value] : []),
    })),
    ...fieldsOf(schema).map(([name, field]) => ({
      step: `.${name}`,
      schema: field,
      valuesIn: (value) => (name in value ? [value[name]] : []),
    })),
  ];
  if (elementOf(schema)) parts.push({ step: "[]", schema: elementOf(schema), valuesIn: Object.values });
  return parts;
}

export interface Variant {
  path: string;
  /** A type of object that is embedded in many places, such as a label selector, has the same ids in each. */
  id: string;
  valuesIn(outer: unknown): unknown[];
  parts: Variant[];
}

function variantOf({ schema, valuesIn }, path: string, id: string): Variant {
  const typeId = schema.properties ? hash("sha256", JSON.stringify([schema.properties, schema.required])) : id;
  const parts = partsOf(schema).map((part) => variantOf(part, path + part.step, typeId + part.step));
  return { path, id, valuesIn, parts };
}

function idsIn(variant: Variant, outer: unknown): string[] {
  return variant
    .valuesIn(outer)
    .flatMap((value) => [variant.id, ...variant.parts.flatMap((part) => idsIn(part, value))]);
}

/** Walks the schemas that a release was pinned with. */
export function coverageOf(commit: string) {
  const formats = new Map<string, Variant>();
  for (const [name, { schema }] of recorded(commit, "formats")) {
    formats.set(name, variantOf({ schema, valuesIn: (stored) => [stored.value] }, name, name));
  }

  /** The ids of the variants that a record holds. */
  const heldBy = ({ formatName, text }: StoredRecord) => new Set(idsIn(formats.get(formatName), JSON.parse(text)));

  /** The paths of the variants that no record holds. Each is given once, and without its parts. */
  function gapsIn(records: StoredRecord[]): string[] {
    const known = new Set(records.flatMap((record) => [...heldBy(record)]));
    function gapsOf({ id, path, parts }: Variant): string[] {
      if (known.has(id)) return parts.flatMap(gapsOf);
      if (reported.has(id)) return [];
      reported.add(id);
      return [path];
    }
    const reported = new Set<string>();
    return [...formats.values()].flatMap(gapsOf);
  }

  return { heldBy, gapsIn };
}
