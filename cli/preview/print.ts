import { abbreviateList, wrapped } from "../output/layout.ts";
import { type Colour, counted, print } from "../output/terminal.ts";
import type { Preview } from "./fleet.ts";
import type { ObjectChange } from "./objects.ts";

type Group = Preview["groups"][number];

const MAX_GROUPS = 20;
const VERBS = { gained: " gained", lost: " lost", changed: "", failing: " would fail" };
const SIGNS = { created: "+", changed: "!", pruned: "-", kept: "#" };
const COLOURS: Record<string, Colour> = { "+": "green", "-": "red", "!": "yellow", "@": "cyan" };

function groupHeading({ kind, spokes, waves }: Group): string {
  const names = waves?.map((wave) => `wave ${wave.name} (${abbreviateList(wave.spokes)})`).join(", ");
  return `${counted(spokes.length, "spoke")}${VERBS[kind]}: ${names ?? abbreviateList(spokes)}`;
}

function groupLines({ note, objects }: Group): string[] {
  const ofObject = ({ id, action, diff }: ObjectChange): string[] => [
    `${SIGNS[action]} ${id} ${action === "kept" ? "leaves the Bundle and is kept" : action}`,
    ...diff,
  ];
  return [...(note ? wrapped("  ", note).split("\n") : []), ...objects.flatMap(ofObject)];
}

function summaryLine({ name, hasChanges, groups, settings, unchangedSpokes }: Preview): string {
  const affected = groups.reduce((sum, { spokes }) => sum + spokes.length, 0);
  if (affected + unchangedSpokes === 0) return `${name} selects no spoke.`;
  if (!hasChanges) return `No change to ${name} on ${counted(unchangedSpokes, "spoke")}.`;
  return [
    `${name}: ${counted(affected, "spoke")} affected, ${unchangedSpokes} unchanged.`,
    ...(settings.length > 0 ? [`Settings that change: ${settings.join(", ")}.`] : []),
    ...(groups.length > MAX_GROUPS ? [`${groups.length - MAX_GROUPS} more groups are in -o json.`] : []),
  ].join(" ");
}

export function printText(preview: Preview): void {
  for (const group of preview.groups.slice(0, MAX_GROUPS)) {
    print(wrapped("", groupHeading(group), 2), "bold");
    for (const line of groupLines(group)) print(line, COLOURS[line.charAt(0)]);
    print("");
  }
  print(wrapped("", summaryLine(preview)));
}

/** Text from manifests goes inside a code fence that is too long for it to close. */
function printFenced(heading: string, language: string, lines: string[]): void {
  const body = lines.join("\n");
  const fence = "`".repeat((body.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2) + 1);
  print(`\n#### ${heading}\n\n${fence}${language}\n${body}\n${fence}`);
}

export function printMarkdown(preview: Preview): void {
  print(`**${summaryLine(preview)}**`);
  if (preview.warnings.length > 0) printFenced("Warnings", "text", preview.warnings);
  for (const group of preview.groups.slice(0, MAX_GROUPS)) printFenced(groupHeading(group), "diff", groupLines(group));
}
