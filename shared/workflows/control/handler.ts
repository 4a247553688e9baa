import type { ControlRequest, ControlResult } from "../../api/requests.ts";
import { kubernetesTime } from "../../api/units.ts";
import { startAudit } from "../audit/start-audit.ts";
import { notServedMessage, type Ports } from "../ports.ts";
import { approve } from "./approve.ts";
import { approveSet } from "./approve-set.ts";
import { type CommandResult, RefusedError, requireBundle } from "./command.ts";
import { doctor } from "./doctor.ts";
import { dryRun } from "./dry-run.ts";
import { setPause } from "./pause.ts";
import { readPods } from "./pods.ts";
import { promote } from "./promote.ts";
import { rollBack } from "./rollback.ts";

/** The `control` function, which serves the commands. All but `doctor` work with the hub down. */
export async function handleControl(ports: Ports, request: ControlRequest): Promise<ControlResult> {
  try {
    const result = await carryOut(ports, request);
    ports.log("info", result.message, { action: request.action, by: request.by });
    return { outcome: "Done", ...result };
  } catch (error) {
    if (!(error instanceof RefusedError)) throw error;
    return { outcome: "Refused", message: error.message };
  }
}

async function carryOut(ports: Ports, request: ControlRequest): Promise<CommandResult> {
  const { namespace } = request;
  const signature = { by: request.by, atMs: ports.now() };
  if (!ports.namespaces.includes(namespace)) throw new RefusedError(notServedMessage(ports, namespace));
  switch (request.action) {
    case "pause": {
      const { untilMs, reason } = request;
      if (untilMs !== undefined && untilMs <= ports.now())
        throw new RefusedError(`${kubernetesTime(untilMs)} is in the past`);
      return { message: await setPause(ports, request, signature, { ...signature, untilMs, reason }) };
    }
    case "resume":
      return { message: await setPause(ports, request, signature, undefined) };
    case "approve":
      return approve(ports, request, signature);
    case "approveSet":
      return approveSet(ports, request, signature);
    case "promote":
      return promote(ports, request, signature);
    case "rollback":
      return rollBack(ports, request, signature);
    case "audit":
      if (request.bundle) await requireBundle(ports, { namespace, name: request.bundle });
      return { message: "the audit has started", auditId: await startAudit(ports, namespace, request) };
    case "dryRun":
      return { message: "the dry run was made", findings: await dryRun(ports, request) };
    case "pods":
      return readPods(ports, request);
    case "doctor":
      return { message: "the links were checked", checks: await doctor(ports, namespace, request.spoke) };
  }
}
