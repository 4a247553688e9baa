import { execFile, execFileSync } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { type AuditEntry, auditMark, isWrite, readAuditLog } from "../../infra/local/audit-log.ts";
import { useEnvironmentOf } from "../../infra/local/env-file.ts";
import { startLocalFleet } from "../../infra/local/fleet.ts";
import { findGitDir } from "../../infra/local/git-host.ts";
import { expectOk, FUNCTIONS_USER } from "../../infra/local/hub.ts";
import { interruption, unlessInterrupted } from "../../infra/local/interrupt.ts";
import { findProgram } from "../../infra/local/programs.ts";
import { removeFolder, temporaryFolder } from "../../infra/local/temporary-folder.ts";
import type { BundleStatus } from "../../shared/api/bundle.ts";
import { API_VERSION } from "../../shared/api/names.ts";
import { statusHeadline } from "../../shared/report/headline.ts";
import type { LaunchOptions } from "../console/launch.ts";
import { wrapped } from "../output/layout.ts";
import { CHAPTERS, type Chapter, STORY_SPOKES, type Stage } from "./demo-story.ts";

/** The same path leads there from a checkout's cli/commands and from the package's dist/cli. */
const EXAMPLE = join(import.meta.dirname, "../../examples/fleet");

/** The user's own configuration could ask for a signature, or run hooks. */
const PLAIN_GIT = { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
const AUTHOR = ["-c", "user.name=hashgate demo", "-c", "user.email=demo@example.test"];

export async function run(options: LaunchOptions & { ui?: boolean }): Promise<number> {
  if (options.ui) return (await import("./demo-ui.ts")).run(options);
  if (options.port !== undefined || !options.open) throw new Error("--port and --no-open go with --ui.");
  return unlessInterrupted(tellStory(), interruption());
}

/** Runs this program again, and returns what it prints. Exit code 1 only says that something differs or waits. */
function hashgate(args: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(process.execPath, [process.argv[1] as string, ...args], (error, stdout, stderr) =>
      error && error.code !== 1 ? reject(new Error(`hashgate ${args.join(" ")}: ${stderr}`)) : resolve(stdout),
    );
  });
}

async function setStage(cleanup: AsyncDisposableStack): Promise<Stage> {
  const folder = cleanup.adopt(temporaryFolder(), removeFolder);
  const options = {
    cwd: folder,
    env: { PATH: process.env.PATH, ...PLAIN_GIT },
    encoding: "utf8",
    stdio: "pipe",
  } as const;
  const git = (...args: string[]): string => execFileSync("git", [...AUTHOR, ...args], options).trim();
  if (!findProgram("git")) throw new Error("git is not on the PATH. Install it.");
  cpSync(EXAMPLE, folder, { recursive: true });
  git("init", "--initial-branch=main");

  const gitDir = await findGitDir(folder);
  const fleet = await startLocalFleet({ spokes: STORY_SPOKES, isLive: true, gitDir, onProgress: console.error });
  cleanup.defer(() => fleet.stop());
  useEnvironmentOf(fleet);

  async function show(...args: string[]): Promise<void> {
    const lines = [`$ hashgate ${args.join(" ")}`, ...(await hashgate(args)).trimEnd().split("\n")];
    for (const line of lines) console.log(`   ${line}`.trimEnd());
  }
  async function settle(): Promise<void> {
    await fleet.idle({ allowWaiting: true });
    await hashgate(["status", "bundleset/platform", "--wait", "--timeout", "2m"]);
    await fleet.idle({ allowWaiting: true });
  }
  return { fleet, folder, git, hashgate, show, settle };
}

async function tellStory(): Promise<number> {
  const cleanup = new AsyncDisposableStack();
  try {
    const stage = await setStage(cleanup);
    console.log("\nA hub and 3 clusters are up: real API servers and controllers, with pods and AWS emulated.");
    console.log("Requests and writes are counted from the clusters' own audit logs.");
    for (const [index, chapter] of CHAPTERS.entries()) {
      console.log(`\n${index + 1}. ${chapter.title}`);
      if (await tell(stage, chapter)) continue;
      const { expectedWrites, expectedReason } = chapter;
      console.error(`That is not what should happen: ${expectedWrites.join(", ")} writes, and ${expectedReason}.`);
      return 1;
    }
    console.log("\nTo try it with your own repository: hashgate local --dir fleet --git FOLDER");
    return 0;
  } finally {
    await cleanup.disposeAsync();
  }
}

/** Plays one chapter, and returns whether the spokes saw the expected writes. */
async function tell(stage: Stage, { act, expectedWrites, expectedReason }: Chapter): Promise<boolean> {
  const { hub, namespace, spokes } = stage.fleet;
  const marks = spokes.map((spoke) => auditMark(spoke.auditLogPath));
  await act(stage);
  await stage.settle();
  const path = `/apis/${API_VERSION}/namespaces/${namespace}/bundles/web`;
  const { status = {} } = await expectOk<{ status?: BundleStatus }>(hub.api, { method: "GET", path });
  const { reason, message } = statusHeadline(status);
  console.log(wrapped("   web:    ", `${reason}: ${message}`));
  const isQuiet = expectedWrites.every((count) => count === 0);
  let isAsExpected = reason === expectedReason;
  for (const [index, spoke] of spokes.entries()) {
    const entries = await readAuditLog(spoke.auditLogPath, marks[index]);
    const requests = entries.filter(({ user }) => user.username === FUNCTIONS_USER);
    const writes = requests.filter(isWrite);
    const counts = `${counted(requests.length, "request")}, ${counted(writes.length, "write")}`;
    console.log(`   ${spoke.name}: ${counts}${describeTarget(writes)}`);
    isAsExpected &&= (isQuiet ? requests : writes).length === expectedWrites[index];
  }
  return isAsExpected;
}

/** Names the write, if all were the same. */
function describeTarget(writes: AuditEntry[]): string {
  const targets = new Set(writes.map(({ verb, objectRef }) => `${verb} ${objectRef?.resource}/${objectRef?.name}`));
  return targets.size === 1 ? `: ${[...targets].join()}` : "";
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
