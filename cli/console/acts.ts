import { deploymentFlag } from "../../shared/api/shell.ts";
import { hashJson } from "../../shared/json/hash.ts";
import type { Fleet } from "../fleet/deployment.ts";
import { control } from "../fleet/functions.ts";
import type { Act } from "./act.ts";
import { CannotAct, type Intent } from "./intent.ts";
import { pausing, resuming } from "./pause-intents.ts";
import type { Plan } from "./protocol.ts";
import { approving, promoting, rollingBack } from "./release-intents.ts";

function intentOf(fleet: Fleet, asked: Act): Promise<Intent> {
  switch (asked.action) {
    case "approve":
      return approving(fleet, asked);
    case "promote":
      return promoting(fleet, asked);
    case "rollback":
      return rollingBack(fleet, asked);
    case "pause":
      return pausing(fleet, asked);
    case "resume":
      return resuming(fleet, asked);
  }
}

/** Spoke counts are left out. They change throughout a rollout, which is when a rollback must not be refused. */
const sealOf = ({ title, command, basis = null }: Intent): string => hashJson([title, command, basis]);

export async function planFor(fleet: Fleet, asked: Act): Promise<Plan> {
  const intent = await intentOf(fleet, asked);
  const { request: _request, basis: _basis, readChanges, command, ...shown } = intent;
  return {
    ...shown,
    changes: (await readChanges?.()) ?? [],
    command: `${command} -n ${fleet.namespace}${deploymentFlag(fleet.deployment)}`,
    seal: sealOf(intent),
  };
}

/** Returns the message that the command would print. */
export async function carryOut(fleet: Fleet, asked: Act, seal: string): Promise<string> {
  const intent = await intentOf(fleet, asked);
  if (sealOf(intent) !== seal) throw new CannotAct("The fleet has changed since this was shown. Nothing was done.");
  return (await control(fleet, intent.request)).message;
}
