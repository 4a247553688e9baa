import { execFile } from "node:child_process";
import { join } from "node:path";

const BUNDLED = process.env.HASHGATE_TEST_CLI;

/** The command line as bundle-cli.ts has built it. Outside Vitest, as in the benchmarks, it is the source. */
export const CLI = BUNDLED
  ? { main: join(BUNDLED, "main.mjs"), env: { NODE_COMPILE_CACHE: join(BUNDLED, "compiled") } }
  : { main: join(import.meta.dirname, "../../cli/main.ts"), env: {} };

/** Runs the real command line in a process of its own. */
export function runCli(args: string[], { stdin = "", env = {}, nodeFlags = [] as string[] } = {}) {
  return new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
    const options = { env: { ...process.env, FORCE_COLOR: undefined, ...CLI.env, ...env }, maxBuffer: 2 ** 28 };
    const child = execFile(process.execPath, [...nodeFlags, CLI.main, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error ? Number(error.code) : 0, stdout, stderr }),
    );
    // A command that refuses its flags exits without reading.
    child.stdin?.on("error", () => {}).end(stdin);
  });
}
