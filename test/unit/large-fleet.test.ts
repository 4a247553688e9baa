import { expect, it, vi } from "vitest";
import { backendOf } from "../../shared/content/backend.ts";
import { loadRows } from "../../shared/snapshot/load-rows.ts";
import { renderHashes } from "../../shared/snapshot/render-hashes.ts";
import { Store } from "../../shared/store/store.ts";
import { handleDeliver } from "../../shared/workflows/deliver/handler.ts";
import { NO_TOOLS, plannerFor } from "../support/memory/planner.ts";

const manifest =
  '{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {url: "${hashgate:spoke.values.url}"}}';

async function planned(spokes: number) {
  const planner = await plannerFor(spokes);
  planner.put("ConfigMap", "source", { data: { "app.yaml": manifest } });
  planner.put("Bundle", "app", { spec: { sources: [{ configMap: { name: "source" } }], spokeSelector: {} } });
  await planner.plan("Bundle", "app");
  return planner;
}

it.each([10, 10_000])(
  "needs six table reads and five hub requests to see that an edit is no change, at %i spokes",
  async (spokes) => {
    const planner = await planned(spokes);
    const reads = (["get", "getMany", "query"] as const).map((method) => vi.spyOn(planner.table, method));
    const requests = vi.spyOn(planner.hub, "request");
    planner.put("ConfigMap", "source", { data: { "app.yaml": `# a comment\n${manifest}` } });
    await planner.plan("ConfigMap", "source");
    expect([
      reads.flatMap(({ mock }) => mock.calls).length,
      requests.mock.calls.length,
      planner.started.length,
    ]).toEqual([6, 5, 1]);
  },
);

it("stores one revision for 10,000 spokes with their own values, and hands them out by reference", async () => {
  const { bucket, started } = await planned(10_000);
  expect(await bucket.list("bundles/")).toHaveLength(1);
  expect(started[0].batches.at(-1).to).toBe(10_000);
  expect(JSON.stringify(started[0]).length).toBeLessThan(64 * 1024);
});

it("reads a round once in a worker, however many of its batches that worker gets", async () => {
  const { ports, bucket, started } = await planned(100);
  const [{ batches }] = started;
  const reads = vi.spyOn(bucket, "get");
  // With no time left, a worker visits no spoke.
  for (const batch of batches) await handleDeliver({ ...ports, deadlineMs: 0 }, batch);
  expect([batches.length, reads.mock.calls]).toEqual([4, [[batches[0].key]]]);
});

it("keeps each spoke's hash of a large object that varies, so that a later reconcile hashes nothing", async () => {
  const planner = await plannerFor(20);
  const inline = manifest.replace("data: {", `data: {filler: ${"x".repeat(100_000)}, `);
  planner.put("Bundle", "app", { spec: { sources: [{ inline }], spokeSelector: {} } });
  await planner.plan("Bundle", "app");
  const cold = backendOf(new Store(planner.table, planner.bucket), NO_TOOLS);
  const rows = await loadRows(cold.store, await cold.store.bundle({ namespace: "hashgate", name: "app" }).read());
  const withoutTime = { mayRender: false, hasTimeLeft: () => false };
  const unrendered = async () => (await renderHashes(cold, rows, Date.now(), withoutTime)).hashes.unrendered;
  expect(await unrendered()).toBe(0);
  await planner.bucket.remove(await planner.bucket.list("bundles/hashgate/app/hashes/"));
  expect(await unrendered()).toBe(19);
});
