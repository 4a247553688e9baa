import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { dump } from "js-yaml";
import { bundleSpec } from "../../shared/api/bundle.ts";
import type { RevisionRef } from "../../shared/model/revision.ts";
import { buildContent } from "../../shared/render/content.ts";
import { rendererFor } from "../../shared/render/renderer.ts";
import { Store } from "../../shared/store/store.ts";
import { MemoryBucket, MemoryTable } from "../support/memory/storage.ts";

// The peak memory of planning Bundles that are at the stated limits. Each shape gets a process of its own.

/** Lambda gives the heap nine tenths of a function's 1,024 MB. */
const HEAP_FLAGS = ["--max-old-space-size=922", "--max-semi-space-size=16"];
const SPOKE = "${hashgate:spoke.name}";

const many = <T>(length: number, make: (n: number) => T): T[] => Array.from({ length }, (_, n) => make(n));
const object = (n: number, spec: unknown) => ({
  apiVersion: "a.test/v1",
  kind: "A",
  metadata: { name: `a${n}` },
  spec,
});
const withEnv = (n: number, pairs: number, value: string) =>
  object(n, { env: many(pairs, (at) => ({ name: `VARIABLE_${at}`, value: `${value}-${n}-${at}` })) });
const stream = (count: number, make: (n: number) => unknown): string =>
  many(count, (n) => JSON.stringify(make(n))).join("\n");

const SHAPES: Record<string, () => string> = {
  "A YAML List of 19,000 objects": () =>
    dump({
      apiVersion: "v1",
      kind: "List",
      items: many(19_000, (n) => withEnv(n, 32, "some-value-that-is-as-long-as-most")),
    }),
  "20,000 objects of text that is not Latin-1": () => stream(20_000, (n) => object(n, `幅${"x".repeat(3250)}`)),
  "20,000 objects of text that differs by spoke": () =>
    stream(20_000, (n) => object(n, `幅${SPOKE}${"x".repeat(3200)}`)),
  "20,000 objects of small values that differ by spoke": () => stream(20_000, (n) => withEnv(n, 28, SPOKE)),
  "Empty maps": () =>
    stream(20_000, (n) =>
      object(
        n,
        many(90, () => ({})),
      ),
    ),
  "Keys that never repeat, in YAML": () =>
    many(20_000, (n) =>
      dump(
        object(n, Object.fromEntries(many(45, (at) => [`key-${n}-${at}`, { [`inner-${n}-${at}`]: "x".repeat(16) }]))),
      ),
    ).join("---\n"),
};

/** Three edits in one warm process, each compared with the last on some spokes and stored, and then a cold load. */
async function plan(bytes: Buffer): Promise<void> {
  const bucket = new MemoryBucket();
  const store = new Store(new MemoryTable(), bucket);
  const edit = async (number: number, last?: RevisionRef): Promise<RevisionRef> => {
    const spec = bundleSpec.parse({ sources: [], spokeSelector: {}, defaultNamespace: `edit-${number}` });
    const { content } = buildContent(spec, [{ name: "all", bytes, isSecret: false }], []);
    const renderers = [rendererFor(content), ...(last ? [rendererFor(await store.content(last))] : [])];
    for (const name of ["one", "two", "three"]) {
      for (const renderer of renderers) renderer.hashFor({ name, labels: {}, values: {} });
    }
    return store.putContent({ namespace: "hashgate", name: "large" }, number, content);
  };
  const last = await edit(3, await edit(2, await edit(1)));
  rendererFor(await new Store(new MemoryTable(), bucket).content(last));
}

export function limits(): void {
  const folder = mkdtempSync(join(tmpdir(), "hashgate-limits-"));
  for (const [name, make] of Object.entries(SHAPES)) {
    if (!name.includes(process.env.SHAPE ?? "")) continue;
    const text = make();
    writeFileSync(join(folder, "all.gz"), gzipSync(text, { level: 1 }));
    const args = [...HEAP_FLAGS, import.meta.filename, join(folder, "all.gz")];
    const { stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
    const outcome = stdout.trim() || /(FATAL ERROR|Error): .*/.exec(stderr)?.[0];
    console.log(`${name}, ${Math.round(Buffer.byteLength(text) / 2 ** 20)} MiB: ${outcome}`);
  }
  rmSync(folder, { recursive: true });
}

if (import.meta.main) {
  await plan(readFileSync(process.argv[2]));
  const { maxRSS, userCPUTime } = process.resourceUsage();
  console.log(`peak ${Math.round(maxRSS / 1024)} MB, ${Math.round(userCPUTime / 3e6)} s of processor for each edit`);
}
