import { readFileSync } from "node:fs";
import { makeKubeconfig } from "../../infra/local/kubeconfig.ts";
import { type Fleet, startFleet } from "../support/fleet.ts";
import { delayedLink } from "./delayed-link.ts";
import {
  applyTo,
  median,
  progress,
  putOnHub,
  putSource,
  ROUNDS,
  shop,
  table,
  textOf,
  times,
  untilReady,
} from "./measure.ts";
import { functionsPrice, PRICES, sum } from "./prices.ts";

const ONE_WAY_MS = 50;
const AGENTS = 1000;
const HOURS = 730;
const BILLED_MESSAGE_BYTES = 32 * 1024;

/** Puts the direct spoke as far from the functions as the agent is from the gateway. */
async function moveAway(fleet: Fleet, cleanup: AsyncDisposableStack): Promise<void> {
  const access = fleet.cluster("direct").access("hashgate");
  const link = cleanup.use(await delayedLink(access.server, ONE_WAY_MS));
  await applyTo(fleet.hub.api, "/api/v1/namespaces/hashgate/secrets/direct-kubeconfig", {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "direct-kubeconfig" },
    data: { value: btoa(makeKubeconfig([{ ...access, server: link.url }])) },
  });
  await fleet.idle();
}

/** The time that the `deliver` function takes for one changed object. */
async function changeMs(fleet: Fleet, name: string, version: number): Promise<number> {
  const since = fleet.mark();
  await putSource(fleet, name, textOf(shop(version)));
  await untilReady(fleet, name, 1);
  const writes = (await since.writes(name)).length;
  if (version > 0 && writes !== 1) throw new Error(`${writes} writes to ${name}`);
  return sum(since.invocations("deliver").map(({ durationMs }) => durationMs));
}

const peakMb = (pid: number): number =>
  Math.round(Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024);

/** What a link through an agent adds to the bill. The gateway's own price is for messages and for minutes. */
function costRows(audit: { messages: number; relay: number }, relayCall: number): (string | number)[][] {
  const [signsOfLife, renewals] = [(HOURS * 60) / 9, (HOURS * 60) / 100];
  const lines: [string, number][] = [
    ["Connection minutes", HOURS * 60 * PRICES.connectionMinute],
    ["A sign of life every nine minutes", signsOfLife * (PRICES.gatewayMessage + relayCall + PRICES.readUnit)],
    ["A new connection every 100 minutes", renewals * (relayCall + 3 * PRICES.readUnit + PRICES.writeUnit)],
    [`An audit each hour: ${audit.messages} messages`, HOURS * audit.messages * PRICES.gatewayMessage],
    ["The relay function for those", HOURS * audit.relay],
  ];
  lines.push(["Total", sum(lines.map(([, price]) => price))]);
  return lines.map(([item, price]) => [item, `$${(price * AGENTS).toFixed(2)}`]);
}

/** The same Bundle on a spoke that is dialled and on one behind an agent, both 50 ms away. */
export async function agents(): Promise<void> {
  await using cleanup = new AsyncDisposableStack();
  const names = ["direct", "agent"];
  const fleet = await startFleet({
    spokes: names.map((name) => ({ name, labels: { name }, hasAgent: name === "agent" })),
  });
  cleanup.defer(() => fleet.stop());
  await moveAway(fleet, cleanup);
  const gateway = fleet.runner.webSocketApi;
  let messages = 0;
  gateway.fateOf = ({ connectionId, text }) => {
    messages += Math.ceil(text.length / BILLED_MESSAGE_BYTES);
    return connectionId === agentConnection ? ONE_WAY_MS : 0;
  };
  const agentConnection = (await fleet.store.agentConnection({ namespace: "hashgate", name: "agent" }).read()).id;

  for (const name of names) {
    progress(`a first delivery to ${name}`);
    await putOnHub(fleet, "Bundle", name, {
      sources: [{ configMap: { name } }],
      spokeSelector: { matchLabels: { name } },
    });
    await changeMs(fleet, name, 0);
  }
  const durations = { direct: [], agent: [] };
  for (let version = 1; version <= ROUNDS; version++)
    for (const name of names) durations[name].push(await changeMs(fleet, name, version));
  const [directMs, agentMs] = names.map((name) => median(durations[name]));

  if (Math.min(directMs, agentMs) < 4 * ONE_WAY_MS) throw new Error("One of the spokes was reached without the delay.");

  const audits = [];
  for (let round = 0; round < ROUNDS; round++) {
    const [since, before] = [fleet.mark(), messages];
    await fleet.tick("audit");
    await fleet.idle();
    const calls = since.invocations("relay");
    audits.push({ messages: messages - before, relay: functionsPrice(fleet, calls), calls: calls.length });
  }
  const audit = audits.sort((a, b) => a.relay - b.relay)[ROUNDS >> 1];

  table(`One changed object, ${ONE_WAY_MS} ms each way`, [
    ["Direct", "Through an agent", "Ratio", "The agent's peak memory"],
    [
      `${Math.round(directMs)} ms`,
      `${Math.round(agentMs)} ms`,
      times(agentMs, directMs),
      `${peakMb(fleet.agents.get("agent").pid)} MB`,
    ],
  ]);
  table(`What ${AGENTS} agents add to a month`, [["", "Price"], ...costRows(audit, audit.relay / audit.calls)]);
}
