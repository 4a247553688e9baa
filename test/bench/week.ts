import pMap from "p-map";
import { auditMark, isWrite, readAuditLog } from "../../infra/local/audit-log.ts";
import { FUNCTIONS_USER } from "../../infra/local/hub.ts";
import { run } from "../support/hosts.ts";
import { chartValues, type GitFleet, NOT_FOLLOWING, startGitFleet } from "./git-fleet.ts";
import { median, progress, ROUNDS, table, times } from "./measure.ts";
import { type Activity, priceMonth, REAL_SPOKES } from "./month.ts";
import { managedFieldsIn } from "./simulated-spokes.ts";
import { meterTable } from "./table-units.ts";

const FLEET = { bundles: 50, spokes: Number(process.env.BENCH_SPOKES ?? 200) };
const SMALL_FLEET = { bundles: 1, spokes: 10 };
const CHART_COUNTS = (process.env.BENCH_BUNDLES ?? "50,500").split(",").map(Number);
const CHART_SPOKES = 4;
const JOINS = 2;
const HELM_AT_A_TIME = 8;

let edits = 0;
const oneClustersValues = (name = "app-0") => ({ [`clusters/sim-4/${name}.yaml`]: { logLevel: `level-${++edits}` } });
const readme = () => ({ "README.md": `Edit ${++edits}` });

const isDownload = ({ payload, outcome }) =>
  JSON.parse(payload).action === "download" && "archive" in JSON.parse(outcome.payload);

/** What a commit sets off, from the host's webhook on. */
async function costOfCommit({ fleet, spokes, repository, notify, untilReady }: GitFleet, files: object) {
  await repository.commit(files);
  const [since, before, bytesBefore, startMs] = [
    fleet.mark(),
    await spokes.totals(),
    await repository.sentBytes(),
    Date.now(),
  ];
  await notify();
  await untilReady();
  const after = await spokes.totals();
  const endsMs = since.invocations().map(({ startedAtMs, durationMs = 0 }) => startedAtMs + durationMs);
  return {
    "Sources downloaded": since.invocations("fetch").filter(isDownload).length,
    "Bytes from Git": (await repository.sentBytes()) - bytesBefore,
    Renders: since.invocations("render").length,
    Executions: since.executions().length,
    "Spokes contacted": Object.keys(after.requests).filter((name) => after.requests[name] !== before.requests[name])
      .length,
    "Writes to spokes": after.writes - before.writes,
    "Writes to the hub": (await since.writes("hub")).length,
    "Writes to the table": since.calls().filter(({ operation }) => /^dynamodb:(Put|Delete)/.test(operation)).length,
    "Until it is written, ms": Math.max(after.lastWriteMs - startMs, 0),
    "Until all is quiet, ms": Math.max(...endsMs) - startMs,
  };
}

/** The median of each figure. The round before the first warms the functions, and is not counted. */
async function usualCost(gitFleet: GitFleet, edit: () => object): Promise<Record<string, number>> {
  const costs = await pMap(Array(ROUNDS + 1), () => costOfCommit(gitFleet, edit()), { concurrency: 1 });
  return Object.fromEntries(Object.keys(costs[0]).map((key) => [key, median(costs.slice(1).map((it) => it[key]))]));
}

/** From the start of the action until the cluster has had its last Deployment. Nobody waits for pods. */
async function timeToFill(cluster: GitFleet["fleet"]["hub"], count: number, action: () => Promise<unknown>) {
  const [mark, startMs] = [auditMark(cluster.auditLogPath), Date.now()];
  await action();
  const writes = (await readAuditLog(cluster.auditLogPath, mark)).filter(isWrite);
  const deployments = writes.filter(({ objectRef }) => objectRef.resource === "deployments" && !objectRef.subresource);
  if (deployments.length !== count)
    throw new Error(`${cluster.name} got ${deployments.length} of ${count} Deployments.`);
  return Math.max(...deployments.map(({ stageTimestamp }) => Date.parse(stageTimestamp))) - startMs;
}

/** A real cluster joins prod, and Helm fills its twin. The cluster then leaves again. */
async function join(gitFleet: GitFleet, round: number) {
  const { fleet, repository, names } = gitFleet;
  const newCluster = (name: string) => fleet.clusters.add({ name, isLive: true, users: { [FUNCTIONS_USER]: [] } });
  const ours = await newCluster(`new-${round}`);
  const since = fleet.mark();
  const hashgateMs = await timeToFill(ours, names.length, async () => {
    await fleet.register(ours.name, { env: "prod" });
    await gitFleet.untilReady();
  });
  const renders = since.invocations("render").length;
  const coldStarts = since.invocations().filter(({ isCold }) => isCold).length;
  const managedFields = await managedFieldsIn(ours);
  await fleet.hub.kubectl(["delete", "-n", "hashgate", `spoke/${ours.name}`]);
  await gitFleet.untilReady();
  await ours.stop();

  const twin = await newCluster(`helm-${round}`);
  const install = `helm install {} charts/{} -n {} --create-namespace -f envs/prod/{}.yaml --kubeconfig "$0"`;
  const installAll = `ls charts | xargs -P ${HELM_AT_A_TIME} -I {} ${install}`;
  const helmMs = await timeToFill(twin, names.length, () =>
    run("sh", ["-c", installAll, twin.kubeconfigPath], repository.folder),
  );
  await twin.stop();
  progress(`a new cluster: ${hashgateMs} ms, ${renders} renders and ${coldStarts} cold starts; Helm: ${helmMs} ms`);
  return { hashgateMs, helmMs, renders, managedFields };
}

function activities(gitFleet: GitFleet): Activity[] {
  const commit = (edit: () => object) => () => costOfCommit(gitFleet, edit());
  const upgrade = () => ({ "charts/app-1/values.yaml": chartValues({ tag: ++edits }) });
  return [
    { item: "10 commits a day that change every spoke", perDay: 10, act: commit(upgrade) },
    { item: "20 a day to one cluster's values", perDay: 20, act: commit(oneClustersValues) },
    { item: "20 a day that change nothing", perDay: 20, act: commit(readme) },
  ];
}

/** What happens to a fleet in a week: commits large and small, and a new cluster. */
export async function week(): Promise<void> {
  let small: Record<string, number>;
  {
    await using gitFleet = await startGitFleet(SMALL_FLEET);
    small = await usualCost(gitFleet, oneClustersValues);
  }
  await using gitFleet = await startGitFleet(FLEET);
  const [own, nothing] = [await usualCost(gitFleet, oneClustersValues), await usualCost(gitFleet, readme)];
  const inWaves = await usualCost(gitFleet, () => oneClustersValues(NOT_FOLLOWING));
  const size = `${FLEET.bundles} charts on ${FLEET.spokes} simulated spokes`;
  table(`A commit, with ${size}`, [
    [
      "",
      "To one cluster's values",
      "The same with one chart on ten spokes",
      "Ratio",
      "Without follow",
      "To the README",
    ],
    ...Object.keys(own).map((key) => [
      key,
      own[key],
      small[key],
      times(own[key], small[key]),
      inWaves[key],
      nothing[key],
    ]),
  ]);

  const joins = await pMap(Array(JOINS).keys(), (round) => join(gitFleet, round), { concurrency: 1 });
  await gitFleet.spokes.setRealism({ ...REAL_SPOKES, managedFields: joins[0].managedFields });
  await priceMonth(gitFleet.fleet, `A month of ${size}`, activities(gitFleet));

  const withoutHealth = JSON.stringify({ spec: { defaults: { health: { enabled: false } } } });
  await gitFleet.fleet.hub.kubectl([
    "patch",
    "-n",
    "hashgate",
    "bundleset/platform",
    "--type=merge",
    "-p",
    withoutHealth,
  ]);
  await gitFleet.untilReady();
  const row = (health: string, { renders, hashgateMs, helmMs }) => [
    health,
    renders,
    hashgateMs,
    helmMs,
    times(helmMs, hashgateMs),
  ];
  table(`A real cluster joins, until all ${FLEET.bundles} charts are written`, [
    ["Health", "Renders", "hashgate, ms", `helm install, ${HELM_AT_A_TIME} at a time, ms`, "Ratio"],
    ...joins.map((each) => row("Checked", each)),
    row("Not checked, as under Helm", await join(gitFleet, JOINS)),
  ]);
}

async function costsWith(bundles: number) {
  await using gitFleet = await startGitFleet({ bundles, spokes: CHART_SPOKES, areEnvsAlike: true });
  const { fleet, spokes, names } = gitFleet;
  const units = meterTable(fleet);
  async function costOf(what: string, writes: number, action: () => Promise<unknown>) {
    const [unitsBefore, before, since, startMs] = [
      units.read + units.write,
      await spokes.totals(),
      fleet.mark(),
      Date.now(),
    ];
    await action();
    const made = (await spokes.totals()).writes - before.writes;
    if (made !== writes) throw new Error(`${what} made ${made} writes to spokes, and not ${writes}.`);
    const cost = {
      units: units.read + units.write - unitsBefore,
      calls: since.calls().length,
      ms: Date.now() - startMs,
    };
    progress(`${bundles} charts: ${what}: ${JSON.stringify(cost)}`);
    return { what, ...cost };
  }
  const withoutDashboards = names.map((name) => [`charts/${name}/values.yaml`, chartValues({ dashboard: false })]);
  const spokeCount = CHART_SPOKES + 1;
  const commit = (files: object) => () => costOfCommit(gitFleet, files);
  return [
    await costOf("A commit to one cluster's values", 1, commit(oneClustersValues())),
    // A Namespace and four objects.
    await costOf("A joining spoke", 5 * bundles, () => spokes.growTo(spokeCount).then(gitFleet.untilReady)),
    await costOf("The sweep after that", 0, () => fleet.tick("sweep").then(gitFleet.untilReady)),
    await costOf("A removal in each", spokeCount * bundles, commit(Object.fromEntries(withoutDashboards))),
  ];
}

export async function manyCharts(): Promise<void> {
  const [few, many] = await pMap(CHART_COUNTS, costsWith, { concurrency: 1 });
  const compare = (index: number, key: string) =>
    `${Math.round(few[index][key])} → ${Math.round(many[index][key])} (${times(many[index][key], few[index][key])})`;
  table(`${CHART_COUNTS.join(" against ")} charts on ${CHART_SPOKES} simulated spokes`, [
    ["", "Table units", "Calls to AWS", "Milliseconds"],
    ...few.map(({ what }, index) => [what, ...["units", "calls", "ms"].map((key) => compare(index, key))]),
  ]);
}
