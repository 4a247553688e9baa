import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { eventually } from "../support/eventually.ts";
import type { Since } from "../support/fleet.ts";
import { configMap, useStage } from "../support/stage.ts";
import { recorded } from "./fixtures.ts";
import { serveVault } from "./hosts.ts";
import { restore } from "./restore.ts";
import { fleetFor, PROBING_COMMANDS, RELEASES, readingCommands, STDIN } from "./scenario.ts";

const RINGS = { key: "ring", operator: "In", values: ["canary", "prod"] };

/**
 * Today's code takes over the table, the bucket and the clusters that a release left. Declares the tests of the states
 * that every release has, which run in order, and gives what a caller needs to test that release's others after them.
 */
export function testUpgradeFrom(format: number) {
  const { commit } = RELEASES.find((release) => release.format === format);
  const options = fleetFor(format);
  const stage = useStage({ ...options, keepsBundles: true, isCheckedOnce: true });
  const { hub, until, rest, control } = stage;
  const [canary, prod] = ["canary", "prod"].map(stage.spoke);

  let sinceUpgrade: Since;
  let host: Awaited<ReturnType<typeof serveVault>>;
  beforeAll(async () => {
    host = await serveVault();
    await restore(stage.fleet, commit, host.address);
    sinceUpgrade = stage.fleet.mark();
  });
  afterAll(() => host.close());

  async function acceptedWrites(since: Since) {
    const bySpoke = options.spokes.map(async ({ name }) =>
      (await since.writes(name))
        .filter(({ responseStatus }) => responseStatus.code < 300)
        .map(({ verb, objectRef }) => `${name}: ${verb} ${objectRef.name}`),
    );
    return (await Promise.all(bySpoke)).flat().sort();
  }

  /** The writes that the spokes accepted while `act` ran and the fleet came to rest. */
  async function writesOf(act: () => Promise<unknown>) {
    const since = stage.fleet.mark();
    await act();
    await stage.fleet.idle({ allowWaiting: true });
    return acceptedWrites(since);
  }

  /** Without the Bundles that are being deleted, which may go at any moment. */
  async function revisions() {
    const lasting = (await hub.get("bundles")).items.filter(({ metadata }) => !metadata.deletionTimestamp);
    return Object.fromEntries(lasting.map(({ metadata, status }) => [metadata.name, status.revision]));
  }

  /** The release owed this prune. It waits from the moment that today's code knows of the stalled Bundles. */
  const butForOwedPrune = (writes: string[]) => writes.filter((write) => write !== "prod: delete interrupted-old");
  const stalledSinceFormat2 =
    format >= 2 ? { random: "Paused", unrendered: "RenderFailed", unfetched: "SourceUnavailable" } : {};

  async function expectReasons(reasons: Record<string, string>) {
    for (const [name, reason] of Object.entries(reasons)) expect((await until(name, reason)).reason).toBe(reason);
  }

  const edit = (name: string, spec: object) => hub.patch(`bundles/${name}`, { spec });
  const editSource = (name: string, ...objects: object[]) =>
    edit(name, { sources: [{ inline: objects.map((object) => JSON.stringify(object)).join("\n---\n") }] });
  const bundle = (name: string) => ({ target: { kind: "bundle", name } });

  describe("the JSON of the commands", () => {
    /** Sentences for people may be reworded. */
    const PROSE = new Set(["message", "cause", "note", "notes", "warnings", "drift", "remedy"]);
    const pattern = (value, isProse = false) => {
      if (Array.isArray(value)) return value.map((item) => pattern(item, isProse));
      if (typeof value !== "object" || value === null) return isProse ? expect.any(String) : value;
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, pattern(item, PROSE.has(key))]));
    };
    const commands = recorded(commit, "commands");
    /** Where the release said something that was not so. CHANGELOG.md has each. */
    const CORRECTIONS = {
      // prod is a revision behind, so it would get more than the canary does.
      "diff awaiting -f -": ({ groups: [{ objects }], ...rest }) => ({
        ...rest,
        groups: [{ objects, spokes: ["canary"] }, { spokes: ["prod"] }],
      }),
      "status big-prune": ({ deliveries, ...rest }) => ({
        ...rest,
        deliveries: deliveries.map(({ heldRevision: _, ...delivery }) => ({ ...delivery, partlyWrittenRevision: 2 })),
      }),
    };

    it("keeps all that it had", { timeout: 300_000 }, async () => {
      for (const line of [...readingCommands(format), ...PROBING_COMMANDS]) {
        const [, code, output] = commands.find(([other]) => other === line);
        const result = await stage.fleet.cli([...line.split(" "), "-o", "json"], { stdin: STDIN });
        expect(result.code, `${line}: ${result.stderr}`).toBe(code);
        expect.soft(JSON.parse(result.stdout), line).toMatchObject(pattern(CORRECTIONS[line]?.(output) ?? output));
      }
    });
  });

  it("makes no revision, and writes only what the release still owed", async () => {
    const { fleet } = stage;
    const before = await revisions();
    await fleet.forwarder.start();
    await fleet.tick("sweep");
    await until("soaking", "UpToDate");
    await until("interrupted", "UpToDate");
    await fleet.tick("audit");
    await rest();
    expect(await revisions()).toEqual(before);
    expect(butForOwedPrune(await acceptedWrites(sinceUpgrade))).toEqual([
      "prod: patch interrupted",
      "prod: patch interrupted-new",
      "prod: patch soaking",
    ]);
  });

  it("finds nothing more to do in a backfill, but to run a failed hook again", async () => {
    const before = await revisions();
    const writes = await writesOf(() => stage.fleet.invoke("backfill", {}));
    expect(writes).toEqual(format >= 2 ? ["prod: delete hook-failed", "prod: patch hook-failed"] : []);
    expect(await revisions()).toEqual(before);
  });

  it("leaves each Bundle in the state that it had", async () => {
    await expectReasons({
      steady: "UpToDate",
      generated: "UpToDate",
      dormant: "UpToDate",
      orphaned: "UpToDate",
      unpruned: "UpToDate",
      drifted: "UpToDate",
      awaiting: "AwaitingApproval",
      pinned: "RolledBack",
      paused: "Paused",
      deleting: "Paused",
      halted: "TooManyFailures",
      rejected: "SpokesFailed",
      rival: "SpokesFailed",
      broken: "InvalidManifest",
      ...stalledSinceFormat2,
    });
  });

  it("keeps the pause of a whole namespace", async () => {
    expect(await stage.fleet.store.holds("frozen").read()).toMatchObject({ pause: { by: "user/operator" } });
  });

  describe("carries on to its end", () => {
    const both = (write: string) => [`canary: ${write}`, `prod: ${write}`];
    const finishRollout = (name: string) => async () => {
      await canary.report(`deployments/${name}`, true);
      await stage.fleet.invoke("backfill", { bundle: name });
      await eventually(async () => expect((await prod.get(`deployments/${name}`)).metadata.generation).toBe(2));
      await prod.report(`deployments/${name}`, true);
    };

    it("the stalled Bundles, and then the prunes that waited for them", async () => {
      const writes = await writesOf(async () => {
        for (const name of Object.keys(stalledSinceFormat2)) await hub.remove(`bundles/${name}`);
        await editSource("broken", configMap("broken", { v: "1" }));
        await until("broken", "UpToDate", { revision: 1 });
        await until("big-prune", "AwaitingApproval");
      });
      expect([butForOwedPrune(writes), await prod.get("configmaps/interrupted-old")]).toEqual([[], undefined]);
    });

    it.each([
      ["rolling", finishRollout("rolling"), ["prod: patch rolling"], 2],
      ["halted", finishRollout("halted"), ["prod: patch halted"], 2],
      ["awaiting", () => control("approve", { bundle: "awaiting" }), ["prod: patch awaiting"], 2],
      ["pinned", () => control("resume", bundle("pinned")), both("patch pinned"), 4],
      ["paused", () => control("resume", bundle("paused")), both("patch paused"), 2],
      ["rejected", () => editSource("rejected", configMap("rejected", { v: "2" })), both("patch rejected"), 3],
      ["unpruned", () => edit("unpruned", { prune: true }), both("delete unpruned-old"), 2],
      ["orphaned", () => edit("orphaned", { spokeSelector: { matchExpressions: [RINGS] } }), [], 1],
      [
        "big-prune",
        () => control("approve", { bundle: "big-prune" }),
        [0, 1, 2, 3, 4, 5].flatMap((index) => both(`delete big-prune-${index}`)).sort(),
        2,
      ],
    ])("%s", async (name, act, writes, revision) => {
      expect(await writesOf(() => act().then(() => until(name, "UpToDate", { revision })))).toEqual(writes);
    });

    it("drifted", async () => {
      await edit("drifted", { drift: "Correct" });
      await until("drifted", "UpToDate", { spokes: { drifted: 1 } });
      expect(await writesOf(() => stage.fleet.tick("audit"))).toEqual(["prod: patch drifted"]);
      await until("drifted", "UpToDate", { spokes: { drifted: 0 } });
    });

    it("a generated name", async () => {
      const { name } = (await prod.get("configmaps/generated")).data;
      expect(name).toMatch(/^disk-/);
      await editSource("generated", configMap("generated", { name: "disk", size: "2", more: "1" }));
      await until("generated", "UpToDate", { revision: 3 });
      expect((await prod.get("configmaps/generated")).data).toEqual({ name, size: "2", more: "1" });
    });

    it("a conflict", async () => {
      const { uid } = (await prod.get("configmaps/prize")).metadata;
      await editSource("owner", configMap("owner", { v: "1" }));
      await until("rival", "UpToDate");
      expect((await prod.get("configmaps/prize")).metadata.uid).toBe(uid);
    });

    it("a deletion", async () => {
      await rest();
      const resume = () => control("resume", { target: { kind: "spoke", name: "held" } });
      expect(await writesOf(resume)).toEqual(["held: delete deleting"]);
      expect(await hub.get("bundles/deleting")).toBeUndefined();
    });

    it("a tombstone, whose numbers go on", async () => {
      const spec = { spokeSelector: { matchExpressions: [RINGS] } };
      expect(await writesOf(() => stage.deliver("tombstone", [configMap("tombstone", { v: "2" })], spec))).toEqual([]);
      await until("tombstone", "UpToDate", { revision: 3 });
    });
  });

  return { stage, writesOf, edit, expectReasons };
}
