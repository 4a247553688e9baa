import { expect, it } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../shared/api/units.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { bundleFile, configMap, DEV_THEN_PROD, deployment } from "../support/memory/manifests.ts";

const notifications = [{ secretName: "host", format: "GitHub" }];
const shop = (image: string) => ({ "apps/shop/a.yaml": deployment("shop", image) });

async function reportingFleet(url = "https://git.example.test/acme") {
  const fleet = await MemoryFleet.with("dev", "prod-1", "prod-2");
  const posted = [];
  fleet.world.onStatus = (status) => {
    posted.push({ ...status, atMs: fleet.nowMs });
    return {};
  };
  await fleet.setSecret("host", { url, token: "token" });
  /** What the host shows beside the commit, by the end of each context. */
  const shown = (commit: string) =>
    Object.fromEntries(
      posted
        .filter((each) => each.commit === commit)
        .map(({ context, state }) => [context.replace("hashgate/hashgate/", ""), state]),
    );
  return { fleet, posted, shown };
}

async function withShop(url?: string) {
  const made = await reportingFleet(url);
  const { fleet } = made;
  const first = fleet.world.repository.commit(shop("app:1"));
  const sources = [{ git: { url: fleet.world.repository.url, path: "apps/shop" } }];
  await fleet.push("shop", [], { sources, rollout: DEV_THEN_PROD, notifications });
  return { ...made, first };
}

it("posts one for the Bundle and one for each wave, and follows the rollout", async () => {
  const { fleet, shown, first, posted } = await withShop();
  expect(shown(first)).toEqual({ shop: "Waiting", "shop/dev": "Success", "shop/prod": "Waiting" });
  await fleet.approve("shop");
  expect(shown(first)).toEqual({ shop: "Success", "shop/dev": "Success", "shop/prod": "Success" });
  expect(new Set(posted.map(({ repository }) => repository))).toEqual(new Set(["https://git.example.test/acme/ops"]));
  const count = posted.length;
  await fleet.wait(2 * HOUR_MS);
  await fleet.sweep();
  expect(posted).toHaveLength(count);
});

it("says of a commit that changes nothing that it does not, and writes nothing else", async () => {
  const { fleet, posted } = await withShop();
  const count = posted.length;
  expect(await fleet.hubWritesOf(() => fleet.commit({ "README.md": "new" }))).toEqual([]);
  expect(posted.slice(count)).toMatchObject([{ state: "Success", description: expect.stringMatching(/^No change/) }]);
});

it("settles a commit that a later one has carried to the wave", async () => {
  const { fleet, shown, first } = await withShop();
  await fleet.commit(shop("app:2"));
  expect(shown(first)["shop/prod"]).toBe("Running");
  await fleet.approve("shop");
  expect(shown(first)).toEqual({ shop: "Success", "shop/dev": "Success", "shop/prod": "Success" });
});

it("fails a commit that halts, one that is invalid and one that is rolled back", async () => {
  const { fleet, shown } = await withShop();
  await fleet.approve("shop");
  const halting = await fleet.commit(shop("app:broken"));
  expect(shown(halting)).toMatchObject({ shop: "Failure", "shop/dev": "Failure" });
  expect(shown(await fleet.commit({ "apps/shop/a.yaml": "{" }))).toEqual({ shop: "Failure" });
  const undone = await fleet.commit(shop("app:3"));
  await fleet.approve("shop");
  expect([shown(halting).shop, shown(undone).shop]).toEqual(["Failure", "Success"]);
  await fleet.rollBack("shop");
  expect(shown(undone)).toMatchObject({ shop: "Failure", "shop/prod": "Failure" });
});

it("sends the token only for repositories under the Secret's url", async () => {
  const { fleet, posted } = await withShop("https://git.example.test/ac");
  expect(posted).toEqual([]);
  expect(fleet.status("shop").warnings).toEqual([expect.stringContaining("its url is not that of a repository")]);
});

it("waits as long as the host asks", async () => {
  const { fleet, posted, shown } = await withShop();
  const record = fleet.world.onStatus;
  fleet.world.onStatus = () => ({ waitMs: 30 * MINUTE_MS });
  const commit = await fleet.commit({ "README.md": "new" });
  fleet.world.onStatus = record;
  const count = posted.length;
  await fleet.sweep();
  expect(posted).toHaveLength(count);
  await fleet.wait(30 * MINUTE_MS);
  await fleet.sweep();
  expect(shown(commit)).toEqual({ shop: "Success" });
});

it("reports a set's Bundles within GitHub's limits, and an idle commit with one status", async () => {
  const { fleet, posted, shown } = await reportingFleet();
  const names = Array.from({ length: 30 }, (_, index) => `app-${index}`);
  const first = fleet.world.repository.commit({
    ...Object.fromEntries(names.map((name) => [`apps/${name}/a.yaml`, configMap(name)])),
    "bundles/inline.yaml": bundleFile("inline", { sources: [{ inline: JSON.stringify(configMap("inline")) }] }),
  });
  const rollout = { waves: DEV_THEN_PROD.waves.map((wave) => ({ ...wave, approval: false })) };
  await fleet.putBundleSet({ folders: "apps/*", defaults: { spokeSelector: {}, rollout, notifications } });
  for (let sweeps = 0; sweeps < 3; sweeps++) {
    await fleet.wait(5 * MINUTE_MS);
    await fleet.sweep();
  }
  expect(Object.values(shown(first))).toEqual(Array(31 * 3 + 1).fill("Success"));
  const busiestMinute = Math.max(
    ...posted.map(({ atMs }) => posted.filter((each) => each.atMs >= atMs && each.atMs < atMs + MINUTE_MS).length),
  );
  expect(busiestMinute).toBe(80);

  expect(shown(await fleet.commit({ "README.md": "new" }))).toEqual({ "bundleset:platform": "Success" });
  expect(shown(await fleet.commit({ "bundles/inline.yaml": "{" }))).toEqual({
    "bundleset:platform": "Failure",
    inline: "Failure",
  });
});
