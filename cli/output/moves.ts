import type { Move } from "../../shared/report/moves.ts";
import { abbreviateList, table } from "./layout.ts";

function outcomeOf({ waitsFor, isAfterSoak, to }: Move): string {
  if (waitsFor) return `waits: ${waitsFor}`;
  if (to === undefined) return "its objects are deleted";
  return isAfterSoak ? "goes after a soak" : "goes";
}

export function movesText(moves: Move[]): string {
  if (moves.length === 0) return "No spoke changes.";
  const rows = moves.map((move) => [
    move.bundle,
    move.wave || "-",
    abbreviateList(move.spokes),
    move.from ?? "-",
    move.to ?? "-",
    outcomeOf(move),
  ]);
  return table([["BUNDLE", "WAVE", "SPOKES", "FROM", "TO", "OUTCOME"], ...rows]);
}
