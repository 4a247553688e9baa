import { expect, it } from "vitest";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../shared/api/units.ts";
import { FUNCTIONS } from "../simulation/functions.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap } from "../support/memory/manifests.ts";

const note = (v: string) => [configMap("note", { v })];

it("tries a spoke that keeps failing less and less often, and at once after a backfill", async () => {
  const fleet = await MemoryFleet.with("dev");
  const cluster = fleet.world.cluster("dev");
  const serve = cluster.request.bind(cluster);
  const triesMs: number[] = [];
  cluster.request = async (request) => {
    if (request.method !== "PATCH") return serve(request);
    triesMs.push(fleet.nowMs);
    return { status: 503, body: { kind: "Status", message: "no" } };
  };
  await fleet.push("note", note("1"));
  expect(fleet.status("note").failures).toMatchObject([{ spoke: "dev", reason: "ServerError" }]);
  const gapsMs = triesMs.slice(1).map((ms, index) => ms - triesMs[index]);
  expect(gapsMs[0]).toBeLessThan(5 * SECOND_MS);
  expect(gapsMs.at(-1)).toBeGreaterThan(2 * MINUTE_MS);
  expect(gapsMs.slice(0, 6)).toEqual(gapsMs.slice(0, 6).toSorted((a, b) => a - b));

  cluster.request = serve;
  await fleet.call((ports) => FUNCTIONS.backfill(ports, { force: false, dryRun: false }));
  await fleet.wait(5 * SECOND_MS);
  expect(fleet.status("note").reason).toBe("UpToDate");
});

it("names a spoke that is down, serves the others, and catches it up at a sweep after a long outage", async () => {
  const fleet = await MemoryFleet.with("dev", "prod");
  await fleet.push("note", note("1"));
  fleet.world.down.add("dev");
  for (const v of ["2", "3"]) await fleet.push("note", note(v));
  expect(fleet.status("note")).toMatchObject({
    reason: "SpokesUnreachable",
    failures: [{ spoke: "dev", reason: "Unreachable" }],
  });
  expect(fleet.values("note")).toEqual(["1", "3"]);
  fleet.world.down.clear();
  await fleet.wait(HOUR_MS);
  await fleet.sweep();
  expect([fleet.status("note").reason, fleet.values("note")]).toEqual(["UpToDate", ["3", "3"]]);
});
