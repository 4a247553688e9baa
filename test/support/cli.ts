import { execFile } from "node:child_process";
import { join } from "node:path";

const BUNDLED = process.env.HASHGATE_TEST_CLI;

/** The command line as global-setup.ts has built it. Outside Vitest, as in the benchmarks, it is the source. */
export const CLI_MAIN = BUNDLED ? join(BUNDLED, "main.mjs") : join(import.meta.dirname, "../../cli/main.ts");
export const NODE_FLAGS = BUNDLED ? [`--snapshot-blob=${join(BUNDLED, "node.blob")}`] : [];

export interface CliSettings {
  stdin?: string | Uint8Array;
  /** Added to this process's. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  nodeFlags?: string[];
}

export interface CliResult {
  stdout: string;
  stderr: string;
  code: number;
}

export const cliEnvironment = (env: NodeJS.ProcessEnv = {}) => ({ ...process.env, FORCE_COLOR: undefined, ...env });

/** Runs the real command line in a process of its own. */
export function runCli(args: string[], { stdin = "", env, cwd, nodeFlags = [] }: CliSettings = {}) {
  return new Promise<CliResult>((resolve) => {
    const options = { cwd, env: cliEnvironment(env), maxBuffer: 2 ** 28 };
    const child = execFile(
      process.execPath,
      [...nodeFlags, ...NODE_FLAGS, CLI_MAIN, ...args],
      options,
      (_error, stdout, stderr) => resolve({ code: child.exitCode ?? -1, stdout, stderr }),
    );
    // A command that refuses its flags exits without reading.
    child.stdin?.on("error", () => {}).end(stdin);
  });
}
