import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import type { SandboxSpec } from "./sandbox.ts";

/** As on Lambda, each execution environment has a /tmp to itself, and may clear it. It goes when `parent` does. */
export function withOwnTmp(spec: SandboxSpec, parent: string): SandboxSpec {
  return { ...spec, env: { ...spec.env, TMPDIR: mkdtempSync(join(parent, "tmp-")) } };
}
