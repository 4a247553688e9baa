import { errorMessage } from "../api/error-message.ts";
import { SECOND_MS } from "../api/units.ts";
import type { RenderBudget } from "../content/spoke-hashes.ts";
import type { Ports } from "./ports.ts";

const LONGEST_MS = 24 * SECOND_MS;

/**
 * A share of the function's time in which it may start renders. An execution goes on with the rest, a step at a time.
 * A spoke whose render cannot be run is left to its worker, so that it holds up no other spoke and no rollback.
 */
export function renderBudget(ports: Ports, longestMs = LONGEST_MS): RenderBudget {
  const untilMs = ports.now() + Math.min(longestMs, (ports.deadlineMs - ports.now()) / 5);
  return {
    mayRender: true,
    hasTimeLeft: () => ports.now() < untilMs,
    onError: (error) => ports.log("warn", "a render could not be run", { error: errorMessage(error) }),
  };
}

export function reconcileBudget(ports: Ports, isExecution: boolean): RenderBudget {
  return renderBudget(ports, isExecution ? LONGEST_MS : 3 * SECOND_MS);
}
