// Saves the schemas of the formats that today's code writes, and a sample of all that it stores in the test suite:
//
//   bin/with-toolchain --test node test/released/record-newest.ts
//
// Run it again after a change to a format that has not been released. Arguments go to Vitest.

import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { temporaryFolder } from "../../infra/local/temporary-folder.ts";
import { coverageOf } from "./coverage.ts";
import { saveRecorded } from "./fixtures.ts";
import { pinsOf } from "./formats.ts";
import { Sample, saveSample } from "./sample.ts";
import { NEWEST } from "./scenario.ts";

saveRecorded(NEWEST, "formats", await pinsOf(process.cwd()));
const folder = temporaryFolder();
const env = { ...process.env, HASHGATE_TEST_RECORDS: folder };
const { status } = spawnSync("npx", ["vitest", "run", ...process.argv.slice(2)], { env, stdio: "inherit" });

const { heldBy, gapsIn } = coverageOf(NEWEST);
const sample = new Sample(heldBy);
for (const file of readdirSync(folder))
  for (const record of JSON.parse(readFileSync(join(folder, file), "utf8"))) sample.consider(record);
const picked = sample.pick();
saveSample(NEWEST, picked);
console.log(`No fixture holds:\n${gapsIn(picked).join("\n")}`);
process.exitCode = status;
