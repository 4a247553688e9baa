import { execFile } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { removeFolder, temporaryFolder } from "../../infra/local/temporary-folder.ts";
import { serveConsole } from "../support/browser.ts";
import { startFleet } from "../support/fleet.ts";

const ROOT = join(import.meta.dirname, "../..");
const dir = temporaryFolder();
/** One install for someone who only runs commands, and one beside the CDK. */
const [commands, app] = [join(dir, "commands"), join(dir, "app")];
const installed = join(commands, "node_modules/hashgate");

function run(program: string, args: string[], cwd: string) {
  return promisify(execFile)(program, args, { cwd, env: { ...process.env, CDK_OUTDIR: join(dir, "cdk.out") } });
}

beforeAll(async () => {
  await run("npm", ["pack", "--pack-destination", dir], ROOT);
  const tarball = join(dir, readdirSync(dir)[0]);
  for (const [folder, others] of [
    [commands, []],
    [app, ["aws-cdk-lib", "constructs"]],
  ]) {
    mkdirSync(folder);
    writeFileSync(join(folder, "package.json"), JSON.stringify({ private: true, type: "module" }));
    await run("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", tarball, ...others], folder);
  }
});

afterAll(() => removeFolder(dir));

test("installs in under 100 MB, without the CDK", async () => {
  expect(existsSync(join(commands, "node_modules/aws-cdk-lib"))).toBe(false);
  expect(Number.parseInt((await run("du", ["-sk", "node_modules"], commands)).stdout, 10) * 1024).toBeLessThan(100e6);
});

test("imports only its peers, and carries the licences of what it bundles", () => {
  const imported = readdirSync(join(installed, "dist"), { recursive: true, encoding: "utf8" })
    .filter((file) => /^(cli|infra)\/.*\.js$/.test(file))
    .map((file) => readFileSync(join(installed, "dist", file), "utf8"))
    .flatMap((code) => [
      ...code.matchAll(/(?:^|;)import ?(?:[\w{* ][\w{}*$, \n]*from ?)?"((?:@[\w-]+\/)?\w[\w:.-]*)/gm),
    ])
    .map(([, name]) => name)
    .filter((name) => !isBuiltin(name));
  expect(new Set(imported)).toEqual(new Set(["aws-cdk-lib", "constructs"]));
  const licences = readFileSync(join(installed, "dist/THIRD-PARTY-LICENSES.txt"), "utf8");
  for (const name of ["zod", "preact", "isomorphic-git", "@aws-sdk/client-eks"])
    expect(licences).toContain(`== ${name} `);
});

test("a new CDK app that imports the construct type-checks and synthesizes", async () => {
  copyFileSync(join(ROOT, "examples/cdk/app.ts"), join(app, "app.ts"));
  const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext"];
  await run(join(ROOT, "node_modules/.bin/tsc"), [...flags, "app.ts"], app);
  await run(process.execPath, ["app.ts"], app);
  expect(readFileSync(join(dir, "cdk.out/Fleet.template.json"), "utf8")).toContain(
    '"FunctionName": "hashgate-deliver"',
  );
});

test("a CommonJS app can require it, and gets only the construct", async () => {
  const { stdout } = await run(process.execPath, ["--print", "Object.keys(require('hashgate')).join()"], app);
  expect(stdout).toBe("Hashgate\n");
});

test("the installed command plays the demo", { timeout: 300_000 }, async () => {
  const { stdout } = await run(join(commands, "node_modules/.bin/hashgate"), ["demo"], commands);
  const writes = [...stdout.matchAll(/ requests?, (\d+) writes?/g)].map(([, count]) => count).join("");
  expect(writes.match(/.../g)).toEqual(["330", "000", "000", "100", "010", "003", "100", "100"]);
  expect(stdout).toContain("+        - image: registry.example.test/web:1.1.0");
  expect(stdout).toMatch(/TooManyFailures: .*CrashLoopBackOff.*RolledBack: /s);
});

test("the installed command reads the hub and AWS, and serves the console", async () => {
  const fleet = await startFleet({ spokes: 0 });
  onTestFinished(() => fleet.stop());
  const program = join(commands, "node_modules/.bin/hashgate");
  const env = { KUBECONFIG: fleet.kubeconfigPath };
  writeFileSync(join(dir, "a.yaml"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
  await promisify(execFile)(program, ["push", "a", "-f", "a.yaml", "--all"], {
    cwd: dir,
    env: { ...process.env, ...env },
  });
  await fleet.idle();
  const served = await serveConsole(["ui"], env, program);
  onTestFinished(served.stop);
  const headers = { authorization: `Bearer ${new URL(served.url).searchParams.get("token")}` };
  const get = async (path: string) => (await fetch(served.origin + path, { headers })).text();
  expect(await get("/main.js")).toContain("Needs a person");
  expect(JSON.parse(await get("/api/bundle?bundle=a")).history).toMatchObject([{ revision: 1 }]);
});
