import { errorMessage } from "../../shared/api/error-message.ts";
import { shellWord } from "../../shared/api/shell.ts";
import { kubernetesTime } from "../../shared/api/units.ts";
import type { BundleState } from "../../shared/model/bundle-state.ts";
import { activePause } from "../../shared/model/holds.ts";
import { findBundle } from "../../shared/report/answers.ts";
import { findSpokes } from "../../shared/report/images.ts";
import { readBundleView } from "../../shared/report/view.ts";
import { writtenRevision } from "../../shared/report/written-revision.ts";
import { isSelected } from "../../shared/rollout/releases/waves.ts";
import type { Fleet } from "../fleet/deployment.ts";
import { timeMs } from "../input/flags.ts";
import { abbreviateList } from "../output/layout.ts";
import { counted } from "../output/terminal.ts";
import type { ActOf } from "./act.ts";
import { CannotAct, type Intent } from "./intent.ts";

type Target = ActOf<"pause">["target"];

const argumentFor = (target: Target): string => (target.kind === "all" ? "--all" : `${target.kind}/${target.name}`);
const nameOf = (target: Target): string => (target.kind === "all" ? "all deliveries" : `${target.kind} ${target.name}`);

/** The Bundles that the pause affects, and the spoke if only one is paused. */
async function reachOf(fleet: Fleet, target: Target) {
  if (target.kind === "bundle") return { bundles: [await findBundle(fleet, target.name)] };
  const bundles = await fleet.store.existingBundles(fleet.namespace);
  if (target.kind === "all") return { bundles };
  const [spoke] = await findSpokes(fleet, target.name);
  return { spoke, bundles: bundles.filter((bundle) => spoke && isSelected(bundle, spoke.labels)) };
}

function readUntil(until: string | undefined): number | undefined {
  try {
    return until ? timeMs(until) : undefined;
  } catch (error) {
    throw new CannotAct(errorMessage(error));
  }
}

export async function pausing(fleet: Fleet, { target, until, reason }: ActOf<"pause">): Promise<Intent> {
  const untilMs = readUntil(until);
  const { bundles, spoke } = await reachOf(fleet, target);
  const names = abbreviateList(bundles.map(({ name }) => name)) || "no Bundle yet";
  const flags = Object.entries({ until, reason }).flatMap(([flag, text]) =>
    text ? [`--${flag}`, shellWord(text)] : [],
  );
  return {
    request: { action: "pause", target, untilMs, reason: reason || undefined },
    title: `Pause ${nameOf(target)}`,
    sentences: [
      `Nothing more is written to ${spoke?.name ?? "any spoke"} for ${names}. What runs there keeps running.`,
      untilMs ? `The pause ends at ${kubernetesTime(untilMs)}.` : "The pause lasts until someone resumes.",
    ],
    warnings: [],
    moves: [],
    command: ["hashgate pause", argumentFor(target), ...flags].join(" "),
    confirm: "Pause",
  };
}

/** Edits to a pinned Bundle make no revision, so there is nothing stored to compare. */
function unpinning({ name, fingerprint }: BundleState, target: Target): Intent {
  return {
    request: { action: "resume", target },
    basis: fingerprint,
    title: `Unpin ${nameOf(target)}`,
    sentences: [
      "The Bundle's current content on the hub is rolled out, as waves, approvals and windows allow.",
      `The console does not read the hub. With its file, \`hashgate diff ${name} --bundle FILE\` shows what would change.`,
    ],
    warnings: ["Unless a fix has been pushed, this undoes the rollback."],
    moves: [],
    command: `hashgate resume ${argumentFor(target)}`,
    confirm: "Unpin",
  };
}

export async function resuming(fleet: Fleet, { target }: ActOf<"resume">): Promise<Intent> {
  const { bundles, spoke } = await reachOf(fleet, target);
  const [only] = target.kind === "bundle" ? bundles : [];
  if (only?.pin && !activePause(only.pause, Date.now())) return unpinning(only, target);
  const moves: Intent["moves"] = [];
  for (const bundle of bundles) {
    const { selected } = await readBundleView(fleet, bundle, Date.now);
    const waiting = selected.filter((each) => each.reason === "Paused" && (!spoke || each.spoke.name === spoke.name));
    for (const [from, all] of Map.groupBy(waiting, writtenRevision)) {
      moves.push({ where: bundle.name, from, to: all[0]?.next.revision.number, spokes: all.length });
    }
  }
  const waiting = moves.reduce((sum, { spokes }) => sum + spokes, 0);
  return {
    request: { action: "resume", target },
    basis: [...new Set(moves.map(({ where, to }) => `${where} ${to}`))],
    title: `Resume ${nameOf(target)}`,
    sentences: [
      waiting > 0
        ? `${counted(waiting, "paused change")} may go on, as waves, approvals and windows allow.`
        : "No change is waiting for this pause to end.",
    ],
    warnings: [],
    moves,
    command: `hashgate resume ${argumentFor(target)}`,
    confirm: "Resume",
  };
}
