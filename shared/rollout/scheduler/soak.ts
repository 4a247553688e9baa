import { durationMs, MINUTE_MS } from "../../api/units.ts";
import type { Wave } from "../releases/waves.ts";
import type { Assessment } from "../spokes/assess.ts";
import { nextPollMs } from "../spokes/backoff.ts";

/** A soak of more than an hour checks health this many times, and a shorter one every minute. */
const POLLS_OF_A_LONG_SOAK = 60;

export interface Soak {
  sinceMs: number;
  /** Equal to `sinceMs` for a wave that has no soak. */
  untilMs: number;
}

/** The soak starts again when a spoke that was in it becomes healthy again. One that joins later does not delay it. */
export function findSoak(wave: Wave, startedMs: number | undefined, healthy: Assessment[], nowMs: number): Soak {
  let sinceMs = startedMs ?? nowMs;
  for (const { delivery } of healthy) {
    const wasInSoak =
      startedMs !== undefined && delivery?.contents.state === "Applied" && delivery.contents.atMs <= startedMs;
    if (wasInSoak) sinceMs = Math.max(sinceMs, delivery.health?.sinceMs ?? 0);
  }
  return { sinceMs, untilMs: sinceMs + (wave.soak ? durationMs(wave.soak) : 0) };
}

/** When to check the health of a soaking wave. Its spokes are checked together, once the first of them is due. */
export function nextSoakCheckMs({ sinceMs, untilMs }: Soak, healthy: Assessment[], nowMs: number): number {
  const oldestMs = healthy.reduce((oldest, { delivery }) => Math.min(oldest, delivery?.health?.checkedMs ?? 0), nowMs);
  return nextPollMs(sinceMs, oldestMs, Math.max(MINUTE_MS, (untilMs - sinceMs) / POLLS_OF_A_LONG_SOAK));
}
