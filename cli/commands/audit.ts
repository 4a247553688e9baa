import { setTimeout as sleep } from "node:timers/promises";
import type { SpokeAudit } from "../../shared/model/audit.ts";
import { readAuditReport } from "../../shared/report/audit-report.ts";
import { describeDrift } from "../../shared/report/bundle-status.ts";
import type { Store } from "../../shared/store/store.ts";
import { type FleetOptions, openFleet } from "../fleet/deployment.ts";
import { control } from "../fleet/functions.ts";
import { wrapped } from "../output/layout.ts";
import { print, printJson, tell } from "../output/terminal.ts";

const MAX_SPOKES_SHOWN = 50;

async function waitForFindings(store: Store, id: string, deadlineMs: number): Promise<SpokeAudit[]> {
  for (let pauseMs = 100; ; pauseMs = Math.min(pauseMs * 1.3, 3000)) {
    const findings = await readAuditReport(store, id);
    if (findings) return findings;
    if (Date.now() > deadlineMs)
      throw new Error(
        "The audit has not finished in time. It is still running, and `hashgate status` will show what it finds.",
      );
    await sleep(pauseMs);
  }
}

function formatFindings(spokes: SpokeAudit[], notClean: SpokeAudit[]): string {
  const lines = notClean
    .slice(0, MAX_SPOKES_SHOWN)
    .flatMap(({ spoke, outcome, message, drifts, degraded = [] }) => [
      wrapped("", `${spoke}: ${outcome}${message ? `, ${message}` : ""}`, 4),
      ...degraded.map((found) => wrapped("  ", `${found.bundle}: ${found.message}`, 4)),
      ...drifts.map((drift) => wrapped("  ", `${drift.bundle}: ${describeDrift(drift)}`, 4)),
    ]);
  const counts = [...Map.groupBy(spokes, ({ outcome }) => outcome)].map(
    ([outcome, all]) => `${all.length} ${outcome.toLowerCase()}`,
  );
  const more = notClean.length > MAX_SPOKES_SHOWN ? ["The others are in `-o json`."] : [];
  return [...lines, ...more, `Spokes: ${counts.join(", ") || "none"}.`].join("\n");
}

export async function run(bundle: string | undefined, options: FleetOptions & { timeout: number }): Promise<number> {
  const deadlineMs = Date.now() + options.timeout;
  const { store, namespace } = await openFleet(options);
  const { auditId = "" } = await control({ ...options, namespace }, { action: "audit", bundle });
  tell("Looking for drift…");
  const spokes = await waitForFindings(store, auditId, deadlineMs);
  const notClean = spokes.filter(({ outcome }) => outcome !== "Clean");
  if (options.output === "json") printJson({ spokes });
  else print(formatFindings(spokes, notClean));
  return notClean.length > 0 ? 1 : 0;
}
