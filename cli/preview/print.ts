import { abbreviateList, wrapped } from "../output/layout.ts";
import { type Colour, counted, print } from "../output/terminal.ts";
import type { Preview } from "./fleet.ts";
import type { ObjectChange } from "./objects.ts";
import type { MergePreview } from "./repository/preview.ts";
import type { ServerCheck } from "./server.ts";

type Group = Preview["groups"][number];

export const MAX_GROUPS = 20;
const VERBS = { gained: " gained", lost: " lost", changed: "", failing: " would fail" };
const SIGNS = { created: "+", changed: "!", pruned: "-", kept: "#" };
const COLOURS: Record<string, Colour> = { "+": "green", "-": "red", "!": "yellow", "@": "cyan" };

export function groupHeading({ kind, spokes, waves }: Group): string {
  const names = waves?.map((wave) => `wave ${wave.name} (${abbreviateList(wave.spokes)})`).join(", ");
  return `${counted(spokes.length, "spoke")}${VERBS[kind]}: ${names ?? abbreviateList(spokes)}`;
}

const describeUntried = (fields: string[]): string =>
  fields.length > 0 ? `it with the same ${fields.join(", ")}` : "this object";

export function objectHeading({ id, action, untriedFields }: ObjectChange): string[] {
  return [
    `${SIGNS[action]} ${id} ${action === "kept" ? "leaves the Bundle and is kept" : action}`,
    ...(untriedFields ? [`# No earlier wave will have run ${describeUntried(untriedFields)}.`] : []),
  ];
}

export const noteLines = ({ note }: Group): string[] => (note ? wrapped("  ", note).split("\n") : []);

function groupLines(group: Group): string[] {
  return [...noteLines(group), ...group.objects.flatMap((object) => [...objectHeading(object), ...object.diff])];
}

export function summaryLine({ name, hasChanges, groups, settings, unchangedSpokes }: Preview): string {
  const affected = groups.reduce((sum, { spokes }) => sum + spokes.length, 0);
  if (affected + unchangedSpokes === 0) return `${name} selects no spoke.`;
  if (!hasChanges) return `No change to ${name} on ${counted(unchangedSpokes, "spoke")}.`;
  return [
    `${name}: ${counted(affected, "spoke")} affected, ${unchangedSpokes} unchanged.`,
    ...(settings.length > 0 ? [`Settings that change: ${settings.join(", ")}.`] : []),
    ...(groups.length > MAX_GROUPS ? [`${groups.length - MAX_GROUPS} more groups are in -o json.`] : []),
  ].join(" ");
}

const OUTCOMES = { Refused: "Refused by", NotTried: "Not tried on", Warning: "Warning from" };

export function findingLines({ findings }: ServerCheck): string[] {
  const shown = findings
    .slice(0, MAX_GROUPS)
    .flatMap(({ outcome, spokes, message }) => [
      `${OUTCOMES[outcome]} ${abbreviateList(spokes)}:`,
      wrapped("  ", message),
    ]);
  return findings.length > MAX_GROUPS ? [...shown, `${findings.length - MAX_GROUPS} more are in -o json.`] : shown;
}

export function serverSummary({ acceptedSpokes, findings }: ServerCheck): string {
  const spokesWith = (wanted: string): Set<string> =>
    new Set(findings.flatMap(({ outcome, spokes }) => (outcome === wanted ? spokes : [])));
  const refused = spokesWith("Refused");
  const untried = spokesWith("NotTried").difference(refused);
  const counts = `accepted by ${counted(acceptedSpokes, "spoke")}, refused by ${refused.size}`;
  return `Server dry run: ${counts}${untried.size > 0 ? `, not tried in full on ${untried.size}` : ""}.`;
}

export function printText(preview: Preview, server: ServerCheck | undefined): void {
  for (const note of preview.notes) print(`${wrapped("", note)}\n`, "yellow");
  for (const group of preview.groups.slice(0, MAX_GROUPS)) {
    print(wrapped("", groupHeading(group), 2), "bold");
    for (const line of groupLines(group)) print(line, COLOURS[line.charAt(0)]);
    print("");
  }
  if (server?.findings.length) print(`${findingLines(server).join("\n")}\n`);
  print(wrapped("", summaryLine(preview)));
  if (server) print(serverSummary(server));
}

/** Such as "412 spokes change, 588 do not." */
export function mergeSummary({ hasChanges, changedSpokes, unchangedSpokes, problems }: MergePreview): string {
  if (!hasChanges) return `No change on ${counted(unchangedSpokes, "spoke")}.`;
  const changed = `${counted(changedSpokes, "spoke")} ${changedSpokes === 1 ? "changes" : "change"}`;
  const unchanged = `${unchangedSpokes} ${unchangedSpokes === 1 ? "does" : "do"} not`;
  return `${changed}, ${unchanged}.${problems.length > 0 ? ` There ${problems.length === 1 ? "is" : "are"} ${counted(problems.length, "problem")}.` : ""}`;
}

export function printMergeText(preview: MergePreview): void {
  for (const note of preview.notes) print(`${wrapped("", note)}\n`, "yellow");
  for (const bundle of preview.bundles) {
    print(`Bundle ${bundle.name} is ${bundle.action}\n`, "bold");
    printText(bundle, bundle.server);
    print("");
  }
  for (const window of preview.windows) print(window);
  print(mergeSummary(preview), "bold");
}
