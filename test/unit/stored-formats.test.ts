import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { parseJson } from "../../shared/json/json.ts";
import { CONTENT_FORMAT } from "../../shared/model/content.ts";
import { unpackContent } from "../../shared/model/content-bytes.ts";
import { DELIVERY_FORMAT } from "../../shared/model/delivery.ts";
import { decode, encode } from "../../shared/model/format.ts";
import { HOLDS_FORMAT } from "../../shared/model/holds.ts";
import { ownerLabel, sharingManager } from "../../shared/model/marks.ts";
import { attemptSettingsHash } from "../../shared/rollout/spokes/delivery-progress.ts";
import * as keys from "../../shared/store/keys.ts";
import { Store } from "../../shared/store/store.ts";
import { exportedFormats } from "../released/formats.ts";
import { fleetRecords, sampleRecords } from "../released/places.ts";
import { NEWEST, RELEASES } from "../released/scenario.ts";
import { MemoryBucket, MemoryTable } from "../support/memory/storage.ts";

const bundle = { namespace: "hashgate", name: "shop" };

// What users have stored is found through these. A change here needs a migration.
it("keeps its keys and marks", () => {
  const rows = [
    keys.bundleKey(bundle),
    keys.spokeKey({ ...bundle, name: "eu-1" }),
    keys.deliveryKey(bundle, "eu-1"),
    keys.holdsKey("hashgate"),
  ];
  expect(rows.map(({ partition, sort }) => `${partition} ${sort}`)).toEqual([
    "bundles#hashgate shop",
    "spokes#hashgate#0 eu-1",
    "deliveries#hashgate#shop#0 eu-1",
    "pause#hashgate all",
  ]);
  expect(keys.blobKey(bundle, "revisions", 7, "v1:ab")).toBe("bundles/hashgate/shop/revisions/7-v1-ab");
  expect([ownerLabel(bundle), sharingManager(bundle)]).toEqual([
    "56b89c7d8ed7ec7e8206ca13647d06f4",
    "hashgate-56b89c7d8ed7",
  ]);
});

const formats = await exportedFormats(process.cwd());
const open = ({ formatName, text, place }) => decode(formats[formatName], text, place);

describe.each(RELEASES)("what $commit stored", ({ commit, hasSample }) => {
  const inFleet = fleetRecords(commit);
  const records = hasSample ? [...inFleet, ...sampleRecords(commit)] : inFleet;
  const opened = (part: string) => inFleet.filter(({ place }) => place.includes(part)).map(open);

  it("opens, and reads the same once it has been written back", () => {
    for (const record of records) {
      const value = open(record);
      expect(open({ ...record, text: encode(formats[record.formatName], value) }), record.place).toEqual(value);
    }
  });

  it("keeps every revision's content whole", () => {
    for (const { place, text } of records.filter(({ formatName }) => formats[formatName] === CONTENT_FORMAT)) {
      const { format: _, ...content } = JSON.parse(text).value;
      expect(unpackContent(gzipSync(text), place), place).toMatchObject(content);
    }
  });

  it("keeps the hashes that tie rows to each other", () => {
    const [bundle] = opened("bundles#hashgate rolling");
    expect(bundle.execution.planId).toBe(bundle.planId);
    const [[rival], [owner]] = ["bundles#hashgate rival", "bundles#hashgate owner"].map(opened);
    const spoke = opened("spokes#").find((each) => each.name === "prod");
    const delivery = opened("#rival#").find((each) => each.spoke === "prod");
    expect(delivery.lastError).toMatchObject({
      settingsHash: attemptSettingsHash(rival, spoke, delivery, 1),
      conflict: { bundle: "owner", planId: owner.planId },
    });
  });

  it("gives each kept object its reason", () => {
    const kept = opened("/inventories/")
      .flat()
      .filter(({ state }) => state === "Kept");
    expect(Object.fromEntries(kept.map(({ name, keepReason }) => [name, keepReason]))).toEqual({
      "steady-kept": "MarkedToKeep",
      "steady-old": "NeedsOptIn",
      "unpruned-old": "PruneDisabled",
    });
  });
});

describe("the newest formats", () => {
  const records = sampleRecords(NEWEST);

  it("each have a recorded fixture of the version that is written today", () => {
    const recordedVersions = new Set(records.map(({ formatName, text }) => `${formatName} ${JSON.parse(text).format}`));
    const written = Object.entries(formats).map(([name, { migrations }]) => `${name} ${migrations.length + 1}`);
    expect(written.filter((each) => !recordedVersions.has(each))).toEqual([]);
  });

  it("open with nothing lost", () => {
    for (const record of records) expect(open(record), record.place).toEqual(parseJson(record.text).value);
  });
});

it("does not take the revision that a version 1 removal recorded for one that the spoke was admitted to", () => {
  const value = {
    spoke: "prod",
    target: { number: 2, key: "k", hash: "h", sizeBytes: 1 },
    applied: { hash: "h1", revision: 1, atMs: 0 },
    inventory: { key: "i", clusterUID: "c", revision: 1 },
    failure: {
      sort: "unreachable",
      reason: "Unreachable",
      message: "",
      hash: "nothing",
      terms: "t",
      attempts: 1,
      isCounted: false,
      atMs: 0,
    },
  };
  expect(decode(DELIVERY_FORMAT, JSON.stringify({ format: 1, value }), "")).toMatchObject({
    admitted: undefined,
    contents: { state: "Applied" },
    lastError: { intent: { action: "remove" } },
  });
});

it.each([
  ['{"format":1,"value":{"by":"hunter2"}}', /holds at here is damaged: value.pause.atMs/],
  ['{"format":1,"value":hunter2}', /holds at here is not JSON\.$/],
])("names the place and the fault of a damaged record, and quotes none of it: %s", (text, message) => {
  expect(() => decode(HOLDS_FORMAT, text, "here")).toThrow(message);
  expect(() => decode(HOLDS_FORMAT, text, "here")).not.toThrow(/hunter2/);
});

it("opens format 1, and refuses a later one rather than misread it", async () => {
  const table = new MemoryTable();
  const pause = new Store(table, new MemoryBucket()).holds("hashgate");
  const key = keys.holdsKey("hashgate");
  await table.put({ key, stamp: "a", body: '{"format":1,"value":{"by":"operator","atMs":5}}' }, undefined);
  expect(await pause.read()).toEqual({ pause: { by: "operator", atMs: 5 }, windows: [] });
  await table.put({ key, stamp: "b", body: '{"format":99,"value":{}}' }, "a");
  await expect(pause.read()).rejects.toThrow("format 99");
});
