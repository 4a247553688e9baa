import type { UnsignedRequest } from "../fleet/functions.ts";
import type { Plan } from "./protocol.ts";

/** An action from the console, planned against the current state of the fleet. */
export interface Intent extends Omit<Plan, "seal" | "changes"> {
  /** What the command would send. It names the revision that the plan shows. */
  request: UnsignedRequest;
  /** The inputs to the plan that the title and command do not show. If they change, the action is refused. */
  basis?: unknown;
  /** It renders manifests, so it is called only for a plan that is to be shown. */
  readChanges?(): Promise<Plan["changes"]>;
}

/** The action is not possible in the fleet's current state. The message is shown to the user. */
export class CannotAct extends Error {}
