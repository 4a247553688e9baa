import { expect, it, vi } from "vitest";
import { NoResponseError } from "../../shared/kubernetes/api.ts";
import { handleControl } from "../../shared/workflows/control/handler.ts";
import { configMap, yamlOf } from "../support/bundle-content.ts";
import { plannerFor } from "../support/memory/planner.ts";

it("pauses twenty Bundles without waiting for a silent hub once for each", async () => {
  const planner = await plannerFor(1);
  for (let index = 0; index < 20; index++) {
    const sources = [{ inline: yamlOf(configMap({}, `app-${index}`)) }];
    planner.put("Bundle", `app-${index}`, { spec: { sources, spokeSelector: {} } });
    await planner.plan("Bundle", `app-${index}`);
  }
  const hub = { request: vi.fn().mockRejectedValue(new NoResponseError("silent")) };
  // An hour on, when the rollouts of the set-up are over.
  const now = () => Date.now() + 3_600_000;
  const executions = { isRunning: async () => false, stop: async () => {} };
  const request = { action: "pause", namespace: "hashgate", target: { kind: "all" }, by: "test" };
  expect(await handleControl({ ...planner.ports, hub, executions, now }, request)).toMatchObject({ outcome: "Done" });
  expect(hub.request.mock.calls.length).toBeOneOf([1, 2]);
  const bundles = await planner.ports.store.bundles("hashgate");
  expect(bundles.map(({ status }) => status.conditions[0].reason)).toEqual(Array(20).fill("Paused"));
});
