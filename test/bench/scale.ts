import type { FunctionName } from "../../infra/bundles.ts";
import { type Fleet, startFleet } from "../support/fleet.ts";
import { median, progress, putOnHub, putSource, ROUNDS, table, textOf, untilReady } from "./measure.ts";
import { simulateSpokes, smallShop } from "./simulated-spokes.ts";

const SIZES = (process.env.BENCH_SIZES ?? "10,100,1000,10000,50000").split(",").map(Number);
/** Up to this many join through the hub. The rest are copies. */
const MAX_JOINING = Number(process.env.BENCH_JOINING ?? 1000);
const SPEC = { sources: [{ configMap: { name: "shop" } }], spokeSelector: {} };

const most = (numbers: number[]): number => numbers.reduce((a, b) => Math.max(a, b), 0);

/** Of this process, whose threads are the functions, the emulators and the simulated spokes. */
function processorMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** How long an edit takes to reach the last of the spokes that it changes, and what each of those costs. */
async function measureChange(fleet: Fleet, spokes, { size, writes }, edit: () => Promise<unknown>) {
  const [before, since, usedMs, startMs] = [await spokes.totals(), fleet.mark(), processorMs(), Date.now()];
  await edit();
  await untilReady(fleet, "shop", size);
  const after = await spokes.totals();
  if (after.writes - before.writes !== writes) throw new Error(`${after.writes - before.writes} writes, not ${writes}`);
  const usedBy = (name?: FunctionName) => since.invocations(name).reduce((sum, { cpuMs = 0 }) => sum + cpuMs, 0);
  const [functionsMs, deliverMs] = [usedBy(), usedBy("deliver")];
  return {
    ms: after.lastWriteMs - startMs,
    connections: (after.connections - before.connections) / writes,
    calls: since.calls().length / writes,
    deliverMs: deliverMs / writes,
    planningMs: (functionsMs - deliverMs) / writes,
    restMs: (processorMs() - usedMs - functionsMs) / writes,
  };
}

/** The emulators and the workers are as full as after a change to all, so this tells their size from the change's. */
async function changeAFifth(fleet: Fleet, spokes, size: number): Promise<void> {
  const patches = [{ target: { kind: "Deployment" }, mergePatch: { spec: { replicas: 2 } } }];
  const overrides = [{ spokeSelector: { matchLabels: { fifth: "0" } }, patches }];
  const writes = Math.floor(size / 5);
  const edit = () => putOnHub(fleet, "Bundle", "shop", { ...SPEC, overrides });
  const { calls, planningMs, deliverMs, restMs } = await measureChange(fleet, spokes, { size, writes }, edit);
  table(`A change to ${writes} of those ${size}, for each spoke that it changes`, [
    ["Calls to AWS", "Processor: planning", "deliver", "rest"],
    [calls.toFixed(1), ...[planningMs, deliverMs, restMs].map((ms) => `${ms.toFixed(1)} ms`)],
  ]);
}

export async function scale(): Promise<void> {
  const fleet = await startFleet({ spokes: 0, onProgress: progress });
  const spokes = await simulateSpokes(fleet, { labelsOf: (number) => ({ fifth: `${number % 5}` }) });
  try {
    let version = 0;
    const rows = [];
    await putSource(fleet, "shop", textOf(smallShop("shop", version)));
    await putOnHub(fleet, "Bundle", "shop", SPEC);
    for (const size of SIZES) {
      const whole = fleet.mark();
      if (size <= MAX_JOINING) await spokes.growTo(size).then(() => untilReady(fleet, "shop", size));
      else await spokes.copyTo(size);
      progress(`${size} spokes have joined`);
      const changes = [];
      for (let round = 0; round < (size <= MAX_JOINING ? ROUNDS : 1); round++) {
        const text = textOf(smallShop("shop", ++version));
        changes.push(await measureChange(fleet, spokes, { size, writes: size }, () => putSource(fleet, "shop", text)));
        progress(`${size} spokes: ${changes.at(-1).ms} ms`);
      }
      const idle = fleet.mark();
      await putSource(fleet, "shop", `# reformatted\n${textOf(smallShop("shop", version))}`);
      await untilReady(fleet, "shop", size);
      const reads = idle
        .calls()
        .filter(({ caller, operation }) => caller.endsWith("-plan") && /^dynamodb:.*(Get|Query)/.test(operation));
      // The forwarder's heartbeat reads one row of its own.
      const heartbeats = idle.events().filter(({ detail }) => detail.heartbeat).length;
      const typical = (figure: string) => median(changes.map((change) => change[figure]));
      const ms = typical("ms");
      rows.push([
        size,
        `${(ms / 1000).toFixed(1)} s`,
        `${(ms / size).toFixed(1)} ms`,
        `${["planningMs", "deliverMs", "restMs"].map((figure) => typical(figure).toFixed(1)).join(" / ")} ms`,
        typical("connections"),
        typical("calls").toFixed(1),
        `${reads.length - heartbeats} / ${(await idle.requests("hub")).filter(({ verb }) => verb !== "watch").length}`,
        `${Math.ceil(most(whole.executions().flatMap(({ input, payloads }) => [input, ...payloads].map(({ length }) => length))) / 1024)} KiB`,
        most(whole.executions().map(({ historyEvents }) => historyEvents)),
        `${(most(whole.invocations().map(({ durationMs }) => durationMs)) / 1000).toFixed(1)} s`,
        `${Math.round(most(whole.invocations().map(({ heapBytes = 0 }) => heapBytes)) / 1e6)} MB`,
        most(whole.invocations().map(({ peakSockets = 0 }) => peakSockets)),
      ]);
      progress(rows.at(-1).join(" | "));
    }
    const change = [
      "Spokes",
      "One change",
      "A spoke",
      "Processor: planning / deliver / rest",
      "Connections",
      "Calls to AWS",
    ];
    const peaks = ["Largest payload", "Longest history", "Longest invocation", "Largest heap", "Most sockets"];
    table("Simulated spokes", [[...change, "No change: table reads / hub requests", ...peaks], ...rows]);
    await changeAFifth(fleet, spokes, SIZES.at(-1));
  } finally {
    await fleet.stop();
    await spokes.stop();
  }
}
