import { selects } from "../../shared/api/selector.ts";
import type { Board } from "../../shared/report/board.ts";
import type { SpokeReport } from "../../shared/report/bundle-report.ts";
import type { ListedSpoke } from "../../shared/report/listed-spoke.ts";
import type { Uniform } from "../../shared/report/pulse.ts";
import type { Cell, Column, Tone } from "./protocol.ts";

/** Reasons that mean a spoke is waiting its turn, not for a person or a time. */
const QUEUED = ["WaveNotOpen", "DependencyNotReady"];

function findingOf({ degraded, drift }: SpokeReport): Cell["finding"] {
  if (degraded) return "degraded";
  return drift.length > 0 ? "drifted" : undefined;
}

/** What an audit has found never hides that a spoke fails or is held. */
function toneOf(delivery: SpokeReport, awaited: Set<string>): Tone {
  const { state, reason, name } = delivery;
  if (state === "failed" || state === "unreachable" || state === "progressing") return state;
  if (state === "ready") return findingOf(delivery) ?? "ready";
  return QUEUED.includes(reason) && !awaited.has(name) ? "queued" : "held";
}

/** Each spoke's cell, by name. */
export function cellsOf({ deliveries, approval }: Board): Map<string, Cell> {
  const awaited = new Set(approval?.spokes);
  return new Map(
    deliveries.map((delivery) => {
      const tone = toneOf(delivery, awaited);
      const reason =
        delivery.reason === "WaveNotOpen" && awaited.has(delivery.name) ? "AwaitingApproval" : delivery.reason;
      const finding = findingOf(delivery) === tone ? undefined : findingOf(delivery);
      return [delivery.name, { tone, reason, revision: delivery.heldRevision, finding }];
    }),
  );
}

export function columnFromCells(spokes: ListedSpoke[], byName: Map<string, Cell>): Column {
  const cells: Cell[] = [];
  const places = new Map<string, number>();
  const bySpoke = spokes.map(({ name }) => {
    const cell = byName.get(name);
    if (!cell) return -1;
    const key = `${cell.tone} ${cell.reason} ${cell.revision} ${cell.finding}`;
    const place = places.get(key) ?? cells.push(cell) - 1;
    places.set(key, place);
    return place;
  });
  return { cells, bySpoke };
}

export function uniformColumn(spokes: ListedSpoke[], { spokeSelector, revision }: Uniform): Column {
  return {
    cells: [{ tone: "ready", reason: "UpToDate", revision }],
    bySpoke: spokes.map(({ labels }) => (selects(spokeSelector, labels) ? 0 : -1)),
  };
}
