import { describe, expect, it } from "vitest";
import { withAlarmReading } from "../../shared/rollout/scheduler/alarms.ts";
import { outcomeOf, snapshotOf, TWO_WAVES } from "../support/snapshots.ts";
import { assignment, bundleState, NOW, revision, succeeded } from "../support/states.ts";

// Revision 2 on its way through two waves. Each row gives the spokes, and expects the waves that have been released it,
// the work, and the Bundle's status.

function walk(canary: string, rest: string, { first = {}, second = {}, rollout = {}, bundle = {}, read } = {}) {
  const waves = [
    { ...TWO_WAVES[0], ...first },
    { ...TWO_WAVES[1], ...second },
  ];
  const state = bundleState({ rollout: { waves, ...rollout } }, bundle);
  const outcome = outcomeOf(snapshotOf(read?.(state) ?? state, { canary, rest }));
  const released = Object.keys(outcome.bundle.waves).filter((wave) => outcome.bundle.waves[wave].released.number === 2);
  return [released.join(" "), outcome.work, outcome.status].join(" | ").trim();
}

const pastCanary = { history: [revision(2, { passed: ["canary"] }), succeeded(1)] };

const table = (rows) =>
  it.each(rows)("%s", (_title, canary, rest, options, expected) => expect(walk(canary, rest, options)).toBe(expected));

// biome-ignore format: a table
describe("a rollout", () => table([
  ["admits only the first wave", "new new", "new", {}, "| apply canary-0, apply canary-1 | Reconciling Progressing"],
  ["keeps to maxConcurrency", "progressing new new", "new", { first: { maxConcurrency: 2 } }, "| apply canary-1 | Reconciling Progressing"],
  ["counts a leased spoke against it", "new+leased new", "new", { first: { maxConcurrency: 1 } }, "|  | Reconciling Progressing"],
  ["admits one although the percentage rounds to none", "new new", "new", { first: { maxConcurrency: "10%" } }, "| apply canary-0 | Reconciling Progressing"],
  ["waits for a canary's health", "progressing", "new", {}, "|  | Reconciling Progressing"],
  ["opens the next wave", "ready", "new", {}, "canary | apply rest-0 | Reconciling Progressing"],
  ["first checks health that is older than the revision", "stale", "new", {}, "| checkHealth canary-0 | Reconciling Progressing"],
  ["does not for the last wave", "ready", "stale", {}, "canary rest |  | Ready UpToDate"],
  ["passes over a paused spoke", "ready new+paused", "new", {}, "canary | apply rest-0 | Reconciling Progressing"],
  ["is held if every canary is paused", "new+paused", "new", {}, "|  | Held Paused"],
  ["halts on an empty wave", "", "new", {}, "|  | Stalled EmptyWave"],
  ["halts on a failure", "failed new", "new", {}, "|  | Stalled TooManyFailures"],
  ["tolerates one within the budget", "failed ready", "new", { rollout: { maxFailures: 1 } }, "canary | apply rest-0 | Reconciling Progressing"],
  ["counts failures over all the waves so far", "failed ready", "failed new", { rollout: { maxFailures: 1 }, bundle: pastCanary }, "canary |  | Stalled TooManyFailures"],
  ["needs one healthy spoke, whatever the budget", "failed", "new", { rollout: { maxFailures: "100%" } }, "|  | Stalled NoHealthySpoke"],
  ["halts on an unreachable spoke", "unreachable ready", "new", {}, "|  | Stalled TooManyUnreachable"],
  ["tolerates one within that budget", "unreachable ready", "new", { rollout: { maxUnreachable: 1 } }, "canary | apply rest-0 | Reconciling Progressing"],
]));

const approved = (wave: string) => ({
  second: { approval: true },
  bundle: { history: [revision(2, { approvals: [{ subject: "Wave", wave, by: "alice", atMs: 0 }] }), succeeded(1)] },
});

// biome-ignore format: a table
describe("a wave with `approval`", () => table([
  ["waits for one", "ready", "new", { second: { approval: true } }, "canary |  | Held AwaitingApproval"],
  ["takes none that is for another wave", "ready", "new", approved("canary"), "canary |  | Held AwaitingApproval"],
  ["goes on with its own", "ready", "new", approved("rest"), "canary | apply rest-0 | Reconciling Progressing"],
]));

const incoming = { revision: assignment(2), sinceMs: 2000, soakSinceMs: NOW - 60_000, isHalted: false };
const soakedForAMinute = (soak: string) => ({ first: { soak }, bundle: { waves: { canary: { incoming } } } });

// biome-ignore format: a table
describe("a soak", () => table([
  ["starts once the wave is healthy", "ready", "new", { first: { soak: "1m" } }, "|  | Reconciling Soaking"],
  ["checks health meanwhile", "stale", "new", soakedForAMinute("1h"), "| checkHealth canary-0 | Reconciling Soaking"],
  ["ends with a health check", "stale", "new", soakedForAMinute("1m"), "| checkHealth canary-0 | Reconciling Progressing"],
  ["passes after that", "ready", "new", soakedForAMinute("1m"), "canary | apply rest-0 | Reconciling Progressing"],
  ["starts again after a relapse", "recovered", "new", soakedForAMinute("1m"), "|  | Reconciling Soaking"],
  ["does not for a spoke that joined", "ready joined", "new", soakedForAMinute("1m"), "canary | apply rest-0 | Reconciling Progressing"],
]));

const hear = (state?: string) => (bundle) => withAlarmReading(bundle, state ? [{ name: "5xx", state }] : [], NOW);
const heardEarlier = (state?: string) => (bundle) => ({ ...hear(state)(bundle), version: 1 });
const gated = (read?: unknown, bundle: object = {}) => ({ rollout: { alarms: ["5xx"] }, read, bundle });
const rollback = { history: [revision(2, { rollback: { to: 1, by: "alice" } }), succeeded(1)] };

// biome-ignore format: a table
describe("a wave with alarms", () => table([
  ["admits nothing before it has read them", "new", "new", gated(), "|  | Reconciling Progressing"],
  ["nor on an earlier reading", "new", "new", gated(heardEarlier()), "|  | Reconciling Progressing"],
  ["nor passes on one", "ready", "new", gated(heardEarlier()), "|  | Reconciling Progressing"],
  ["nor halts on one", "ready", "new", gated(heardEarlier("Firing")), "|  | Reconciling Progressing"],
  ["goes on while they are quiet", "ready", "new", gated(hear()), "canary | apply rest-0 | Reconciling Progressing"],
  ["halts on one that fires", "new", "new", gated(hear("Firing")), "|  | Stalled AlarmFiring"],
  ["halts on one that is missing", "ready", "new", gated(hear("Missing")), "|  | Stalled AlarmUnavailable"],
  ["minds its own alarm only there", "ready", "new", { second: { alarms: ["5xx"] }, read: hear("Firing") }, "canary |  | Stalled AlarmFiring"],
  ["lets a rollback past", "new", "new", gated(hear("Firing"), rollback), "| apply canary-0 | Reconciling Progressing"],
]));

// biome-ignore format: a table
it.each([
  ["goes to every spoke at once", "new new", "apply all-0, apply all-1", "Reconciling Progressing"],
  ["is not stopped by a failure", "failed new", "apply all-1", "Reconciling Progressing"],
  ["is ready once they have it", "ready ready", "", "Ready UpToDate"],
  ["is held by a spoke that is paused", "ready new+paused", "", "Held Paused"],
  ["waits for a spoke that is down", "ready unreachable", "", "Reconciling SpokesUnreachable"],
  ["has nowhere to go without spokes", "", "", "Held NoSpokes"],
])("without `rollout`, a revision %s", (_title, all, work, status) => {
  expect(outcomeOf(snapshotOf(bundleState({ health: {} }), { all }))).toMatchObject({ work, status });
});
