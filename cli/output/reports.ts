import type { Changes } from "../../shared/model/revision.ts";
import type { Board } from "../../shared/report/board.ts";
import type {
  BundleReport,
  BundleSummary,
  OperationReport,
  OrphanReport,
  RevisionReport,
  SpokeReport,
  WaveReport,
} from "../../shared/report/bundle-report.ts";
import { shortSource } from "../../shared/report/short-source.ts";
import { abbreviateList, ago, span, table, wrapped } from "./layout.ts";
import { counted } from "./terminal.ts";

const BUNDLE_ORDER = ["Stalled", "Held", "Reconciling", "Ready"];
const SPOKE_ORDER = ["failed", "unreachable", "progressing", "waiting", "ready", "orphaned"];
/** Up to this many spokes get a row each. More are grouped by what they have in common. */
const MAX_ROWS = 12;

function readyFraction({ spokes }: BundleSummary): string {
  return spokes ? `${spokes.ready}/${spokes.total}` : "-";
}

/** The source version of each revision that has one. */
export type SourceRefs = Record<number, string | undefined>;

const MAX_SOURCE_CHARS = 20;

/** Such as `7 (v1.4.0)`. `history` has the source version in full. */
export function revisionLabel(revision: number | undefined, sourceRef?: string): string {
  if (revision === undefined) return "-";
  return sourceRef ? `${revision} (${shortSource(sourceRef, MAX_SOURCE_CHARS)})` : String(revision);
}

export function bundlesText(bundles: (BundleSummary & { sourceRef?: string })[]): string {
  const sorted = bundles.toSorted((a, b) => BUNDLE_ORDER.indexOf(a.state) - BUNDLE_ORDER.indexOf(b.state));
  const rows = sorted.map((bundle) => {
    const findings = (["degraded", "drifted", "orphaned"] as const).flatMap((word) =>
      bundle.spokes?.[word] ? [`${bundle.spokes[word]} ${word}`] : [],
    );
    // All that an up-to-date Bundle's message says after the count is that it is paused.
    const summary = bundle.reason === "UpToDate" ? bundle.message.split("; ").slice(1) : [bundle.message];
    const note = [...findings, ...summary].join("; ");
    return [bundle.name, revisionLabel(bundle.revision, bundle.sourceRef), readyFraction(bundle), bundle.state, note];
  });
  return table([["BUNDLE", "REVISION", "READY", "STATE", "NOTE"], ...rows]);
}

/** What an audit has found on a spoke, in a word. */
function finding({ degraded, drift }: SpokeReport): string | undefined {
  if (degraded) return "Degraded";
  return drift.length > 0 ? "Drifted" : undefined;
}

function spokeNote({ message, degraded, drift, nextTryAt, attempts }: SpokeReport): string {
  const retry = nextTryAt && attempts ? `next try in ${span(Date.parse(nextTryAt) - Date.now())}` : "";
  return [message.replace(/\.$/, ""), retry, degraded && `Degraded: ${degraded}`, ...drift].filter(Boolean).join("; ");
}

export const auditedText = (time: string | undefined): string => (time ? ago(time) : "never");

function worstFirst<T extends SpokeReport>(spokes: T[]): T[] {
  const rank = (spoke: SpokeReport): number => SPOKE_ORDER.indexOf(spoke.state) - (finding(spoke) ? 0.5 : 0);
  return spokes.toSorted((a, b) => rank(a) - rank(b));
}

/** Each Bundle's state on the chosen spokes, with the revisions that they have. */
export function chosenBundlesText(bundles: Board[]): string {
  const rows = bundles.map((bundle) => {
    const [worst] = worstFirst(bundle.deliveries);
    const revisions = new Set([...bundle.deliveries, ...bundle.orphaned].map(({ heldRevision }) => heldRevision));
    const sourceRefs = sourceRefsOf(bundle.history);
    const labels = [...revisions]
      .sort((a = 0, b = 0) => b - a)
      .map((each) => revisionLabel(each, sourceRefs[each ?? 0]));
    const note = worst && spokeNote(worst) && `${worst.name}: ${spokeNote(worst)}`;
    const orphans = abbreviateList(bundle.orphaned.map(({ name }) => name));
    const notes = [
      note || (bundle.state === "Stalled" && `Stalled: ${bundle.message}`),
      orphans && `orphaned on ${orphans}`,
    ];
    const state = worst?.state ?? "orphaned";
    return {
      state,
      cells: [bundle.name, abbreviateList(labels), readyFraction(bundle), state, notes.filter(Boolean).join("; ")],
    };
  });
  const sorted = rows.sort((a, b) => SPOKE_ORDER.indexOf(a.state) - SPOKE_ORDER.indexOf(b.state));
  return table([["BUNDLE", "WRITTEN", "READY", "STATE", "NOTE"], ...sorted.map(({ cells }) => cells)]);
}

export function sourceRefsOf(history: RevisionReport[]): SourceRefs {
  return Object.fromEntries(history.map(({ revision, sourceRef }) => [revision, sourceRef]));
}

/** Such as `6`, or `6, part of 7` while some objects of 7 have not been written. */
export function writtenText({ heldRevision, partlyWrittenRevision }: OrphanReport): string {
  if (partlyWrittenRevision === undefined) return revisionLabel(heldRevision);
  if (partlyWrittenRevision === heldRevision) return `${heldRevision}, changing`;
  return [heldRevision ?? [], `part of ${partlyWrittenRevision}`].flat().join(", ");
}

function orphansText(orphaned: OrphanReport[]): string {
  const lines = [...Map.groupBy(orphaned, writtenText)].map(([revision, spokes]) => {
    const names = abbreviateList(spokes.map(({ name }) => name));
    return wrapped("Orphaned: ", `${names} left the selector, and kept the objects of revision ${revision}`, 2);
  });
  return lines.join("\n");
}

/** Failures first, and readable at any size of fleet. */
export function spokesText(spokes: SpokeReport[], hasWaves: boolean, sourceRefs: SourceRefs = {}): string {
  const sorted = worstFirst(spokes);
  if (spokes.length <= MAX_ROWS) {
    const rows = sorted.map((spoke) => [
      spoke.name,
      spoke.wave,
      revisionLabel(spoke.targetRevision, sourceRefs[spoke.targetRevision ?? 0]),
      writtenText(spoke),
      spoke.state,
      auditedText(spoke.verifiedAt),
      spokeNote(spoke),
    ]);
    const all = [["SPOKE", "WAVE", "WANTED", "WRITTEN", "STATE", "AUDITED", "NOTE"], ...rows];
    return table(hasWaves ? all : all.map((row) => row.toSpliced(1, 1)));
  }
  const groups = Map.groupBy(
    sorted,
    (spoke) => `${spoke.state} (${(spoke.state === "ready" && finding(spoke)) || spoke.reason})`,
  );
  const lines = [...groups].flatMap(([label, members]) => {
    const [first] = members as [SpokeReport];
    const heading = wrapped("", `${members.length} ${label}: ${abbreviateList(members.map(({ name }) => name))}`, 4);
    return spokeNote(first) ? [heading, wrapped("  ", `${first.name}: ${spokeNote(first)}`, 4)] : [heading];
  });
  const [stalest] = spokes.toSorted((a, b) => (a.verifiedAt ?? "").localeCompare(b.verifiedAt ?? ""));
  return [...lines, `Audited longest ago: ${stalest?.name}, ${auditedText(stalest?.verifiedAt)}`].join("\n");
}

export function verdictText({ name, state, reason, message, spokes }: BundleSummary): string {
  const degraded = spokes?.degraded ? `; ${spokes.degraded} degraded` : "";
  return wrapped("", `${name}: ${state}${reason === "UpToDate" ? "" : ` (${reason})`}, ${message}${degraded}`, 2);
}

/** The revision is named only where it is not the newest. */
function waveText({ name, ready, total, revision, promoting }: WaveReport, newest: number | undefined): string {
  const behind = revision === undefined || revision === newest ? [] : [`has revision ${revision}`];
  const notes = [...behind, ...(promoting ? [`is getting ${promoting}`] : [])];
  return `${name} ${ready}/${total}${notes.length > 0 ? ` (${notes.join(" and ")})` : ""}`;
}

export function bundleText(
  report: BundleReport,
  { sourceRefs = {}, hasVerdict = true }: { sourceRefs?: SourceRefs; hasVerdict?: boolean } = {},
): string {
  const { waves, deliveries, revision = 0, warnings = [] } = report;
  const source = sourceRefs[revision];
  const byWave = waves.map((wave) => waveText(wave, report.revision)).join(", ");
  const blocks = [
    [
      hasVerdict && verdictText(report),
      source && wrapped("", `Revision ${revision} is from ${source}`, 2),
      byWave && wrapped("Waves: ", byWave),
    ]
      .filter(Boolean)
      .join("\n"),
    deliveries.length > 0 ? spokesText(deliveries, waves.length > 0, sourceRefs) : "",
    orphansText(report.orphaned),
    warnings.map((warning) => wrapped("warning: ", warning, 2)).join("\n"),
  ];
  return blocks.filter(Boolean).join("\n\n");
}

export function changesLines({ count, created, changed, removed }: Changes): string[] {
  const lines = Object.entries({ created, changed, removed }).flatMap(([verb, ids]) =>
    ids.map((id) => `  ${verb} ${id}`),
  );
  return count > lines.length ? [...lines, `  and ${counted(count - lines.length, "more object")}`] : lines;
}

export function operationText({ kind, at, outcome, cause }: OperationReport): string {
  return wrapped("", `${kind === "SpokeEdit" ? "Spoke edit" : kind}, ${ago(at)}, ${outcome}: ${cause}`, 4);
}

export function revisionText(report: RevisionReport): string {
  const { revision, at, outcome, cause, sourceRef, changes, approvals, passedWaves = [] } = report;
  return [
    wrapped("", `Revision ${revision}, ${ago(at)}, ${outcome}: ${cause}`, 4),
    ...(sourceRef ? [`  from ${sourceRef}`] : []),
    ...(changes ? changesLines(changes) : []),
    ...(passedWaves.length > 0 ? [wrapped("  ", `has passed ${passedWaves.join(", ")}`, 4)] : []),
    ...approvals.map(({ by, at: when, wave }) =>
      wrapped("  ", `${wave ? `wave ${wave}` : "deletions"} approved by ${by}, ${ago(when)}`, 4),
    ),
  ].join("\n");
}
