import { expect, it } from "vitest";
import { runCli } from "../support/cli.ts";

it.each([
  ["hashgate p", "push pause promote"],
  ["hashgate spoke ", "add list remove rotate-key help"],
  ["hashgate status shop --wa", "--wait --watch"],
  ["hashgate status -n team-a -o j", "json"],
  ["hashgate completion z", "zsh"],
  ["hashgate comp", "completion"],
  ["hashgate push shop -f ", ""],
])("completes `%s`", async (line, words) => {
  const { stdout, code } = await runCli(["complete-line", "--", "hashgate", "--wa", "-n"], {
    env: { COMP_LINE: line },
  });
  expect([code, stdout.split("\n").filter(Boolean).sort()]).toEqual([0, words.split(" ").filter(Boolean).sort()]);
});
