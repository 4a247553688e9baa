import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { CLI_MAIN, type CliResult, type CliSettings, cliEnvironment, NODE_FLAGS } from "./cli.ts";

const HOST = join(import.meta.dirname, "cli-host.mjs");

/**
 * Runs commands in processes that stay, since loading the command line takes longer than most commands do. A
 * process serves one folder and one environment, and so one set of credentials.
 */
export class WarmCli {
  readonly #idle = new Map<string, ChildProcess[]>();
  readonly #crashes = new Map<ChildProcess, Promise<never>>();

  async run(args: string[], { stdin = "", cwd, env }: CliSettings): Promise<CliResult> {
    const key = JSON.stringify([cwd, env]);
    const idle = this.#idle.get(key) ?? [];
    this.#idle.set(key, idle);
    const host = idle.pop() ?? this.#start(cwd, cliEnvironment(env));
    host.send({ args, stdin });
    const [result] = await Promise.race([once(host, "message"), this.#crashes.get(host)]);
    idle.push(host);
    return result;
  }

  stop(): void {
    for (const host of this.#crashes.keys()) host.kill("SIGKILL");
  }

  #start(cwd: string | undefined, env: NodeJS.ProcessEnv): ChildProcess {
    const host = fork(HOST, [CLI_MAIN], { cwd, env, execArgv: NODE_FLAGS, silent: true, serialization: "advanced" });
    const crash = text(host.stderr).then((stderr) => Promise.reject(new Error(`The command line ended: ${stderr}`)));
    crash.catch(() => {});
    this.#crashes.set(host, crash);
    return host;
  }
}
