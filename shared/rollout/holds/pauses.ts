import type { BundleState } from "../../model/bundle-state.ts";
import { activePause, type Holds, type Pause } from "../../model/holds.ts";
import type { SpokeState } from "../../model/spoke.ts";

/** A pause that is in force. */
export type PauseInForce =
  /** From `hashgate pause`. `Owner` is that of a granted Spoke's owner. */
  | ({ of: "Owner" | "Spoke" | "Namespace" | "Bundle" } & Pause)
  /** From `spec.paused`, or because the Bundle has come back and its content has not been accepted yet. */
  | { of: "SpokeSpec" | "BundleSpec" | "Comeback"; untilMs?: undefined };

function byCommand(
  of: "Owner" | "Spoke" | "Namespace" | "Bundle",
  stored: Pause | undefined,
  nowMs: number,
): PauseInForce | undefined {
  const pause = activePause(stored, nowMs);
  return pause && { ...pause, of };
}

/** What pauses the whole Bundle, if anything does. */
export function bundlePause(bundle: BundleState, holds: Holds, nowMs: number): PauseInForce | undefined {
  const pause = byCommand("Namespace", holds.pause, nowMs) ?? byCommand("Bundle", bundle.pause, nowMs);
  if (pause) return pause;
  if (bundle.policy?.paused) return { of: "BundleSpec" };
  return bundle.comeback && { of: "Comeback" };
}

/** What pauses every delivery to the spoke, if anything does. */
export function spokePause(spoke: SpokeState, nowMs: number): PauseInForce | undefined {
  const pause = byCommand("Owner", spoke.ownerPause, nowMs) ?? byCommand("Spoke", spoke.pause, nowMs);
  return pause ?? (spoke.isPaused ? { of: "SpokeSpec" } : undefined);
}

/** What pauses one delivery, if anything does. */
export function deliveryPause(
  bundle: BundleState,
  spoke: SpokeState,
  holds: Holds,
  nowMs: number,
): PauseInForce | undefined {
  return spokePause(spoke, nowMs) ?? bundlePause(bundle, holds, nowMs);
}
