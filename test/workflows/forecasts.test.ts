import * as fc from "fast-check";
import { expect, it } from "vitest";
import { troubleText } from "../../cli/output/trouble.ts";
import { MINUTE_MS } from "../../shared/api/units.ts";
import { releaseOutlook, resumeOutlook } from "../../shared/report/act-outlook.ts";
import { findBundle } from "../../shared/report/answers.ts";
import { heldByPause } from "../../shared/report/held-by-pause.ts";
import { readBundleView } from "../../shared/report/view.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap, deployment } from "../support/memory/manifests.ts";

// What the console's dialogs and `--dry-run` show, against what then happens on the spokes.

const SPOKES = ["dev-1", "dev-2", "stage-1", "prod-1", "prod-2", "prod-3"];
const wave = (name: string, more = {}) => ({ name, spokeSelector: { matchLabels: { env: name } }, ...more });
const ROLLOUT = {
  waves: [wave("dev"), wave("stage", { soak: "2m" }), wave("prod", { approval: true, maxConcurrency: 1 })],
};

const push = (fleet: MemoryFleet, v: string) => fleet.push("app", [configMap("app", { v })], { rollout: ROLLOUT });

function outlookOf(fleet: MemoryFleet, request) {
  return fleet.call(async (ports) => {
    const scope = { ...ports, namespace: "hashgate" };
    if (request.action === "resume") return resumeOutlook(scope, request, ports.now);
    return releaseOutlook(scope, await readBundleView(scope, await findBundle(scope, "app"), ports.now), request);
  });
}

async function released(...versions: string[]): Promise<MemoryFleet> {
  const fleet = await MemoryFleet.with(...SPOKES);
  for (const version of versions) {
    await push(fleet, version);
    await fleet.approve("app");
  }
  return fleet;
}

/** The audit notices it. */
async function cutOff(fleet: MemoryFleet, name: string): Promise<void> {
  fleet.world.down.add(name);
  await fleet.audit();
}

const spoke = fc.constantFrom(...SPOKES);
const waveName = fc.constantFrom("dev", "stage", "prod");
const target = fc.oneof(
  fc.constantFrom({ kind: "all" }, { kind: "bundle", name: "app" }),
  spoke.map((name) => ({ kind: "spoke", name })),
  waveName.map((env) => ({ kind: "spokes", selector: { matchLabels: { env } } })),
);
const step = fc.oneof(
  { weight: 3, arbitrary: fc.constant({ action: "push" }) },
  { weight: 2, arbitrary: target.map((each) => ({ action: "pause", target: each })) },
  { weight: 3, arbitrary: fc.constant({ action: "resume" }) },
  { weight: 1, arbitrary: waveName.map((env) => ({ action: "freeze", env })) },
  { weight: 1, arbitrary: fc.constant({ action: "thaw" }) },
  { weight: 1, arbitrary: spoke.map((name) => ({ action: "cutOff", name })) },
  { weight: 3, arbitrary: fc.constant({ action: "approve", bundle: "app" }) },
  {
    weight: 2,
    arbitrary: fc.record({
      action: fc.constant("promote"),
      bundle: fc.constant("app"),
      wave: waveName,
      back: fc.nat(1),
    }),
  },
  {
    weight: 1,
    arbitrary: fc
      .option(fc.integer({ min: 1, max: 4 }), { nil: undefined })
      .map((to) => ({ action: "rollback", bundle: "app", to })),
  },
  { weight: 2, arbitrary: waveName.map((name) => ({ action: "rollback", bundle: "app", wave: name })) },
  { weight: 1, arbitrary: spoke.map((name) => ({ action: "rollback", bundle: "app", spoke: name })) },
);

it("previews each act as it then happens, among pauses, windows, approvals, rollbacks and spokes that are down", async () => {
  const seen = { going: 0, waiting: 0 };
  async function check(fleet: MemoryFleet, request): Promise<void> {
    const outlook = await outlookOf(fleet, request).catch(() => undefined);
    const before = fleet.values("app");
    const writes = await fleet.writesOf(() => fleet.command(request)).catch(() => undefined);
    if (!writes) return;
    const { moves } = outlook;
    const going = moves.filter(({ waitsFor }) => !waitsFor);
    const story = `${JSON.stringify(request)} from ${before}: ${JSON.stringify(moves)}`;
    expect([...new Set(writes.map((write) => write.split(" ")[0]))].sort(), story).toEqual(
      going.flatMap(({ spokes }) => spokes).sort(),
    );
    const { deliveries } = await fleet.ask("report", "app");
    for (const { spokes, to } of going)
      for (const name of spokes) expect(deliveries.find((each) => each.name === name).heldRevision, story).toBe(to);
    seen.going += going.length;
    seen.waiting += moves.length - going.length;
  }

  const property = fc.asyncProperty(fc.array(fc.noBias(step), { minLength: 12, maxLength: 12 }), async (steps) => {
    const fleet = await released("1", "2");
    const paused = [];
    for (const [index, { back, ...request }] of steps.entries()) {
      const { action, env, name } = request;
      if (action === "push") await push(fleet, `pushed-${index}`);
      else if (action === "pause") await fleet.command(request).then(() => paused.push(request.target));
      else if (action === "freeze") fleet.putFreeze(1e5 * MINUTE_MS, { spokeSelector: { matchLabels: { env } } });
      else if (action === "thaw") fleet.onHub("DeliveryWindow", "freeze") && fleet.remove("DeliveryWindow", "freeze");
      else if (action === "cutOff") await cutOff(fleet, name);
      else if (action === "resume") paused.length > 0 && (await check(fleet, { action, target: paused.shift() }));
      else
        await check(
          fleet,
          action === "promote" ? { ...request, revision: fleet.status("app").revision - back } : request,
        );
      await fleet.rest();
    }
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.FORECAST_RUNS ?? 25), endOnFailure: true });
  expect(Math.min(seen.going, seen.waiting)).toBeGreaterThan(20);
});

it("says that a pause holds a rollback, in the plan and in the status", async () => {
  const fleet = await released("1", "2");
  await fleet.command({ action: "pause", target: { kind: "named", names: ["prod-1", "prod-2", "prod-3"] } });
  const request = { action: "rollback", bundle: "app", wave: "prod" };
  const { moves } = await outlookOf(fleet, request);
  expect(moves).toMatchObject([{ wave: "prod", from: 2, to: 1, waitsFor: "the Spoke was paused by alice" }]);
  expect(heldByPause(moves).message).toContain("`hashgate resume spoke/prod-1 spoke/prod-2 spoke/prod-3`");
  await fleet.command(request);
  expect(fleet.status("app")).toMatchObject({
    reason: "Paused",
    message: expect.stringContaining("has not reached prod-1"),
  });
});

it("restores a revision that passed only dev no further than the next approval", async () => {
  const fleet = await released("1");
  await push(fleet, "2");
  await push(fleet, "3");
  const { moves } = await outlookOf(fleet, { action: "rollback", bundle: "app", to: 2 });
  expect(moves).toMatchObject([
    { wave: "dev", to: 4, isAfterSoak: false },
    { wave: "stage", to: 4, isAfterSoak: false },
    { wave: "prod", from: 1, to: 4, waitsFor: "wave prod waits for approval" },
  ]);
});

it("has the same ends while a rollout goes on, and others once a spoke is relabelled into the wave", async () => {
  const fleet = await released("1");
  const request = { action: "rollback", bundle: "app", to: 1 };
  fleet.putBundle("app", [configMap("app", { v: "2" })], { rollout: ROLLOUT });
  await fleet.wait(MINUTE_MS);
  expect(fleet.status("app").reason).toBe("Soaking");
  const early = await outlookOf(fleet, request);
  await fleet.rest();
  expect((await outlookOf(fleet, request)).ends).toEqual(early.ends);
  fleet.putSpoke("dev-2", { labels: { env: "prod" } });
  await fleet.rest();
  expect((await outlookOf(fleet, request)).ends).not.toEqual(early.ends);
});

it("foresees that a Bundle whose canary has failed rolls itself back once it is resumed", async () => {
  const fleet = await MemoryFleet.with("dev-1", "prod-1");
  const spec = { rollout: { waves: [wave("dev"), wave("prod")], onFailure: "Rollback" } };
  await fleet.push("app", [deployment("app", "app:1")], spec);
  fleet.putBundle("app", [deployment("app", "app:slow")], spec);
  await fleet.wait(MINUTE_MS);
  await fleet.send({ action: "pause", target: { kind: "bundle", name: "app" } });
  await fleet.call((ports) =>
    ports.store
      .delivery({ namespace: "hashgate", name: "app" }, "dev-1")
      .update((row) => ({ ...row, health: { ...row.health, state: "Failed" } })),
  );
  fleet.setHealth("dev-1", "app", "failed");
  const request = { action: "resume", target: { kind: "bundle", name: "app" } };
  const { moves } = await outlookOf(fleet, request);
  expect(await fleet.writesOf(() => fleet.command(request))).toEqual(["dev-1 wrote Deployment/app"]);
  const { deliveries } = await fleet.ask("report", "app");
  expect(fleet.tags("app")).toEqual(["1", "1"]);
  expect(moves.filter(({ waitsFor }) => !waitsFor)).toMatchObject([
    { spokes: ["dev-1"], from: 2, to: deliveries[0].heldRevision },
  ]);
});

it("does not claim that nothing follows from unpinning, and refuses to restore what is there", async () => {
  const fleet = await released("1", "2");
  await fleet.rollBack("app", { pin: true });
  expect((await outlookOf(fleet, { action: "resume", target: { kind: "bundle", name: "app" } })).unknown).toContain(
    "is rolled out",
  );
  await expect(outlookOf(fleet, { action: "rollback", bundle: "app", to: 1 })).rejects.toThrow(
    "at the content of revision 1 already",
  );
});

it("names the rollback that is in force in the status, and not an earlier one", async () => {
  const fleet = await released("1", "2");
  await fleet.rollBack("app", { pin: true });
  const text = async () => troubleText(await fleet.ask("board", "app"));
  expect(await text()).toMatch(/from revision 2,.*hashgate resume bundle\/app.*--from 1 --to 2`$/s);
  await push(fleet, "4");
  await fleet.resume("bundle", "app");
  await fleet.approve("app");
  await push(fleet, "5");
  await fleet.approve("app");
  await fleet.rollBack("app", { spoke: "prod-1" });
  expect(await text()).toMatch(/from revision 5,.*spoke\s+prod-1.*--from 4 --to 5`$/s);
});
