import { describe, expect, it } from "vitest";
import { MINUTE_MS } from "../../shared/api/units.ts";
import { FUNCTIONS } from "../simulation/functions.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { bundleFile, configMap, DEV_THEN_PROD, deployment, threeWaves, wave } from "../support/memory/manifests.ts";

const only = (env: string) => ({ spokeSelector: { matchLabels: { env } } });
const v = (name: string, version: string) => [configMap(name, { v: version })];

describe("an empty wave", () => {
  it("is passed over if it is optional, and its first spoke then gets what has passed", async () => {
    const fleet = await MemoryFleet.with("dev", "prod");
    await fleet.push("velero", v("velero", "1"), threeWaves({ staging: { optional: true, approval: true } }));
    expect(fleet.status("velero").state).toBe("Ready");
    fleet.putSpoke("staging");
    await fleet.rest();
    expect(fleet.values("velero")).toEqual(["1", "1", "1"]);
  });

  it("that is optional gets nothing that has halted before it", async () => {
    const fleet = await MemoryFleet.with("dev");
    const spec = threeWaves({ staging: { optional: true }, prod: { optional: true } });
    await fleet.push("web", [deployment("web", "app:1")], spec);
    await fleet.push("web", [deployment("web", "app:broken")], spec);
    fleet.putSpoke("prod");
    await fleet.rest();
    expect(fleet.tags("web")).toEqual(["broken", "1"]);
  });

  it("is passed once by an approval that names it", async () => {
    const fleet = await MemoryFleet.with("dev", "prod");
    await fleet.push("velero", v("velero", "1"), threeWaves());
    await expect(fleet.approve("velero")).rejects.toThrow("nothing of velero is waiting");
    await fleet.approve("velero", { wave: "staging" });
    expect(fleet.values("velero")).toEqual(["1", "1"]);
    expect((await fleet.ask("history", "velero")).revisions[0].approvals).toMatchObject([
      { by: "alice", wave: "staging (empty)" },
    ]);
    await fleet.push("velero", v("velero", "2"), threeWaves());
    expect(fleet.status("velero").reason).toBe("EmptyWave");
  });
});

describe("a wave's own budget", () => {
  const image = "app:${hashgate:spoke.values.tag:-1}";
  const rollout = (edge: object) => ({ rollout: { waves: [wave("edge", edge), wave("prod")] } });

  it("for silent spokes lets edge be lax and keeps prod strict", async () => {
    const fleet = await MemoryFleet.with("edge-1", "edge-2", "prod-1", "prod-2");
    for (const name of ["edge-2", "prod-2"]) fleet.world.down.add(name);
    await fleet.push("agent", v("agent", "1"), rollout({ maxUnreachable: "50%" }));
    expect(fleet.status("agent")).toMatchObject({ reason: "TooManyUnreachable", wave: "prod" });
  });

  it.each([
    [["edge-2"], { reason: "SpokesFailed" }, "1"],
    [
      ["edge-2", "edge-3"],
      { reason: "TooManyFailures", wave: "edge", message: expect.stringContaining("maxFailures is 1") },
      undefined,
    ],
    [
      ["edge-2", "prod-2"],
      { reason: "TooManyFailures", wave: "prod", message: expect.stringContaining("prod-2 failed (maxFailures is 0)") },
      "1",
    ],
  ])("of one failure, with %j failing, counts against no other wave", async (failing, status, inProd) => {
    const fleet = await MemoryFleet.with("edge-1", "edge-2", "edge-3", "prod-1", "prod-2");
    for (const name of failing) fleet.putSpoke(name, { values: { tag: "broken" } });
    await fleet.rest();
    await fleet.push("agent", [deployment("agent", image)], rollout({ maxFailures: 1 }));
    expect(fleet.status("agent")).toMatchObject(status);
    expect(fleet.image("prod-1", "agent")?.slice(4)).toBe(inProd);
  });
});

it.each([
  ["broken good", true],
  ["broken broken good broken broken", true],
  ["good broken broken broken", false],
])("after the joins %s, the next cluster is filled: %s", async (joins, isFilled) => {
  const fleet = await MemoryFleet.with("first");
  await fleet.push("cni", [deployment("cni", "cni:${hashgate:spoke.values.flavor:-good}")], {
    rollout: { waves: [{ name: "all" }] },
  });
  for (const [index, flavor] of [...joins.split(" "), "good"].entries()) {
    fleet.putSpoke(`new-${index}`, { values: { flavor } });
    await fleet.rest();
  }
  expect(fleet.tags("cni").at(-1)).toBe(isFilled ? "good" : undefined);
});

describe("a dependency that selects only some spokes", () => {
  async function withDns(spec: object) {
    const fleet = await MemoryFleet.with("dev", "prod");
    // The dependant's event comes first.
    fleet.putBundle("dns", v("dns", "1"), spec);
    await fleet.push("secrets", [deployment("secrets", "app:slow")], only("dev"));
    return fleet;
  }

  it("holds only those under after", async () => {
    const fleet = await withDns({ after: ["secrets", "typo"] });
    expect(fleet.values("dns")).toEqual([undefined, "1"]);
    expect(fleet.status("dns").warnings).toEqual(["after names typo, and there is no such Bundle"]);
    await fleet.push("secrets", [deployment("secrets", "app:1")], only("dev"));
    expect(fleet.values("dns")).toEqual(["1", "1"]);
  });

  it("stalls the Bundle under dependsOn", async () => {
    const fleet = await withDns({ dependsOn: ["secrets"] });
    expect(fleet.status("dns")).toMatchObject({
      state: "Stalled",
      reason: "DependencyNotReady",
      message: expect.stringContaining("to after"),
    });
  });
});

describe.each(["dependsOn", "after"])("an upgrade under %s", (field) => {
  const files = (versions: object) =>
    Object.fromEntries(Object.entries(versions).map(([name, version]) => [`${name}/a.yaml`, v(name, version)[0]]));

  async function withOperator(isInSet = true, rollout: object = DEV_THEN_PROD) {
    const fleet = await MemoryFleet.with("dev", "prod");
    const { repository } = fleet.world;
    const source = (path: string) => ({ sources: [{ git: { url: repository.url, branch: "main", path } }] });
    const specs = { "an-op": { ...source("op"), [field]: ["crds"] }, crds: { ...source("crds"), rollout } };
    const definitions = Object.entries(specs).map(([name, spec]) => [`bundles/${name}.yaml`, bundleFile(name, spec)]);
    repository.commit({ ...files({ crds: "1", op: "1" }), ...Object.fromEntries(definitions) });
    if (isInSet) await fleet.putBundleSet();
    else for (const [name, spec] of Object.entries(specs)) await fleet.push(name, [], spec);
    await fleet.approve("crds").catch(() => {});
    return fleet;
  }

  it.each([true, false])("waits for the other's change from the same commit (in a set: %s)", async (isInSet) => {
    const fleet = await withOperator(isInSet);
    const writes = await fleet.writesOf(() => fleet.commit(files({ crds: "2", op: "2" })));
    expect(writes).toEqual(["dev wrote ConfigMap/crds", "dev wrote ConfigMap/op"]);
    expect(fleet.status("an-op").message).toBe("prod: the same commit changes crds, and that has not arrived here yet");
    // A later commit carries the waiting one along.
    await fleet.commit(files({ op: "3" }));
    expect(fleet.values("op")).toEqual(["3", "1"]);
    await fleet.approve("crds");
    expect(fleet.values("op")).toEqual(["3", "3"]);
  });

  it("is not held by an unrelated revision that waits for approval", async () => {
    const fleet = await withOperator();
    await fleet.commit(files({ crds: "2" }));
    await fleet.commit(files({ op: "2" }));
    expect([fleet.values("crds"), fleet.values("op")].flat()).toEqual(["2", "1", "2", "2"]);
  });

  it("waits for an unrelated change that is due", async () => {
    const fleet = await withOperator(true, { waves: [{ name: "all", maxConcurrency: 1 }] });
    fleet.world.repository.commit({ "crds/d.yaml": deployment("web", "app:slow") });
    await fleet.call((ports) => FUNCTIONS.sweep(ports), "sweep");
    await fleet.wait(MINUTE_MS);
    fleet.world.repository.commit(files({ op: "2" }));
    await fleet.call((ports) => FUNCTIONS.sweep(ports), "sweep");
    await fleet.wait(MINUTE_MS);
    expect((await fleet.ask("report", "an-op")).deliveries.map(({ message }) => message)).toEqual([
      "crds is not healthy here yet",
      "crds has a change for it that goes first",
    ]);
  });

  it("stays behind a change that was rolled back, until that is reverted or fixed", async () => {
    const fleet = await withOperator();
    await fleet.commit(files({ crds: "2", op: "2" }));
    await fleet.rollBack("crds");
    expect([fleet.values("crds"), fleet.data("prod", "op").v].flat()).toEqual(["1", "1", "1"]);
    await fleet.commit(files({ crds: "1" }));
    expect(fleet.values("op")).toEqual(["2", "2"]);
  });

  it("is rolled back without waiting", async () => {
    const fleet = await withOperator();
    await fleet.commit(files({ op: "2" }));
    await fleet.commit({ "crds/d.yaml": deployment("web", "app:broken") });
    await fleet.rollBack("an-op");
    expect(fleet.values("op")).toEqual(["1", "1"]);
  });
});

it("tells once of a Spoke that stays out of reach, and once of its return", async () => {
  const fleet = await MemoryFleet.with("dev", "prod");
  const told = [];
  fleet.world.onPost = (_, body) => told.push(JSON.parse(body));
  await fleet.setSecret("chat", { url: "https://chat.example.test" });
  const notifications = [{ secretName: "chat", reasons: ["Unreachable", "Reachable"] }];
  for (const name of ["a", "b"]) await fleet.push(name, v(name, "1"), { notifications });
  const look = async () => {
    await fleet.wait(5 * MINUTE_MS);
    await fleet.sweep();
    return told.map(({ spoke, reason }) => `${spoke} ${reason}`);
  };

  for (const name of ["dev", "prod"]) fleet.world.down.add(name);
  await fleet.audit();
  fleet.world.down.delete("dev");
  expect([await look(), await look()]).toEqual([["prod Unreachable"], ["prod Unreachable"]]);
  expect(told[0].message).toMatch(/Next: hashgate doctor --spoke prod$/);
  fleet.world.down.clear();
  expect([await look(), await look()].at(-1)).toEqual(["prod Unreachable", "prod Reachable"]);
  expect(await fleet.call(({ store }) => store.spokeOutboxes("hashgate"))).toEqual([]);
});
