import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { HelmRun, Programs, RenderRequest, ToolOutput } from "../../api/tools.ts";
import { ManifestError } from "../../manifest/error.ts";
import { parseManifests } from "../../manifest/parse.ts";
import { filesOf, joinInside, pathIn, type Tree, unpackTree } from "../../manifest/tree/tree.ts";
import { cleanPath, usedFiles } from "../../manifest/tree/used-files.ts";
import { scratchFolder } from "../scratch.ts";
import { containedChart } from "./chart-checks.ts";
import { helmObjects } from "./helm-output.ts";
import { LIMITS, runProgram, type Workplace } from "./run-program.ts";
import { helmPlace, kustomizePlace, plainError } from "./stderr.ts";

/** The `render` function: runs Helm or Kustomize on the files of the request. It trusts nothing in it. */
export async function runTool(programs: Programs, request: RenderRequest, limits = LIMITS): Promise<ToolOutput> {
  const scratch = scratchFolder("render");
  const workplace = { folder: join(scratch, "source"), limits, startMs: Date.now() };
  try {
    const path = cleanPath(request.path);
    const tree = await usedFiles(filesOf(unpackTree(Buffer.from(request.archive, "base64"), path)), path);
    return request.helm
      ? await runHelm(programs.helm, tree, path, { ...request.helm, isOnce: request.isOnce }, workplace)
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
  chart: Tree,
  path: string,
  { releaseName, namespace, kubeVersion, apiVersions, values, isOnce, ...run }: HelmRun & { isOnce?: boolean },
  workplace: Workplace,
): Promise<ToolOutput> {
  const { folder } = workplace;
  const { tree, warnings } = containedChart(chart, path);
  writeTree(tree, folder);
  const template = (texts: string[]): ReturnType<typeof runProgram> => {
    const flags = [`--namespace=${namespace}`, "--include-crds", ...apiVersions.map((api) => `--api-versions=${api}`)];
    if (kubeVersion) flags.push(`--kube-version=${kubeVersion}`);
    for (const [index, text] of texts.entries()) {
      writeFileSync(`${folder}.values-${index + 1}`, text);
      flags.push(`--values=${folder}.values-${index + 1}`);
    }
    return runProgram([...command, ...flags, "--", releaseName, join(folder, path)], workplace);
  };
  const failure = (stderr: string): ToolOutput => ({
    error: run.decoyValues ? helmPlace(stderr, tree) : plainError(stderr, folder),
  });
  const first = await template(values);
  if ("stderr" in first) return failure(first.stderr);
  const second = isOnce ? first : await template(values);
  if ("stderr" in second) return failure(second.stderr);
  const decoyValues = isOnce ? [] : [run.decoyValues, run.paddedDecoyValues].filter((texts) => texts !== undefined);
  const outputs: string[] = [];
  for (const texts of decoyValues) {
    const result = await template(texts);
    if ("text" in result) outputs.push(result.text);
  }
  const publicTexts = [releaseName, namespace, ...tree.values(), ...decoyValues.flat()];
  const decoys = decoyValues.length > 0 ? { outputs, publicTexts } : undefined;
  const made = helmObjects({ first: first.text, second: second.text, decoys });
  return { objects: made.objects, warnings: [...warnings, ...made.warnings] };
}
