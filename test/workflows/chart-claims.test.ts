import { afterEach, describe, expect, it, vi } from "vitest";
import { ClaimIndex } from "../../shared/store/claim-index.ts";
import { claimsFromTable } from "../../shared/workflows/deliver/claims.ts";
import { indexClaims } from "../../shared/workflows/index-claims.ts";
import { GENERATED } from "../simulation/chart-tools.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap } from "../support/memory/manifests.ts";

// Which charts a prune asks about its leftovers. `giver` has the ConfigMap `moved`, and `taker` comes to want it.

const namespace = "hashgate";
const named = [configMap("${hashgate:name}")];
const nameFrom = (name: string, more: object = {}) => ({ helm: { values: { name } }, ...more });

let fleet: MemoryFleet;
afterEach(() => vi.restoreAllMocks());

async function startWithGiver() {
  fleet = await MemoryFleet.with("dev", "prod");
  await fleet.pushChart("giver", [configMap("giver"), configMap("moved")]);
  await fleet.pushChart("bystander", [configMap("bystander")]);
}

/** The Bundles that a prune of `moved` on prod asks, each with the names that it wants there. */
const asked = () =>
  fleet.call(async (ports) => {
    const giver = await ports.store.bundle({ namespace, name: "giver" }).read();
    const prod = await ports.store.spoke({ namespace, name: "prod" }).read();
    const moved = { apiVersion: "v1", kind: "ConfigMap", namespace: "default", name: "moved" };
    const claims = await claimsFromTable(ports, giver, prod, prod.clusterUID).others([moved]);
    return Object.fromEntries(claims.map(({ bundle, refs }) => [bundle.name, refs.map(({ name }) => name)]));
  });

const WAVES = { waves: [{ name: "dev", spokeSelector: { matchLabels: { env: "dev" } } }, { name: "prod" }] };
const FOLLOWED = { valuesFrom: [{ configMap: { name: "names" }, follow: true }] };
const putName = (name: string) => fleet.put("ConfigMap", "names", { data: { name } });

const CHANGES: [string, () => Promise<unknown>, () => unknown][] = [
  ["is new", async () => {}, () => fleet.putChartBundle("taker", named, nameFrom("moved"))],
  [
    "has a new revision",
    () => fleet.pushChart("taker", named, nameFrom("own")),
    () => fleet.putChartBundle("taker", named, nameFrom("moved")),
  ],
  [
    "selects the spoke now",
    () => fleet.pushChart("taker", named, nameFrom("moved", { spokeSelector: { matchLabels: { env: "qa" } } })),
    () => fleet.putChartBundle("taker", named, nameFrom("moved")),
  ],
  [
    "reads a value of the Spoke",
    () => fleet.pushChart("taker", named, nameFrom("${hashgate:spoke.values.name:-own}")),
    () => fleet.putSpoke("prod", { values: { name: "moved" } }),
  ],
  [
    "follows a value",
    () => {
      putName("own");
      return fleet.pushChart("taker", named, nameFrom("${hashgate:values.name}", FOLLOWED));
    },
    () => putName("moved"),
  ],
  [
    "is rolled back to a revision that was made before the Spoke had its value",
    async () => {
      await fleet.pushChart("taker", named, nameFrom("${hashgate:spoke.values.name:-own}", { rollout: WAVES }));
      await fleet.pushChart("taker", named, nameFrom("other", { rollout: WAVES }));
      fleet.putSpoke("prod", { values: { name: "moved" } });
      await fleet.rest();
    },
    () => fleet.rollBack("taker", { wave: "prod" }),
  ],
];

describe.each(CHANGES)("a chart that %s", (_, prepare, change) => {
  it("is asked before it has been indexed and afterwards, and a chart without the object is not", async () => {
    await startWithGiver();
    await prepare();
    await fleet.sweep();
    expect(await asked()).toEqual({});

    const failing = vi.spyOn(ClaimIndex.prototype, "add").mockRejectedValue(new Error("throttled"));
    await change();
    await fleet.rest();
    expect((await asked()).taker).toContain("moved");

    failing.mockRestore();
    await fleet.sweep();
    expect(await asked()).toEqual({ taker: expect.arrayContaining(["moved"]) });
  });
});

it("moves an object between two charts in one step, and it keeps its UID", async () => {
  await startWithGiver();
  await fleet.pushChart("taker", [configMap("own")]);
  await fleet.sweep();
  const { uid } = fleet.live("prod", "ConfigMap", "moved").metadata;
  fleet.putChartBundle("giver", [configMap("giver")]);
  await fleet.pushChart("taker", [configMap("own"), configMap("moved")]);
  expect(fleet.live("prod", "ConfigMap", "moved").metadata).toMatchObject({
    uid,
    annotations: { "hashgate.dev/bundle": "hashgate/taker" },
  });
});

it("indexes a chart as it is planned, so that no prune asks it meanwhile", async () => {
  await startWithGiver();
  await fleet.sweep();
  await fleet.pushChart("bystander", [configMap("renamed")]);
  expect(await asked()).toEqual({});
});

it("always asks a chart that each spoke renders for itself, and one that fails for the spoke", async () => {
  await startWithGiver();
  await fleet.pushChart("generating", [configMap("generating", { token: GENERATED })]);
  fleet.putSpoke("dev", { values: { name: "on-dev" } });
  await fleet.pushChart("failing", named, nameFrom("${hashgate:spoke.values.name}"));
  await fleet.sweep();
  expect(await asked()).toEqual({ generating: ["generating"], failing: [] });
});

it("does not call a Spoke indexed that was edited while the sweep indexed it", async () => {
  await startWithGiver();
  await fleet.pushChart("taker", named, nameFrom("${hashgate:spoke.values.name:-own}"));
  const { add } = ClaimIndex.prototype;
  await fleet.call(async (ports) => {
    vi.spyOn(ClaimIndex.prototype, "add").mockImplementationOnce(async function (...args) {
      await ports.store.spoke({ namespace, name: "prod" }).update((spoke) => ({ ...spoke, values: { name: "moved" } }));
      return add.apply(this, args);
    });
    await indexClaims(ports, namespace, await ports.store.spokes(namespace));
  });
  expect((await asked()).taker).toEqual(["moved"]);
});

it("keeps asking a chart whose announced change has not been written yet", async () => {
  await startWithGiver();
  await fleet.sweep();
  await fleet.call(async ({ store }) => {
    const last = await store.bundle({ namespace, name: "bystander" }).read();
    await store.claimIndex.announce(last, { ...last, version: last.version + 100, planId: "next" });
  });
  await fleet.sweep();
  expect(await asked()).toEqual({ bystander: ["bystander"] });
});

it("writes nothing in a sweep once all is indexed", async () => {
  await startWithGiver();
  await fleet.sweep();
  const onPut = vi.spyOn(fleet.world.table, "onPut");
  await fleet.sweep();
  expect(onPut).not.toHaveBeenCalled();
});
