import { describe, expect, it } from "vitest";
import { HOUR_MS } from "../../shared/api/units.ts";
import { MemoryFleet } from "../support/memory/fleet.ts";
import { configMap } from "../support/memory/manifests.ts";

const app = (v: string) => [configMap("app", { v })];

function breakRendering(fleet, spokes: string[]) {
  fleet.world.charts.onRender = (_, { spoke }) => {
    if (spokes.includes(spoke)) throw new Error("the render function timed out");
  };
}

describe("a render function that cannot run", () => {
  it("is a joining spoke's error, which is tried again less and less often", async () => {
    const fleet = await MemoryFleet.with("dev");
    await fleet.pushChart("shop", app("1"));
    breakRendering(fleet, ["edge"]);
    fleet.putSpoke("edge");
    await fleet.rest();
    const failure = { spoke: "edge", reason: "RenderFailed", message: expect.stringContaining("timed out") };
    expect(fleet.status("shop")).toMatchObject({ state: "Stalled", failures: [failure] });
    expect(await fleet.ask("report", "shop")).toMatchObject({ state: "Stalled", failures: [failure] });
    expect(fleet.world.story.filter((line) => line.endsWith("tools render")).length).toBeLessThan(15);

    breakRendering(fleet, []);
    await fleet.wait(HOUR_MS);
    await fleet.sweep();
    expect([fleet.data("edge", "app"), fleet.status("shop").state]).toEqual([{ v: "1" }, "Ready"]);
  });

  it("keeps a revision from no other spoke, and a backfill ends the wait", async () => {
    const fleet = await MemoryFleet.with("dev", "edge");
    await fleet.pushChart("shop", app("1"));
    breakRendering(fleet, ["edge"]);
    await fleet.pushChart("shop", app("2"));
    expect([fleet.data("dev", "app").v, fleet.data("edge", "app").v]).toEqual(["2", "1"]);
    breakRendering(fleet, []);
    await fleet.backfill();
    expect([fleet.data("edge", "app").v, fleet.status("shop").state]).toEqual(["2", "Ready"]);
  });
});
