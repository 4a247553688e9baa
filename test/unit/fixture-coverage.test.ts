import { expect, it } from "vitest";
import { coverageOf } from "../released/coverage.ts";
import { fleetRecords, sampleRecords } from "../released/places.ts";
import { RELEASES } from "../released/scenario.ts";

const { commit } = RELEASES.at(-1);
const { gapsIn } = coverageOf(commit);
const records = [...fleetRecords(commit), ...sampleRecords(commit)];

/** What the schemas allow and no fixture holds. A migration has to cover these without an example. */
const KNOWN_GAPS = [
  // Never written: every condition is true or false.
  "BUNDLE_STATE_FORMAT.status.conditions[].status=Unknown",
  // Stored only for the 90 seconds in which an unanswered write may still land after a removal.
  "DELIVERY_FORMAT.contents<Removed>",
  // Never written: the error of the object that blocks is recorded in its place.
  "DELIVERY_FORMAT.lastError.reason=Blocked",
  // These two need a race, or an invocation that runs out of time. They differ from other errors only in the reason.
  "DELIVERY_FORMAT.lastError.reason=Contended",
  "DELIVERY_FORMAT.lastError.reason=OutOfTime",
  // These two need a hub whose CRD is older than the stack, and so admits an invalid Spoke.
  "DELIVERY_FORMAT.lastError.reason=InvalidSpec",
  "SPOKE_STATE_FORMAT.access<error>.error.reason=InvalidSpec",
];

it(`has a fixture for each field, union member and enum value that ${commit} can store`, () => {
  expect(gapsIn(records).toSorted()).toEqual(KNOWN_GAPS.toSorted());
});

it.each([
  ["a format", ({ formatName }) => formatName === "HEARTBEAT_FORMAT", "HEARTBEAT_FORMAT"],
  ["an optional field", ({ text }) => text.includes('"keepReason"'), "INVENTORY_FORMAT[].keepReason"],
  ["a union member", ({ text }) => text.includes('"state":"Removing"'), "DELIVERY_FORMAT.contents<Removing>"],
  ["an enum value", ({ text }) => text.includes('"NotServed"'), "INVENTORY_FORMAT[].state=NotServed"],
])("names %s that no fixture holds", (_, isLeftOut, gap) => {
  expect(gapsIn(records.filter((record) => !isLeftOut(record)))).toContain(gap);
});
