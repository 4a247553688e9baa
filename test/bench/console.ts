import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { environmentUnder } from "../../infra/local/env-file.ts";
import { CHROMIUM, launchBrowser, serveConsole } from "../support/browser.ts";
import { type Fleet, startFleet } from "../support/fleet.ts";
import { median, progress, putOnHub, ROUNDS, table, textOf, times, untilReady } from "./measure.ts";
import { simulateSpokes } from "./simulated-spokes.ts";

const SPOKES = Number(process.env.BENCH_CONSOLE_SPOKES ?? 10_000);
const BUNDLES = Array.from({ length: 20 }, (_, index) => `app-${index + 1}`);
const WAITING = BUNDLES.slice(0, 2);
const IDLE_MS = 30_000;
const namespace = "hashgate";

const spec = (name: string, version: string) => ({
  spokeSelector: {},
  health: {},
  sources: [{ inline: textOf([{ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { version } }]) }],
});

/** One spoke is delivered to, and its rows are copied for the others. */
async function fill(fleet: Fleet): Promise<void> {
  const { store } = fleet;
  for (const name of BUNDLES) await putOnHub(fleet, "Bundle", name, spec(name, "1"));
  await untilReady(fleet, BUNDLES.at(-1), 1);
  const [first] = await store.spokes(namespace);
  const deliveries = await pMap(BUNDLES, (name) => store.delivery({ namespace, name }, first.name).read());
  const copyFor = (row: object, name: string) =>
    JSON.parse(
      JSON.stringify(row).replaceAll(`"${first.name}"`, `"${name}"`).replaceAll(first.clusterUID, `${name}-uid`),
    );
  async function copy(number: number) {
    const name = `sim-${number}`;
    const labels = { env: ["dev", "staging", "prod"][number % 3], region: `region-${number % 25}` };
    await store.spoke({ namespace, name }).update(() => ({ ...copyFor(first, name), labels }));
    for (const [index, bundle] of BUNDLES.entries()) {
      const row = store.delivery({ namespace, name: bundle }, name).preload(undefined);
      await row.update(() => copyFor(deliveries[index], name));
    }
  }
  await pMap(
    Array.from({ length: SPOKES - 1 }, (_, index) => index + 2),
    copy,
    { concurrency: 16 },
  );
  progress("the rows are copied");
  for (const name of BUNDLES) {
    const edit = WAITING.includes(name)
      ? { ...spec(name, "2"), rollout: { waves: [{ name: "all", approval: true }] } }
      : { ...spec(name, "1"), prune: false };
    await putOnHub(fleet, "Bundle", name, edit);
    await untilReady(fleet, name, WAITING.includes(name) ? 0 : SPOKES);
  }
}

/** From a key's event until the frame after it is painted, on the page's own clock. */
const timeSearch = (page, text: string): Promise<number> =>
  page.evaluate(async (value: string) => {
    const [box, startMs] = [document.querySelector("input[type=search]"), performance.now()];
    box.value = value;
    box.dispatchEvent(new Event("input"));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - startMs;
  }, text);

export async function consoleAtScale(): Promise<void> {
  if (!CHROMIUM) return progress("console: skipped, since Chromium is not installed");
  const [fleet, browser] = await Promise.all([startFleet({ spokes: 0, onProgress: progress }), launchBrowser()]);
  const spokes = await simulateSpokes(fleet);
  const env = { HASHGATE_DEPLOYMENT: "hashgate", ...environmentUnder(fleet.runner, "hashgate-operator") };
  try {
    await spokes.growTo(1);
    await fill(fleet);
    const rounds = [];
    let idle: string;
    for (let round = 0; round < ROUNDS; round++) {
      const page = await browser.newPage();
      const served = await serveConsole(["ui"], env);
      const startMs = performance.now();
      await page.goto(served.url);
      await page.locator(".cell").first().waitFor();
      const firstMs = performance.now() - startMs;
      await page.waitForFunction(() => !document.querySelector("[title='Being read']"));
      const wholeMs = performance.now() - startMs;
      const searches = [];
      for (const [text, found] of [
        ["sim-42", "sim-42"],
        ["env=prod", "sim-1001"],
        ["app-7 region=region-3", "sim-1003"],
      ]) {
        searches.push(await timeSearch(page, text));
        const top = await page.locator("tbody .name").first().textContent();
        if (SPOKES === 10_000 && top !== found) throw new Error(`The search for ${text} shows ${top} first.`);
      }
      if (round === 0) {
        const since = fleet.mark();
        await sleep(IDLE_MS);
        const calls = since.calls().filter(({ caller }) => caller.includes("operator"));
        idle = `${calls.length} requests`;
      }
      await page.close();
      await served.stop();
      const readStartMs = performance.now();
      await fleet.store.spokes(namespace);
      rounds.push({ firstMs, wholeMs, searchMs: Math.max(...searches), readMs: performance.now() - readStartMs });
    }
    const of = (key: string) => median(rounds.map((each) => each[key]));
    const figure = (key: string) => `${Math.round(of(key))} ms (${times(of(key), of("readMs"))})`;
    table(`The console, with ${SPOKES} spokes and ${BUNDLES.length} Bundles`, [
      ["Reading the Spokes' rows once", "First screen", "Every cell", "Slowest search", `Idle for ${IDLE_MS / 1000} s`],
      [`${Math.round(of("readMs"))} ms`, figure("firstMs"), figure("wholeMs"), figure("searchMs"), idle],
    ]);
  } finally {
    await Promise.all([browser.close(), fleet.stop()]);
    await spokes.stop();
  }
}
