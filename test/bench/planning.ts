import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { reconcileOnce } from "../../shared/workflows/reconcile/reconcile-once.ts";
import { plannerFor } from "../support/memory/planner.ts";
import { MANIFESTS, median, ROUNDS, table, times } from "./measure.ts";

const FOLDER = join(MANIFESTS, "kube-prometheus");

const CLUSTER = { cluster: "${hashgate:spoke.name}" };
const IN_ONE_OBJECT = {
  target: { kind: "Prometheus" },
  mergePatch: { spec: { externalUrl: "${hashgate:spoke.values.url}", externalLabels: CLUSTER } },
};
const IN_EVERY_OBJECT = { target: {}, mergePatch: { metadata: { labels: CLUSTER } } };

/** From the event to the first round of work. */
async function plan(spokes: number, sources: object[], patch: object) {
  const planner = await plannerFor(spokes);
  planner.put("Bundle", "monitoring", { spec: { sources, spokeSelector: {}, patches: [patch] } });
  const startMs = performance.now();
  await planner.plan("Bundle", "monitoring");
  let [directive] = planner.started;
  // Steps go on with the hashing that the planner had no time for.
  while (directive?.next === "wait") {
    const name = { namespace: "hashgate", name: "monitoring" };
    ({ directive } = await reconcileOnce(planner.ports, name, directive.job.run));
  }
  const ms = performance.now() - startMs;
  if (directive?.batches.at(-1).to !== spokes) throw new Error(`Not all of ${spokes} spokes were planned.`);
  const stored = [...planner.bucket.objects].filter(([key]) => key.includes("/revisions/"));
  return { ms, stored: `${stored.length} of ${Math.round(stored[0][1].length / 1000)} kB` };
}

async function compare(sources: object[], patch: object, spokes: number): Promise<(string | number)[]> {
  const [one, many] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    one.push(await plan(1, sources, patch));
    many.push(await plan(spokes, sources, patch));
  }
  const [oneMs, manyMs] = [one, many].map((results) => Math.round(median(results.map(({ ms }) => ms))));
  return [`${oneMs} ms`, spokes, `${manyMs} ms (${times(manyMs, oneMs)})`, many[0].stored];
}

export async function planning(): Promise<void> {
  if (!existsSync(FOLDER))
    return console.log(`\nPlanning is skipped: it needs kube-prometheus's manifests in ${FOLDER}`);
  const files = readdirSync(FOLDER, { recursive: true }).filter((file) => file.endsWith(".yaml"));
  const sources = files.map((file) => ({ inline: readFileSync(join(FOLDER, file), "utf8") }));
  table("Planning kube-prometheus", [
    ["A spoke's values are in", "One spoke", "Spokes", "Time", "Revisions stored"],
    ["the Prometheus object", ...(await compare(sources, IN_ONE_OBJECT, 10_000))],
    ["every object, CRDs too", ...(await compare(sources, IN_EVERY_OBJECT, 1000))],
  ]);
}
