import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { afterAll, describe, expect, it } from "vitest";
import { customResourceDefinitions } from "../../infra/hub/crds.ts";
import { synthesize } from "../../infra/local/synthesize.ts";
import { removeFolder, temporaryFolder } from "../../infra/local/temporary-folder.ts";
import { recorded } from "../released/fixtures.ts";
import { fleetFor, RELEASES } from "../released/scenario.ts";
import { flagsByCommand, propNames } from "../released/surface.ts";

const help = (words: string[]) => String(execFileSync(process.execPath, ["cli/main.ts", ...words, "--help"]));
let todaysFlags: ReturnType<typeof flagsByCommand>;

const dir = temporaryFolder();
afterAll(() => removeFolder(dir));

/** Examples of what each released pattern that has since been widened took. */
const TAKEN_BY_PATTERN = {
  "^(https?):\\/\\/[^/@?#\\s]+(\\/[^?#\\s]*)?$": [
    "http://a",
    "https://git.example.test:8443/",
    "https://a/b%20c/d@e.git",
  ],
  "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$": ["a", "0", "kube-system", "a".repeat(63)],
};

function isNarrower(released: string | undefined, now: string | undefined): boolean {
  if (now === undefined || now === released) return false;
  return !TAKEN_BY_PATTERN[released]?.every((text) => new RegExp(now).test(text));
}

/** The ways in which `now` refuses or drops something that `released` accepted. */
function narrowings(released, now, path: string): string[] {
  if (!now) return [`${path} is gone`];
  const takesAnything = now["x-kubernetes-preserve-unknown-fields"] && !now.type;
  const changed = [
    ...["type", "x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields"].filter(
      (keyword) => !takesAnything && released[keyword] !== now[keyword],
    ),
    ...(isNarrower(released.pattern, now.pattern) ? ["pattern"] : []),
  ];
  const tightened = [
    ...["minimum", "minLength", "minItems"].filter((keyword) => now[keyword] > (released[keyword] ?? -Infinity)),
    ...["maximum", "maxLength", "maxItems"].filter((keyword) => now[keyword] < (released[keyword] ?? Infinity)),
  ];
  const required = (now.required ?? []).filter((field) => !released.required?.includes(field));
  const lostValues = now.enum ? (released.enum ?? ["any"]).filter((value) => !now.enum.includes(value)) : [];
  const children = [
    ...Object.entries(released.properties ?? {}).map(([name, child]) => [child, now.properties?.[name], name]),
    ...["items", "additionalProperties"].filter((key) => released[key]).map((key) => [released[key], now[key], key]),
  ];
  return [
    ...[...changed, ...tightened, ...required, ...lostValues].map((what) => `${path}: ${what}`),
    ...children.flatMap(([before, after, name]) => narrowings(before, after, `${path}.${name}`)),
  ];
}

it.each([
  [{ properties: { a: {} } }, { properties: {} }],
  [{ type: "string" }, { type: "integer" }],
  [{ enum: ["A", "B"] }, { enum: ["A"] }],
  [{}, { required: ["a"] }],
  [{ pattern: "^[ab]$" }, { pattern: "^a$" }],
  [{ items: { maxLength: 9 } }, { items: { maxLength: 8 } }],
])("takes %j to %j for a break", (released, now) => {
  expect(narrowings(released, now, "spec")).toHaveLength(1);
});

describe.each(RELEASES)("what $commit promised", ({ commit, format }) => {
  it("is still in the CRDs", () => {
    for (const { metadata, spec } of recorded(commit, "crds")) {
      const now = customResourceDefinitions().find((crd) => crd.metadata.name === metadata.name).spec;
      const [{ name, schema }] = spec.versions;
      expect(now).toMatchObject({ group: spec.group, scope: spec.scope, names: spec.names, versions: [{ name }] });
      expect(narrowings(schema.openAPIV3Schema, now.versions[0].schema.openAPIV3Schema, spec.names.kind)).toEqual([]);
    }
  });

  it("is still in the commands' flags", () => {
    todaysFlags ??= flagsByCommand(help);
    for (const [command, flags] of recorded(commit, "flags")) {
      expect(todaysFlags[command], command).toEqual(expect.arrayContaining(flags));
    }
  });

  it("is still in the construct's props and attributes", () => {
    const now = propNames((path) => readFileSync(path, "utf8"));
    for (const [group, members] of recorded(commit, "construct")) {
      expect(now[group]).toEqual(expect.arrayContaining(members));
    }
  });

  it("keeps the logical ids and names of the table, the bucket, the roles and the policies", () => {
    const template = synthesize(fleetFor(format).stack, dir);
    for (const [type, logicalId, name] of recorded(commit, "resources")) {
      expect(template.all(type)).toContainEqual(expect.objectContaining({ logicalId, name }));
    }
  });
});
