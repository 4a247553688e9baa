import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type HelmRun, type Lookup, MAX_LOOKUPS } from "../../api/tools.ts";
import { ManifestError } from "../../manifest/error.ts";
import { MAX_SOURCE_BYTES, MIB } from "../../manifest/limits.ts";
import { runProgram, type Workplace } from "./run-program.ts";
import { type ClusterFacts, serveStandInCluster } from "./stand-in-cluster.ts";

/** A chart that has been written to the workplace. */
export interface Chart extends Pick<HelmRun, "releaseName" | "namespace" | "kubeVersion"> {
  command: string[];
  path: string;
  workplace: Workplace;
}

export interface TemplateInputs extends Pick<ClusterFacts, "apis" | "find"> {
  values: string[];
  revision: number;
  isUpgrade: boolean;
}

export type TemplateResult = ({ text: string } | { stderr: string }) & { lookups: Lookup[]; hasMissedApi: boolean };

/**
 * `helm template` has no flag for `.Release.Revision`. But Helm runs the deepest template first, and gives all of them
 * the same `.Release`, so this one sets it for the others.
 */
const REVISION_TEMPLATE = `templates/${"z/".repeat(60)}revision.yaml`;

function setRevision({ path, workplace }: Chart, revision: number): void {
  const file = join(workplace.folder, path, REVISION_TEMPLATE);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `{{- $_ := set .Release "Revision" ${revision} -}}`);
}

function readOutputFolder(folder: string): string {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const files = entries.map(({ parentPath, name }) => join(parentPath, name)).sort();
  if (files.reduce((sum, file) => sum + statSync(file).size, 0) > MAX_SOURCE_BYTES)
    throw new ManifestError(`rendering passes the limit of ${MAX_SOURCE_BYTES / MIB} MiB of output. Look for a loop.`);
  return files.map((file) => readFileSync(file, "utf8")).join("\n");
}

/** One run of Helm. Without `apis` it has no server, and so Helm's built-in APIs and no lookups. @throws ManifestError */
export async function helmTemplate(chart: Chart, inputs: TemplateInputs): Promise<TemplateResult> {
  const { command, path, workplace, releaseName, namespace, kubeVersion } = chart;
  const { folder } = workplace;
  setRevision(chart, inputs.revision);
  const flags = [`--namespace=${namespace}`, "--include-crds", ...(inputs.isUpgrade ? ["--is-upgrade"] : [])];
  for (const [index, text] of inputs.values.entries()) {
    writeFileSync(`${folder}.values-${index + 1}`, text);
    flags.push(`--values=${folder}.values-${index + 1}`);
  }
  const run = (more: string[]): ReturnType<typeof runProgram> =>
    runProgram([...command, ...flags, ...more, "--", releaseName, join(folder, path)], workplace);
  if (inputs.apis.length === 0 || !kubeVersion)
    return { ...(await run(kubeVersion ? [`--kube-version=${kubeVersion}`] : [])), lookups: [], hasMissedApi: false };

  const [kubeconfig, output] = [`${folder}.kubeconfig`, `${folder}.output`];
  const cluster = await serveStandInCluster({ ...inputs, version: kubeVersion });
  try {
    writeFileSync(kubeconfig, cluster.kubeconfig, { mode: 0o600 });
    mkdirSync(output);
    // With --output-dir Helm does not check its output against the server, so each request for an object is a lookup.
    const result = await run([
      "--dry-run=server",
      `--kubeconfig=${kubeconfig}`,
      `--output-dir=${output}`,
      "--burst-limit=1000",
    ]);
    if (cluster.lookups.size > MAX_LOOKUPS)
      throw new ManifestError(`the chart passes the limit of ${MAX_LOOKUPS} lookups. Look for a loop.`);
    const seen = { lookups: [...cluster.lookups.values()], hasMissedApi: cluster.hasMissedApi };
    return "text" in result ? { text: readOutputFolder(output), ...seen } : { ...result, ...seen };
  } finally {
    cluster.close();
    // Helm keeps what discovery said in its home, by the server's address.
    for (const each of [output, `${folder}.home`]) rmSync(each, { recursive: true, force: true });
  }
}
