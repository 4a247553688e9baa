import type { Fleet } from "../support/fleet.ts";
import { progress, table } from "./measure.ts";
import { bucketPrice, functionsPrice, PRICES, sum } from "./prices.ts";
import { meterTable } from "./table-units.ts";

const DAYS = 30;
const HOURS = 24 * DAYS;
const COLUMNS = ["Table reads", "Table writes", "Functions", "Step Functions", "Events, bucket and logs"];

/** How far away a spoke is, and how long its pods take to roll out. */
export const REAL_SPOKES = { latencyMs: 50, rolloutMs: 10_000 };

/** Something that people do to a fleet, so many times a day. */
export interface Activity {
  item: string;
  perDay: number;
  act(): Promise<unknown>;
  /** It is shown below the total, and is no part of it. */
  isAside?: boolean;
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
  return async (what: string, action: () => Promise<unknown>) => {
    const sentBefore = metricCounts();
    const prices = await priceOnce(action);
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

/** Prices each activity and each schedule once, and prints what 30 days of them cost. */
export async function priceMonth(fleet: Fleet, title: string, activities: Activity[]): Promise<void> {
  // The first audit records what it finds in every delivery. Later ones write only where something has changed.
  await fleet.tick("audit");
  await fleet.idle({ timeoutMs: 1_800_000 });
  const priced = pricer(fleet);
  const line = (item: string, times: number, { prices }) => {
    const parts = prices.map((price) => price * times);
    return { item, total: sum(parts), parts };
  };
  const done = [];
  for (const activity of activities) done.push({ ...activity, ...(await priced(activity.item, activity.act)) });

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

  const idleMetrics = new Set(["ForwarderHeartbeats", ...audit.metrics, ...sweep.metrics, ...resync.metrics]);
  const idle = [
    line("An audit each hour", HOURS, audit),
    line("A sweep every five minutes", 11 * HOURS, sweep),
    line("The hourly one that reconciles every Bundle", HOURS, resync),
    {
      item: `Polling the queue, the alarms and ${idleMetrics.size} metrics`,
      total: standingPrice(fleet) + idleMetrics.size * PRICES.metric,
    },
  ];
  const counted = done.filter(({ isAside }) => !isAside);
  // A metric is charged for each hour in which it is sent. The forwarder's count of dropped edits may be sent all day.
  const names = new Set(counted.flatMap(({ metrics }) => [...metrics.difference(idleMetrics)]));
  const shareOfHours = (name: string) =>
    Math.min(1, sum(counted.filter(({ metrics }) => metrics.has(name)).map(({ perDay }) => perDay)) / 24);
  const lineOf = (activity) => line(activity.item, activity.perDay * DAYS, activity);
  const busy = [
    ...counted.map(lineOf),
    { item: "Their metrics", total: (1 + sum([...names].map(shareOfHours))) * PRICES.metric },
  ];
  const totalOf = (item: string, lines) => ({ item, total: sum(lines.map(({ total }) => total)) });
  const rows = [
    ...[...idle, totalOf("Idle", idle), ...busy, totalOf("Total", [...idle, ...busy])],
    ...done.filter(({ isAside }) => isAside).map(lineOf),
  ];
  table(title, [
    ["Item", "US$", ...COLUMNS],
    ...rows.map(({ item, total, parts = [] }) => [item, ...[total, ...parts].map((price) => price.toFixed(2))]),
  ]);
}
