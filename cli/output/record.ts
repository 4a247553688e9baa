import type { CommitRef } from "../../shared/model/commits.ts";
import type { EntryReport } from "../../shared/report/record.ts";
import { abbreviateList, clockTime, wrapped } from "./layout.ts";

/** Such as `3f2a9c1 by Ada: Raise the limits`. */
export function commitText({ commit, author, subject }: CommitRef): string {
  return `${commit.slice(0, 7)}${author ? ` by ${author}` : ""}${subject ? `: ${subject}` : ""}`;
}

/** Where a revision is from, indented under its heading. */
export function sourceLines({ commits, sourceRef }: Pick<EntryReport, "commits" | "sourceRef">): string[] {
  const sources = commits?.map((commit) => `commit ${commitText(commit)}`) ?? (sourceRef ? [`from ${sourceRef}`] : []);
  return sources.map((line) => wrapped("  ", line, 4));
}

function entryText(entry: EntryReport): string {
  const { at, kind, bundle, spokes, message, by, reason } = entry;
  const about = [bundle, spokes && abbreviateList(spokes)].filter(Boolean).join(" on ");
  const head = `${clockTime(at)}  ${kind}${about ? `, ${about}` : ""}${by ? `, by ${by}` : ""}`;
  return [
    wrapped("", head, 4),
    wrapped("  ", reason ? `${message} (${reason})` : message, 4),
    ...sourceLines(entry),
  ].join("\n");
}

export const recordText = (entries: EntryReport[]): string => entries.map(entryText).join("\n");
