import { expect, it, vi } from "vitest";
import { NoResponseError } from "../../shared/kubernetes/api.ts";
import { KUBECONFIG_FORMAT } from "../../shared/model/small-records.ts";
import { handleDeliver } from "../../shared/workflows/deliver/handler.ts";
import { reconcileOnce } from "../../shared/workflows/reconcile/reconcile-once.ts";
import { needsReconcile } from "../../shared/workflows/reconcile/requeue.ts";
import { configMap, yamlOf } from "../support/bundle-content.ts";
import { plannerFor } from "../support/memory/planner.ts";

const name = { namespace: "hashgate", name: "app" };

/** A Bundle whose round has been handed out, a minute ago, to a worker that has not begun. */
async function withRoundHandedOut(activity: string, isRunning: boolean) {
  const planner = await plannerFor(1);
  planner.put("Bundle", "app", { spec: { sources: [{ inline: yamlOf(configMap({}, "app")) }], spokeSelector: {} } });
  await planner.plan("Bundle", "app");
  const { store, executions } = planner.ports;
  await store.put("spoke-0", KUBECONFIG_FORMAT, "");
  await store.bundle(name).update((bundle) => ({ ...bundle, execution: { ...bundle.execution, activity } }));
  const ports = {
    ...planner.ports,
    now: () => Date.now() + 60_000,
    executions: { ...executions, isRunning: async () => isRunning },
    connect: vi.fn(() => Promise.reject(new NoResponseError("down"))),
  };
  return { ...planner, ports, work: () => handleDeliver(ports, planner.started[0].batches[0]) };
}

it("leaves a working execution its round", async () => {
  const { ports, started, work } = await withRoundHandedOut("working", true);
  await reconcileOnce(ports, name);
  await work();
  expect([started.length, ports.connect.mock.calls.length]).toEqual([1, 1]);
});

it.each([
  ["was started too late to be seen", "working", false],
  ["only retries", "retrying", true],
])("lets no worker of an execution that %s begin once its successor has counted the turns", async (_, ...state) => {
  const { ports, bucket, started, work } = await withRoundHandedOut(...state);
  const put = bucket.put.bind(bucket);
  // The successor stores its round after its snapshot, and before it commits.
  vi.spyOn(bucket, "put").mockImplementationOnce((...args) => work().then(() => put(...args)));
  await reconcileOnce(ports, name);
  expect([started.length, ports.connect.mock.calls.length]).toEqual([2, 0]);
});

it("leaves the Bundle to the sweep if the function dies before there is a successor", async () => {
  const { ports, bucket } = await withRoundHandedOut("retrying", true);
  vi.spyOn(bucket, "put").mockRejectedValueOnce(new Error("died"));
  await expect(reconcileOnce(ports, name)).rejects.toThrow("died");
  expect(await needsReconcile(ports, await ports.store.bundle(name).read())).toBe(true);
});
