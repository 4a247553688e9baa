import { randomBytes } from "node:crypto";
import { expect, it } from "vitest";
import { bundleSpec } from "../../shared/api/bundle.ts";
import { policy } from "../../shared/api/bundle-policy.ts";
import { isUnreadable } from "../../shared/model/bundle-state.ts";
import { formerRevision, withFormerClusters } from "../../shared/rollout/spokes/former-clusters.ts";
import { Store } from "../../shared/store/store.ts";
import { MemoryBucket, MemoryTable } from "../support/memory/storage.ts";
import { appliedDelivery, assignment, bundleState, revision } from "../support/states.ts";

const longName = () => `a${randomBytes(126).toString("hex")}`;
const times = (count: number, make: (index: number) => unknown) =>
  Array.from({ length: count }, (_, index) => make(index));

function withLostSpokes(bundle, revisions: number, clustersEach: number) {
  const lost = (number: number) =>
    times(clustersEach, (index) =>
      appliedDelivery({ admitted: assignment(number) }, { clusterUID: `${number}-${index}` }),
    );
  return times(revisions, (index) => index + 2).reduce(
    (rest, number) => withFormerClusters(rest, lost(number)),
    bundle,
  );
}

/** Every list at its limit, and every name as long as it may be. */
function largestBundle() {
  const waves = times(50, () => ({ name: longName(), spokeSelector: {}, approval: true }));
  const spec = bundleSpec.parse({
    sources: times(1000, () => ({ configMap: { name: longName() } })),
    spokeSelector: {},
    dependsOn: times(50, longName),
    revisionHistoryLimit: 100,
    rollout: { waves, alarms: times(100, longName) },
  });
  const ids = () => times(5, longName);
  const history = times(300, (index) =>
    revision(300 - index, {
      sizeBytes: 2 ** 30,
      changes: { count: 15, created: ids(), changed: ids(), removed: ids() },
      passed: waves.map(({ name }) => name),
      approvals: waves.map(({ name }) => ({ subject: "Wave", wave: name, by: "a".repeat(200), atMs: 1 })),
    }),
  );
  const fields = {
    policy: policy.parse(spec),
    inputVersions: Object.fromEntries(
      spec.sources.map(({ configMap }) => [`ConfigMap/${configMap.name}`, "12345678.1"]),
    ),
    history,
    keptIds: times(200, longName),
  };
  return withLostSpokes(bundleState({}, fields), 7, 5000);
}

it("stores, lists and updates the largest row that the limits allow, and keeps one copy of it", async () => {
  const [table, bucket, bundle] = [new MemoryTable(), new MemoryBucket(), largestBundle()];
  await new Store(table, bucket).bundle(bundle).update(() => bundle);
  const [first, second] = [new Store(table, bucket).bundle(bundle), new Store(table, bucket).bundle(bundle)];
  await Promise.all([first.read(), second.read()]);
  for (const row of [first, second]) await row.update((current) => ({ ...current, requeues: current.requeues + 1 }));

  const [listed] = await new Store(table, bucket).bundles(bundle.namespace);
  expect(listed).toMatchObject({ requeues: 2, history: bundle.history, inputVersions: bundle.inputVersions });
  expect(await bucket.list("bundles/")).toHaveLength(1);

  bucket.objects.clear();
  expect((await new Store(table, bucket).bundles(bundle.namespace)).map(isUnreadable)).toEqual([true]);
});

it("remembers the latest 10,000 former clusters, which fit the table", () => {
  const bundle = withLostSpokes(bundleState({ rollout: {} }), 7, 5000);
  expect(JSON.stringify(bundle).length).toBeLessThan(150 * 1024);
  expect(["8-0", "7-0", "6-0"].map((uid) => formerRevision(bundle, uid)?.number)).toEqual([8, 7, undefined]);
});
