import { resolve } from "node:path";
import { checkFolderIsFree, writeEnvFile } from "../../infra/local/env-file.ts";
import { spokeSetups, startLocalFleet } from "../../infra/local/fleet.ts";
import { findGitDir } from "../../infra/local/git-host.ts";
import { interruption, unlessInterrupted } from "../../infra/local/interrupt.ts";
import { namespaceName } from "../../shared/api/common.ts";
import { DEFAULT_HUB_NAMESPACE } from "../../shared/api/names.ts";
import { shellWord } from "../../shared/api/shell.ts";
import { isUrlPrefix, LOOPBACK_URLS } from "../../shared/api/urls.ts";

interface LocalOptions {
  dir: string;
  spokes: number;
  spare?: number;
  agents?: number;
  git?: string;
  live: boolean;
  namespace?: string[];
  allow?: string[];
}

const MAX_SPOKES = 50;

export async function run({
  dir: givenDir,
  spokes: count,
  spare = 0,
  agents = 0,
  git,
  live: isLive,
  namespace = [],
  allow = [],
}: LocalOptions): Promise<number> {
  if (agents > count) throw new Error(`--agents is ${agents}, and there are only ${count} spokes.`);
  if (count + spare > MAX_SPOKES) {
    throw new Error(
      `That is ${count + spare} clusters. Give 0 to ${MAX_SPOKES}: each is a real API server of about 270 MB.`,
    );
  }
  const wrong = namespace.find((name) => !namespaceName.safeParse(name).success);
  if (wrong !== undefined) throw new Error(`--namespace is "${wrong}". Use lower-case letters, digits and '-'.`);
  const notPrefix = allow.find((prefix) => !isUrlPrefix(prefix));
  if (notPrefix !== undefined)
    throw new Error(`--allow is "${notPrefix}". Write it as https://HOST/PATH, ssh://HOST/PATH or oci://HOST/PATH.`);
  const gitDir = git === undefined ? undefined : await findGitDir(git);
  const dir = resolve(givenDir);
  await checkFolderIsFree(dir);
  const interrupted = interruption();
  const namespaces = Object.fromEntries(
    [DEFAULT_HUB_NAMESPACE, ...namespace].map((name) => [name, { urls: [...LOOPBACK_URLS, ...allow] }]),
  );
  const stack = { sweepIntervalMinutes: 1, namespaces };
  const spokes = spokeSetups(count).map((setup, index) => ({ ...setup, hasAgent: index >= count - agents }));
  const spares = Array.from({ length: spare }, (_, index) => ({ name: `spare-${index + 1}`, isRegistered: false }));
  const starting = startLocalFleet({
    dir,
    spokes: [...spokes, ...spares],
    gitDir,
    isLive,
    stack,
    onProgress: console.error,
  });
  const fleet = await unlessInterrupted(starting, interrupted);
  try {
    fleet.runner.journal.on("faults", console.error);
    fleet.runner.startSchedules();
    console.error(`In another terminal, run: . ${shellWord(writeEnvFile(fleet))}`);
    console.log("ready");
    await interrupted;
  } finally {
    await fleet.stop();
  }
  return 0;
}
