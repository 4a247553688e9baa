import { describe, expect, it } from "vitest";
import { MemoryFleet, NO_COST } from "../support/memory/fleet.ts";
import { configMap, deployment } from "../support/memory/manifests.ts";

describe("a shared image list", () => {
  const using = (name: string) => ({
    valuesFrom: [{ configMap: { name: "images" } }],
    images: [{ name, newTag: `\${hashgate:values.${name}}` }],
  });

  it("moves only the objects, Bundles and spokes that use the edited key", async () => {
    const fleet = await MemoryFleet.with("dev", "prod");
    const setImages = (data: object) => fleet.put("ConfigMap", "images", { data: { web: "1", api: "1", ...data } });
    const overrides = [{ spokeSelector: { matchLabels: { env: "prod" } }, values: { web: "pinned" } }];
    setImages({ unused: "1" });
    await fleet.push("web", [deployment("web", "web"), configMap("web")], { ...using("web"), overrides });
    await fleet.push("api", [deployment("api", "api")], using("api"));
    expect(await fleet.costOf(() => setImages({ unused: "2", brandNew: "1" }))).toEqual(NO_COST);

    // A request to prod would fail, and show in the status.
    fleet.world.down.add("prod");
    setImages({ web: "2" });
    expect(await fleet.writesOf(() => fleet.rest())).toEqual(["dev wrote Deployment/web"]);
    expect(fleet.status("web")).toMatchObject({ reason: "UpToDate", revision: 2 });
    expect(fleet.status("api")).toMatchObject({ reason: "UpToDate", revision: 1 });
    expect(JSON.stringify(await fleet.ask("render", "web", { spoke: "prod" }))).toContain("web:pinned");
  });
});

it("fails only the spoke that lacks a value, until it has one", async () => {
  const fleet = await MemoryFleet.with("dev", "prod");
  fleet.putSpoke("dev", { values: { domain: "dev.example.test" } });
  await fleet.rest();
  await fleet.push("shop", [configMap("shop", { host: "www.${hashgate:spoke.values.domain}" })]);
  expect(fleet.status("shop")).toMatchObject({
    reason: "SpokesFailed",
    spokes: { ready: 1, failed: 1 },
    failures: [
      { spoke: "prod", reason: "RenderFailed", message: expect.stringMatching(/inline:1: .*spoke\.values\.domain/) },
    ],
  });
  fleet.putSpoke("prod", { values: { domain: "example.test" } });
  await fleet.rest();
  expect(fleet.status("shop")).toMatchObject({ reason: "UpToDate", revision: 1 });
  expect(fleet.values("shop", "host")).toEqual(["www.dev.example.test", "www.example.test"]);
});

it("makes no revision for an override that no spoke matches, until one does", async () => {
  const fleet = await MemoryFleet.with("dev", "prod");
  const objects = [configMap("shop", { size: "${hashgate:values.size}" })];
  const overrides = [{ spokeSelector: { matchLabels: { size: "huge" } }, values: { size: "xl" } }];
  await fleet.push("shop", objects, { values: { size: "s" } });
  expect(await fleet.costOf(() => fleet.push("shop", objects, { values: { size: "s" }, overrides }))).toEqual(NO_COST);
  expect(fleet.status("shop")).toMatchObject({ reason: "UpToDate", revision: 1 });
  fleet.putSpoke("prod", { labels: { size: "huge" } });
  await fleet.rest();
  expect(fleet.status("shop")).toMatchObject({ reason: "UpToDate", revision: 2 });
  expect(fleet.values("shop", "size")).toEqual(["s", "xl"]);
});

it("sees no change in a reformatted file inside a string, and delivers a real change as written", async () => {
  const fleet = await MemoryFleet.with("dev");
  const embeddedDocuments = [{ target: { kind: "ConfigMap" }, paths: ["/data/app.yaml"] }];
  const push = (text: string) => fleet.push("shop", [configMap("shop", { "app.yaml": text })], { embeddedDocuments });
  await push("a: 1\nb: [x]\n");
  for (const text of ['{"b": ["x"], "a": 1}', "# tidy\nb:\n- x\na: 1\n"]) {
    expect(await fleet.costOf(() => push(text))).toEqual(NO_COST);
  }
  const changed = "# now two\nb:   [x]\na: 2\n";
  await push(changed);
  expect(fleet.status("shop")).toMatchObject({ reason: "UpToDate", revision: 2 });
  expect(fleet.values("shop", "app.yaml")).toEqual([changed]);
});

describe("hashgate.dev/ignore", () => {
  const annotations = { "hashgate.dev/ignore": "true" };
  const place = { kind: "ConfigMap", namespace: "default", name: "theirs" };

  it("on a live object keeps it from being updated, corrected or pruned", async () => {
    const fleet = await MemoryFleet.with("dev", "prod");
    const push = (objects: object[]) => fleet.push("shop", [...objects, configMap("ours")], { drift: "Correct" });
    await push([configMap("theirs", { v: "1" })]);
    const marks = fleet.live("dev", "ConfigMap", "theirs").metadata.annotations;
    fleet.world
      .cluster("dev")
      .put(place, { metadata: { annotations: { ...marks, ...annotations } }, data: { v: "mine" } });
    const writes = await fleet.writesOf(async () => {
      await push([configMap("theirs", { v: "2" })]);
      expect(fleet.status("shop").warnings).toEqual([
        expect.stringMatching(/^dev: ConfigMap\/default\/theirs is left alone/),
      ]);
      await fleet.audit();
      await push([]);
    });
    expect(writes).toEqual(["prod wrote ConfigMap/theirs", "prod deleted ConfigMap/theirs"]);
    expect(fleet.values("theirs")).toEqual(["mine", undefined]);
  });

  it("in a manifest creates the object once, until the manifest takes it back", async () => {
    const fleet = await MemoryFleet.with("dev");
    const seed = (v: string) => [{ ...configMap("theirs", { v }), metadata: { name: "theirs", annotations } }];
    await fleet.push("shop", seed("1"));
    fleet.editByHand("dev", "theirs", { v: "grown" });
    await fleet.push("shop", seed("2"));
    expect(fleet.values("theirs")).toEqual(["grown"]);
    await fleet.push("shop", [configMap("theirs", { v: "3" })]);
    expect(fleet.values("theirs")).toEqual(["3"]);
  });
});

it("ends at A after A, B, A, however quickly they follow", async () => {
  const note = (v: string) => [configMap("note", { v })];
  const fleet = await MemoryFleet.with("dev", "prod");
  await fleet.push("note", note("a"));
  for (let pauseMs = 0; pauseMs < 1500; pauseMs += 75) {
    fleet.putBundle("note", note("b"));
    await fleet.wait(pauseMs);
    await fleet.push("note", note("a"));
    expect([fleet.status("note").reason, fleet.values("note")]).toEqual(["UpToDate", ["a", "a"]]);
  }
  expect(fleet.status("note").revision).toBeGreaterThan(20);
});
