import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { HelmRun, Programs, RenderRequest, ToolOutput } from "../../api/tools.ts";
import { ManifestError } from "../../manifest/error.ts";
import { parseManifests } from "../../manifest/parse.ts";
import { filesOf, joinInside, pathIn, type Tree, unpackTree } from "../../manifest/tree/tree.ts";
import { cleanPath, usedFiles } from "../../manifest/tree/used-files.ts";
import { scratchFolder } from "../scratch.ts";
import { containedChart } from "./chart-checks.ts";
import { HelmRuns } from "./run-helm.ts";
import { LIMITS, runProgram, type Workplace } from "./run-program.ts";
import { kustomizePlace, plainError } from "./stderr.ts";

/** The `render` function: runs Helm or Kustomize on the files of the request. It trusts nothing in it. */
export async function runTool(programs: Programs, request: RenderRequest, limits = LIMITS): Promise<ToolOutput> {
  const scratch = scratchFolder("render");
  const workplace = { folder: join(scratch, "source"), limits, startMs: Date.now() };
  try {
    const path = cleanPath(request.path);
    const tree = await usedFiles(filesOf(unpackTree(Buffer.from(request.archive, "base64"), path)), path);
    return request.helm
      ? await runHelm(programs.helm, tree, { ...request, helm: request.helm, path }, workplace)
      : await runKustomize(programs, tree, { ...request, path }, workplace);
  } catch (error) {
    if (error instanceof ManifestError) return { error: error.message };
    throw error;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

function writeTree(tree: Tree, folder: string): void {
  for (const [path, bytes] of tree) {
    if (joinInside("", path) !== path) throw new ManifestError("a file's path leads outside the source.");
    try {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), bytes);
    } catch (error) {
      if (!/^(EEXIST|EISDIR|ENOTDIR|ENAMETOOLONG)$/.test((error as NodeJS.ErrnoException).code ?? "")) throw error;
      throw new ManifestError(
        `${path.slice(0, 200)}: the name is too long, or is both a file and a folder. Rename it.`,
      );
    }
  }
}

async function runKustomize(
  { kustomize, helm: [helm] }: Programs,
  overlay: Tree,
  { path, isSecret }: RenderRequest,
  workplace: Workplace,
): Promise<ToolOutput> {
  const hasCharts = overlay.keys().some((file) => file.endsWith("Chart.yaml"));
  const { tree, warnings: ofCharts } = hasCharts ? containedChart(overlay, "") : { tree: overlay, warnings: [] };
  writeTree(tree, workplace.folder);
  // Every reference has been checked to stay within the source, which is all that is in this folder.
  const flags = ["--load-restrictor=LoadRestrictionsNone", "--enable-helm", `--helm-command=${helm}`];
  const result = await runProgram([...kustomize, ...flags, join(workplace.folder, path)], workplace);
  if ("text" in result) {
    const origin = pathIn(path, "kustomization");
    const file = { name: "Kustomize's output", bytes: Buffer.from(result.text), isSecret: false };
    const { objects, warnings } = parseManifests([file]);
    return { objects: objects.map((object) => ({ ...object, origin })), warnings: [...ofCharts, ...warnings] };
  }
  // Matches any quoting, and inline patches too. With its zero bytes removed, UTF-16 can be searched like ASCII.
  const hasSecrets = [...tree.values()].some((bytes) =>
    /secretGenerator|\bkind\W+Secret(List)?\b/i.test(`${bytes}`.replaceAll("\0", "")),
  );
  const { stderr } = result;
  return { error: hasSecrets || isSecret ? kustomizePlace(stderr, tree, path) : plainError(stderr, workplace.folder) };
}

async function runHelm(
  command: string[],
  given: Tree,
  { path, helm, isOnce = false }: RenderRequest & { helm: HelmRun },
  workplace: Workplace,
): Promise<ToolOutput> {
  const { tree, warnings } = containedChart(given, path);
  writeTree(tree, workplace.folder);
  const runs = new HelmRuns({ ...helm, command, path, workplace }, tree, helm);
  const output = await (helm.release ? runs.own(helm.release) : runs.shared(isOnce));
  return "error" in output ? output : { ...output, warnings: [...warnings, ...output.warnings] };
}
