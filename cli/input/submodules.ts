import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { ManifestError } from "../../shared/manifest/error.ts";

function submodulesListedIn(folder: string): string[] {
  const file = join(folder, ".gitmodules");
  const lines = existsSync(file) ? readFileSync(file, "utf8").matchAll(/^\s*path\s*=\s*"?(.*?)"?\s*$/gim) : [];
  return [...lines].map(([, path = ""]) => resolve(folder, path));
}

/** Git leaves an empty folder for a submodule that is not checked out, as most CI jobs do by default. */
export function isEmptySubmodule(folder: string): boolean {
  if (readdirSync(folder).some((name) => name !== ".git")) return false;
  const real = realpathSync(folder);
  for (let below = real; below !== dirname(below); below = dirname(below)) {
    if (submodulesListedIn(dirname(below)).includes(real)) return true;
  }
  return false;
}

export function refuseEmptySubmodule(folder: string): void {
  if (!isEmptySubmodule(folder)) return;
  throw new ManifestError(
    `${relative(".", folder)}: this Git submodule is not checked out. Run \`git submodule update --init --recursive\`.`,
  );
}
