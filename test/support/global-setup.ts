import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build, type Plugin } from "esbuild";
import { bundlePath, FUNCTION_NAMES, POD_NAMES, TOOL_NAMES } from "../../infra/bundles.ts";

const ROOT = join(import.meta.dirname, "../..");

/** These two find the checkout's files by their own address. */
const keepAddresses: Plugin = {
  name: "keep-addresses",
  setup: ({ onLoad }) =>
    onLoad({ filter: /(infra\/bundles|cli\/console\/assets)\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replaceAll("import.meta.url", JSON.stringify(pathToFileURL(path))),
      loader: "ts",
    })),
};

/** The tests run hundreds of commands, which start sooner from a bundle, as the package's do. */
async function bundleCli(outdir: string): Promise<void> {
  await build({
    absWorkingDir: ROOT,
    entryPoints: ["cli/main.ts"],
    outdir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    platform: "node",
    format: "esm",
    mainFields: ["module", "main"],
    external: ["esbuild", "dynalite", "fauxqs", "aws-cdk-lib", "constructs"],
    // Bundled CommonJS calls require() for Node's own modules.
    banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
    plugins: [keepAddresses],
    logLevel: "error",
  });
  // conda-forge builds Node without a start-up snapshot. That of an empty script takes its place.
  writeFileSync(join(outdir, "empty.cjs"), "");
  execFileSync(process.execPath, ["--snapshot-blob=node.blob", "--build-snapshot", "empty.cjs"], { cwd: outdir });
}

/** Builds once what every test file would otherwise build, and gives the run a temporary folder that goes with it. */
export default async function setUp() {
  // Every project inherits this setup.
  if (process.env.HASHGATE_TEST_CLI) return;
  for (const name of [...FUNCTION_NAMES, ...TOOL_NAMES, ...POD_NAMES]) bundlePath(name);
  // Under node_modules, the command line finds the packages that are not bundled.
  const cli = mkdtempSync(join(ROOT, "node_modules/.cache/cli-"));
  await bundleCli(cli);
  const tmp = mkdtempSync(join(tmpdir(), "test-"));
  Object.assign(process.env, { HASHGATE_TEST_CLI: cli, TMPDIR: tmp, NODE_COMPILE_CACHE: join(tmp, "compiled") });
  return () => {
    for (const folder of [cli, tmp]) rmSync(folder, { recursive: true, force: true });
  };
}
