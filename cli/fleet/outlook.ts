import {
  type ReleaseRequest,
  type ResumeRequest,
  releaseOutlook,
  resumeOutlook,
} from "../../shared/report/act-outlook.ts";
import { findBundle } from "../../shared/report/answers.ts";
import { heldByPause } from "../../shared/report/held-by-pause.ts";
import type { Move, Outlook } from "../../shared/report/moves.ts";
import { readBundleView } from "../../shared/report/view.ts";
import { wrapped } from "../output/layout.ts";
import { movesText } from "../output/moves.ts";
import { print } from "../output/terminal.ts";
import { explainDenial } from "./denial.ts";
import { type FleetOptions, openFleet } from "./deployment.ts";
import { control } from "./functions.ts";

/** What the request would do to the spokes. It needs only read rights. */
async function readOutlook(options: FleetOptions, request: ReleaseRequest | ResumeRequest): Promise<Outlook> {
  const fleet = await openFleet(options);
  if (request.action === "resume") return resumeOutlook(fleet, request);
  return releaseOutlook(fleet, await readBundleView(fleet, await findBundle(fleet, request.bundle), Date.now), request);
}

/** For a command that is to be carried out: it works without its plan, and gives its own refusal. */
export async function tryReadMoves(options: FleetOptions, request: ReleaseRequest | ResumeRequest): Promise<Move[]> {
  return (await readOutlook(options, request).catch(() => undefined))?.moves ?? [];
}

export function printMoves(moves: Move[]): void {
  print(movesText(moves));
  const held = heldByPause(moves);
  if (held) print(wrapped("", held.message, 2));
}

/** Sends the request, or with `--dry-run` does not, and prints what follows on the spokes. */
export async function steer(
  options: FleetOptions & { dryRun?: boolean },
  request: ReleaseRequest | ResumeRequest,
): Promise<number> {
  if (options.dryRun) {
    const { moves, unknown } = await readOutlook(options, request).catch(explainDenial("--dry-run"));
    print("Nothing was changed. This is what would follow:");
    if (unknown) print(wrapped("", unknown, 2));
    else printMoves(moves);
    return 0;
  }
  const moves = await tryReadMoves(options, request);
  print((await control(options, request)).message);
  if (moves.length > 0) printMoves(moves);
  return 0;
}
