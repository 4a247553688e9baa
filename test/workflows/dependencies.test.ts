import { expect, it } from "vitest";
import { MINUTE_MS } from "../../shared/api/units.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { bundleFile, configMap, deployment } from "../support/memory/manifests.ts";

it("holds each spoke until the dependency is healthy there, and then wakes the dependant", async () => {
  const fleet = await MemoryFleet.with("dev", "prod");
  await fleet.push("shop", [configMap("shop", { v: "1" })], { dependsOn: ["database"] });
  expect(fleet.status("shop")).toMatchObject({ reason: "DependencyNotReady", spokes: { waiting: 2 } });
  expect(fleet.status("shop").message).toContain("no such Bundle");

  fleet.putBundle("database", [deployment("database", "database:slow")], { health: {} });
  await fleet.wait(MINUTE_MS);
  fleet.setHealth("prod", "database", "ready");
  await fleet.wait(MINUTE_MS);
  expect(fleet.status("shop")).toMatchObject({ reason: "DependencyNotReady", spokes: { ready: 1, waiting: 1 } });
  expect(fleet.status("shop").message).toContain("database is not healthy");
  expect(fleet.values("shop")).toEqual([undefined, "1"]);

  fleet.setHealth("dev", "database", "ready");
  await fleet.rest();
  expect(fleet.status("shop").reason).toBe("UpToDate");
});

it("reports a cycle by name, until it is broken", async () => {
  const fleet = await MemoryFleet.with("dev");
  await fleet.push("hen", [configMap("hen")], { dependsOn: ["egg"] });
  await fleet.push("egg", [configMap("egg")], { dependsOn: ["hen"] });
  expect(fleet.status("hen")).toMatchObject({
    reason: "DependencyCycle",
    message: expect.stringContaining("hen -> egg -> hen"),
  });
  expect(fleet.status("egg").reason).toBe("DependencyCycle");
  await fleet.push("egg", [configMap("egg")]);
  expect(fleet.status("hen").reason).toBe("UpToDate");
});

it.each([1, 2])(
  "holds an operator for the CRDs of its commit, though these took %i more commits to mend",
  async (tries) => {
    const fleet = await MemoryFleet.with("prod");
    const inFolder = (path: string, spec: object) => bundleFile(path, { sources: [{ git: { path } }], ...spec });
    const version = (name: string, v: string) => ({ [`${name}/a.yaml`]: configMap(name, { v }) });
    fleet.world.repository.commit({
      ...version("crds", "1"),
      ...version("operator", "1"),
      "bundles/crds.yaml": inFolder("crds", { rollout: { waves: [{ name: "all", approval: true }] } }),
      "bundles/operator.yaml": inFolder("operator", { dependsOn: ["crds"] }),
    });
    await fleet.putBundleSet();
    await fleet.approve("crds");

    await fleet.commit({ ...version("operator", "2"), "crds/a.yaml": "kind: [" });
    if (tries > 1) await fleet.commit({ "crds/a.yaml": "kind: {" });
    await fleet.commit(version("crds", "2"));
    expect([fleet.values("crds"), fleet.values("operator")]).toEqual([["1"], ["1"]]);
    await fleet.approve("crds");
    expect([fleet.values("crds"), fleet.values("operator")]).toEqual([["2"], ["2"]]);
  },
);

it("does not hold an operator for a commit that came while its CRDs were stalled, and left those alone", async () => {
  const fleet = await MemoryFleet.with("prod");
  const { repository } = fleet.world;
  const inFolder = (path: string, spec: object) => ({ sources: [{ git: { url: repository.url, path } }], ...spec });
  const version = (name: string, v: string) => ({ [`${name}/a.yaml`]: configMap(name, { v }) });
  repository.commit({ ...version("crds", "1"), ...version("operator", "1") });
  await fleet.push("crds", [], inFolder("crds", { rollout: { waves: [{ name: "all", approval: true }] } }));
  await fleet.approve("crds");
  await fleet.push("operator", [], inFolder("operator", { dependsOn: ["crds"] }));

  await fleet.commit({ "crds/a.yaml": "kind: [" });
  await fleet.commit(version("operator", "2"));
  await fleet.commit(version("crds", "2"));
  await fleet.sweep();
  expect([fleet.values("crds"), fleet.values("operator")]).toEqual([["1"], ["2"]]);
});
