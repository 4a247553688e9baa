import { remoteFields, remoteName } from "../api/sources.ts";
import { HOUR_MS, kubernetesTime, MINUTE_MS } from "../api/units.ts";
import type { BundleState } from "../model/bundle-state.ts";
import type { RemoteState } from "../model/remotes.ts";

/** A poll that finds nothing new is recorded at most this often. */
const RECORDED_EVERY_MS = HOUR_MS;
/** At least five sweeps have then been missed. */
const OVERDUE_MS = RECORDED_EVERY_MS + 30 * MINUTE_MS;

function canMove({ source }: RemoteState): boolean {
  const { commit, digest } = remoteFields(source);
  return !commit && !digest;
}

/** The sources with no recorded poll since `sinceMs`. */
function unpolledSince({ lifecycle, remotes = [], polledMs = 0 }: BundleState, sinceMs: number): RemoteState[] {
  if (lifecycle !== "Live" || polledMs >= sinceMs) return [];
  return remotes.filter((remote) => canMove(remote) && remote.answeredMs < sinceMs);
}

/** Undefined if the last recorded poll is recent enough. An overdue Bundle is requeued, which clears its warning. */
export function withPollRecorded(bundle: BundleState, nowMs: number): BundleState | undefined {
  if (unpolledSince(bundle, nowMs - RECORDED_EVERY_MS).length === 0) return undefined;
  const wasOverdue = unpolledSince(bundle, nowMs - OVERDUE_MS).length > 0;
  return { ...bundle, polledMs: nowMs, requeues: bundle.requeues + Number(wasOverdue) };
}

export function overduePollWarnings(bundle: BundleState, nowMs: number): string[] {
  const [first, ...others] = unpolledSince(bundle, nowMs - OVERDUE_MS);
  if (!first) return [];
  const sources = remoteName(first.source) + (others.length > 0 ? ` and ${others.length} more` : "");
  const since = kubernetesTime(Math.max(first.answeredMs, bundle.polledMs ?? 0));
  return [
    `${sources}: no poll is recorded since ${since}, so newer changes may be missing. \`hashgate backfill ${bundle.name}\` polls now, or says why it cannot.`,
  ];
}
