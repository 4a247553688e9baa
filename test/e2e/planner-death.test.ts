import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { configMap, useStage } from "../support/stage.ts";

// Far less memory than a real stack has, so that a Bundle within every limit exhausts it.
const stage = useStage({ spokes: 1, stack: { memorySizeMb: 128 } });
const { hub, put, deliver, until } = stage;

async function putHuge() {
  const data = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`k${index}`, "v"]));
  const items = Array.from({ length: 19_000 }, (_, index) => configMap(`item-${index}`, data));
  const list = gzipSync(items.map((item) => JSON.stringify(item)).join("\n---\n")).toString("base64");
  await hub.create("configmaps", { metadata: { name: "huge" }, binaryData: { "all.yaml.gz": list } });
  await put("huge", [], {
    sources: [{ configMap: { name: "huge" } }],
    spokeSelector: { matchLabels: { no: "spoke" } },
  });
}

/** A dead planner is known to be dead only after its two minutes. */
const letItsTimeRunOut = () =>
  stage.fleet.store
    .bundle({ namespace: "hashgate", name: "huge" })
    .update((row) => row && { ...row, planning: row.planning && { ...row.planning, untilMs: Date.now() } });

it("stalls by name a Bundle that exhausts the planner, while the others go on", async () => {
  const { fleet } = stage;
  const died = /memory/i;
  const planHuge = () => fleet.invoke("backfill", { bundle: "huge" });
  await deliver("shop", [configMap("stays"), configMap("goes")]);
  await fleet.forwarder.stop();
  await putHuge();
  await put("shop", [configMap("stays")]);
  await put("zoo", [configMap("zoo")]);
  await expect(planHuge()).rejects.toThrow(died);
  await letItsTimeRunOut();

  const behind = await fleet.cli(["status", "shop"]);
  expect([behind.code, behind.stdout]).toEqual([1, expect.stringContaining("the planner died on huge")]);
  const doctor = await fleet.cli(["doctor"]);
  expect([doctor.code, doctor.stdout]).toEqual([1, expect.stringMatching(/edits to huge, shop, zoo/)]);

  await expect(planHuge()).rejects.toThrow(died);
  await letItsTimeRunOut();
  await fleet.tick("sweep");
  expect((await until("huge", "PlanningFailed")).message).toContain("ran out of memory or time");
  await until("zoo", "UpToDate");
  await until("shop", "UpToDate", { revision: 2 });
  expect(await stage.spoke(1).get("configmaps/goes")).toBeUndefined();
  const { data } = await stage.json(["backfill"]);
  expect(data.bundles.map(({ name, outcome }) => `${name} ${outcome}`)).toEqual([
    "huge Stalled",
    "shop Unchanged",
    "zoo Unchanged",
  ]);

  await fleet.forwarder.start();
  await deliver("huge", [configMap("small")]);
});
