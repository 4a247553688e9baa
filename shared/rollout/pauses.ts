import { kubernetesTime } from "../api/units.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { activePause, type Holds, type Pause } from "../model/holds.ts";
import type { SpokeState } from "../model/spoke.ts";

/** A pause that is in force. */
export interface PauseInForce {
  message: string;
  /** When it ends by itself. */
  untilMs?: number;
}

function described(what: string, stored: Pause | undefined, nowMs: number): PauseInForce | undefined {
  const pause = activePause(stored, nowMs);
  if (!pause) return undefined;
  const { by, untilMs, reason } = pause;
  const until = untilMs === undefined ? "" : ` until ${kubernetesTime(untilMs)}`;
  return { message: `${what} paused by ${by}${until}${reason ? ` (${reason})` : ""}`, untilMs };
}

/** What pauses the whole Bundle, if anything does. */
export function bundlePause(bundle: BundleState, holds: Holds, nowMs: number): PauseInForce | undefined {
  return (
    described("all deliveries were", holds.pause, nowMs) ??
    described("the Bundle was", bundle.pause, nowMs) ??
    (bundle.policy?.paused ? { message: "the Bundle has spec.paused" } : undefined) ??
    (bundle.comeback && { message: "the Bundle has come back, and its content has not been accepted yet" })
  );
}

/** What pauses one delivery, if anything does. */
export function deliveryPause(
  bundle: BundleState,
  spoke: SpokeState,
  holds: Holds,
  nowMs: number,
): PauseInForce | undefined {
  return (
    described("on its owner's side, the Spoke was", spoke.ownerPause, nowMs) ??
    described("the Spoke was", spoke.pause, nowMs) ??
    (spoke.isPaused ? { message: "the Spoke has spec.paused" } : bundlePause(bundle, holds, nowMs))
  );
}
