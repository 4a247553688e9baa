import { firstNames } from "../api/some-names.ts";
import type { Move } from "./moves.ts";

export type PauseTarget = { kind: "all" } | { kind: "bundle"; name: string } | { kind: "named"; names: string[] };

export function targetArguments(target: PauseTarget | { kind: "spoke"; name: string }): string {
  if (target.kind === "all") return "--all";
  return target.kind === "named"
    ? target.names.map((name) => `spoke/${name}`).join(" ")
    : `${target.kind}/${target.name}`;
}

const MAX_NAMES_IN_COMMAND = 5;

/** The spokes that a pause keeps an act from, and the resume that lets it through. */
export function heldByPause(moves: Move[]): { message: string; resume: PauseTarget } | undefined {
  const first = moves.find(({ pausedAt }) => pausedAt);
  if (!first) return undefined;
  const names = [
    ...new Set(moves.filter(({ pausedAt }) => pausedAt === first.pausedAt).flatMap(({ spokes }) => spokes)),
  ];
  const wider: PauseTarget = first.pausedAt === "Bundle" ? { kind: "bundle", name: first.bundle } : { kind: "all" };
  const resume: PauseTarget = first.pausedAt === "Spoke" ? { kind: "named", names } : wider;
  const isLong = resume.kind === "named" && names.length > MAX_NAMES_IN_COMMAND;
  const command = `hashgate resume ${isLong ? "-l LABELS" : targetArguments(resume)}`;
  return { message: `A pause holds it on ${firstNames(names)}, where nothing changes until \`${command}\`.`, resume };
}
