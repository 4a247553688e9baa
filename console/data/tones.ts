import type { Cell, FleetBundle, Tone } from "../../cli/console/protocol.ts";
import type { SetReport } from "../../shared/report/sets.ts";
import { shortSource } from "../../shared/report/short-source.ts";

/** Worst first. */
export const TONE_NAMES: Record<Tone, string> = {
  failed: "Failed",
  unreachable: "Unreachable",
  degraded: "Degraded",
  drifted: "Drifted",
  held: "Held",
  progressing: "Progressing",
  queued: "Queued",
  ready: "Ready",
};

export const TONES = Object.keys(TONE_NAMES) as Tone[];

/** Such as "Window closed" for the reason WindowClosed. */
function reasonInWords(reason: string): string {
  return reason === "AwaitingApproval"
    ? "Needs approval"
    : reason.replace(/\B[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

export function cellName({ tone, reason }: Pick<Cell, "tone" | "reason">): string {
  return tone === "held" ? reasonInWords(reason) : TONE_NAMES[tone];
}

export function bundleState({ state, reason, spokes }: FleetBundle): { tone: Tone; name: string } {
  if (state === "Stalled") return { tone: "failed", name: reason === "RolledBack" ? "Rolled back" : "Stalled" };
  if (state === "Held") return { tone: "held", name: reasonInWords(reason) };
  if (reason === "SpokesUnreachable") return { tone: "unreachable", name: "Unreachable" };
  if (state === "Reconciling") return { tone: "progressing", name: reason === "Soaking" ? reason : "Progressing" };
  const tone = spokes?.degraded ? "degraded" : spokes?.drifted ? "drifted" : "ready";
  return { tone, name: TONE_NAMES[tone] };
}

/** The source's version, or the revision's number if it has none, or if another version would look the same. */
export function versionOf({ sourceRefs }: FleetBundle, revision: number | undefined, maxChars = 14): string {
  if (revision === undefined) return "nothing yet";
  const source = sourceRefs[revision];
  const short = source && shortSource(source, maxChars);
  const isAmbiguous =
    short !== source &&
    Object.values(sourceRefs).some((other) => other !== source && shortSource(other, maxChars) === short);
  return short && !isAmbiguous ? short : `rev ${revision}`;
}

export function setState({ state, reason }: SetReport): { tone: Tone; name: string } {
  const tones = { Ready: "ready", Reconciling: "progressing", Held: "held", Stalled: "failed" } as const;
  return { tone: tones[state], name: state === "Held" ? reasonInWords(reason) : state };
}

export function cellAt({ column }: FleetBundle, spokeIndex: number): Cell | undefined {
  return column?.cells[column.bySpoke[spokeIndex] ?? -1];
}
