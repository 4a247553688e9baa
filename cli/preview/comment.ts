import { counted, inert } from "../output/terminal.ts";
import type { Preview } from "./fleet.ts";
import {
  findingLines,
  groupHeading,
  MAX_GROUPS,
  mergeSummary,
  noteLines,
  objectHeading,
  serverSummary,
  summaryLine,
} from "./print.ts";
import type { MergePreview } from "./repository/preview.ts";
import type { ServerCheck } from "./server.ts";

// A preview as a comment on a pull request.

/** GitHub takes 65,536 characters, and a pipeline may want to add a few. */
export const MAX_COMMENT_CHARS = 60_000;
const MAX_TABLE_ROWS = 100;
/** An object is shown only if there is room for this much of its diff, so that a small change is never cut in half. */
const MIN_DIFF_CHARS = 500;

/** One object. If room is short it loses its lines first. */
interface Item {
  heading: string[];
  lines: string[];
}

/** Everything in a section may come from a manifest, so it stands in a block of code. */
interface Section {
  title: string;
  language: string;
  items: Item[];
}

const sizeOf = (lines: string[]): number => lines.reduce((sum, line) => sum + line.length + 1, 0);

function textSection(title: string, lines: string[]): Section[] {
  return lines.length > 0
    ? [{ title, language: "text", items: lines.map((line) => ({ heading: [line], lines: [] })) }]
    : [];
}

function sectionsOf(preview: Preview, server: ServerCheck | undefined, prefix = ""): Section[] {
  const ofGroups = preview.groups.slice(0, MAX_GROUPS).map((group) => ({
    title: prefix + groupHeading(group),
    language: "diff",
    items: [
      ...(group.note ? [{ heading: noteLines(group), lines: [] }] : []),
      ...group.objects.map((object) => ({ heading: objectHeading(object), lines: object.diff })),
    ],
  }));
  return [
    ...textSection(`${prefix}Server dry run`, server ? findingLines(server) : []),
    ...textSection(`${prefix}Warnings`, preview.warnings),
    ...ofGroups,
  ];
}

/** The largest share that each may have, if those that need less leave the rest to the others. */
function fairShare(needs: number[], room: number): number {
  let left = room;
  for (const [index, need] of needs.toSorted((a, b) => a - b).entries()) {
    const share = left / (needs.length - index);
    if (need > share) return Math.max(share, 0);
    left -= need;
  }
  return Number.POSITIVE_INFINITY;
}

function firstWithin<T>(all: T[], size: (each: T) => number, room: number): T[] {
  let used = 0;
  const end = all.findIndex((each) => {
    used += size(each);
    return used > room;
  });
  return end < 0 ? all : all.slice(0, end);
}

/** The fence is too long for any text inside to close it. */
function fenced({ title, language }: Section, lines: string[]): string {
  const body = lines.join("\n");
  const fence = "`".repeat((body.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2) + 1);
  return `#### ${title}\n\n${fence}${language}\n${body}\n${fence}`;
}

/** The sections in about this many characters, and a last line about what did not fit. */
function within(sections: Section[], room: number): string[] {
  const leastOf = ({ heading, lines }: Item): number => sizeOf(heading) + Math.min(sizeOf(lines), MIN_DIFF_CHARS);
  const shown = firstWithin(sections, ({ title }) => title.length + 2 * MIN_DIFF_CHARS, room);
  const roomForEach = fairShare(
    shown.map(({ items }) => items.reduce((sum, item) => sum + leastOf(item), 0)),
    room,
  );
  const named = shown.map(({ items }) => firstWithin(items, leastOf, roomForEach));
  const items = named.flat();
  const roomForLines = fairShare(
    items.map(({ lines }) => sizeOf(lines)),
    room - sizeOf(items.flatMap(({ heading }) => heading)),
  );

  const leftOut = { lines: 0, items: sections.flatMap((section) => section.items).length - items.length };
  const linesOf = ({ heading, lines }: Item): string[] => {
    const kept = firstWithin(lines, (line) => line.length + 1, roomForLines);
    leftOut.lines += lines.length - kept.length;
    return [
      ...heading,
      ...kept,
      ...(kept.length < lines.length ? [`# and ${counted(lines.length - kept.length, "more line")}`] : []),
    ];
  };
  const blocks = shown.map((section, index) => {
    const own = named[index] ?? [];
    const more = own.length < section.items.length ? [`# and ${section.items.length - own.length} more`] : [];
    return fenced(section, [...own.flatMap(linesOf), ...more]);
  });
  const what = [
    ...(leftOut.lines > 0 ? [counted(leftOut.lines, "line")] : []),
    ...(leftOut.items > 0 ? [`${leftOut.items} more objects and messages`] : []),
  ];
  return what.length > 0
    ? [...blocks, `To fit a comment, this leaves out ${what.join(" and ")}. \`-o json\` has them all.`]
    : blocks;
}

function comment(opening: string[], sections: Section[]): string {
  const withRoom = (room: number): string => inert([...opening, ...within(sections, room)].join("\n\n"));
  let text = withRoom(Number.POSITIVE_INFINITY);
  // Titles, fences and escapes take room too, so it is tried until it fits.
  for (let room = MAX_COMMENT_CHARS; text.length >= MAX_COMMENT_CHARS && room > 1; room *= 0.9) text = withRoom(room);
  return text;
}

export function bundleComment(preview: Preview, server: ServerCheck | undefined): string {
  const summary = `**${summaryLine(preview)}${server ? ` ${serverSummary(server)}` : ""}**`;
  return comment([summary, ...preview.notes], sectionsOf(preview, server));
}

function bundleTable(bundles: MergePreview["bundles"]): string[] {
  const rows = bundles.slice(0, MAX_TABLE_ROWS).map(({ name, action, groups, settings, server }) => {
    const spokeCount = groups.reduce((sum, { spokes }) => sum + spokes.length, 0);
    const remarks = [
      ...(settings.length > 0 ? [`Settings that change: ${settings.join(", ")}.`] : []),
      ...(groups.some(({ kind }) => kind === "failing") ? ["It would fail on some spokes."] : []),
      ...(groups.length > MAX_GROUPS ? [`${groups.length - MAX_GROUPS} more groups are in -o json.`] : []),
      ...(server ? [serverSummary(server)] : []),
    ];
    return `| \`${name.slice(0, 100)}\` | ${action} | ${spokeCount} | ${remarks.join(" ")} |`;
  });
  const more = bundles.length > rows.length ? [`| and ${bundles.length - rows.length} more | | | |`] : [];
  return rows.length > 0
    ? [["| Bundle | Is | Spokes | |", "| --- | --- | --- | --- |", ...rows, ...more].join("\n")]
    : [];
}

export function mergeComment(preview: MergePreview): string {
  const { notes, problems, windows, bundles } = preview;
  const sections = [
    ...textSection(
      "Problems",
      problems.map(({ message }) => message),
    ),
    ...textSection("Windows", windows),
    ...bundles.flatMap((bundle) => [
      ...textSection(`${bundle.name}: Notes`, bundle.notes),
      ...sectionsOf(bundle, bundle.server, `${bundle.name}: `),
    ]),
  ];
  return comment([`**${mergeSummary(preview)}**`, ...notes, ...bundleTable(bundles)], sections);
}
