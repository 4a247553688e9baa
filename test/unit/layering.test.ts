import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";

/** The folders of `shared/`, lowest first. Each may import only from those before it. */
const LAYERS =
  "json api manifest render kubernetes tunnel model rollout sets health apply sources store content snapshot report workflows aws".split(
    " ",
  );

/** What a folder must not reach, although the order of the layers would allow it. */
const BARRED = [
  ["shared/", /^(agent|cli|forwarder|functions|infra)\//],
  ["functions/", /^(cli|forwarder|infra)\//],
  // An agent lags behind the stack for months, so it knows nothing of hashes or stored formats.
  ["agent/", /^(cli|functions|infra|shared\/(?!tunnel|api\/(units|error-message)))/],
  ["forwarder/", /^(cli|functions|infra)\//],
  ["infra/stack/", /^infra\/local\//],
  ["shared/rollout/", /^shared\/kubernetes\//],
  ["shared/apply/", /^shared\/rollout\//],
  ["shared/health/", /^shared\/rollout\//],
  ["cli/", /^shared\/workflows\//],
] as const;

const imports = globSync("{agent,cli,forwarder,functions,infra,shared}/**/*.{ts,tsx}").flatMap((file) =>
  [...readFileSync(file, "utf8").matchAll(/(?:from |import\()"(\.[^"]+\.tsx?)"/g)].map(([, path]) => [
    file,
    join(dirname(file), path),
  ]),
);

/** Each import as one between the two files or folders that stand side by side where its paths part. */
function findCycle(pairs: string[][]): string[] | undefined {
  const edges = pairs.map((pair) => {
    const [from, to] = pair.map((path) => path.split("/"));
    const depth = from.findIndex((part, index) => part !== to[index]) + 1;
    return [from, to].map((parts) => parts.slice(0, depth).join("/"));
  });
  const targets = Map.groupBy(edges, ([from]) => from);
  const cleared = new Set<string>();
  const search = (chain: string[], node: string) => {
    if (chain.includes(node)) return [...chain.slice(chain.indexOf(node)), node];
    if (cleared.has(node)) return undefined;
    for (const [, next] of targets.get(node) ?? []) {
      const cycle = search([...chain, node], next);
      if (cycle) return cycle;
    }
    cleared.add(node);
  };
  return [...targets.keys()].map((node) => search([], node)).find(Boolean);
}

it("finds a cycle between two folders, though none of their files is in one", () => {
  expect(
    findCycle([
      ["a/1.ts", "b/1.ts"],
      ["b/2.ts", "a/2.ts"],
    ]),
  ).toEqual(["a", "b", "a"]);
});

it("has no cycle between files or folders, imports of types included", () => {
  expect(imports.length).toBeGreaterThan(500);
  expect(findCycle(imports)?.join(" > ")).toBeUndefined();
});

it("imports only downwards through the layers of shared/", () => {
  const layer = (path: string) => LAYERS.indexOf(path.split("/")[1]);
  const inShared = imports.filter(([from]) => from.startsWith("shared/"));
  expect(inShared.filter(([from, to]) => layer(to) < 0 || layer(from) < layer(to))).toEqual([]);
});

it.each(BARRED)("keeps %s from %s", (folder, barred) => {
  expect(imports.filter(([from, to]) => from.startsWith(folder) && barred.test(to))).toEqual([]);
});
