import type { BundleState } from "../../model/bundle-state.ts";
import type { Holds } from "../../model/holds.ts";
import type { HoldReason } from "../../model/reasons.ts";
import type { RevisionRef } from "../../model/revision.ts";
import type { Task } from "../../model/round.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { deliveryPause, type PauseInForce } from "../holds/pauses.ts";
import { type ClosedWindow, windowCheck } from "../holds/windows.ts";
import type { Snapshot } from "../snapshot.ts";
import { dependencyCheck, type UnmetDependency } from "./dependencies.ts";

/**
 * What keeps workers off one spoke, whatever its wave and the other spokes are doing. To add a new kind, add it to
 * `HoldReason` and here, and return it from `ownHoldCheck`, or from `holdCheck` if it depends on other Bundles. The type
 * checker then asks for its row in `WAVE_EFFECTS`, and for its words in shared/report. Unless it has an `untilMs`, whatever
 * ends it has to requeue the Bundle.
 */
export type Hold =
  | { reason: "Paused"; pause: PauseInForce; untilMs?: number }
  | { reason: "WindowClosed"; window: ClosedWindow; untilMs?: number }
  | { reason: "DependencyNotReady"; dependency: UnmetDependency; untilMs?: undefined };

/**
 * What a held spoke means for its wave.
 * PassesWithout: the wave does not wait for it, and does not count it as healthy, failed or unreachable.
 * IsHeld: the wave and those after it wait, and the wave is shown as Held once only such spokes are left.
 * KeepsRolling: the wave waits, and a spoke that has begun its change keeps its turn.
 */
type WaveEffect = "PassesWithout" | "IsHeld" | "KeepsRolling";

const WAVE_EFFECTS: Record<HoldReason, WaveEffect> = {
  Paused: "PassesWithout",
  WindowClosed: "IsHeld",
  DependencyNotReady: "KeepsRolling",
};

export function waveEffect(hold: Hold | undefined): WaveEffect | undefined {
  return hold && WAVE_EFFECTS[hold.reason];
}

/** What a worker would do on the spoke. */
export interface Intention {
  /** Absent if there is nothing to do. */
  task?: Task;
  passesWindows: boolean;
  /** The revision that it would write, unless the change's cause waits for no dependency. */
  awaitsDependenciesOf?: RevisionRef;
}

export type HoldCheck = (spoke: SpokeState, intention: Intention) => Hold | undefined;

/** The holds that need no other Bundle's rows. A worker checks these again before it starts on a spoke. */
export function ownHoldCheck(bundle: BundleState, holds: Holds, nowMs: number): HoldCheck {
  const closedWindow = windowCheck(holds.windows, bundle.labels, nowMs);
  return (spoke, { task, passesWindows }) => {
    const pause = deliveryPause(bundle, spoke, holds, nowMs);
    if (pause) return { reason: "Paused", pause, untilMs: pause.untilMs };

    const isWrite = task === "apply" || task === "remove";
    const window = isWrite && !passesWindows ? closedWindow(spoke) : undefined;
    return window && { reason: "WindowClosed", window, untilMs: window.opensMs };
  };
}

/** Returns the function that finds a spoke's first hold. */
export function holdCheck(snapshot: Snapshot): HoldCheck {
  const ownHold = ownHoldCheck(snapshot.bundle, snapshot.holds, snapshot.nowMs);
  const unmetDependency = dependencyCheck(snapshot);
  return (spoke, intention) => {
    const hold = ownHold(spoke, intention);
    if (hold) return hold;
    const { task, awaitsDependenciesOf: revision } = intention;
    const dependency = task === "apply" && revision ? unmetDependency(spoke, revision) : undefined;
    return dependency && { reason: "DependencyNotReady", dependency };
  };
}
