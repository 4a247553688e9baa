import { errorMessage } from "../../shared/api/error-message.ts";
import { shellWord } from "../../shared/api/shell.ts";
import { kubernetesTime } from "../../shared/api/units.ts";
import type { BundleState } from "../../shared/model/bundle-state.ts";
import { activePause } from "../../shared/model/holds.ts";
import type { SpokeState } from "../../shared/model/spoke.ts";
import { resumeOutlook } from "../../shared/report/act-outlook.ts";
import { findBundle } from "../../shared/report/answers.ts";
import { targetArguments } from "../../shared/report/held-by-pause.ts";
import { findSpokes } from "../../shared/report/images.ts";
import { isSelected } from "../../shared/rollout/releases/waves.ts";
import type { Fleet } from "../fleet/deployment.ts";
import { timeMs } from "../input/flags.ts";
import { abbreviateList } from "../output/layout.ts";
import { counted } from "../output/terminal.ts";
import type { ActOf } from "./act.ts";
import { CannotAct, type Intent, NO_MOVES } from "./intent.ts";

type Target = ActOf<"pause">["target"];

function nameOf(target: Target): string {
  if (target.kind === "all") return "all deliveries";
  return target.kind === "named" ? counted(target.names.length, "spoke") : `${target.kind} ${target.name}`;
}

/** The Bundles that the pause affects, and the spokes if only some are paused. */
async function reachOf(fleet: Fleet, target: Target): Promise<{ bundles: BundleState[]; spokes?: SpokeState[] }> {
  if (target.kind === "bundle") return { bundles: [await findBundle(fleet, target.name)] };
  const bundles = await fleet.store.existingBundles(fleet.namespace);
  if (target.kind === "all") return { bundles };
  const spokes = await (target.kind === "named"
    ? fleet.store.spokesNamed(fleet.namespace, target.names)
    : findSpokes(fleet, target.name));
  return { spokes, bundles: bundles.filter((bundle) => spokes.some(({ labels }) => isSelected(bundle, labels))) };
}

function readUntil(until: string): number {
  try {
    const untilMs = timeMs(until);
    if (untilMs <= Date.now()) throw new Error(`${kubernetesTime(untilMs)} is in the past.`);
    return untilMs;
  } catch (error) {
    throw new CannotAct(errorMessage(error));
  }
}

export async function pausing(fleet: Fleet, { target, until, reason }: ActOf<"pause">): Promise<Intent> {
  const untilMs = until ? readUntil(until) : undefined;
  const { bundles, spokes } = await reachOf(fleet, target);
  const names = abbreviateList(bundles.map(({ name }) => name)) || "no Bundle yet";
  const where = spokes ? abbreviateList(spokes.map(({ name }) => name)) : "any spoke";
  const flags = Object.entries({ until, reason }).flatMap(([flag, text]) =>
    text ? [`--${flag}`, shellWord(text)] : [],
  );
  return {
    request: { action: "pause", target, untilMs, reason: reason || undefined },
    title: `Pause ${nameOf(target)}`,
    sentences: [
      `Nothing more is written to ${where} for ${names}. What runs there keeps running.`,
      untilMs ? `The pause ends at ${kubernetesTime(untilMs)}.` : "The pause lasts until someone resumes.",
    ],
    warnings: [],
    outlook: NO_MOVES,
    command: ["hashgate pause", targetArguments(target), ...flags].join(" "),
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
    outlook: NO_MOVES,
    command: `hashgate resume ${targetArguments(target)}`,
    confirm: "Unpin",
  };
}

export async function resuming(fleet: Fleet, request: ActOf<"resume">): Promise<Intent> {
  const { target } = request;
  const only = target.kind === "bundle" ? await findBundle(fleet, target.name) : undefined;
  if (only?.pin && !activePause(only.pause, Date.now())) return unpinning(only, target);
  const outlook = await resumeOutlook(fleet, request);
  const going = outlook.moves.reduce((sum, { spokes, waitsFor }) => sum + (waitsFor ? 0 : spokes.length), 0);
  return {
    ...{ request, outlook },
    title: `Resume ${nameOf(target)}`,
    sentences: [going > 0 ? `${counted(going, "change")} will go on.` : "No spoke changes for now."],
    warnings: [],
    command: `hashgate resume ${targetArguments(target)}`,
    confirm: "Resume",
  };
}
