import { describe, expect, it } from "vitest";
import { BUNDLE_STATE_FORMAT } from "../../shared/model/bundle-state.ts";
import { DELIVERY_FORMAT } from "../../shared/model/delivery.ts";
import { decode } from "../../shared/model/format.ts";
import { stableRevision } from "../../shared/rollout/releases/revisions.ts";
import { fleetRecords } from "../released/places.ts";

// What the released versions stored about waves, as the one record for each wave.

const storedBy = (commit: string, name: string) =>
  JSON.parse(fleetRecords(commit).find(({ place }) => place === `bundles#hashgate ${name}`).text);
const open = (stored: object) => decode(BUNDLE_STATE_FORMAT, JSON.stringify(stored), "row");

function describeWave({ released, incoming, rollback }): string {
  return [
    `has ${released.number}`,
    incoming && `gets ${incoming.revision.number} by ${incoming.revision.via}`,
    incoming?.isHalted && "halted",
    incoming?.soakSinceMs && "soaking",
    rollback && `rolled back from ${rollback.from} to ${rollback.revision.number}`,
  ]
    .filter(Boolean)
    .join(", ");
}

const IN_BOTH = [
  ["rolling", "has 1, gets 2 by Rollout", "has 1"],
  ["halted", "has 1, gets 2 by Rollout, halted", "has 1"],
  ["soaking", "has 1, gets 2 by Rollout, soaking", "has 1"],
  ["awaiting", "has 2", "has 1, gets 2 by Rollout"],
];

it.each([
  ...IN_BOTH.map((row) => ["b440cf2", ...row]),
  ...IN_BOTH.map((row) => ["76f0b70", ...row]),
  ["76f0b70", "alarmed", "has 2", "has 1, gets 2 by Rollout, halted"],
  ["76f0b70", "promoting", "has 3", "has 1, gets 2 by Promotion"],
  ["76f0b70", "promotion-halted", "has 3", "has 1, gets 2 by Promotion, halted"],
  ["76f0b70", "promoted", "has 3", "has 2, gets 3 by Rollout"],
  ["76f0b70", "wave-back", "has 2", "has 2, rolled back from 2 to 1"],
])("opens the waves that %s stored for the Bundle %s", (commit, name, canary, rest) => {
  const { waves } = open(storedBy(commit, name));
  expect([describeWave(waves.canary), describeWave(waves.rest)]).toEqual([canary, rest]);
});

describe("a row of format 2", () => {
  it("keeps a spoke's rollback", () => {
    expect(open(storedBy("76f0b70", "spoke-back")).spokeRollbacks).toMatchObject({
      prod: { from: 2, revision: { number: 1, via: "Rollback" } },
    });
  });

  it("keeps the waves that an older revision has passed, so that it can still be promoted", () => {
    expect(open(storedBy("76f0b70", "promoting")).history.map(({ passed }) => passed)).toEqual([
      ["canary"],
      ["canary"],
      "All",
    ]);
  });

  it("gets back a stable revision that had left its history", () => {
    const stored = storedBy("76f0b70", "awaiting");
    stored.value.history.pop();
    expect(stableRevision(open(stored))).toMatchObject(stored.value.stable);
  });

  it("keeps a removal that waits out an unanswered write", () => {
    const { text } = fleetRecords("76f0b70").find((record) => record.text.includes('"state":"Removing"'));
    const stored = JSON.parse(text);
    Object.assign(stored.value, { contents: { ...stored.value.contents, state: "Removed" }, lateWriteUntilMs: 5 });
    expect(decode(DELIVERY_FORMAT, JSON.stringify(stored), "row")).toMatchObject({
      contents: stored.value.contents,
      lateWriteUntilMs: 5,
    });
  });
});
