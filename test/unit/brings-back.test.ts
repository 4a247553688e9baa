import { expect, it } from "vitest";
import { hashJson } from "../../shared/json/hash.ts";
import { containsChange } from "../../shared/rollout/planning/brings-back.ts";

const object = (manifest: object, id = "Deployment.apps/shop/web") => ({ id, manifest, hash: hashJson(manifest) });
const web = (container: object, metadata: object = {}) =>
  object({ metadata, spec: { containers: [{ name: "web", image: "web:1", ...container }] } });
const file = (...lines: string[]) => object({ data: { "app.conf": `${lines.join("\n")}\n` } }, "ConfigMap/shop/app");
const generated = (suffix: string, data: object) => [
  object({ metadata: { name: `app-${suffix}` }, data }, `ConfigMap/shop/app-${suffix}`),
  web({ envFrom: [{ configMapRef: { name: `app-${suffix}` } }] }),
];
const checksum = (sum: string) => ({ annotations: { checksum: sum } });
const env = (...names: string[]) => ({ env: names.map((name) => ({ name, value: "1" })) });

// The restored objects, the rejected ones, a later edit, and whether that edit has the whole rejected change.
it.each([
  [
    "the same image beside a new flag",
    [web({})],
    [web({ image: "web:2" })],
    [web({ image: "web:2", args: ["-v"] })],
    true,
  ],
  ["another image", [web({})], [web({ image: "web:2" })], [web({ image: "web:3" })], false],
  ["half of the change", [web({})], [web({ image: "web:2", args: ["-v"] })], [web({ image: "web:2" })], false],
  ["the same variable at another index", [web(env())], [web(env("BAD"))], [web(env("NEW", "BAD"))], true],
  ["the same argument among others", [web({ args: [] })], [web({ args: ["-x"] })], [web({ args: ["-v", "-x"] })], true],
  ["the same line in an edited file", [file("a=1")], [file("a=2")], [file("b=1", "a=2")], true],
  ["another line in that file", [file("a=1")], [file("a=2")], [file("a=3")], false],
  ["the same object still missing", [web({}), file("a")], [web({})], [web({ args: ["-v"] })], true],
  ["the missing object back", [web({}), file("a")], [web({})], [web({ args: ["-v"] }), file("a")], false],
  [
    "the same value under another checksum",
    [web({}, checksum("1")), file("a=1")],
    [web({}, checksum("2")), file("a=2")],
    [web({}, checksum("3")), file("a=2", "b=1")],
    true,
  ],
  ["another annotation, where only that changed", [web({})], [web({}, checksum("2"))], [web({}, checksum("3"))], false],
  [
    "the same value under another generated name",
    generated("bcdfghkmt2", { a: "1" }),
    generated("456789bcdf", { a: "2" }),
    generated("ghkmt24567", { a: "2", b: "1" }),
    true,
  ],
  ["the same order of lines, where only that changed", [file("a", "b")], [file("b", "a")], [file("b", "a")], true],
  ["other lines, where only their order changed", [file("a", "b")], [file("b", "a")], [file("a", "b", "c")], false],
])("judges %s", (_, restored, rejected, edited, expected) => {
  expect(containsChange({ restored, rejected })(edited)).toBe(expected);
});
