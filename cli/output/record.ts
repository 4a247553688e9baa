import type { CommitRef } from "../../shared/model/commits.ts";
import type { EntryReport } from "../../shared/report/record.ts";
import { abbreviateList, clockTime, wrapped } from "./layout.ts";

/** Such as `3f2a9c1 by Ada: Raise the limits`. */
export function commitText({ commit, author, subject }: CommitRef): string {
  return `${commit.slice(0, 7)}${author ? ` by ${author}` : ""}${subject ? `: ${subject}` : ""}`;
}

function entryText({ at, kind, bundle, spokes, message, by, reason, commits, sourceRef }: EntryReport): string {
  const about = [bundle, spokes && abbreviateList(spokes)].filter(Boolean).join(" on ");
  const sources = commits?.map((commit) => `commit ${commitText(commit)}`) ?? (sourceRef ? [`from ${sourceRef}`] : []);
  const head = `${clockTime(at)}  ${kind}${about ? `, ${about}` : ""}${by ? `, by ${by}` : ""}`;
  return [
    wrapped("", head, 4),
    ...[message + (reason ? ` (${reason})` : ""), ...sources].map((line) => wrapped("  ", line, 4)),
  ].join("\n");
}

export const recordText = (entries: EntryReport[]): string => entries.map(entryText).join("\n");
