import type { SetReport } from "../../shared/report/sets.ts";
import { table, wrapped } from "./layout.ts";

const addressOf = ({ kind, name }: SetReport): string => `${kind.toLowerCase()}/${name}`;

export function setsText(sets: SetReport[]): string {
  const rows = sets.map((set) => [
    addressOf(set),
    set.members.length,
    set.state,
    set.state === "Ready" ? "" : set.message,
  ]);
  return table([["SET", "MEMBERS", "STATE", "NOTE"], ...rows]);
}

export function setText(set: SetReport): string {
  const { state, reason, message, commit, problems, awaitingDeletion, warnings } = set;
  return [
    wrapped("", `${addressOf(set)}: ${state}${reason === "UpToDate" ? "" : ` (${reason})`}, ${message}`, 2),
    ...(commit ? [`It has read the commit ${commit}.`] : []),
    ...(awaitingDeletion.length > 0 ? [wrapped("", `To be deleted: ${awaitingDeletion.join(", ")}`, 2)] : []),
    ...problems
      .filter((problem) => !message.includes(problem.message))
      .map((problem) => wrapped("problem: ", problem.message, 2)),
    ...warnings.map((warning) => wrapped("warning: ", warning, 2)),
  ].join("\n");
}
