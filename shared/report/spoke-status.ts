import type { SpokeStatus } from "../api/spoke.ts";
import { kubernetesTime } from "../api/units.ts";
import { activePause, type Pause } from "../model/holds.ts";
import type { SpokeState } from "../model/spoke.ts";

function pauseStatus({ by, untilMs, reason }: Pause): SpokeStatus["pause"] {
  return { by, until: untilMs === undefined ? "resume" : kubernetesTime(untilMs), ...(reason && { reason }) };
}

/** The `status` of a Spoke on the hub. */
export function buildSpokeStatus({ clusterUID, contact, pause }: SpokeState, nowMs: number): SpokeStatus {
  const active = activePause(pause, nowMs);
  const paused = active && { pause: pauseStatus(active) };
  if (!contact) return { ...paused };
  const { reason, message } = contact.error ?? { reason: "Answered", message: "the cluster answered" };
  const status = contact.error ? "False" : "True";
  const lastTransitionTime = kubernetesTime(contact.sinceMs);
  return { clusterUID, ...paused, conditions: [{ type: "Reachable", status, reason, message, lastTransitionTime }] };
}
