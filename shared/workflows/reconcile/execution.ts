import type { Directive } from "../../api/directive.ts";
import type { BundleState, ExecutionState } from "../../model/bundle-state.ts";
import { executionLiveness } from "../../rollout/next-action.ts";
import type { RowHandle } from "../../store/row-handle.ts";
import type { Ports } from "../ports.ts";
import type { Committed } from "./commit.ts";

// The Bundle's row names the one execution that may act for it.

export async function isExecutionAlive(ports: Ports, execution: ExecutionState): Promise<boolean> {
  const liveness = executionLiveness(execution, ports.now());
  return liveness === "Alive" || (liveness === "Unknown" && (await ports.executions.isRunning(execution.name)));
}

/** An execution that only waits or retries, or acts on an earlier plan, is replaced, so that a fix starts at once. */
export async function isLeftToAnother(
  ports: Ports,
  { execution, planId }: BundleState,
  caller: string | undefined,
): Promise<boolean> {
  if (caller) return execution?.name !== caller;
  return execution?.activity === "working" && execution.planId === planId && isExecutionAlive(ports, execution);
}

/** Whether a worker may still begin on a spoke. That includes a dead execution's, which may have been started late. */
export function hasOpenRound({ execution, planId }: BundleState): boolean {
  return execution !== undefined && execution.activity !== "waiting" && execution.planId === planId;
}

/**
 * Takes the execution off the row before the next snapshot. Each of its workers then either has its lease in that
 * snapshot, or finds its work superseded. Otherwise a turn could be given twice. If this function dies next, `dueMs` has the sweep go on.
 */
export async function dismissExecution(
  ports: Ports,
  row: RowHandle<BundleState>,
  { version }: BundleState,
): Promise<void> {
  await row.update((current) =>
    current?.version === version ? { ...current, execution: undefined, dueMs: ports.now() } : undefined,
  );
}

/** Starts the new execution, if the commit names one. Otherwise returns what the calling execution is to do next. */
export async function directExecution(
  { executions }: Ports,
  { before, action, directive }: Committed,
  isCalledByExecution: boolean,
): Promise<Directive | undefined> {
  const isNew = action.next !== "end" && action.isNew;
  if (directive && isNew) await executions.start("rollout", directive);
  // The replaced execution would end by itself after its wait, but a soak can last for a day.
  const replaced =
    !isCalledByExecution && before.execution?.name !== action.execution?.name ? before.execution : undefined;
  if (replaced?.activity === "waiting") await executions.stop(replaced.name);
  return isNew ? undefined : directive;
}
