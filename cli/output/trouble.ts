import { shellWord } from "../../shared/api/shell.ts";
import type { Board } from "../../shared/report/board.ts";
import type { RevisionReport } from "../../shared/report/bundle-report.ts";
import { ago, clockTime, wrapped } from "./layout.ts";
import { commitText } from "./record.ts";
import { changesLines } from "./reports.ts";

// What `status` adds for a Bundle that is stalled or was rolled back: which change it was, and what to run next.

function revisionLines(lead: string, { revision, at, cause, commits, sourceRef, changes }: RevisionReport): string[] {
  const sources = commits?.map((commit) => `commit ${commitText(commit)}`) ?? (sourceRef ? [`from ${sourceRef}`] : []);
  return [
    wrapped("", `${lead} revision ${revision}, made at ${clockTime(at)} (${ago(at)}): ${cause}`, 4),
    ...sources.map((line) => wrapped("  ", line, 4)),
    ...(changes ? changesLines(changes) : []),
  ];
}

function nextCommand({ name, reason, deliveries, stages, history, isInputStalled }: Board): string {
  if (isInputStalled) return `fix the input and push it again, then \`hashgate status ${name} --wait\``;
  const [newest, before] = history;
  if (reason === "RolledBack") {
    const rejected = history.find(({ outcome }) => outcome === "RolledBack")?.revision;
    const good = history.find(({ revision }) => rejected !== undefined && revision < rejected)?.revision;
    return `push a fix. To see what it has to fix, \`hashgate ${good ? `diff ${name} --from ${good} --to ${rejected}` : `history ${name}`}\``;
  }
  const failed = deliveries.find(({ state }) => state === "failed" || state === "unreachable");
  if (failed?.state === "unreachable") return `\`hashgate doctor --spoke ${failed.name}\``;
  const halted = stages.find(({ state, fallback }) => state === "Halted" && fallback !== undefined);
  if (halted) return `push a fix, or \`hashgate rollback ${name} --wave ${shellWord(halted.name)}\``;
  if (failed && newest?.outcome !== "Succeeded" && before?.outcome === "Succeeded")
    return `push a fix, or \`hashgate rollback ${name}\``;
  return `\`hashgate why ${name}${failed ? ` --spoke ${failed.name}` : ""}\``;
}

/** Empty for a Bundle that is neither stalled nor rolled back. */
export function troubleText(board: Board): string {
  const { state, reason, history, operations, isInputStalled, hubCommits } = board;
  if (state !== "Stalled" && reason !== "RolledBack") return "";
  const rejected = reason === "RolledBack" ? history.find(({ outcome }) => outcome === "RolledBack") : undefined;
  const rollback = [
    history[0]?.cause.startsWith("Rollback") ? history[0] : undefined,
    operations.find(({ kind }) => kind === "Rollback"),
  ].find(Boolean);
  const change = rejected ?? history[0];
  const lines = isInputStalled
    ? hubCommits.map((commit) =>
        wrapped("", `The hub's content is from commit ${commitText(commit)}, and has made no revision`, 4),
      )
    : change
      ? revisionLines(rejected ? "Rolled back from" : "The last change is", change)
      : [];
  if (rejected && rollback)
    lines.push(wrapped("", `At ${clockTime(rollback.at)} (${ago(rollback.at)}): ${rollback.cause}`, 4));
  return [...lines, `Next: ${nextCommand(board)}`].join("\n");
}
