import type { Task } from "../../model/round.ts";
import type { SpokeState } from "../../model/spoke.ts";
import { deliveryPause, type PauseInForce } from "../holds/pauses.ts";
import { type ClosedWindow, windowCheck } from "../holds/windows.ts";
import type { Snapshot } from "../snapshot.ts";
import { dependencyCheck, type UnmetDependency } from "./dependencies.ts";

/**
 * What keeps workers off one spoke, whatever its wave and the other spokes are doing. To add a new kind, add it here and
 * in `HoldReason`. The type checker then asks for its words in shared/report/holds.ts.
 */
export type Hold =
  | { reason: "Paused"; pause: PauseInForce; untilMs?: number }
  | { reason: "WindowClosed"; window: ClosedWindow; untilMs?: number }
  | { reason: "DependencyNotReady"; dependency: UnmetDependency; untilMs?: undefined };

/** What a worker would do on the spoke. */
export interface Intention {
  /** Absent if there is nothing to do. */
  task?: Task;
  passesWindows: boolean;
}

export type HoldCheck = (spoke: SpokeState, intention: Intention) => Hold | undefined;

/** Returns the function that finds a spoke's first hold. */
export function holdCheck(snapshot: Snapshot): HoldCheck {
  const { bundle, holds, nowMs } = snapshot;
  const closedWindow = windowCheck(holds.windows, bundle.labels, nowMs);
  const unmetDependency = dependencyCheck(snapshot);

  return (spoke, { task, passesWindows }) => {
    const pause = deliveryPause(bundle, spoke, holds, nowMs);
    if (pause) return { reason: "Paused", pause, untilMs: pause.untilMs };

    const isWrite = task === "apply" || task === "remove";
    const window = isWrite && !passesWindows ? closedWindow(spoke) : undefined;
    if (window) return { reason: "WindowClosed", window, untilMs: window.opensMs };

    const dependency = task === "apply" ? unmetDependency(spoke) : undefined;
    return dependency && { reason: "DependencyNotReady", dependency };
  };
}
