import { startAudit } from "../audit/start-audit.ts";
import { Failures } from "../failures.ts";
import { fromAnywhere } from "../fair-order.ts";
import { collectCredentials } from "../plan/stored-credentials.ts";
import type { Ports } from "../ports.ts";
import { Sweep } from "./sweep.ts";
import { tidyRecord } from "./tidy-record.ts";

/** The `sweep` function, which the two schedules call. */
export async function handleSweep(ports: Ports, { task }: { task: "sweep" | "audit" }): Promise<void> {
  if (task === "sweep") return new Sweep(ports).run();
  const failures = new Failures();
  const namespaces = fromAnywhere(ports.namespaces, ports.nonce());
  for (const namespace of namespaces) await failures.note(startAudit(ports, namespace));
  for (const namespace of namespaces) await failures.note(collectCredentials(ports, namespace));
  for (const namespace of namespaces) await failures.note(tidyRecord(ports, namespace));
  failures.throwAs("not every audit could be started");
}
