import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { parseManifests } from "../../shared/manifest/parse.ts";
import { packContent, unpackContent } from "../../shared/model/content-bytes.ts";
import { configMap, contentOf, fileOf, renderOf, yamlOf } from "../support/bundle-content.ts";

const many = <T>(length: number, make: (n: number) => T): T[] => Array.from({ length }, (_, n) => make(n));
const blob = (spec: unknown, name = "b") => ({ apiVersion: "a.test/v1", kind: "Blob", metadata: { name }, spec });
const blobs = (count: number, spec: unknown) => many(count, (n) => JSON.stringify(blob(spec, `b${n}`))).join("\n");
const patched = (...jsonPatch: object[]) => ({ patches: [{ target: {}, jsonPatch }] });
const onSome = (override: object) => ({ overrides: [{ spokeSelector: { matchLabels: { a: "b" } }, ...override }] });

const LARGE = "x".repeat(500_000);
const VALUE = "${hashgate:values.large}";
const OWN = "${hashgate:spoke.values.large}";
const OBJECT = /^app\.yaml:\d+: .*limit of 4 MiB for one object/;
const BUNDLE = /^app\.yaml:\d+: .*limit of 80 MiB/;
const doubling = patched(...many(14, (n) => ({ op: "copy", from: "/spec", path: `/spec/k${n}` })));
const laughs = many(6, (n) => `k${n}: &k${n} [${Array(9).fill(n ? `*k${n - 1}` : "xxxxxxxxxx")}]`).join("\n");

describe("what rendering multiplies", () => {
  it.each<[string, string, object, RegExp]>([
    ["copies that double", blobs(1, { a: "x".repeat(500) }), doubling, OBJECT],
    ["the same in an override", blobs(1, { a: "x".repeat(500) }), onSome(doubling), OBJECT],
    [
      "copies that nest",
      blobs(1, { a: {} }),
      patched(...many(8, (n) => ({ op: "copy", from: "/spec", path: `/spec${"/a".repeat(2 ** n + 1)}` }))),
      /deeper than the limit of 200/,
    ],
    [
      "a patch at every item",
      blobs(1, Array(20).fill(1)),
      patched({ op: "replace", path: "/spec/*", value: LARGE }),
      OBJECT,
    ],
    ["a patch on every object", blobs(200, {}), { patches: [{ target: {}, mergePatch: { spec: LARGE } }] }, BUNDLE],
    [
      "a patch that is stored with every object, for other spokes",
      blobs(200, {}),
      {
        overrides: [
          { spokeSelector: { matchLabels: { c: "d" } }, patches: [{ target: {}, mergePatch: { spec: LARGE } }] },
        ],
      },
      BUNDLE,
    ],
    ["a value in one text", blobs(1, VALUE.repeat(2000)), {}, OBJECT],
    ["a value in many texts", blobs(1, Array(20).fill(`-${VALUE}`)), {}, OBJECT],
    ["a value in keys", blobs(1, Array(20).fill({ [VALUE]: 1 })), {}, OBJECT],
    ["a value in every object", blobs(200, VALUE), {}, BUNDLE],
    ["a Spoke's value in one object", blobs(1, Array(20).fill(OWN)), {}, OBJECT],
    ["a Spoke's value in every object", blobs(200, OWN), {}, BUNDLE],
    [
      "an image's name",
      blobs(1, { containers: Array(20).fill({ image: "a" }) }),
      { images: [{ name: "a", newName: LARGE }] },
      OBJECT,
    ],
    ["a rule for every object", blobs(200, {}), { ignoreFields: [{ target: {}, paths: [`/${LARGE}`] }] }, BUNDLE],
    [
      "aliases in an embedded document",
      blobs(1, laughs),
      { embeddedDocuments: [{ target: {}, paths: ["/spec"] }] },
      OBJECT,
    ],
    [
      "small values",
      blobs(30, {}),
      { patches: [{ target: {}, mergePatch: { spec: Array(100_000).fill(0) } }] },
      /limit of 2.5 million values/,
    ],
  ])("is refused past the limit: %s", (_name, text, spec, message) => {
    const facts = { labels: { a: "b" }, values: { large: LARGE } };
    expect(() => void renderOf(text, { values: { large: LARGE }, ...spec }, facts)).toThrow(message);
  });

  it("is delivered within it", () => {
    expect(renderOf(blobs(20, [VALUE, VALUE]), { values: { large: LARGE } }).objects).toHaveLength(20);
  });
});

describe("a large List", () => {
  const items = many(1500, (n) => configMap({ text: `${"x".repeat(3000)}\n- ${n}\n` }, `c${n}`));
  const read = (text: string) => parseManifests([fileOf(text)]);
  const indented = yamlOf({ apiVersion: "v1", items, kind: "List" });

  it.each([
    ["indented", indented],
    ["as kubectl writes it", indented.replace(/^ {2}/gm, "")],
  ])("is read whole: %s", (_name, text) => {
    expect(read(text).objects.map(({ manifest }) => manifest)).toEqual(items);
  });

  it("keeps its anchors and its line numbers from first item to last", () => {
    const text = indented
      .replace("kind: ConfigMap", "kind: &kind ConfigMap")
      .replace(/^kind: List/m, "  - kind: *kind\n    apiVersion: v1\n    metadata: {name: a, name: b}\n$&");
    const line = text.split("\n").length - 2;
    const { objects, warnings } = read(text);
    expect(objects.at(-1)?.manifest.kind).toBe("ConfigMap");
    expect(warnings).toEqual([expect.stringContaining(`app.yaml:${line}: this key repeats`)]);
    expect(() => read(text.replace("name: b}", "name: *b}"))).toThrow(`app.yaml:${line}: an alias names no anchor`);
  });
});

it.each([
  ["one YAML document", `a: [${"1,".repeat(2_200_000)}]`, /limit of 4 MiB/],
  ["the values of JSON", blobs(30, Array(100_000).fill(0)), /limit of 2.5 million values/],
])("refuses %s before it is built", (_name, text, message) => {
  expect(() => void parseManifests([fileOf(text)])).toThrow(message);
});

it("stores a value that differs by spoke once, however often it is used", () => {
  const content = contentOf(blobs(50, VALUE), onSome({ values: { large: LARGE } }));
  expect(JSON.stringify(content).length).toBeLessThan(2 * LARGE.length);
});

it.each([0, 1, 3, 7])("stores a revision of %i large objects in pieces, as one JSON document", (count) => {
  const content = contentOf(blobs(count, `幅\n${LARGE}`));
  const packed = packContent(content);
  expect(JSON.parse(gunzipSync(packed).toString()).value).toEqual(content);
  expect(unpackContent(packed, "key")).toEqual(content);
  expect(() => unpackContent(gzipSync(gunzipSync(packed).subarray(0, -5)), "key")).toThrow("at key is not JSON");
});
