import type { Cell, FleetBundle, FleetData, Tone } from "../../cli/console/protocol.ts";
import { cellAt, cellName, versionOf } from "./tones.ts";

export interface Found {
  bundles: FleetBundle[];
  /** Indexes into the fleet's spokes. */
  spokes: number[];
}

/** What one word asks of a delivery. A spoke that is in `spokes` meets it, whatever its Bundle and its cell are. */
interface Term {
  spokes?: boolean[];
  matches(bundle: FleetBundle, cell: Cell): boolean;
}

const has = (text: string | undefined, word: string): boolean => text?.toLowerCase().includes(word) ?? false;

/** `rev 3` is one term. So is a label with spaces around its operator. */
export const termsOf = (text: string): string[] =>
  text.replace(/\s*(==?|!=)\s*/g, "$1").match(/\brev\s*\d+\b|[^\s,]+/gi) ?? [];

export const revisionIn = (term: string): number | undefined => Number(/^rev\s*(\d+)$/i.exec(term)?.[1]) || undefined;

/** Undefined unless the term is `key=value`, `key==value` or `key!=value`. */
export function labelTest(term: string): ((labels: Record<string, string>) => boolean) | undefined {
  const [, key, operator, value] = /^([^!=]+)(==?|!=)(.*)$/.exec(term) ?? [];
  return key ? (labels) => (labels[key] === value) === (operator !== "!=") : undefined;
}

/** The version in full, or as it is shown. */
export function isVersion(bundle: FleetBundle, revision: number | undefined, term: string): boolean {
  const word = term.toLowerCase().replaceAll("…", "");
  return has(bundle.sourceRefs[revision ?? 0], word) || has(versionOf(bundle, revision, 200), word);
}

export const hasTone = ({ tone, finding }: Cell, wanted: string): boolean => tone === wanted || finding === wanted;

function termFor(fleet: FleetData, term: string): Term {
  const [word, number] = [term.toLowerCase(), revisionIn(term)];
  if (number) return { matches: (_, { revision }) => revision === number };
  return {
    spokes: fleet.spokes.map(({ name }) => has(name, word)),
    matches: (bundle, cell) =>
      has(bundle.name, word) || isVersion(bundle, cell.revision, word) || has(cellName(cell), word),
  };
}

/** The Bundles and spokes of the deliveries that meet every term. */
function narrow({ bundles, spokes }: Found, terms: Term[]): Found {
  const kept = new Set<number>();
  const isKept = (bundle: FleetBundle): boolean => {
    const { cells = [], bySpoke = [] } = bundle.column ?? {};
    const unmet = cells.map((cell) => terms.filter((term) => !term.matches(bundle, cell)));
    const meeting = spokes.filter((index) => unmet[bySpoke[index] ?? -1]?.every((term) => term.spokes?.[index]));
    for (const index of meeting) kept.add(index);
    return meeting.length > 0;
  };
  return { bundles: bundles.filter(isKept), spokes: spokes.filter((index) => kept.has(index)) };
}

/**
 * Each word is judged against the whole fleet, so their order does not matter. A label chooses spokes, and a Bundle's whole
 * name that Bundle. Any other word is part of a name, a version or a state.
 */
export function search(fleet: FleetData, text: string, tone = ""): Found {
  const words = termsOf(text);
  const labelTests = words.flatMap((word) => labelTest(word) ?? []);
  const named = fleet.bundles.filter(({ name }) => words.some((word) => word.toLowerCase() === name));
  const terms = words
    .filter((word) => !labelTest(word) && !named.some(({ name }) => name === word.toLowerCase()))
    .map((word) => termFor(fleet, word));
  // A word that only spokes have also finds one that no Bundle selects.
  const isOfSpokes = ({ matches }: Term): boolean =>
    !fleet.bundles.some((bundle) => bundle.column?.cells.some((cell) => matches(bundle, cell)));
  const ofSpokes = terms.filter(isOfSpokes);
  const spokes = [...fleet.spokes.entries()]
    .filter(
      ([index, { labels }]) =>
        labelTests.every((test) => test(labels)) && ofSpokes.every((term) => term.spokes?.[index]),
    )
    .map(([index]) => index);
  const found = { bundles: named.length > 0 ? named : fleet.bundles, spokes };
  const ofCells = terms.filter((term) => !ofSpokes.includes(term));
  if (tone) ofCells.push({ matches: (_, cell) => hasTone(cell, tone) });
  return ofCells.length > 0 ? narrow(found, ofCells) : found;
}

/** With `countsFindings`, a delivery that waits and has drifted counts as both. */
export function countTones({ bundles, spokes }: Found, countsFindings = false): Partial<Record<Tone, number>> {
  const counts: Partial<Record<Tone, number>> = {};
  for (const bundle of bundles) {
    for (const index of spokes) {
      const cell = cellAt(bundle, index);
      if (cell) counts[cell.tone] = (counts[cell.tone] ?? 0) + 1;
      if (countsFindings && cell?.finding) counts[cell.finding] = (counts[cell.finding] ?? 0) + 1;
    }
  }
  return counts;
}
