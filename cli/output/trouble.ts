import { shellWord } from "../../shared/api/shell.ts";
import type { Board } from "../../shared/report/board.ts";
import type { RevisionReport } from "../../shared/report/bundle-report.ts";
import { ago, clockTime, wrapped } from "./layout.ts";
import { commitText, sourceLines } from "./record.ts";
import { changesLines } from "./reports.ts";

// What `status` adds for a Bundle that is stalled or was rolled back: which change it was, and what to run next.

function revisionLines(lead: string, report: RevisionReport): string[] {
  const { revision, at, cause, changes } = report;
  return [
    wrapped("", `${lead} revision ${revision}, made at ${clockTime(at)} (${ago(at)}): ${cause}`, 4),
    ...sourceLines(report),
    ...(changes ? changesLines(changes) : []),
  ];
}

function nextCommand({
  name,
  reason,
  deliveries,
  stages,
  history,
  trouble: { stalledAt, rollback, isPinned },
}: Board): string {
  if (stalledAt) return `fix the cause, and then \`hashgate status ${name} --wait\``;
  if (reason === "RolledBack" && rollback) {
    const fix = isPinned ? `push a fix, and \`hashgate resume bundle/${name}\`` : "push a fix";
    return `${fix}. To see what it has to fix, \`hashgate diff ${name} --from ${rollback.to} --to ${rollback.from}\``;
  }
  const [newest, before] = history;
  const failed = deliveries.find(({ state }) => state === "failed" || state === "unreachable");
  if (failed?.state === "unreachable") return `\`hashgate doctor --spoke ${failed.name}\``;
  const halted = stages.find(({ state, fallback }) => state === "Halted" && fallback !== undefined);
  if (halted) return `push a fix, or \`hashgate rollback ${name} --wave ${shellWord(halted.name)}\``;
  if (failed && newest?.outcome !== "Succeeded" && before?.outcome === "Succeeded")
    return `push a fix, or \`hashgate rollback ${name}\``;
  return `\`hashgate why ${name}${failed ? ` --spoke ${failed.name}` : ""}\``;
}

function changeLines({ reason, history, trouble: { stalledAt, rollback } }: Board): string[] {
  if (stalledAt) return stalledAt.map((commit) => wrapped("", `It was last read at commit ${commitText(commit)}`, 4));
  if (reason !== "RolledBack" || !rollback) return history[0] ? revisionLines("The last change is", history[0]) : [];
  const { from, at, cause } = rollback;
  const rejected = history.find(({ revision }) => revision === from);
  return [
    ...(rejected ? revisionLines("Rolled back from", rejected) : []),
    ...(at ? [wrapped("", `At ${clockTime(at)} (${ago(at)}): ${cause}`, 4)] : []),
  ];
}

/** Empty for a Bundle that is neither stalled nor rolled back. */
export function troubleText(board: Board): string {
  if (board.state !== "Stalled" && board.reason !== "RolledBack") return "";
  return [...changeLines(board), wrapped("Next: ", nextCommand(board), 2)].join("\n");
}
