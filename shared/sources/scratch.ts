import { mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const PURPOSES = ["git", "render"] as const;

type Purpose = (typeof PURPOSES)[number];

const prefixFor = (purpose: Purpose): string => `hashgate-${purpose}-`;

/** A new folder, which the caller removes. */
export function scratchFolder(purpose: Purpose): string {
  return realpathSync(mkdtempSync(join(tmpdir(), prefixFor(purpose))));
}

/** Lambda keeps /tmp when it kills a function. It runs one invocation at a time, so any folder found here is stale. */
export function clearScratchFolders(): void {
  const isOurs = (name: string): boolean => PURPOSES.some((purpose) => name.startsWith(prefixFor(purpose)));
  for (const name of readdirSync(tmpdir()).filter(isOurs))
    rmSync(join(tmpdir(), name), { recursive: true, force: true });
}
