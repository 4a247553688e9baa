import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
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

/** Vitest's global setup. The tests run hundreds of commands, which start sooner from a bundle, as the package's do. */
export default async function bundleCli() {
  // Every project inherits this setup.
  if (process.env.HASHGATE_TEST_CLI) return;
  // Otherwise each of the first fleets would build them all.
  for (const name of [...FUNCTION_NAMES, ...TOOL_NAMES, ...POD_NAMES]) bundlePath(name);
  const cache = join(ROOT, "node_modules/.cache");
  mkdirSync(cache, { recursive: true });
  const outdir = mkdtempSync(join(cache, "cli-"));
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
  process.env.HASHGATE_TEST_CLI = outdir;
  return () => rmSync(outdir, { recursive: true });
}
