import type { Outlook } from "../../shared/report/moves.ts";
import type { UnsignedRequest } from "../fleet/functions.ts";
import type { ComparedMove } from "./changes.ts";
import type { Plan } from "./protocol.ts";

/** An action from the console, planned against the current state of the fleet. */
export interface Intent extends Pick<Plan, "title" | "sentences" | "warnings" | "command" | "confirm"> {
  /** What the command would send. It names the revision that the plan shows. */
  request: UnsignedRequest;
  outlook: Outlook;
  /** The inputs to the plan that the title, the command and the outlook do not show. If they change, the action is refused. */
  basis?: unknown;
  deletions?: Plan["deletions"];
  compare?(): Promise<ComparedMove[]>;
}

export const NO_MOVES: Outlook = { moves: [], ends: [] };

/** The action is not possible in the fleet's current state. The message is shown to the user. */
export class CannotAct extends Error {}
