import { expect, it } from "vitest";
import { podReport, warningReasons } from "../../shared/health/pod-reports.ts";

const PLANTED = "pl4nted-s3cret";
const crashing = {
  name: `app-${PLANTED}`,
  restartCount: 4,
  state: { waiting: { reason: "CrashLoopBackOff", message: PLANTED } },
  lastState: { terminated: { exitCode: 137, reason: "OOMKilled", message: PLANTED } },
};
const pod = (status: object) => ({ metadata: { name: "web-0", uid: "uid" }, status });
const event = (uid: string, reason: string) => ({ involvedObject: { uid }, reason, message: PLANTED });
const warnings = warningReasons([
  event("uid", "BackOff"),
  event("uid", "BackOff"),
  event("uid", `no ${PLANTED}`),
  event("other", "Evicted"),
]);

it("gives a pod's state, restarts, exit codes and warnings, and no free text", () => {
  const report = podReport(pod({ phase: "Running", containerStatuses: [crashing] }), {
    workload: "web",
    isSecret: true,
    warnings,
  });
  expect(report).toEqual({
    ...{ name: "web-0", workload: "web", state: "CrashLoopBackOff", isFine: false, restarts: 4, warnings: ["BackOff"] },
    exits: [{ container: "1 of 1", exitCode: 137, reason: "OOMKilled" }],
  });
});

it.each([
  [{ phase: "Running", conditions: [{ type: "Ready", status: "True" }] }, "Running", true],
  [{ phase: "Running" }, "NotReady", false],
  [{ phase: "Succeeded" }, "Succeeded", true],
  [
    { phase: "Pending", conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] },
    "Unschedulable",
    false,
  ],
])("calls a pod with the status %j %s", (status, state, isFine) => {
  expect(podReport(pod(status), { workload: "web", isSecret: false, warnings })).toMatchObject({ state, isFine });
});
