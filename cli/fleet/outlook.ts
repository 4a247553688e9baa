import {
  type ReleaseRequest,
  type ResumeRequest,
  releaseOutlook,
  resumeOutlook,
} from "../../shared/report/act-outlook.ts";
import { findBundle } from "../../shared/report/answers.ts";
import { heldByPause } from "../../shared/report/held-by-pause.ts";
import type { Move } from "../../shared/report/moves.ts";
import { readBundleView } from "../../shared/report/view.ts";
import { movesText } from "../output/moves.ts";
import { print } from "../output/terminal.ts";
import { explainDenial } from "./denial.ts";
import { type FleetOptions, openFleet } from "./deployment.ts";
import { control } from "./functions.ts";

/** What the request would do to the spokes. It needs only read rights. */
export async function readMoves(options: FleetOptions, request: ReleaseRequest | ResumeRequest): Promise<Move[]> {
  const fleet = await openFleet(options);
  if (request.action === "resume") return (await resumeOutlook(fleet, request)).moves;
  const view = await readBundleView(fleet, await findBundle(fleet, request.bundle), Date.now);
  return (await releaseOutlook(fleet, view, request)).moves;
}

/** For a command that is to be carried out: it works without its plan, and gives its own refusal. */
export const tryReadMoves = (...given: Parameters<typeof readMoves>): Promise<Move[] | undefined> =>
  readMoves(...given).catch(() => undefined);

export function printMoves(moves: Move[] | undefined): void {
  if (!moves) return;
  print(movesText(moves));
  const held = heldByPause(moves);
  if (held) print(held.message);
}

/** Sends the request, or with `--dry-run` does not, and prints what follows on the spokes. */
export async function steer(
  options: FleetOptions & { dryRun?: boolean },
  request: ReleaseRequest | ResumeRequest,
): Promise<number> {
  const moves = await (options.dryRun
    ? readMoves(options, request).catch(explainDenial("--dry-run"))
    : tryReadMoves(options, request));
  print(options.dryRun ? "Nothing was changed. This is what would follow:" : (await control(options, request)).message);
  if (options.dryRun || moves?.length) printMoves(moves);
  return 0;
}
