import { ACCOUNT } from "../../infra/local/aws/account.ts";
import { type Fleet, startFleet } from "../support/fleet.ts";
import { progress, putOnHub, putSource, ROUNDS, shop, table, textOf, untilReady, WORKLOAD } from "./measure.ts";
import { bucketPrice, functionsPrice, PRICES, sum } from "./prices.ts";
import { simulateSpokes } from "./simulated-spokes.ts";
import { meterTable } from "./table-units.ts";

const [SPOKES, DAYS] = [Number(process.env.BENCH_SPOKES ?? 1000), 30];
const HOURS = 24 * DAYS;
const CHANGES = 10 * DAYS;
const BUNDLES = Array.from({ length: 20 }, (_, index) => `shop-${index}`);
const [LATENCY_MS, ROLLOUT_MS] = [50, 10_000];
const WAVES = ["canary", "early", "rest"];
const COLUMNS = ["Table reads", "Table writes", "Functions", "Step Functions", "Events, bucket and logs"];

const labelsOf = (number: number) => ({
  ring: WAVES[Number(number > SPOKES / 100) + Number(number > SPOKES / 10)],
  ...(number === 1 && { first: "yes" }),
});

const specOf = (name: string, spokeSelector: object) => ({
  sources: [{ configMap: { name } }],
  spokeSelector,
  defaultNamespace: name,
  createNamespace: true,
  health: {},
});

/** Delivers the shop once to the one real spoke, which then leaves. */
async function realManagedFields(fleet: Fleet): Promise<Record<string, object[]>> {
  await putSource(fleet, "real", textOf(shop(0)));
  await putOnHub(fleet, "Bundle", "real", specOf("real", {}));
  await untilReady(fleet, "real", 1);
  const get = "get deployments,services,serviceaccounts -n real -o json --show-managed-fields";
  const { items } = JSON.parse(await fleet.spokes[0].kubectl(get.split(" ")));
  await fleet.hub.kubectl(["delete", "-n", "hashgate", "bundle/real", "spoke/spoke-1"]);
  await fleet.idle();
  await fleet.spokes[0].stop();
  return Object.fromEntries(
    items.map(({ kind, metadata }) => [`${kind.toLowerCase()}/${metadata.name}`, metadata.managedFields]),
  );
}

/** The first spoke is delivered to, and what it holds is copied to the others. */
async function fill(fleet: Fleet, spokes: Awaited<ReturnType<typeof simulateSpokes>>): Promise<void> {
  await spokes.growTo(SPOKES);
  // Only this first contact asks EKS for each address, which at its usual rate would take minutes.
  fleet.runner.eks.callsPerSecond = SPOKES;
  await fleet.tick("audit");
  for (const name of BUNDLES) {
    await putSource(fleet, name, textOf(shop(0)));
    await putOnHub(fleet, "Bundle", name, specOf(name, { matchLabels: { first: "yes" } }));
    await untilReady(fleet, name, 1);
  }
  await spokes.copyDeliveries();
  const rollout = { waves: WAVES.map((name) => ({ name, spokeSelector: { matchLabels: { ring: name } } })) };
  for (const name of BUNDLES) await putOnHub(fleet, "Bundle", name, { ...specOf(name, {}), rollout });
  for (const name of BUNDLES) await untilReady(fleet, name, SPOKES);
  progress("the Bundles are delivered");
}

/** Returns a function that gives the price of an action by column, and the metrics that it sends. */
function pricer(fleet: Fleet) {
  const units = meterTable(fleet);
  const metricCounts = () => Map.groupBy(fleet.logs().matchAll(/"Name":"(\w+)","Unit"/g), ([, name]) => name);
  async function priceOnce(action: () => Promise<unknown>): Promise<number[]> {
    const [since, logged, before] = [fleet.mark(), fleet.logs().length, { ...units }];
    await action();
    await fleet.idle({ timeoutMs: 1_800_000 });
    const eventsPrice = since.events().length * (PRICES.event + 3 * PRICES.queueRequest);
    return [
      (units.read - before.read) * PRICES.readUnit,
      (units.write - before.write) * PRICES.writeUnit,
      functionsPrice(fleet, since.invocations()),
      sum(since.executions().map(({ transitions }) => transitions + 2)) * PRICES.transition,
      eventsPrice + bucketPrice(since) + ((fleet.logs().length - logged) / 1e9) * PRICES.logGb,
    ];
  }
  return async (what: string, action: (round: number) => Promise<unknown>) => {
    const [rounds, sentBefore] = [[], metricCounts()];
    for (let round = 1; round <= ROUNDS; round++) rounds.push(await priceOnce(() => action(round)));
    const prices = rounds.sort((a, b) => sum(a) - sum(b))[ROUNDS >> 1];
    const metrics = [...metricCounts()].filter(([name, all]) => all.length > (sentBefore.get(name)?.length ?? 0));
    progress(`${what}: $${sum(prices).toFixed(6)}`);
    return { prices, metrics: new Set(metrics.map(([name]) => name)) };
  };
}

/** An alarm costs for each metric that it reads. Lambda keeps five long polls of 20 seconds open on the queue. */
function standingPrice({ runner: { template } }: Fleet): number {
  const watched = template
    .all("AWS::CloudWatch::Alarm")
    .map(({ properties: { Metrics } }) => Metrics?.filter(({ MetricStat }) => MetricStat).length ?? 1);
  return sum(watched) * PRICES.alarm + 5 * 3 * 60 * HOURS * PRICES.queueRequest;
}

async function measure(fleet: Fleet, spokes: Awaited<ReturnType<typeof simulateSpokes>>): Promise<void> {
  const priced = pricer(fleet);
  const [name] = BUNDLES;
  const text = (version: number) => textOf(shop(version));
  const change = await priced("a change", async (round) => {
    const before = await spokes.totals();
    await putSource(fleet, name, text(round));
    await untilReady(fleet, name, SPOKES);
    const writes = (await spokes.totals()).writes - before.writes;
    if (writes !== SPOKES) throw new Error(`${writes} writes to ${SPOKES} spokes`);
  });
  const dropped = await priced("a label edit", (round) => putSource(fleet, name, text(ROUNDS), { edit: `${round}` }));
  const reformat = await priced("a reformatting", (round) => putSource(fleet, name, `# ${round}\n${text(ROUNDS)}`));
  const startMs = Date.now();
  const audit = await priced("an audit", () => fleet.tick("audit"));
  const missed = (await fleet.store.spokes("hashgate")).filter(({ auditedMs = 0 }) => auditedMs < startMs);
  if (missed.length > 0 || audit.prices[1] === 0) throw new Error(`The audits missed ${missed.length} spokes.`);
  const sweep = await priced("a sweep", () => fleet.tick("sweep"));
  const resync = await priced("a sweep that reconciles every Bundle", async () => {
    for (const bundle of await fleet.store.bundles("hashgate"))
      await fleet.store.bundle(bundle).update((now) => ({ ...now, reconciledMs: 0 }));
    await fleet.tick("sweep");
  });

  const line = (item: string, times: number, { prices }) => {
    const parts = prices.map((price) => price * times);
    return { item, total: sum(parts), parts };
  };
  // A metric is charged for each hour in which it is sent. Gate 1 drops edits all day.
  const idleMetrics = new Set(["ForwarderHeartbeats", ...audit.metrics, ...sweep.metrics, ...resync.metrics]);
  const busyMetrics = 1 + change.metrics.difference(idleMetrics).size * (CHANGES / HOURS);
  const idle = [
    line("An audit each hour", HOURS, audit),
    line("A sweep every five minutes", 11 * HOURS, sweep),
    line("The hourly one that reconciles every Bundle", HOURS, resync),
    {
      item: `Polling the queue, the alarms and ${idleMetrics.size} metrics`,
      total: standingPrice(fleet) + idleMetrics.size * PRICES.metric,
    },
  ];
  const busy = [
    line("10 fleet-wide changes a day", CHANGES, change),
    line("100,000 edits a day that the forwarder drops", 100_000 * DAYS, dropped),
    { item: "Their metrics", total: busyMetrics * PRICES.metric },
  ];
  const totalOf = (item: string, lines) => ({ item, total: sum(lines.map(({ total }) => total)) });
  const rows = [
    ...[...idle, totalOf("Idle", idle), ...busy, totalOf("Total", [...idle, ...busy])],
    line("More, if all those edits were reformattings", 100_000 * DAYS, reformat),
  ];
  table(`A month of ${SPOKES} simulated spokes and ${BUNDLES.length} Bundles of ${WORKLOAD}`, [
    ["Item", "US$", ...COLUMNS],
    ...rows.map(({ item, total, parts = [] }) => [item, ...[total, ...parts].map((price) => price.toFixed(2))]),
  ]);
}

export async function cost(): Promise<void> {
  const namespaces = { hashgate: { clusterArns: [`arn:aws:eks:*:${ACCOUNT}:cluster/sim-*`] } };
  // One batch at a time: on AWS each has a processor of its own, and here they would slow each other down.
  const stack = { batchConcurrency: 1, namespaces };
  const fleet = await startFleet({ spokes: 1, isLive: true, stack, onProgress: progress });
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => fleet.stop());
  const realism = { latencyMs: LATENCY_MS, rolloutMs: ROLLOUT_MS, managedFields: await realManagedFields(fleet) };
  const spokes = await simulateSpokes(fleet, { isEks: true, labelsOf, ...realism });
  cleanup.defer(() => spokes.stop());
  await fill(fleet, spokes);
  await measure(fleet, spokes);
}
