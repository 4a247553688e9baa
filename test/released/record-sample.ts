// Saves single rows and objects that hold what the fleet of record.ts does not: states that last a moment, need a crash,
// or would slow the upgrade test. They are picked from all that the release writes, in a second fleet and in its own
// simulation. Run it after record.ts, with the same arguments.

import { join, resolve } from "node:path";
import { coverageOf } from "./coverage.ts";
import { serveVault } from "./hosts.ts";
import { operatorOf } from "./operator.ts";
import * as passing from "./passing-states.ts";
import { fleetRecords, type StoredRecord } from "./places.ts";
import { Sample, saveSample, watchMemory, watchRunner } from "./sample.ts";

const SCHEDULES = 200;

const [commit, checkout] = [process.argv[2], resolve(process.argv[3])];
const released = (path: string) => import(join(checkout, path));
const { heldBy, gapsIn } = coverageOf(commit);
const inFleet = new Set(fleetRecords(commit).flatMap((record) => [...heldBy(record)]));

const sample = new Sample((record) => heldBy(record).difference(inFleet));
const consider = (record: StoredRecord) => sample.consider(record);

async function runFleet(): Promise<void> {
  const { startFleet } = await released("test/support/fleet.ts");
  const { AwsError } = await released("infra/local/aws/account.ts");
  const fleet = await startFleet(passing.FLEET);
  const repository = await serveVault();
  watchRunner(fleet.runner, consider);
  try {
    for (const passThrough of passing.STATES) await passThrough(operatorOf(fleet), { repository, AwsError });
  } finally {
    await fleet.stop();
    await repository.close();
  }
}

async function runInMemory(): Promise<void> {
  watchMemory(await released("test/support/memory/storage.ts"), consider);
  const { plannerFor } = await released("test/support/memory/planner.ts");
  await passing.planSpokeWithRole(await plannerFor(0));
  const { runSchedule } = await released("test/simulation/schedule.ts");
  for (let seed = 1; seed <= SCHEDULES; seed++) await runSchedule(seed);
}

await runInMemory();
await runFleet();
const picked = sample.pick();
saveSample(commit, picked);
console.log(`No fixture holds:\n${gapsIn([...fleetRecords(commit), ...picked]).join("\n")}`);
