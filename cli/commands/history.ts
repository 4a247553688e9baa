import type { RecordKind } from "../../shared/api/record.ts";
import { DAY_MS } from "../../shared/api/units.ts";
import type { SpokeChoice } from "../fleet/chosen-spokes.ts";
import { type FleetOptions, openFleet } from "../fleet/deployment.ts";
import { inquire } from "../fleet/inquire.ts";
import { parseSelector } from "../input/selector.ts";
import { recordText } from "../output/record.ts";
import { operationText, revisionText } from "../output/reports.ts";
import { print, printJson } from "../output/terminal.ts";

interface HistoryOptions extends FleetOptions, SpokeChoice {
  since?: number;
  until?: number;
  bundle?: string;
  kind?: RecordKind[];
}

const DEFAULT_SPAN_MS = 7 * DAY_MS;

async function printRecord(options: HistoryOptions): Promise<void> {
  const { bundle = "", spoke, kind: kinds, until: untilMs = Date.now() + DAY_MS } = options;
  const sinceMs = options.since ?? (options.until ?? Date.now()) - DEFAULT_SPAN_MS;
  const selector = options.selector === undefined ? undefined : parseSelector(options.selector);
  const fleet = await openFleet(options);
  const found = await inquire(fleet, "record", { name: bundle, spoke, selector, sinceMs, untilMs });
  const entries = found.filter(({ kind }) => kinds?.includes(kind) ?? true);
  const since = new Date(sinceMs).toISOString();
  if (options.output === "json") printJson({ namespace: fleet.namespace, since, entries });
  else
    print(
      recordText(entries) ||
        `The record of ${fleet.namespace} has no such entry since ${since}. --since reaches further back.`,
    );
}

async function printRevisions(name: string, options: HistoryOptions): Promise<void> {
  const { revisions, operations } = await inquire(await openFleet(options), "history", { name });
  const entries = [
    ...operations.map((operation) => ({ at: operation.at, text: operationText(operation) })),
    ...revisions.map((revision) => ({ at: revision.at, text: revisionText(revision) })),
  ].sort((a, b) => b.at.localeCompare(a.at));
  if (options.output === "json") printJson({ name, revisions, operations });
  else
    print(
      entries.map(({ text }) => text).join("\n") || `${name} has no revision yet. \`hashgate why ${name}\` says why.`,
    );
}

export async function run(name: string | undefined, options: HistoryOptions): Promise<number> {
  const { since, until, bundle, kind, spoke, selector } = options;
  if (name === undefined) await printRecord(options);
  else if ((since ?? until ?? bundle ?? kind ?? spoke ?? selector) === undefined) await printRevisions(name, options);
  else
    throw new Error(
      `Those flags are for the namespace's record. For this Bundle's part of it, give --bundle ${name} and no name.`,
    );
  return 0;
}
