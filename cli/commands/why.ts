import type { BundleReport, SpokeReport } from "../../shared/report/bundle-report.ts";
import { type FleetOptions, openFleet } from "../fleet/deployment.ts";
import { inquire } from "../fleet/inquire.ts";
import { ago, span, wrapped } from "../output/layout.ts";
import { bundleText, revisionText, verdictText } from "../output/reports.ts";
import { counted, print, printJson } from "../output/terminal.ts";

function lastWriteLines({ lastWrite, state }: SpokeReport): string[] {
  if (!lastWrite) return [state === "ready" ? "Nothing had to be written to it." : "Nothing has been written to it."];
  const { at, revision, cause, count, first } = lastWrite;
  return [
    wrapped("", `Last written to ${ago(at)}, for revision ${revision}: ${cause}`, 4),
    ...first.flatMap(({ action, id, cleared = [] }) => [
      `  ${action} ${id}`,
      ...cleared.map((pointer) => `    cleared ${pointer}`),
    ]),
    ...(count > first.length ? [`  and ${counted(count - first.length, "more object")}`] : []),
  ];
}

/** Only where that differs from what it should have. */
function writtenLines({ heldRevision, partlyWrittenRevision, targetRevision }: SpokeReport): string[] {
  const inFull = heldRevision !== undefined && (heldRevision !== targetRevision || partlyWrittenRevision !== undefined);
  return [
    ...(inFull ? [`Revision ${heldRevision} is the last that was written to it in full.`] : []),
    ...(partlyWrittenRevision ? [`Not all objects of revision ${partlyWrittenRevision} have been written.`] : []),
  ];
}

function spokeText(spoke: SpokeReport, { revision, waves }: BundleReport): string {
  const { name, state, reason, message, wave, targetRevision, attempts, nextTryAt, lastWrite } = spoke;
  const where = waves.length > 0 ? `It is in wave ${wave}, and` : "It";
  const target = targetRevision
    ? `should have revision ${targetRevision}; the newest is ${revision}`
    : "has had no revision released to it";
  const isUntouched = state === "ready" && lastWrite && lastWrite.revision !== revision;
  return [
    wrapped("", `${name} is ${state} (${reason})${message && `: ${message}`}`, 2),
    wrapped("", `${where} ${target}.`, 2),
    ...writtenLines(spoke),
    ...(isUntouched ? ["Nothing had to be sent to it for later revisions."] : []),
    ...(attempts ? [`It has been tried ${counted(attempts, "time")}.`] : []),
    ...(nextTryAt ? [`The next try is in ${span(Date.parse(nextTryAt) - Date.now())}.`] : []),
    ...lastWriteLines(spoke),
    ...(spoke.degraded ? [wrapped("Degraded: ", spoke.degraded, 2)] : []),
    ...spoke.drift.map((drift) => wrapped("Drift: ", drift, 2)),
    ...spoke.notes.map((note) => wrapped("Note: ", note, 2)),
  ].join("\n");
}

export async function run(name: string, options: FleetOptions & { spoke?: string }): Promise<number> {
  const asked = options.spoke;
  const { report, newest, spoke, note } = await inquire(await openFleet(options), "why", { name, spoke: asked });
  if (options.output === "json") {
    const detail = typeof spoke === "string" ? { name: asked, reason: "NotSelected", message: spoke } : spoke;
    printJson({ ...report, newest, note, ...(spoke && { deliveries: [detail] }) });
    return 0;
  }
  const detail = spoke && (typeof spoke === "string" ? wrapped("", spoke, 2) : spokeText(spoke, report));
  const blocks = [
    detail,
    detail ? verdictText(report) : bundleText(report),
    newest && revisionText(newest),
    note && wrapped("", note),
  ];
  print(blocks.filter(Boolean).join("\n\n"));
  return 0;
}
