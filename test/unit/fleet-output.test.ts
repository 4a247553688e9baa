import { expect, it } from "vitest";
import { parseSelector } from "../../cli/input/selector.ts";
import { spokesText } from "../../cli/output/reports.ts";
import { bundleComment, MAX_COMMENT_CHARS, mergeComment } from "../../cli/preview/comment.ts";
import { asIfHeld } from "../../cli/preview/effects.ts";
import { compareFleet } from "../../cli/preview/fleet.ts";
import { policy } from "../../shared/api/bundle-policy.ts";
import { previewRenderer } from "../../shared/content/previewing.ts";
import { Renders } from "../../shared/content/renders.ts";
import { readDocuments } from "../../shared/manifest/documents.ts";
import { formatYaml } from "../../shared/manifest/format-yaml.ts";
import type { SpokeReport } from "../../shared/report/bundle-report.ts";
import { configMap, contentOf, spoke, yamlOf } from "../support/bundle-content.ts";

const buildPreview = async (name, spokes, before, after) =>
  (await compareFleet(name, spokes, { before: asIfHeld(before, 1), after })).preview;

it("shows 3,000 spokes in a few lines, failures first", () => {
  const problems: Partial<SpokeReport>[] = [
    { state: "unreachable", reason: "Unreachable", message: "no answer in 5 s" },
    { state: "failed", reason: "Rejected", message: "Service/shop/web is invalid" },
    { drift: ["ConfigMap/shop/app was deleted"] },
  ];
  const ready = { wave: "", state: "ready" as const, reason: "UpToDate", message: "", drift: [], notes: [] };
  const spokes = Array.from({ length: 3000 }, (_, at) => ({ name: `s${at}`, ...ready, ...problems[at % 750] }));
  expect(spokesText(spokes, false).split("\n")).toEqual([
    "4 failed (Rejected): s1, s751, s1501 and 1 more",
    "  s1: Service/shop/web is invalid",
    "4 unreachable (Unreachable): s0, s750, s1500 and 1 more",
    "  s0: no answer in 5 s",
    "4 ready (Drifted): s2, s752, s1502 and 1 more",
    "  s2: ConfigMap/shop/app was deleted",
    "2988 ready (UpToDate): s3, s4, s5 and 2985 more",
    "Audited longest ago: s0, never",
  ]);
});

it("groups a preview by identical diff, in Markdown that a manifest cannot break out of", async () => {
  const side = (selector: string, ...objects: unknown[]) => ({
    policy: policy.parse({ spokeSelector: parseSelector(selector) }),
    render: previewRenderer(new Renders(), { content: contentOf(yamlOf(...objects)) }),
  });
  const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "old" } };
  const home = "${hashgate:spoke.values.home}";
  const before = side(
    "env in (prod,old)",
    configMap({ home: "${hashgate:spoke.name}", note: "a" }),
    configMap({}, "gone"),
    namespace,
  );
  const after = side("env in (prod,new)", configMap({ home, note: "```" }));
  const spokes = ["prod", "prod", "old", "new", "dev"].map((env, at) =>
    spoke({ name: `s${at}`, labels: { env }, values: { home: `s${at}` } }),
  );
  const text = `${bundleComment(await buildPreview("shop", [...spokes, spoke({ labels: { env: "prod" } })], before, after))}\n`;
  await expect(text).toMatchFileSnapshot("../golden/diff.md");
});

it.each([
  ["a few huge objects", 1, 1, 3, Array(40_000).fill("+ a line of a CRD's schema")],
  ["one huge line of backticks", 1, 1, 1, [`+${"`".repeat(100_000)}`]],
  ["very many objects", 1, 20, 5000, ["-a", "+b"]],
  ["very many Bundles", 500, 3, 10, Array(50).fill("+\u0007")],
])("fits %s into a comment, and says what it left out", (_, bundleCount, groupCount, objectCount, diff) => {
  const small = { id: "Deployment.apps/ns/small", action: "changed", diff: ["-  image: app:1", "+  image: app:2"] };
  const objects = [
    small,
    ...Array.from({ length: objectCount }, (_, at) => ({ id: `ConfigMap/ns/c${at}`, action: "changed", diff })),
  ];
  const groups = Array.from({ length: groupCount }, (_, at) => ({ kind: "changed", spokes: [`s${at}`], objects }));
  const bundles = Array.from({ length: bundleCount }, (_, at) => ({
    name: `b${at}`,
    action: "changed",
    groups,
    notes: [],
    settings: [],
    warnings: [],
  }));
  const text = mergeComment({
    hasChanges: true,
    changedSpokes: 412,
    unchangedSpokes: 588,
    bundles,
    windows: [],
    problems: [],
    notes: [],
  });
  expect(text.length).toBeLessThan(MAX_COMMENT_CHARS);
  expect(text).toMatch(
    /^\*\*412 spokes change, 588 do not\.\*\*.*\+ {2}image: app:2.*To fit a comment, this leaves out \d+ [^\n]*$/s,
  );
});

it("previews no change to a field that an update leaves alone", async () => {
  const ignoreFields = [{ target: { kind: "ConfigMap" }, paths: ["/data/theirs"] }];
  const side = (data: Record<string, string>, spec = { ignoreFields }) => ({
    policy: policy.parse({ spokeSelector: {} }),
    render: previewRenderer(new Renders(), { content: contentOf(yamlOf(configMap(data)), spec) }),
  });
  const lines = async (before, after) =>
    (await buildPreview("a", [spoke()], before, after)).groups[0].objects[0].diff.filter(
      (line) => !line.startsWith(" "),
    );
  const [one, two] = ["x", "z"].map((value) => ({ ours: value, theirs: value }));
  expect(await lines(side(one), side(two))).toEqual(["@@ line 1 @@", "-  ours: x", "+  ours: z"]);
  expect(await lines(side(one, { ignoreFields: [] }), side(one))).toEqual([expect.stringContaining("only the rules")]);
});

it("prints YAML that reads back as the same value", () => {
  const value = {
    texts: ["0X1F", "y", "1_0e3", "08", "0o7", "<<", "a\u2028b", "a\n"],
    numbers: [2n ** 63n - 1n, 1.5, 1e21],
    on: null,
  };
  expect([...readDocuments(formatYaml(value), "")].map((document) => document.value)).toEqual([value]);
});
