import type { Board } from "../../shared/report/board.ts";

/** The report with only these spokes in its lists and counts. Its state and message stay those of the whole Bundle. */
export function narrowedTo(board: Board, names: Set<string>): Board {
  const deliveries = board.deliveries.filter(({ name }) => names.has(name));
  const orphaned = board.orphaned.filter(({ name }) => names.has(name));
  const counts = { ready: 0, progressing: 0, waiting: 0, failed: 0, unreachable: 0 };
  for (const { state } of deliveries) counts[state]++;
  const drifted = deliveries.filter(({ drift }) => drift.length > 0).length;
  const degraded = board.spokes?.degraded && deliveries.filter((each) => each.degraded).length;
  const waves = board.waves.map((wave) => {
    const members = deliveries.filter((each) => each.wave === wave.name);
    return { ...wave, ready: members.filter(({ state }) => state === "ready").length, total: members.length };
  });
  return {
    ...board,
    deliveries,
    orphaned,
    spokes: { total: deliveries.length, ...counts, drifted, degraded, orphaned: orphaned.length || undefined },
    failures: board.failures?.filter(({ spoke }) => names.has(spoke)),
    waves: waves.filter(({ total }) => total > 0),
  };
}

/** A stalled Bundle is never fine: its spokes may be ready only because its last edit has made no revision. */
export function isFineThere({ state, spokes }: Board): boolean {
  return state !== "Stalled" && spokes?.ready === spokes?.total && !spokes?.drifted && !spokes?.degraded;
}

export const isOnAnySpoke = ({ deliveries, orphaned }: Board): boolean => deliveries.length + orphaned.length > 0;
