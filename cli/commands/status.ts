import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { listOnHub, readFromHub } from "../../shared/kubernetes/hub.ts";
import type { Board } from "../../shared/report/board.ts";
import { type BundleSummary, isFine } from "../../shared/report/bundle-report.ts";
import { chosenNames, type SpokeChoice } from "../fleet/chosen-spokes.ts";
import { explainDenial } from "../fleet/denial.ts";
import { type Fleet, type FleetOptions, openFleet } from "../fleet/deployment.ts";
import { inquire } from "../fleet/inquire.ts";
import { isFineThere, isOnAnySpoke, narrowedTo } from "../fleet/narrowed.ts";
import { asSetName, type SetName } from "../input/set-name.ts";
import { bundlesText, bundleText, chosenBundlesText, sourceRefsOf } from "../output/reports.ts";
import { setsText, setText } from "../output/sets.ts";
import { isOneStream, print, printJson } from "../output/terminal.ts";
import { troubleText } from "../output/trouble.ts";

interface StatusOptions extends FleetOptions, SpokeChoice {
  wait?: boolean;
  watch?: boolean;
  timeout: number;
}

interface View {
  data: unknown;
  text: string;
  isFine: boolean;
}

const WATCH_INTERVAL_MS = 2000;

function asJson({ stages: _stages, approval: _approval, trouble: _trouble, history, ...report }: Board): unknown {
  return { ...report, sourceRef: sourceRefsOf(history)[report.revision ?? 0] };
}

async function readOne(fleet: Fleet, name: string, options: StatusOptions): Promise<View> {
  const [whole, chosen] = await Promise.all([inquire(fleet, "board", { name }), chosenNames(fleet, options)]);
  const board = chosen ? narrowedTo(whole, chosen) : whole;
  if (chosen && !isOnAnySpoke(board)) throw new Error(`${name} goes to none of those spokes.`);
  // `--wait` has just printed the same sentence on stderr.
  const hasVerdict = !(options.wait && isOneStream());
  const overview = bundleText(board, { sourceRefs: sourceRefsOf(board.history), hasVerdict });
  const text = [overview, troubleText(board)].filter(Boolean).join("\n\n");
  return { data: asJson(board), text, isFine: chosen ? isFineThere(board) : isFine(board) };
}

async function readAllOn(fleet: Fleet, chosen: Set<string>): Promise<View> {
  const { bundles } = await inquire(fleet, "pulse", { name: "" });
  const read = async ({ name }: { name: string }): Promise<Board> =>
    narrowedTo(await inquire(fleet, "board", { name }), chosen);
  const boards = (await pMap(bundles, read, { concurrency: 4 })).filter(isOnAnySpoke);
  const text = boards.length > 0 ? chosenBundlesText(boards) : "No Bundle goes to those spokes.";
  return { data: { bundles: boards.map(asJson) }, text, isFine: boards.every(isFineThere) };
}

async function readSummaries(fleet: Fleet): Promise<(BundleSummary & { sourceRef?: string })[]> {
  const [summaries, pulse] = await Promise.all([
    inquire(fleet, "summaries", { name: "" }),
    inquire(fleet, "pulse", { name: "" }),
  ]);
  const sources = new Map(pulse.bundles.map((bundle) => [bundle.name, bundle.sourceRefs]));
  return summaries.map((each) => ({ ...each, sourceRef: sources.get(each.name)?.[each.revision ?? 0] }));
}

async function readSet(fleet: Fleet, { kind, name }: SetName, { selector, spoke }: StatusOptions): Promise<View> {
  if ((selector ?? spoke) !== undefined) throw new Error("A set is shown whole. Leave out --selector and --spoke.");
  const set = (await inquire(fleet, "sets", { name: "" })).find((each) => each.kind === kind && each.name === name);
  if (!set) throw new Error(`hashgate has not seen a ${kind} ${name} in ${fleet.namespace}.`);
  const all = kind === "BundleSet" ? await readSummaries(fleet) : [];
  const bundles = all.filter((bundle) => set.members.includes(bundle.name));
  const text = [setText(set), ...(bundles.length > 0 ? [bundlesText(bundles)] : [])].join("\n\n");
  return { data: { ...set, bundles }, text, isFine: set.state === "Ready" && bundles.every(isFine) };
}

async function readStatus(fleet: Fleet, name: string | undefined, options: StatusOptions): Promise<View> {
  const set = name && asSetName(name);
  if (set) return readSet(fleet, set, options);
  if (name) return readOne(fleet, name, options);
  const chosen = await chosenNames(fleet, options);
  if (chosen) return readAllOn(fleet, chosen);
  const [bundles, sets] = await Promise.all([readSummaries(fleet), inquire(fleet, "sets", { name: "" })]);
  const text =
    bundles.length > 0 ? bundlesText(bundles) : `No Bundles in ${fleet.namespace}. \`hashgate push\` makes one.`;
  return {
    data: { bundles, sets },
    text: sets.length > 0 ? `${setsText(sets)}\n\n${text}` : text,
    isFine: bundles.every(isFine) && sets.every(({ state }) => state === "Ready"),
  };
}

async function waitFor(fleet: Fleet, name: string | undefined, options: StatusOptions): Promise<boolean> {
  const [{ withHub }, { followAll }] = await Promise.all([import("../hub/requests.ts"), import("../fleet/follow.ts")]);
  return withHub(options, async (hub) => {
    const { api, namespace } = hub;
    const request = { backend: fleet, hub, deadlineMs: Date.now() + options.timeout };
    const set = name && asSetName(name);
    if (set) return (await import("../fleet/follow-set.ts")).followSet(set, request);
    if (name && !(await readFromHub(api, "Bundle", { namespace, name })))
      throw new Error(`There is no Bundle ${name} in ${namespace}.`);
    const names = name ? [name] : (await listOnHub(api, "Bundle", namespace)).map(({ metadata }) => metadata.name);
    return followAll(names, request);
  });
}

/** Until Ctrl-C. A terminal is redrawn; anything else gets each new state after the last. */
async function watch(fleet: Fleet, name: string | undefined, options: StatusOptions): Promise<never> {
  const { output } = options;
  for (let shown = ""; ; await sleep(WATCH_INTERVAL_MS)) {
    const { data, text } = await readStatus(fleet, name, options);
    const current = output === "json" ? JSON.stringify(data) : `${text}\n`;
    if (current === shown) continue;
    if (output !== "json") console.clear();
    print(current);
    shown = current;
  }
}

export async function run(name: string | undefined, options: StatusOptions): Promise<number> {
  const fleet = await openFleet(options);
  if (options.watch) return watch(fleet, name, options);
  const hasArrived = !options.wait || (await waitFor(fleet, name, options).catch(explainDenial("--wait")));
  if (name && !hasArrived && !asSetName(name)) {
    const bundle = await fleet.store.bundle({ namespace: fleet.namespace, name }).read();
    if (!bundle || bundle.lifecycle === "Gone") return 1;
  }
  const view = await readStatus(fleet, name, options);
  if (options.output === "json") printJson(view.data);
  else print(view.text);
  return hasArrived && view.isFine ? 0 : 1;
}
