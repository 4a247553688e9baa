import { selects } from "../../shared/api/selector.ts";
import type { Board } from "../../shared/report/board.ts";
import type { SpokeReport } from "../../shared/report/bundle-report.ts";
import type { ListedSpoke } from "../../shared/report/listed-spoke.ts";
import type { Uniform } from "../../shared/report/pulse.ts";
import type { Cell, Column, Tone } from "./protocol.ts";

/** Reasons that mean a spoke is waiting its turn, not for a person or a time. */
const QUEUED = ["WaveNotOpen", "DependencyNotReady"];

export function toneOf({ state, reason, degraded, drift, name }: SpokeReport, awaited: Set<string>): Tone {
  if (state === "failed" || state === "unreachable" || state === "progressing") return state;
  if (degraded) return "degraded";
  if (drift.length > 0) return "drifted";
  if (state === "ready") return "ready";
  return QUEUED.includes(reason) && !awaited.has(name) ? "queued" : "held";
}

/** Each spoke's cell, by name. */
export function cellsOf({ deliveries, approval }: Board): Map<string, Cell> {
  const awaited = new Set(approval?.spokes);
  return new Map(
    deliveries.map((delivery) => {
      const tone = toneOf(delivery, awaited);
      const reason = tone === "held" && awaited.has(delivery.name) ? "AwaitingApproval" : delivery.reason;
      return [delivery.name, { tone, reason, revision: delivery.heldRevision }];
    }),
  );
}

export function columnFromCells(spokes: ListedSpoke[], byName: Map<string, Cell>): Column {
  const cells: Cell[] = [];
  const places = new Map<string, number>();
  const bySpoke = spokes.map(({ name }) => {
    const cell = byName.get(name);
    if (!cell) return -1;
    const key = `${cell.tone} ${cell.reason} ${cell.revision}`;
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
