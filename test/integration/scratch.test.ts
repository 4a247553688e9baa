import { readdirSync } from "node:fs";
import { afterEach, expect, it, vi } from "vitest";
import { handler as fetchFunction } from "../../functions/fetch.ts";
import { handler as renderFunction } from "../../functions/render.ts";
import { localPrograms } from "../../infra/local/programs.ts";
import { NAMESPACES_VARIABLE, packNamespaces } from "../../shared/api/settings.ts";
import { PROGRAMS_VARIABLE } from "../../shared/api/tools.ts";
import { folderOf } from "../support/hosts.ts";

afterEach(() => vi.unstubAllEnvs());

it.each([
  ["fetch", () => fetchFunction({ action: "resolve", namespace: "hashgate", remotes: [] }, { invokedFunctionArn: "" })],
  ["render", () => renderFunction({ archive: "", path: "" })],
])("the %s function clears what a killed invocation left in /tmp, and nothing else", async (_, invoke) => {
  const tmp = folderOf({ "hashgate-git-a/objects/pack": "x", "hashgate-render-b/source/a.yaml": "x", extension: "x" });
  vi.stubEnv("TMPDIR", tmp);
  vi.stubEnv(NAMESPACES_VARIABLE, packNamespaces({}, () => false).join(" "));
  vi.stubEnv(PROGRAMS_VARIABLE, JSON.stringify(localPrograms()));
  await invoke();
  expect(readdirSync(tmp)).toEqual(["extension"]);
});
