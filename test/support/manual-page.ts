import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";

const cwd = join(import.meta.dirname, "../..");
const env = {
  ...process.env,
  GIT_CONFIG_GLOBAL: "/dev/null",
  ...{ GIT_AUTHOR_NAME: "test", GIT_AUTHOR_EMAIL: "test@example.test" },
  ...{ GIT_COMMITTER_NAME: "test", GIT_COMMITTER_EMAIL: "test@example.test" },
};

/** Each must have the exit code and the output that its comment gives. */
async function runCommands(commands: string[]): Promise<void> {
  const script = commands.map((command) => `${command}\necho "@exit $?@"`).join("\n");
  const { stdout } = await promisify(execFile)("sh", ["-c", `exec 2>&1\n${script}`], { cwd, env });
  const results = [...stdout.matchAll(/(.*?)@exit (\d+)@/gs)];
  expect(results).toHaveLength(commands.length);
  for (const [index, [, output, code]] of results.entries()) {
    const command = commands[index];
    expect(code, `${command}\n${output}`).toBe(/# exits (\d)/.exec(command)?.[1] ?? "0");
    expect(output.replace(/\s+/g, " "), command).toContain(/prints: (.*)/.exec(command)?.[1] ?? "");
  }
}

/**
 * Runs the shell commands of a page of the manual, with each of `paths` replaced. `hashgate local` is left running until
 * the test ends.
 */
export async function runPage(name: string, paths: Record<string, string>): Promise<void> {
  const page = Object.entries(paths).reduce(
    (text, [path, own]) => text.replaceAll(path, own),
    readFileSync(join(cwd, "docs", name), "utf8"),
  );
  const blocks = [...page.matchAll(/```sh\n(.*?)\n```/gs)];
  const commands = blocks.flatMap(([, block]) => block.match(/.*<<END\n[\s\S]*?\nEND|.+/g));
  const start = commands.findIndex((command) => command.includes("hashgate local"));
  await runCommands(commands.slice(0, start));

  const fleet = spawn("sh", ["-c", `exec ${commands[start]}`], { cwd, env, stdio: ["ignore", "pipe", "ignore"] });
  const exit = once(fleet, "exit");
  onTestFinished(async () => {
    fleet.kill("SIGINT");
    await exit;
  });
  expect(String(await Promise.race([once(fleet.stdout, "data"), exit]))).toBe("ready\n");
  await runCommands(commands.slice(start + 1));
}
