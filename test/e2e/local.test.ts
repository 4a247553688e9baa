import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { removeFolder, temporaryFolder } from "../../infra/local/temporary-folder.ts";

const HASHGATE = join(import.meta.dirname, "../../bin/hashgate");
const PATIENTLY = { timeout: 100_000 };
const run = promisify(execFile);

function startLocal() {
  const root = temporaryFolder();
  const dir = join(root, "Ann's fleet");
  // Every server of the fleet has a path under this folder among its arguments.
  const scratch = join(root, "tmp");
  mkdirSync(scratch);
  const child = spawn(HASHGATE, ["local", "--dir", dir, "--spokes", "1"], { env: { ...process.env, TMPDIR: scratch } });
  let stdout = "";
  child.stdout.on("data", (text) => {
    stdout += text;
  });
  onTestFinished(() => {
    child.kill("SIGKILL");
    removeFolder(root);
  });
  const servers = async () =>
    (await run("ps", ["-Awwo", "args"])).stdout.split("\n").filter((line) => line.includes(scratch));
  return { child, dir, scratch, servers, stdout: () => stdout };
}

test("local serves kubectl and the AWS CLI through its env file, and stops all it started on SIGTERM", async () => {
  const { child, dir, scratch, servers, stdout } = startLocal();
  await expect.poll(stdout, PATIENTLY).toBe("ready\n");
  const shell = async (line: string) => (await run("sh", ["-c", `. ./env && ${line}`], { cwd: dir })).stdout;

  expect(await shell("kubectl get spokes -o name")).toBe("spoke.hashgate.dev/spoke-1\n");
  expect(await shell("kubectl --context spoke-1 get namespace default -o name")).toBe("namespace/default\n");
  await shell("aws lambda invoke --function-name hashgate-backfill answer.json");
  expect(JSON.parse(readFileSync(join(dir, "answer.json"), "utf8"))).toMatchObject({ bundles: [] });
  expect(readFileSync(join(dir, "audit/hub.log"), "utf8")).toContain("serviceaccount:hashgate:hashgate-forwarder");
  await expect(run(HASHGATE, ["local", "--dir", dir])).rejects.toThrow(/already running/);

  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
  await expect.poll(servers).toEqual([]);
  expect(readdirSync(scratch).filter((name) => name.startsWith("hashgate-"))).toEqual([]);
});

test.each(["SIGINT", "SIGKILL"] as const)("no server outlives a %s during the start", async (signal) => {
  const { child, dir, servers } = startLocal();
  await expect.poll(() => existsSync(join(dir, "logs/hub.kube-apiserver.log")), PATIENTLY).toBe(true);
  expect(await servers()).not.toEqual([]);
  child.kill(signal);
  await expect.poll(servers, PATIENTLY).toEqual([]);
});

test("local does not overwrite a kubeconfig that is not its own", async () => {
  const dir = temporaryFolder();
  onTestFinished(() => removeFolder(dir));
  writeFileSync(join(dir, "kubeconfig"), "mine");
  await expect(run(HASHGATE, ["local", "--dir", dir])).rejects.toMatchObject({ code: 2 });
  expect(readFileSync(join(dir, "kubeconfig"), "utf8")).toBe("mine");
});

test("local --git names a folder that is no repository", async () => {
  const dir = temporaryFolder();
  onTestFinished(() => removeFolder(dir));
  await expect(run(HASHGATE, ["local", "--dir", dir, "--git", dir])).rejects.toThrow(/is not a Git repository/);
});
