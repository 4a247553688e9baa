import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";

// The stored formats, read the same way from a release and from today's code.

const SOURCES = "{cli,forwarder,functions,infra,shared}/**/*.ts";

const isFormat = (value) => value?.schema instanceof z.ZodType && Array.isArray(value.migrations);

/** Every Format that the source in `checkout` exports, by the name of the export. */
export async function exportedFormats(checkout: string) {
  const paths = globSync(SOURCES, { cwd: checkout }).map((path) => join(checkout, path));
  // Entry points run when they are imported, so only files that can define a Format are.
  const candidates = paths.filter((path) => /\bFormat<|\bmigrations:/.test(readFileSync(path, "utf8")));
  const modules = await Promise.all(candidates.sort().map((path) => import(path)));
  return Object.fromEntries(modules.flatMap(Object.entries).filter(([, value]) => isFormat(value)));
}

/** Takes out what cannot change how a record is read, and marks the checks that JSON Schema cannot express. */
function keepMeaning({ zodSchema, jsonSchema }) {
  delete jsonSchema.description;
  for (const keyword of ["required", "enum"]) {
    if (jsonSchema[keyword]) jsonSchema[keyword] = jsonSchema[keyword].toSorted();
  }
  const { type, checks = [] } = zodSchema._zod.def;
  const codeChecks = checks.filter((check) => check._zod.def.check === "custom").length + (type === "custom" ? 1 : 0);
  if (codeChecks > 0) jsonSchema.checksInCode = codeChecks;
}

/** A Format's version, and the JSON Schema of what it reads, with the defaults that it fills in. */
export function pinOf({ schema, migrations }) {
  const { $schema, ...jsonSchema } = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    override: keepMeaning,
  });
  return { version: migrations.length + 1, schema: jsonSchema };
}

export async function pinsOf(checkout: string) {
  return Object.entries(await exportedFormats(checkout)).map(([name, format]) => [name, pinOf(format)] as const);
}
