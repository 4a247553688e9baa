import { cpus, totalmem } from "node:os";
import { agents } from "./agents.ts";
import { bundles } from "./bundles.ts";
import { charts } from "./charts.ts";
import { commandLine } from "./command-line.ts";
import { consoleAtScale } from "./console.ts";
import { cost } from "./cost.ts";
import { discovery } from "./discovery.ts";
import { largeBundle } from "./large-bundle.ts";
import { limits } from "./limits.ts";
import { monorepo } from "./monorepo.ts";
import { peers, quiet } from "./peers.ts";
import { planning } from "./planning.ts";
import { scale } from "./scale.ts";
import { forwarder, start } from "./start.ts";
import { manyCharts, week } from "./week.ts";

const PARTS = {
  week,
  "many-charts": manyCharts,
  start,
  forwarder,
  planning,
  limits,
  quiet,
  peers,
  scale,
  bundles,
  large: largeBundle,
  charts,
  monorepo,
  discovery,
  agents,
  console: consoleAtScale,
  commands: commandLine,
  cost,
};
const asked = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
const unknown = asked.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`There is no part ${unknown}. The parts are ${Object.keys(PARTS).join(", ")}.`);

console.log(`${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
for (const name of asked) await PARTS[name]();
