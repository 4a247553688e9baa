import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { createRequire, registerHooks } from "node:module";
import { homedir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import packageJson from "../../package.json" with { type: "json" };

const PEERS = Object.entries(packageJson.peerDependencies);

function isInstalled(name: string): boolean {
  try {
    return Boolean(createRequire(import.meta.url).resolve(name));
  } catch {
    return false;
  }
}

/** Installs into a temporary folder first, so that an interrupted or concurrent start leaves no partial install. */
function install(cache: string, folder: string): void {
  console.error(`Installing the AWS CDK into ${folder} (once; the local fleet synthesizes the stack with it)`);
  mkdirSync(cache, { recursive: true });
  const draft = mkdtempSync(`${folder}.`);
  const flags = [
    "--prefix",
    draft,
    "--ignore-scripts",
    "--prefer-offline",
    "--no-audit",
    "--no-fund",
    "--loglevel=error",
  ];
  try {
    execFileSync("npm", ["install", ...flags, ...PEERS.map((peer) => peer.join("@"))], { stdio: ["ignore", 2, 2] });
    if (!existsSync(folder)) renameSync(draft, folder);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** Makes the CDK importable. The package does not depend on it, since most who install that only run commands. */
export function provideCdk(): void {
  if (PEERS.every(([name]) => isInstalled(name))) return;
  const { HASHGATE_CACHE, XDG_CACHE_HOME } = process.env;
  const cache = HASHGATE_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "hashgate");
  const folder = join(cache, `cdk-${packageJson.peerDependencies["aws-cdk-lib"].slice(1)}`);
  if (!existsSync(folder)) install(cache, folder);
  const parentURL = pathToFileURL(join(folder, "package.json")).href;
  registerHooks({
    resolve(specifier, context, next) {
      const isPeer = PEERS.some(([name]) => specifier.split("/")[0] === name);
      return next(specifier, isPeer ? { ...context, parentURL } : context);
    },
  });
}
