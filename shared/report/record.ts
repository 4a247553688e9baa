import type { RecordKind } from "../api/record.ts";
import { type Labels, selects } from "../api/selector.ts";
import { hashJson } from "../json/hash.ts";
import type { Reach, RecordEntry } from "../model/record.ts";
import type { SpokeState } from "../model/spoke.ts";
import type { Scope, Subject } from "./answers.ts";
import { isoTime } from "./bundle-report.ts";

/** What `history -o json` prints of an entry. */
export interface EntryReport extends Omit<RecordEntry, "atMs" | "reach"> {
  kind: RecordKind;
  at: string;
  /** Only for an entry about single spokes. */
  spokes?: string[];
}

function reaches(reach: Reach, labels: Labels): boolean {
  if ("spoke" in reach) return false;
  return reach.matching.every((each) => selects(each, labels)) && !reach.except.some((each) => selects(each, labels));
}

/** An entry about one spoke is judged by the labels that it had, and the others by those that the Spokes have today. */
function concernFor({ spoke: name, selector = {} }: Subject, spokes: SpokeState[]): (reach: Reach) => boolean {
  const chosen = spokes.filter((spoke) => spoke.name === (name ?? spoke.name) && selects(selector, spoke.labels));
  const known = new Map<string, boolean>();
  return (reach) => {
    if ("spoke" in reach) {
      const hadLabels = reach.spoke === (name ?? reach.spoke) && selects(selector, reach.labels);
      return hadLabels || chosen.some((spoke) => spoke.name === reach.spoke);
    }
    const key = JSON.stringify(reach);
    const isForAll = reach.except.length === 0 && reach.matching.every((each) => Object.keys(each).length === 0);
    if (!known.has(key)) known.set(key, isForAll || chosen.some(({ labels }) => reaches(reach, labels)));
    return known.get(key) === true;
  };
}

/** One command that pauses fifty spokes is one entry in each of their rows, and is shown as one. */
function reports(entries: RecordEntry[]): EntryReport[] {
  const groups = Map.groupBy(entries, ({ reach, ...rest }) => hashJson([rest, "spoke" in reach]));
  return [...groups.values()].map((same) => {
    const { atMs, reach: _reach, ...entry } = same[0] as RecordEntry;
    const spokes = same.flatMap(({ reach }) => ("spoke" in reach ? reach.spoke : []));
    return { at: isoTime(atMs), ...entry, spokes: spokes.length > 0 ? spokes.sort() : undefined };
  });
}

/** Newest first. With a name, the entries about that Bundle and those about no Bundle, such as pauses of Spokes. */
export async function readRecord({ store, namespace }: Scope, subject: Subject): Promise<EntryReport[]> {
  const { name, spoke, selector, sinceMs = 0, untilMs = Date.UTC(9999, 0) } = subject;
  const isNarrowed = (spoke ?? selector) !== undefined;
  const [entries, spokes] = await Promise.all([
    store.record.between(namespace, sinceMs, untilMs),
    isNarrowed ? store.spokes(namespace) : [],
  ]);
  const concerns = isNarrowed ? concernFor(subject, spokes) : () => true;
  return reports(entries.filter(({ bundle = name, reach }) => (!name || bundle === name) && concerns(reach))).reverse();
}
