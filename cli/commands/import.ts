import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { bundleText, importAll } from "../import/import.ts";
import { readInputs } from "../import/inputs.ts";
import { readFiles } from "../input/files.ts";
import { counted, print, tell, warn } from "../output/terminal.ts";

async function writeEach(dir: string, files: { name: string; text: string }[]): Promise<void> {
  const pathOf = (name: string): string => join(dir, `${name}.yaml`);
  const existing = files.find(({ name }) => existsSync(pathOf(name)));
  if (existing) throw new Error(`${pathOf(existing.name)} exists already, so nothing was written. Give another --dir.`);
  await mkdir(dir, { recursive: true });
  for (const { name, text } of files) await writeFile(pathOf(name), text, { flag: "wx" });
}

export async function run({ filename, dir }: { filename: string[]; dir?: string }): Promise<number> {
  const imported = importAll(readInputs(await readFiles(filename)));
  if (imported.length === 0)
    throw new Error(
      `There is no Application, ApplicationSet, HelmRelease or Flux Kustomization in ${filename.join(", ")}.`,
    );
  const files = imported.flatMap((each) =>
    each.bundles.map((bundle) => ({ name: bundle.name, text: bundleText(each, bundle) })),
  );
  if (dir !== undefined) await writeEach(dir, files);
  else if (files.length > 0)
    print(
      files
        .map(({ text }) => text)
        .join("---\n")
        .trimEnd(),
    );
  for (const { origin, gaps } of imported) for (const gap of gaps) warn(`${origin}: ${gap}`);
  const incomplete = imported.filter(({ gaps }) => gaps.length > 0);
  const verdict =
    incomplete.length > 0
      ? `${incomplete.length} of ${imported.length} objects need work by hand`
      : "all was carried over";
  tell(`${counted(files.length, "Bundle")}: ${verdict}.`);
  return incomplete.length > 0 ? 1 : 0;
}
