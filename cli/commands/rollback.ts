import type { RollbackMove, RollbackPreview } from "../../shared/api/requests.ts";
import { findBundle } from "../../shared/report/answers.ts";
import { previewRollback } from "../../shared/report/rollback-preview.ts";
import { readBundleView } from "../../shared/report/view.ts";
import { planRollback, type RollbackRequest } from "../../shared/rollout/rollback-plan.ts";
import { explainDenial } from "../fleet/denial.ts";
import { type FleetOptions, openFleet } from "../fleet/deployment.ts";
import { control } from "../fleet/functions.ts";
import { printMoves, tryReadMoves } from "../fleet/outlook.ts";
import { table } from "../output/layout.ts";
import { restoredSecretsWarning } from "../output/rollback.ts";
import { counted, print, printJson, warn } from "../output/terminal.ts";

type RollbackOptions = FleetOptions & RollbackRequest & { reason?: string; dryRun?: boolean };

function moveRow({ wave, spoke, from, to, changedSpokes, instead }: RollbackMove): (string | number)[] {
  const untouched = `untouched: it has this content already${instead ? `. To take it back: \`${instead}\`` : ""}`;
  const note = changedSpokes > 0 ? `${counted(changedSpokes, "spoke")} to change` : untouched;
  return [spoke ?? wave, from.join(", ") || "-", to, note];
}

function printPreview(preview: RollbackPreview): void {
  const { moves } = preview;
  if (moves.length > 0)
    print(table([[moves[0]?.spoke ? "SPOKE" : "WAVE", "FROM", "TO", "NOTE"], ...moves.map(moveRow)]));
  const warning = restoredSecretsWarning(preview);
  if (warning) warn(warning);
}

/** Needs only read rights. */
async function dryRun(name: string, options: RollbackOptions): Promise<{ message: string; preview?: RollbackPreview }> {
  const fleet = await openFleet(options);
  const bundle = await findBundle(fleet, name).catch(explainDenial("--dry-run"));
  const view = await readBundleView(fleet, bundle, Date.now);
  const plan = planRollback(view.decision, options);
  if ("refusal" in plan) throw new Error(plan.refusal);
  const preview = await previewRollback(fleet, view, plan);
  return { message: `this would restore revision ${plan.to.number} of ${name}. Nothing was changed`, preview };
}

export async function run(bundle: string, options: RollbackOptions): Promise<number> {
  const { to, wave, spoke, reason, pin = false } = options;
  const request = { action: "rollback", bundle, to, wave, spoke, pin, reason } as const;
  const waiting = (await tryReadMoves(options, request)).filter(({ waitsFor }) => waitsFor);
  const { message, preview } = await (options.dryRun ? dryRun(bundle, options) : control(options, request));
  if (options.output === "json")
    printJson({ name: bundle, dryRun: options.dryRun ?? false, message, ...preview, waiting });
  else {
    print(message);
    if (preview) printPreview(preview);
    if (waiting.length > 0) printMoves(waiting);
  }
  return 0;
}
