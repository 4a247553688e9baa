import { isDeepStrictEqual } from "node:util";
import { describe, expect, it } from "vitest";
import * as z from "zod";
import { recorded } from "../released/fixtures.ts";
import { exportedFormats, pinOf } from "../released/formats.ts";
import { NEWEST, RELEASES } from "../released/scenario.ts";

const todaysFormats = await exportedFormats(process.cwd());

const isNested = (value) => typeof value === "object" && value !== null;

/** The places at which two JSON Schemas differ. */
function differences(released, now, path: string): string[] {
  if (isDeepStrictEqual(released, now)) return [];
  if (!isNested(released) || !isNested(now) || /\.(required|enum)$/.test(path)) return [path];
  const keys = new Set([...Object.keys(released), ...Object.keys(now)]);
  return [...keys].flatMap((key) => differences(released[key], now[key], `${path}.${key}`));
}

/** What is wrong with today's Format of a released name, if anything. */
function faultOf(name: string, released, format): string | undefined {
  if (!format) return `${name} was released and is no longer exported. Keep it, so that what is stored still opens.`;
  const { version, schema } = pinOf(format);
  if (version > released.version) return undefined;
  if (version < released.version) return `${name} was released at version ${released.version}. Restore its migrations.`;
  const changed = differences(released.schema, schema, "schema");
  if (changed.length === 0) return undefined;
  return (
    `Version ${version} of ${name} is released, and has changed at ${changed.join(", ")}. ` +
    `Add a migration to its \`migrations\`, which makes it version ${version + 1}. The change may be in shared/api.`
  );
}

describe.each([RELEASES.at(-1).commit, NEWEST])("the formats of %s", (folder) => {
  it.each(recorded(folder, "formats"))("%s is as it was recorded, or has a new version", (name, released) => {
    const fault = faultOf(name, released, todaysFormats[name]);
    if (fault) expect.fail(fault);
  });
});

describe("the pin", () => {
  const fields = {
    description: z.string().describe("For people."),
    state: z.enum(["On", "Off"]).default("On"),
    size: z.int().optional(),
    manifest: z.custom(isNested),
  };
  const formatWith = (changes: object, migrations = []) => ({
    schema: z.object({ ...fields, ...changes }),
    migrations,
  });
  const released = JSON.parse(JSON.stringify(pinOf(formatWith({}))));

  it.each([
    ["a new optional field", { more: z.string().optional() }],
    ["a field that becomes required", { size: z.int() }],
    ["a tighter bound", { size: z.int().max(9).optional() }],
    ["a new enum value", { state: z.enum(["On", "Off", "Idle"]).default("On") }],
    ["another default", { state: z.enum(["On", "Off"]).default("Off") }],
    ["a new refinement", { description: fields.description.refine((text) => text !== "") }],
    ["a custom check that is dropped", { manifest: z.any() }],
    ["a change to a field that is named description", { description: z.int() }],
  ])("asks for a migration after %s, and is content with one", (_, changes) => {
    expect(faultOf("SAMPLE", released, formatWith(changes))).toMatch(/has changed at schema\..*Add a migration/);
    expect(faultOf("SAMPLE", released, formatWith(changes, [(older) => older]))).toBeUndefined();
  });

  it.each([
    ["another description", { description: z.string().describe("Reworded.") }],
    ["a first description", { size: z.int().describe("Inner.").optional().describe("Outer.") }],
    ["enum values in another order", { state: z.enum(["Off", "On"]).default("On") }],
  ])("lets %s pass", (_, changes) => {
    expect(faultOf("SAMPLE", released, formatWith(changes))).toBeUndefined();
  });

  it("refuses a Format that is gone, or has lost a migration", () => {
    expect(faultOf("SAMPLE", released, undefined)).toContain("no longer exported");
    expect(faultOf("SAMPLE", { ...released, version: 2 }, formatWith({}))).toContain("Restore its migrations");
  });
});
