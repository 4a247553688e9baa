import { table as aligned, getBorderCharacters } from "table";
import wrapAnsi from "wrap-ansi";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../shared/api/units.ts";
import { inert } from "./terminal.ts";

const NO_BREAK_SPACE = "\u00a0";
const MIN_LAST_COLUMN = 23;
const BARE = {
  border: getBorderCharacters("void"),
  columnDefault: { paddingLeft: 0, paddingRight: 2 },
  drawHorizontalLine: () => false,
};

const terminalWidth = (): number => Math.min(process.stdout.columns || 80, 120);

const oneLine = (text: string): string => inert(text).replace(/\s+/g, " ").trim();

/** A short command in backticks stays on one line, so that it can be copied. */
const keepWhole = (code: string): string => (code.length <= 47 ? code.replaceAll(" ", NO_BREAK_SPACE) : code);

/** Breaks at spaces. `lead` starts the first line, and the others are indented by `indent`. */
export function wrapped(lead: string, text: string, indent = lead.length): string {
  // The part of the lead beyond the indent counts toward the first line's width, and its padding must be kept.
  const words = lead.slice(indent).replaceAll(/ (?!$)/g, NO_BREAK_SPACE) + oneLine(text).replace(/`[^`]+`/g, keepWhole);
  const body = wrapAnsi(words, terminalWidth() - indent).replaceAll("\n", `\n${" ".repeat(indent)}`);
  return (lead.slice(0, indent) + body.replaceAll(NO_BREAK_SPACE, " ")).trimEnd();
}

/** For a row with no room for its last cell. A pipe gets one long line, and a terminal gets a second line. */
function wideRow(lead: string, last: string, isHeading: boolean): string {
  if (!process.stdout.columns) return (lead + oneLine(last)).trimEnd();
  if (isHeading || oneLine(last) === "") return lead.trimEnd();
  return `${lead.trimEnd()}\n${wrapped("  ", last)}`;
}

/** Columns as wide as their content. The last one wraps. */
export function table(rows: (string | number)[][]): string {
  const cells = rows.map((row) => row.slice(0, -1).map((cell) => oneLine(String(cell))));
  const leads = aligned(cells, BARE).split("\n", rows.length);
  // The headings are ASCII, so the length of their lead is the width of every row's.
  const leadWidth = leads[0]?.length ?? 0;
  const hasRoom = leadWidth + MIN_LAST_COLUMN <= terminalWidth();
  const lines = leads.map((lead, at) => {
    const last = String(rows[at]?.at(-1));
    return hasRoom ? wrapped(lead, last) : wideRow(lead, last, at === 0);
  });
  return lines.join("\n");
}

export function abbreviateList(names: string[], total = names.length, shown = 3): string {
  const first = names.slice(0, shown);
  return total > first.length ? `${first.join(", ")} and ${total - first.length} more` : first.join(", ");
}

export function span(ms: number): string {
  if (ms < 2 * MINUTE_MS) return `${Math.max(0, Math.round(ms / SECOND_MS))}s`;
  if (ms < 2 * HOUR_MS) return `${Math.round(ms / MINUTE_MS)}m`;
  return ms < 48 * HOUR_MS ? `${Math.round(ms / HOUR_MS)}h` : `${Math.round(ms / (24 * HOUR_MS))}d`;
}

export function ago(time: string): string {
  return `${span(Date.now() - Date.parse(time))} ago`;
}

/** In UTC, as logs and other people's screens have it. */
export const clockTime = (time: string): string => `${time.slice(0, 19)}Z`;
