// Saves single rows and objects that hold what the fleet of record.ts does not: states that last a moment, need a crash,
// or would slow the upgrade test. They are picked from all that the release writes, in a second fleet and in its own
// simulation. Run it after record.ts, with the same arguments.

import { join, resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import { coverageOf } from "./coverage.ts";
import { readable, saveRecorded } from "./fixtures.ts";
import { serveVault } from "./hosts.ts";
import { operatorOf } from "./operator.ts";
import * as passing from "./passing-states.ts";
import { fleetRecords, objectRecord, rowRecord, type StoredRecord } from "./places.ts";

const SCHEDULES = 200;

const [commit, checkout] = [process.argv[2], resolve(process.argv[3])];
const released = (path: string) => import(join(checkout, path));
const { heldBy, gapsIn } = coverageOf(commit);
const inFleet = new Set(fleetRecords(commit).flatMap((record) => [...heldBy(record)]));

/** For each set of variants that the fleet lacks, the smallest record that was seen to hold it. */
const candidates = new Map<string, { record: StoredRecord; adds: Set<string> }>();

function consider(record: StoredRecord): void {
  const adds = heldBy(record).difference(inFleet);
  const key = [...adds].sort().join();
  const rival = candidates.get(key)?.record;
  if (!rival || record.text.length < rival.text.length) candidates.set(key, { record, adds });
}

const considerObject = (key: string, gzip: Uint8Array) => consider(objectRecord(key, gunzipSync(gzip).toString()));

function watchRequests({ services }, name: string, watch: (request) => void): void {
  const answer = services.get(name);
  services.set(name, (request) => {
    watch(request);
    return answer(request);
  });
}

async function runFleet(): Promise<void> {
  const { startFleet } = await released("test/support/fleet.ts");
  const { AwsError } = await released("infra/local/aws/account.ts");
  const fleet = await startFleet(passing.FLEET);
  const repository = await serveVault();
  watchRequests(fleet.runner, "dynamodb", ({ target, body }) => {
    if (target !== "PutItem") return;
    const { Item } = JSON.parse(body);
    consider(rowRecord(Item.pk.S, Item.sk.S, Item.body.S));
  });
  watchRequests(fleet.runner, "s3", ({ incoming, url, body }) => {
    if (incoming.method === "PUT") considerObject(decodeURIComponent(url.pathname).replace(/^\/[^/]+\//, ""), body);
  });
  try {
    for (const passThrough of passing.STATES) await passThrough(operatorOf(fleet), { repository, AwsError });
  } finally {
    await fleet.stop();
    await repository.close();
  }
}

function watchCalls(prototype: object, method: string, watch: (...args) => void): void {
  const original = prototype[method];
  prototype[method] = function (...args) {
    watch(...args);
    return original.apply(this, args);
  };
}

async function runInMemory(): Promise<void> {
  const { MemoryBucket, MemoryTable } = await released("test/support/memory/storage.ts");
  watchCalls(MemoryTable.prototype, "put", ({ key, body }) => consider(rowRecord(key.partition, key.sort, body)));
  for (const method of ["put", "create"]) watchCalls(MemoryBucket.prototype, method, considerObject);
  const { plannerFor } = await released("test/support/memory/planner.ts");
  await passing.planSpokeWithRole(await plannerFor(0));
  const { runSchedule } = await released("test/simulation/schedule.ts");
  for (let seed = 1; seed <= SCHEDULES; seed++) await runSchedule(seed);
}

/** Takes the record that adds the most for its size, until none adds anything. */
function pickSample(): StoredRecord[] {
  const sample = [];
  let held = new Set<string>();
  const worth = ({ record, adds }) => adds.difference(held).size / record.text.length;
  for (;;) {
    const [best] = [...candidates.values()].sort((a, b) => worth(b) - worth(a));
    if (worth(best) === 0) return sample;
    sample.push(best.record);
    held = held.union(best.adds);
  }
}

await runInMemory();
await runFleet();
const sample = pickSample().sort((a, b) => a.formatName.localeCompare(b.formatName));
const lines = sample.map(({ place, formatName, text }) => [place, formatName, readable(text)]);
saveRecorded(commit, "sample", lines);
console.log(`No fixture holds:\n${gapsIn([...fleetRecords(commit), ...sample]).join("\n")}`);
