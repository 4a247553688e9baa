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
 * What keeps a change from one spoke, whatever its wave and the other spokes are doing. To add a new kind:
 * 1. Add it to `HoldReason` (model/reasons.ts), to this type and to `WAVE_EFFECTS`.
 * 2. Return it from `ownHoldCheck`, or from `holdCheck` if it depends on other Bundles.
 * 3. Give it a state and a sentence in report/holds.ts. The worker, the status, the commands and the console need no other edit.
 * Unless it has an `untilMs`, whatever ends it has to requeue the Bundle. An edit to a Spoke's labels or values already does.
 */
export type Hold =
  | { reason: "Paused"; pause: PauseInForce; untilMs?: number }
  | { reason: "WindowClosed"; window: ClosedWindow; untilMs?: number }
  | { reason: "DependencyNotReady"; dependency: UnmetDependency; untilMs?: undefined };

/**
 * What a held spoke means for its wave.
 * PassesWithout: the wave does not wait for it, and does not count it as healthy, failed or unreachable.
 * IsHeld: the wave and those after it wait, and the wave is shown as Held once only such spokes are left.
 * KeepsRolling: the wave waits but is still shown as Rolling, and a spoke that has begun its change keeps its turn.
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
  /** It is exempt from closed windows. */
  passesWindows: boolean;
  /** The revision that it would write, if that has to wait for the Bundle's dependencies. */
  awaitsDependenciesOf?: RevisionRef;
}

export type HoldCheck = (spoke: SpokeState, intention: Intention) => Hold | undefined;

/**
 * The holds that need no other Bundle's rows. A worker calls this again before it starts on a spoke.
 * `holds` is the namespace's row of pauses and windows.
 */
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
