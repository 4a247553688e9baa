import type { LabelSelector } from "../api/selector.ts";
import { type BundleState, isGone } from "../model/bundle-state.ts";
import { activePause } from "../model/holds.ts";
import type { Scope } from "./answers.ts";
import { type BundleSummary, bundleSummary, isFine } from "./bundle-report.ts";
import { describePause } from "./holds.ts";

/** All spokes that the selector matches are ready with this revision. */
export interface Uniform {
  spokeSelector: LabelSelector;
  revision: number;
}

export interface BundlePulse extends BundleSummary {
  /** The source version of each kept revision that has one. */
  sourceRefs: Record<number, string>;
  pausedBy?: string;
  pinnedBy?: string;
  /** While it stays the same and nothing `isWorking`, the Bundle's deliveries need not be read again. */
  stamp: string;
  /** Goes up with every change to one of its Spokes, among other things. */
  requeues: number;
  /** Workers are writing its deliveries, which the Bundle's row shows only after their round. */
  isWorking: boolean;
  uniform?: Uniform;
}

/** The stored status of each of a namespace's Bundles. It costs one row for each, whatever the size of the fleet. */
export interface Pulse {
  /** Who ran `pause --all`, until when and why. */
  pause?: string;
  bundles: BundlePulse[];
}

/** Set when the Bundle's row alone says how each of its spokes stands, as it does for most Bundles most of the time. */
export function uniformState(bundle: BundleState, summary: BundleSummary): Uniform | undefined {
  const { policy, lifecycle, history, requeues, handledRequeues, execution } = bundle;
  const [newest] = history;
  const isAtRest = lifecycle === "Live" && requeues === handledRequeues && !execution;
  if (!policy || !newest || !isAtRest || !isFine(summary)) return undefined;
  return { spokeSelector: policy.spokeSelector, revision: newest.number };
}

function bundlePulse(bundle: BundleState, siblings: BundleState[]): BundlePulse {
  const { history, pause, pin, version, requeues, execution } = bundle;
  const summary = bundleSummary(bundle, { siblings, nowMs: Date.now() });
  return {
    ...summary,
    sourceRefs: Object.fromEntries(
      history.flatMap(({ number, sourceRef }) => (sourceRef ? [[number, sourceRef]] : [])),
    ),
    pausedBy: activePause(pause, Date.now())?.by,
    pinnedBy: pin?.by,
    stamp: `${version}/${requeues}`,
    requeues,
    isWorking: execution !== undefined && execution.activity !== "waiting",
    uniform: uniformState(bundle, summary),
  };
}

export async function readPulse({ store, namespace }: Scope): Promise<Pulse> {
  const [rows, holds] = await Promise.all([store.bundles(namespace), store.holds(namespace).read()]);
  const pause = activePause(holds?.pause, Date.now());
  return {
    pause: pause && describePause({ ...pause, of: "Namespace" }),
    bundles: rows.filter((row) => !isGone(row)).map((row) => bundlePulse(row, rows)),
  };
}
