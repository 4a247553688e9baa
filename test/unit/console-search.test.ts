import { expect, it } from "vitest";
import { search } from "../../console/data/search.ts";
import { versionOf } from "../../console/data/tones.ts";

const bundle = (name: string, sourceRefs: object, bySpoke: number[]) => ({
  name,
  sourceRefs,
  column: { cells: [1, 2].map((revision) => ({ tone: "ready", reason: "UpToDate", revision })), bySpoke },
});
const FLEET = {
  spokes: ["dev-1", "prod-1", "prod-2", "spare"].map((name) => ({ name, labels: { env: name.split("-")[0] } })),
  bundles: [
    bundle("shop", { 1: "v1.0.0", 2: "v1.1.0" }, [1, 0, 1, -1]),
    bundle("search", { 1: "v0.9.0", 2: "v1.0.0" }, [1, 0, 0, -1]),
  ],
};

it.each([
  ["v1.0.0 shop", "shop", "prod-1"],
  ["shop v1.0.0", "shop", "prod-1"],
  ["v1.0.0 dev", "search", "dev-1"],
  ["env==prod", "shop search", "prod-1 prod-2"],
  ["env != prod", "shop search", "dev-1 spare"],
  ["rev 1", "shop search", "prod-1 prod-2"],
  ["rev 2 sho prod", "shop", "prod-2"],
  ["spare", "shop search", "spare"],
  ["ready search", "search", "dev-1 prod-1 prod-2"],
])("finds %s", (text, bundles, spokes) => {
  const found = search(FLEET, text);
  expect(found.bundles.map(({ name }) => name).join(" ")).toBe(bundles);
  expect(found.spokes.map((index) => FLEET.spokes[index].name).join(" ")).toBe(spokes);
});

it.each([
  [
    ["v1.9.0-linux-amd64-fips", "v2.0.0-linux-amd64-fips"],
    ["v1.9.0-linux-…", "v2.0.0-linux-…"],
  ],
  [
    ["release/2026/v1.9.0", "release/2026/v2.0.0"],
    ["…e/2026/v1.9.0", "…e/2026/v2.0.0"],
  ],
  [
    ["v1.9.0-linux-amd64-fips", "v1.9.0-linux-arm64-fips"],
    ["rev 1", "rev 2"],
  ],
])("shows %s differently, and finds each as it is shown", (versions, shown) => {
  const app = bundle("app", { 1: versions[0], 2: versions[1] }, [0, 1, -1, -1]);
  expect([1, 2].map((revision) => versionOf(app, revision))).toEqual(shown);
  expect(shown.map((text) => search({ ...FLEET, bundles: [app] }, text).spokes)).toEqual([[0], [1]]);
});
