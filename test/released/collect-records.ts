import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect } from "vitest";
import { Runner } from "../../infra/local/aws/runner.ts";
import * as memory from "../support/memory/storage.ts";
import { coverageOf } from "./coverage.ts";
import { exportedFormats } from "./formats.ts";
import type { StoredRecord } from "./places.ts";
import { Sample, watchMemory, watchRunner } from "./sample.ts";
import { NEWEST } from "./scenario.ts";

// Vitest's setup file under `record-newest.ts`. It saves a sample of what one test file stores.

/** These use other people's charts and manifests, or store records that no function would write. */
const LEFT_OUT = /hasCharts|hasManifests|fetched\.ts|released\/|(table|bucket)\.put\(/;

const formats = await exportedFormats(process.cwd());
const sample = new Sample(coverageOf(NEWEST).heldBy);

function consider(record: StoredRecord): void {
  if (record.text.startsWith(`{"format":${formats[record.formatName].migrations.length + 1},`)) sample.consider(record);
}

if (!LEFT_OUT.test(readFileSync(expect.getState().testPath, "utf8"))) {
  watchMemory(memory, consider);
  const { start } = Runner;
  Runner.start = async (options) => {
    const runner = await start.call(Runner, options);
    watchRunner(runner, consider);
    return runner;
  };
  afterAll(() => writeFileSync(join(process.env.HASHGATE_TEST_RECORDS, randomUUID()), JSON.stringify(sample.pick())));
}
