import { describe, expect, it } from "vitest";
import { repositoryId } from "../../shared/api/pushes.ts";
import { MINUTE_MS } from "../../shared/api/units.ts";
import { planPushes } from "../../shared/workflows/plan/plan-pushes.ts";
import { syncBundle } from "../../shared/workflows/plan/sync-bundle.ts";
import { FAIR } from "../simulation/world.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { asText, bundleFile, configMap, DEV_THEN_PROD, deployment } from "../support/memory/manifests.ts";

const app = (name: string, v = "1") => ({ [`apps/${name}/a.yaml`]: configMap(name, { v }) });
const apps = (...names: string[]) => Object.assign({}, ...names.map((name) => app(name)));
const inFolder = (path: string, spec: object = {}) => ({ sources: [{ git: { path } }], ...spec });
const SHOP = {
  "bundles/shop.yaml": bundleFile("shop", inFolder("shop")),
  "shop/a.yaml": configMap("shop", { v: "1" }),
};
const DELETING = { defaults: { spokeSelector: {}, deletionPolicy: "Delete" } };

async function fleetWith(files: object, spec: object = {}) {
  const fleet = await MemoryFleet.with("dev", "prod");
  fleet.world.repository.commit(files);
  await fleet.putBundleSet({ folders: "apps/*", ...spec });
  return fleet;
}

const approveSet = (fleet) => fleet.command({ action: "approveSet", kind: "BundleSet", name: "platform" });

describe("a commit", () => {
  it("makes a Bundle of each file and folder, and the set is Ready once they are", async () => {
    const fleet = await fleetWith({ ...SHOP, ...apps("a", "b"), "apps/README.md": "-", "apps/.hidden/a.yaml": "-" });
    expect(fleet.names("Bundle")).toEqual(["a", "b", "shop"]);
    expect([fleet.values("a"), fleet.values("shop")].flat()).toEqual(["1", "1", "1", "1"]);
    expect(fleet.setStatus()).toMatchObject({
      state: "Ready",
      bundles: 3,
      lastAppliedCommit: fleet.world.repository.head,
    });
  });

  it("leaves placeholders to the Bundle", async () => {
    const inline = asText([configMap("who", { v: "${hashgate:spoke.name}" })]);
    const fleet = await fleetWith({ "bundles/who.yaml": bundleFile("who", { sources: [{ inline }] }) });
    expect(fleet.values("who")).toEqual(["dev", "prod"]);
  });

  it.each([
    ["without a url", {}],
    ["that writes out the set's url and branch", { url: "https://git.example.test/acme/ops", branch: "main" }],
  ])("to a Bundle's file and to a source %s makes one revision", async (_, git) => {
    const at = (v: string) => ({
      "bundles/shop.yaml": bundleFile("shop", { sources: [{ git: { ...git, path: "shop" } }], values: { v } }),
      "shop/a.yaml": configMap("shop", { v: `${v} \${hashgate:values.v}` }),
    });
    const fleet = await fleetWith(at("1"));
    await fleet.commit(at("2"));
    await fleet.sweep();
    expect(fleet.values("shop")).toEqual(["2 2", "2 2"]);
    expect(fleet.status("shop").revision).toBe(2);
  });

  it("writes only to the Bundles that it bears on", async () => {
    const fleet = await fleetWith({ ...SHOP, ...apps("a", "b") });
    const idle = {
      "README.md": "new",
      "apps/a/README.md": "new",
      "bundles/shop.yaml": `# A comment.\n${JSON.stringify(SHOP["bundles/shop.yaml"])}`,
    };
    const cost = await fleet.costOf(async () => expect(await fleet.hubWritesOf(() => fleet.commit(idle))).toEqual([]));
    expect(cost).toEqual({ executions: 0, spokeRequests: 0 });
    const writes = await fleet.hubWritesOf(() => fleet.commit(app("b", "2")));
    expect(writes.filter((write) => write.startsWith("PUT"))).toEqual([expect.stringMatching(/bundles\/b$/)]);
    expect(fleet.values("b")).toEqual(["2", "2"]);
  });

  it("is not needed for a sweep to write nothing", async () => {
    const fleet = await fleetWith({ ...SHOP, "bundles/broken.yaml": "{" });
    const before = fleet.world.story.length;
    await fleet.sweep();
    expect(
      fleet.world.story
        .slice(before)
        .filter((line) => /hub (?!GET)|(table|bucket) put|tools (def|com|down)/.test(line)),
    ).toEqual([]);
  });

  it("lays the defaults under each Bundle, and a file over the folder of its name", async () => {
    const defaults = { spokeSelector: {}, values: { a: "d", b: "d" }, dependsOn: ["absent"], rollout: DEV_THEN_PROD };
    const fleet = await fleetWith(
      {
        "apps/web/a.yaml": configMap("web", { v: "${hashgate:values.a}${hashgate:values.b}" }),
        "bundles/web.yaml": bundleFile("web", { values: { b: "o" }, dependsOn: [], rollout: null }),
      },
      { defaults },
    );
    expect(fleet.values("web")).toEqual(["do", "do"]);
  });

  it("puts a freeze in place before the change that comes with it", async () => {
    const fleet = await fleetWith(apps("a"));
    const spec = {
      type: "Deny",
      spokeSelector: { matchLabels: { env: "prod" } },
      from: "2020-01-01T00:00:00Z",
      until: "2099-01-01T00:00:00Z",
    };
    await fleet.commit({
      ...app("a", "2"),
      "bundles/freeze.yaml": { ...bundleFile("freeze", spec), kind: "DeliveryWindow" },
    });
    expect(fleet.values("a")).toEqual(["2", "1"]);
    expect(fleet.setStatus()).toMatchObject({ state: "Held", message: "the Bundle a is Held (WindowClosed)" });
    await fleet.commit({ "bundles/freeze.yaml": null });
    expect(fleet.values("a")).toEqual(["2", "2"]);
    expect(fleet.setStatus().state).toBe("Ready");
  });

  it("does not undo a rollback unless it changes that Bundle", async () => {
    const fleet = await fleetWith(apps("a", "b"));
    await fleet.commit(app("a", "2"));
    await fleet.rollBack("a");
    await fleet.commit(app("b", "2"));
    expect([fleet.values("a"), fleet.values("b")].flat()).toEqual(["1", "1", "2", "2"]);
  });
});

describe("an invalid file", () => {
  const shop = SHOP["bundles/shop.yaml"];
  it.each([
    ["that does not parse", { "bundles/shop.yaml": "metadata: {name: shop\n" }, /shop.yaml:\d/],
    ["that has lost its name too", { "bundles/shop.yaml": "\t:" }, /shop.yaml/],
    [
      "that was renamed too",
      { "bundles/shop.yaml": null, "bundles/store.yaml": "metadata:\n  name: shop\n spec: {" },
      /store.yaml/,
    ],
    ["with an unknown field", { "bundles/shop.yaml": { ...shop, spec: { ...shop.spec, rolout: {} } } }, /rolout/],
    ["with a field beside spec", { "bundles/shop.yaml": { ...shop, rollout: {} } }, /indentation/],
    ["with a misspelt kind", { "bundles/shop.yaml": { ...shop, kind: "Bundel" } }, /neither a Bundle/],
    [
      "for another namespace",
      { "bundles/shop.yaml": bundleFile("shop", shop.spec, { namespace: "other" }) },
      /own namespace/,
    ],
    ["that repeats another", { "bundles/twin.yaml": shop }, /twin.yaml too/],
    ["that is not text", { "bundles/shop.yaml": Buffer.from([0xc3, 0x28]) }, /not valid UTF-8/],
  ])("%s stalls that Bundle alone, and deletes nothing", async (_, files, message) => {
    const fleet = await fleetWith({ ...SHOP, ...apps("a", "b") }, DELETING);
    await fleet.commit({ ...files, ...app("a", "2"), "apps/b": null, "shop/a.yaml": configMap("shop", { v: "2" }) });
    expect(fleet.status("shop")).toMatchObject({
      state: "Stalled",
      reason: "InvalidSpec",
      message: expect.stringMatching(message),
    });
    expect(fleet.setStatus()).toMatchObject({ state: "Stalled", reason: "Incomplete" });
    expect(["shop", "a", "b"].map((name) => fleet.data("dev", name)?.v)).toEqual(["1", "2", "1"]);
    // Its objects wait, since they may have moved to the stalled Bundle.
    expect(fleet.onHub("Bundle", "b").metadata.deletionTimestamp).toBeDefined();

    await fleet.commit({ bundles: null, "bundles/shop.yaml": shop });
    expect([fleet.values("shop"), fleet.values("b")].flat()).toEqual(["2", "2", undefined, undefined]);
    expect(fleet.setStatus().state).toBe("Ready");
  });

  it.each([
    ["a byte order mark and CRLF", (text) => `\ufeff---\r\n# A comment.\r\n---\r\n${text}\r\n`],
    ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
  ])("is not one with %s", async (_, saved) => {
    const fleet = await fleetWith(SHOP);
    const writes = await fleet.hubWritesOf(() => fleet.commit({ "bundles/shop.yaml": saved(JSON.stringify(shop)) }));
    expect(writes).toEqual([]);
  });

  it.each([
    ["web.yaml", "\t:"],
    ["limits.yaml", "\t:"],
    ["limits.yaml", "kind: Bundle\nmetadata:\nname: web\n"],
  ])("such as %s with %j keeps its folder's Bundle from going out with the defaults alone", async (file, text) => {
    const fleet = await fleetWith({
      ...apps("a", "web"),
      [`bundles/${file}`]: bundleFile("web", { spokeSelector: { matchLabels: { env: "dev" } } }),
    });
    await fleet.commit({ [`bundles/${file}`]: text });
    expect(fleet.values("web")).toEqual(["1", undefined]);
    expect(fleet.status("web").state).toBe("Stalled");
  });

  it.each([
    ["has lost its name", "kind: Bundle\nmetadata:\nname: shop\n"],
    ["is a List", { apiVersion: "v1", kind: "List", items: [shop] }],
    ["is not text", Buffer.from([0xc3, 0x28])],
  ])("that is new and %s may be where a Bundle has moved, so none is deleted", async (_, content) => {
    const fleet = await fleetWith({ ...SHOP, ...apps("a") }, DELETING);
    await fleet.commit({ "bundles/shop.yaml": null, "bundles/store.yaml": content });
    expect([fleet.values("shop"), fleet.setStatus().state]).toEqual([["1", "1"], "Stalled"]);
  });

  it("keeps a new folder from going out with the defaults alone", async () => {
    const fleet = await fleetWith(apps("a"));
    await fleet.commit({ ...app("web"), "bundles/web.yaml": "metadata: {name: web}\nspec: {spokeSelector: {" });
    expect(fleet.values("web")).toEqual([undefined, undefined]);
  });

  it("keeps an object that has moved to it from being pruned", async () => {
    const fleet = await fleetWith({ ...app("a"), "apps/a/moving.yaml": configMap("moving") });
    await fleet.commit({
      "apps/a/moving.yaml": null,
      "shop/a.yaml": configMap("moving"),
      "bundles/shop.yaml": { ...shop, rollout: {} },
    });
    await fleet.commit({ "bundles/shop.yaml": shop });
    expect(fleet.writes.filter((write) => write.includes("deleted"))).toEqual([]);
    expect(fleet.setStatus().state).toBe("Ready");
  });

  it("names another kind of object, and makes nothing of it", async () => {
    const fleet = await fleetWith({
      ...SHOP,
      "bundles/more.yaml": asText([configMap("x"), { ...bundleFile("y", {}), kind: "Spoke" }]),
    });
    expect(fleet.setStatus().problems).toHaveLength(2);
    expect([fleet.names("Bundle"), fleet.names("ConfigMap"), fleet.names("Spoke")]).toEqual([
      ["shop"],
      [],
      ["dev", "prod"],
    ]);
  });

  it("is a folder whose name no Bundle can have", async () => {
    const fleet = await fleetWith(apps("a", "My_App"));
    expect(fleet.setStatus().message).toContain("apps/My_App: a Bundle cannot be called My_App");
    expect(fleet.names("Bundle")).toEqual(["a"]);
  });
});

describe("deletions", () => {
  const TWELVE = [..."abcdefghijkl"];
  const without = (names: string[]) => Object.fromEntries(names.map((name) => [`apps/${name}`, null]));

  it("follow each Bundle's deletionPolicy", async () => {
    const fleet = await fleetWith({
      ...apps("a", "b", "c"),
      "bundles/b.yaml": bundleFile("b", { deletionPolicy: "Delete" }),
    });
    await fleet.commit({ ...without(["a", "b"]), bundles: null });
    expect(fleet.names("Bundle")).toEqual(["c"]);
    expect([fleet.values("a"), fleet.values("b")].flat()).toEqual(["1", "1", undefined, undefined]);
  });

  it.each([
    [6, 6],
    [7, 12],
  ])("of %i in twelve leave %i before any approval", async (count, left) => {
    const fleet = await fleetWith(apps(...TWELVE));
    await fleet.commit(without(TWELVE.slice(0, count)));
    expect(fleet.names("Bundle")).toHaveLength(left);
  });

  it("of everything wait for an approval, which covers no later ones", async () => {
    const fleet = await fleetWith(apps("a", "b"), DELETING);
    await fleet.commit({ apps: null });
    expect(fleet.setStatus()).toMatchObject({ state: "Held", reason: "AwaitingApproval" });
    expect(fleet.values("a")).toEqual(["1", "1"]);
    expect((await approveSet(fleet)).message).toBe("approved deleting Bundle/a, Bundle/b");
    expect(fleet.values("a")).toEqual([undefined, undefined]);
    expect(fleet.setStatus()).toMatchObject({ state: "Stalled", reason: "EmptySources" });

    await fleet.commit(apps("a"));
    await fleet.commit({ apps: null });
    expect(fleet.names("Bundle")).toEqual(["a"]);
  });

  it("that wait are forgotten when the files come back", async () => {
    const fleet = await fleetWith(apps("a", "b"), DELETING);
    await fleet.commit({ apps: null });
    expect(await fleet.writesOf(() => fleet.commit(apps("a", "b")))).toEqual([]);
    expect(fleet.setStatus().state).toBe("Ready");
    await expect(approveSet(fleet)).rejects.toThrow("nothing of the BundleSet platform is waiting");
  });

  it("do not follow from deleting the set, and a new set takes its Bundles over", async () => {
    const fleet = await fleetWith(apps("a"), DELETING);
    fleet.remove("BundleSet", "platform");
    await fleet.commit({ "README.md": "new" });
    expect(await fleet.ask("sets", "")).toEqual([]);
    expect(await fleet.writesOf(() => fleet.putBundleSet({ folders: "apps/*", ...DELETING }, "next"))).toEqual([]);
    expect(fleet.setStatus("next")).toMatchObject({ state: "Ready", bundles: 1 });
  });

  it("do not follow from a host that is down, which stalls the set after a quarter of an hour", async () => {
    const fleet = await fleetWith(apps("a"), DELETING);
    fleet.world.repository.isDown = true;
    await fleet.sweep();
    expect(fleet.setStatus()).toMatchObject({
      state: "Ready",
      warnings: [expect.stringContaining("cannot be reached")],
    });
    await fleet.wait(16 * MINUTE_MS);
    await fleet.sweep();
    expect(fleet.setStatus()).toMatchObject({ state: "Stalled", reason: "SourceUnavailable" });
    expect(fleet.status("a").state).toBe("Ready");

    fleet.put("Bundle", "a", { spec: { ...fleet.onHub("Bundle", "a").spec, prune: false } });
    await fleet.rest();
    expect(fleet.onHub("Bundle", "a").spec.prune).toBeUndefined();
    fleet.world.repository.isDown = false;
    await fleet.sweep();
    expect(fleet.setStatus().state).toBe("Ready");
  });
});

describe("on the hub", () => {
  const edit = async (fleet, fields: object) => {
    fleet.put("Bundle", "a", { spec: { ...fleet.onHub("Bundle", "a").spec, ...fields } });
    await fleet.rest();
  };

  it("an edit is put back before it is delivered, and so is a deletion", async () => {
    const fleet = await fleetWith(apps("a"));
    const { spec } = fleet.onHub("Bundle", "a");
    expect(await fleet.writesOf(() => edit(fleet, { sources: [{ inline: asText([configMap("other")]) }] }))).toEqual(
      [],
    );
    expect(fleet.onHub("Bundle", "a").spec).toEqual(spec);
    fleet.remove("Bundle", "a");
    expect(await fleet.writesOf(() => fleet.rest())).toEqual([]);
    expect(fleet.status("a")).toMatchObject({ state: "Ready", revision: 1 });
  });

  it("a pause stays until the file's own changes", async () => {
    const fleet = await fleetWith(apps("a"));
    await edit(fleet, { paused: true });
    await fleet.commit(app("a", "2"));
    expect(fleet.values("a")).toEqual(["1", "1"]);
    await fleet.commit({ "bundles/a.yaml": bundleFile("a", { paused: true }) });
    await fleet.commit({ "bundles/a.yaml": null });
    expect(fleet.values("a")).toEqual(["2", "2"]);
  });

  it("a Bundle is taken over only if nothing would change, and never from another set", async () => {
    const fleet = await MemoryFleet.with("dev");
    const { url } = fleet.world.repository;
    fleet.world.repository.commit(apps("same", "differs"));
    for (const name of ["same", "differs"])
      fleet.putBundle(name, [], {
        sources: [{ git: { url, branch: "main", path: `apps/${name}` } }],
        prune: name === "same",
      });
    await fleet.rest();
    expect(await fleet.writesOf(() => fleet.putBundleSet({ folders: "apps/*" }))).toEqual([]);
    expect(fleet.setStatus()).toMatchObject({
      bundles: 1,
      message: expect.stringContaining("Bundle/differs exists, and its spec differs"),
    });

    fleet.put("Bundle", "differs", { metadata: { labels: { "hashgate.dev/bundle-set": "platform" } } });
    await fleet.putBundleSet({ folders: "apps/*" }, "second");
    expect(fleet.setStatus()).toMatchObject({ state: "Ready", bundles: 2 });
    expect(fleet.setStatus("second")).toMatchObject({
      bundles: 0,
      message: expect.stringContaining("belongs to the BundleSet platform"),
    });
  });

  it("the set shows its worst Bundle, with no sweep", async () => {
    const fleet = await fleetWith(apps("a", "z"));
    await fleet.commit({ "apps/a/d.yaml": deployment("web", "app:broken") });
    expect(fleet.setStatus()).toMatchObject({ state: "Stalled", message: "the Bundle a is Stalled (SpokesFailed)" });
    await fleet.rollBack("a");
    expect(fleet.setStatus().state).toBe("Ready");
  });

  it("a lost table makes no write to a spoke", async () => {
    const fleet = await fleetWith({ ...SHOP, ...apps("a") });
    await fleet.commit({ "README.md": "new" });
    expect(await fleet.writesOf(() => fleet.loseTable())).toEqual([]);
    expect(fleet.setStatus()).toMatchObject({ state: "Ready", bundles: 2 });
  });
});

it.each([1, 2, 3, 4, 5, 6, 7, 8])(
  "moves an object between Bundles without deleting it, under faults (%i)",
  async (round) => {
    const fleet = await fleetWith({ ...apps("a", "m", "z"), "apps/a/moving.yaml": configMap("moving") }, DELETING);
    const { world } = fleet;
    for (let draws = 0; draws < round; draws++) world.dice.below(2);
    world.weather = { faults: 0.01, stalls: 0.02, lostEvents: 0.2, target: /hub (PUT|POST|DELETE)|sets#/ };
    let home = "a";
    for (const [index, next] of ["z", "new", "m", "a"].entries()) {
      const left = home === "new" ? "apps/new" : `apps/${home}/moving.yaml`;
      await fleet
        .commit({ [left]: null, [`apps/${next}/moving.yaml`]: configMap("moving"), ...app("m", `${index}`) })
        .catch(() => {});
      home = next;
    }
    world.weather = FAIR;
    for (let sweeps = 0; sweeps < 4; sweeps++) {
      await fleet.wait(5 * MINUTE_MS);
      await fleet.sweep();
    }
    expect(fleet.writes.filter((write) => write.includes("deleted"))).toEqual([]);
    expect(fleet.values("m")).toEqual(["3", "3"]);
    expect(fleet.setStatus()).toMatchObject({ state: "Ready", bundles: 3 });
  },
);

describe("on doubt", () => {
  const freeze = (name: string) => ({
    ...bundleFile(name, {
      type: "Deny",
      spokeSelector: { matchLabels: { env: "none" } },
      from: "2020-01-01T00:00:00Z",
      until: "2099-01-01T00:00:00Z",
    }),
    kind: "DeliveryWindow",
  });

  it("asks before it deletes every Bundle, whatever else the repository has", async () => {
    const fleet = await fleetWith({ ...apps("a", "b"), "bundles/freeze.yaml": freeze("freeze") }, DELETING);
    await fleet.commit({ apps: null, ...SHOP });
    expect([fleet.names("Bundle"), fleet.setStatus().reason]).toEqual([["a", "b", "shop"], "AwaitingApproval"]);
  });

  it("keeps a freeze whose successor the hub refuses", async () => {
    const fleet = await fleetWith({ ...apps("a"), "bundles/freeze.yaml": freeze("freeze") });
    fleet.failOnHub(({ method, body }) => method !== "GET" && body?.metadata?.name === "renamed", 422);
    await fleet.commit({ "bundles/freeze.yaml": freeze("renamed") });
    expect([fleet.names("DeliveryWindow"), fleet.setStatus().state]).toEqual([["freeze"], "Stalled"]);
  });

  it("does not undo a commit that is half written when the host goes down, and is not Ready meanwhile", async () => {
    const fleet = await fleetWith(apps("a", "b"));
    const mend = fleet.failOnHub(({ method, path }) => method === "PUT" && path.endsWith("/b"), 500);
    await fleet.commit({ ...app("a", "2"), ...app("b", "2") }).catch(() => fleet.rest());
    expect(fleet.setStatus().state).not.toBe("Ready");
    const written = fleet.onHub("Bundle", "a").spec;
    mend();
    fleet.world.repository.isDown = true;
    await fleet.sweep().catch(() => {});
    expect(fleet.onHub("Bundle", "a").spec).toEqual(written);
  });

  it("does not repeat what an admission webhook says of a Bundle with values", async () => {
    const fleet = await fleetWith(apps("a"));
    fleet.failOnHub(({ body }) => body?.spec?.values, 400, 'admission webhook "policy" denied the request: pl4nted');
    await fleet.commit({ "bundles/a.yaml": bundleFile("a", { values: { password: "pl4nted" } }) });
    expect(fleet.setStatus().message).toMatch(/admission webhook "policy" denied the request$/);
  });
});

it.each([
  ["is deleted", (fleet) => fleet.remove("Bundle", "second")],
  ["drops it", (fleet) => fleet.putBundle("second", [configMap("second")], { paused: true })],
  [
    "leaves the spoke",
    (fleet) =>
      fleet.putBundle("second", [configMap("moving")], { paused: true, spokeSelector: { matchLabels: { a: "b" } } }),
  ],
])("keeps an object for a third Bundle whose event is late, if the one that was to take it %s", async (_, letGo) => {
  const fleet = await MemoryFleet.with("prod");
  await fleet.push("first", [configMap("first"), configMap("moving")]);
  await fleet.push("second", [configMap("moving")], { paused: true });
  await fleet.push("first", [configMap("first")]);
  const writes = await fleet.writesOf(async () => {
    fleet.world.weather = { ...FAIR, lostEvents: 1 };
    fleet.putBundle("third", [configMap("moving")]);
    fleet.world.weather = FAIR;
    letGo(fleet);
    await fleet.rest();
    await fleet.sweep();
  });
  expect(writes).toEqual(["prod wrote ConfigMap/moving"]);
});

it("names a Bundle that is still at work in a large set's status, without reading them all, until the set is Ready", async () => {
  const names = Array.from({ length: 60 }, (_, index) => `app-${10 + index}`);
  const fleet = await MemoryFleet.with("prod");
  const slow = (name: string) => ({ [`apps/${name}/a.yaml`]: deployment(name, "app:slow") });
  fleet.world.repository.commit({ ...apps(...names), ...slow("app-20") });
  const onHub = () => fleet.onHub("BundleSet", "platform").status;
  fleet.put("BundleSet", "platform", {
    spec: { git: { url: fleet.world.repository.url }, folders: "apps/*", defaults: { spokeSelector: {} } },
  });
  await fleet.wait(MINUTE_MS);
  fleet.world.repository.commit(slow("app-30"));
  await fleet.call((ports) => planPushes(ports, [repositoryId(fleet.world.repository.url)]));
  await fleet.wait(MINUTE_MS);
  // The set names the last of the two. It is put back to the first, as when Bundles start one after another.
  const path = "/apis/hashgate.dev/v1alpha1/namespaces/hashgate/bundlesets/platform/status";
  const body = [{ op: "add", path: "/status/waitingFor", value: "app-20" }];
  await fleet.world.hub.request({ method: "PATCH", path, body, contentType: "application/json-patch+json" });

  const from = fleet.world.story.length;
  fleet.setHealth("prod", "app-20", "ready");
  await fleet.wait(MINUTE_MS);
  expect(onHub().waitingFor).toBe("app-30");
  expect(fleet.world.story.slice(from).filter((line) => line.includes("table query bundles"))).toEqual([]);
  fleet.setHealth("prod", "app-30", "ready");
  await fleet.rest();
  expect(fleet.setStatus()).toMatchObject({ state: "Ready", bundles: 60 });
});

it("keeps an object that is being passed on, on a spoke that its first Bundle reaches only then", async () => {
  const fleet = await MemoryFleet.with("prod");
  await fleet.push("first", [configMap("first"), configMap("moving")]);
  await fleet.push("second", [configMap("moving")], { paused: true });
  await fleet.pause("bundle", "first");
  await fleet.push("first", [configMap("first")]);
  fleet.world.weather = { ...FAIR, lostEvents: 1 };
  fleet.putBundle("second", [configMap("second")], { paused: true });
  fleet.putBundle("third", [configMap("moving")]);
  fleet.world.weather = FAIR;
  const writes = await fleet.writesOf(async () => {
    // As a planner leaves it that dies before it has planned the siblings.
    await fleet.call((ports) => syncBundle(ports, { namespace: "hashgate", name: "second" }, {}));
    await fleet.resume("bundle", "first");
    await fleet.sweep();
  });
  expect(writes).toEqual(["prod wrote ConfigMap/moving"]);
});
