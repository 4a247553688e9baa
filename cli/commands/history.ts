import { type FleetOptions, openFleet } from "../fleet/deployment.ts";
import { inquire } from "../fleet/inquire.ts";
import { operationText, revisionText } from "../output/reports.ts";
import { print, printJson } from "../output/terminal.ts";

export async function run(name: string, options: FleetOptions): Promise<number> {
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
  return 0;
}
