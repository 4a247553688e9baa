import { expect, it } from "vitest";
import { describeWindow } from "../../shared/report/holds.ts";
import { windowCheck } from "../../shared/rollout/holds/windows.ts";

const NIGHTS = { type: "Allow", schedule: "0 2 * * 1-4", duration: "3h" };
const BERLIN = { type: "Allow", schedule: "0 2 * * *", duration: "2h", timeZone: "Europe/Berlin" };
const deny = (from: string, until: string) => ({ type: "Deny", from, until });

function check(now: string, rules: object[], values: object = {}) {
  const windows = rules.map(({ spokeSelector = {}, bundleSelector = {}, ...rule }, index) => ({
    name: `w${index}`,
    spokeSelector,
    bundleSelector,
    rule,
  }));
  return windowCheck(windows, { tier: "app" }, Date.parse(now))({ name: "eu-1", labels: { env: "prod" }, values });
}

// 2027-01-04 is a Monday. Berlin's clocks go forward on 2027-03-28 and back on 2027-10-31.
it.each([
  ["no window", "2027-01-04T12:00Z", [], "open"],
  ["the first moment", "2027-01-04T02:00Z", [NIGHTS], "open"],
  ["the last moment", "2027-01-04T04:59:59.999Z", [NIGHTS], "open"],
  ["just before", "2027-01-04T01:59:59.999Z", [NIGHTS], "2027-01-04T02:00"],
  ["the end", "2027-01-04T05:00Z", [NIGHTS], "2027-01-05T02:00"],
  ["a weekend", "2027-01-07T06:00Z", [NIGHTS], "2027-01-11T02:00"],
  ["the sooner of two", "2027-01-07T06:00Z", [NIGHTS, { ...NIGHTS, schedule: "0 9 * * 6" }], "2027-01-09T09:00"],
  ["other spokes", "2027-01-04T12:00Z", [{ ...NIGHTS, spokeSelector: { matchLabels: { env: "dev" } } }], "open"],
  ["other Bundles", "2027-01-04T12:00Z", [{ ...NIGHTS, bundleSelector: { matchLabels: { tier: "base" } } }], "open"],
  [
    "a Deny over an Allow",
    "2027-01-04T02:30Z",
    [NIGHTS, deny("2027-01-01T00:00Z", "2027-01-05T03:00Z")],
    "2027-01-05T03:00",
  ],
  [
    "a Deny that ends by day",
    "2027-01-04T02:30Z",
    [NIGHTS, deny("2027-01-01T00:00Z", "2027-01-05T12:00Z")],
    "2027-01-06T02:00",
  ],
  ["a Deny to come", "2027-01-04T02:30Z", [deny("2027-01-05T00:00Z", "2027-01-06T00:00Z")], "open"],
  [
    "Denies that overlap",
    "2027-01-09T12:00Z",
    [{ type: "Deny", schedule: "0 0 * * 6,0", duration: "30h" }],
    "2027-01-11T06:00",
  ],
  ["winter time", "2027-03-27T00:00Z", [BERLIN], "2027-03-27T01:00"],
  ["an hour that is skipped", "2027-03-27T12:00Z", [BERLIN], "2027-03-28T01:00"],
  ["summer time", "2027-03-28T12:00Z", [BERLIN], "2027-03-29T00:00"],
  ["an hour that comes twice", "2027-10-30T12:00Z", [BERLIN], "2027-10-31T00:00"],
  ["the second of those", "2027-10-31T01:30Z", [BERLIN], "open"],
  ["after them", "2027-10-31T02:00Z", [BERLIN], "2027-11-01T01:00"],
])("knows when a spoke opens: %s", (_, now, rules, opening) => {
  const closed = check(now, rules);
  expect(closed ? new Date(closed.opensMs).toISOString().slice(0, 16) : "open").toBe(opening);
});

it("takes the time zone from each spoke", () => {
  const rules = [{ ...NIGHTS, timeZone: "${hashgate:spoke.values.zone}" }];
  expect(check("2027-01-04T17:30Z", rules, { zone: "Asia/Tokyo" })).toBeUndefined();
  expect(describeWindow(check("2027-01-04T17:30Z", rules, { zone: "America/New_York" }))).toContain(
    "until 2027-01-05T07:00:00Z",
  );
});

it.each([
  [{ ...NIGHTS, schedule: "0 25 * * *" }, /invalid.*hour/i],
  [{ ...NIGHTS, schedule: "0 0 2 * * *" }, /five fields/],
  [{ ...NIGHTS, type: "Deny", timeZone: "Mars/Olympus" }, /Mars\/Olympus/],
  [{ ...NIGHTS, timeZone: "${hashgate:spoke.values.zone}" }, /has no value for spoke eu-1/],
  [{ ...NIGHTS, duration: "0s" }, /zero/],
  [deny("2027-02-01T00:00Z", "2027-01-01T00:00Z"), /until is not after from/],
  [{ ...NIGHTS, schedule: "0 0 31 2 *" }, /no window allows/],
  [{ ...deny("2026-01-01T00:00Z", "2026-02-01T00:00Z"), type: "Allow" }, /no window allows/],
])("stays closed, and says why, for %j", (rule, why) => {
  const closed = check("2027-01-04T02:30Z", [rule]);
  expect([describeWindow(closed), closed.opensMs]).toEqual([expect.stringMatching(why), undefined]);
});

it("gives up looking for the end of a Deny that never ends, and looks again later", () => {
  const closed = check("2027-01-04T02:30Z", [{ type: "Deny", schedule: "0 * * * *", duration: "2h" }]);
  expect(describeWindow(closed)).toContain("until after 2027-01-12");
});
