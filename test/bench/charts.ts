import { join } from "node:path";
import { startFleet } from "../support/fleet.ts";
import { CHARTS, hasCharts, packaged, serveCharts } from "../support/hosts.ts";
import { chartWith } from "../support/small-charts.ts";
import { progress, putOnHub, table, untilReady } from "./measure.ts";
import { bucketPrice, functionsPrice } from "./prices.ts";
import { simulateSpokes } from "./simulated-spokes.ts";

const SPOKES = Number(process.env.BENCH_CHART_SPOKES ?? 1000);
const ROWS = (process.env.BENCH_CHART_ROWS ?? "1,2,3").split(",").map(Number);
/** `render` runs on x86, whose GB-second costs this much more than Arm's. */
const X86_FACTOR = 1.25;

/** podinfo for every spoke, with few sets of values and with one for each, and a chart that generates a password. */
export async function charts(): Promise<void> {
  if (!hasCharts) return progress("charts: skipped, since podinfo's chart is not at hand");
  const [fleet, repository] = await Promise.all([startFleet({ spokes: 0, onProgress: progress }), serveCharts()]);
  const spokes = await simulateSpokes(fleet);
  try {
    await repository.publish(join(CHARTS, "podinfo-6.14.1.tgz"), await packaged(chartWith(["kept"])));
    await spokes.growTo(SPOKES);
    const sizeOf = (name: string) => fleet.runner.template.find("AWS::Lambda::Function", name).properties;
    const rows = [];
    const withMessage = (message: string) => ({ ui: { message } });
    for (const [sets, name, values] of [
      ["podinfo, 3 sets of values", "podinfo", withMessage("${hashgate:spoke.values.third}")],
      [`podinfo, ${SPOKES} sets`, "podinfo", withMessage("${hashgate:spoke.name}")],
      ["A password, generated and kept by lookup", "app", {}],
    ].filter((_, index) => ROWS.includes(index + 1))) {
      const since = fleet.mark();
      const sources = [{ chart: { url: repository.url, name } }];
      await putOnHub(fleet, "Bundle", name, { sources, spokeSelector: {}, helm: { values } });
      await untilReady(fleet, name, SPOKES);
      const share = (read) =>
        `${Math.round(100 * Math.max(...since.invocations().map((each) => read(each, sizeOf(each.functionName)))))}%`;
      const renders = since.invocations("render");
      const others = since.invocations().filter((each) => !renders.includes(each));
      rows.push([
        sets,
        renders.length,
        share(({ durationMs }, { Timeout }) => durationMs / (Timeout * 1000)),
        share(({ heapBytes = 0 }, { MemorySize }) => heapBytes / (MemorySize * 2 ** 20)),
        ...[functionsPrice(fleet, renders) * X86_FACTOR, functionsPrice(fleet, others), bucketPrice(since)].map(
          (dollars) => `$${dollars.toFixed(4)}`,
        ),
      ]);
    }
    table(`A chart on ${SPOKES} simulated spokes`, [
      [
        "Chart",
        "Invocations of render",
        "Most of a timeout",
        "Most of a function's memory",
        "render",
        "Other functions",
        "Bucket",
      ],
      ...rows,
    ]);
  } finally {
    await fleet.stop();
    await Promise.all([spokes.stop(), repository.close()]);
  }
}
