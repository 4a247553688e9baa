import { deploymentFlag } from "../../shared/api/shell.ts";
import { hashJson } from "../../shared/json/hash.ts";
import { heldByPause } from "../../shared/report/held-by-pause.ts";
import type { Fleet } from "../fleet/deployment.ts";
import { control } from "../fleet/functions.ts";
import { checkOnServers, type ServerCheck } from "../preview/server.ts";
import type { Act } from "./act.ts";
import { CannotAct, type Intent } from "./intent.ts";
import { pausing, resuming } from "./pause-intents.ts";
import type { Outcome, Plan } from "./protocol.ts";
import { approving, approvingSet, promoting, rollingBack } from "./release-intents.ts";

function intentOf(fleet: Fleet, asked: Act): Promise<Intent> {
  switch (asked.action) {
    case "approve":
      return approving(fleet, asked);
    case "approveSet":
      return approvingSet(fleet, asked);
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

/** It has where each spoke ends, and not where it is. That changes throughout a rollout, which is when a rollback must not be refused. */
function sealOf({ title, command, outlook, deletions = [], basis = null }: Intent): string {
  return hashJson([title, command, outlook.ends, deletions, basis]);
}

export async function planFor(fleet: Fleet, asked: Act): Promise<Plan> {
  const intent = await intentOf(fleet, asked);
  const { title, sentences, warnings, confirm, command, deletions = [], outlook } = intent;
  const changes = (await intent.compare?.())?.map(({ from, to, preview }) => ({ from, to, preview })) ?? [];
  return {
    ...{ title, sentences, confirm, deletions, changes },
    moves: outlook.moves,
    warnings: [heldByPause(outlook.moves)?.message ?? [], warnings].flat(),
    command: `${command} -n ${fleet.namespace}${deploymentFlag(fleet.deployment)}`,
    seal: sealOf(intent),
  };
}

/** Asks the spokes' API servers whether they would accept what the act changes. */
export async function tryOnServers(fleet: Fleet, asked: Act): Promise<ServerCheck> {
  const comparisons = (await (await intentOf(fleet, asked)).compare?.()) ?? [];
  const checks = await Promise.all(comparisons.map((comparison) => checkOnServers(fleet, comparison)));
  return {
    acceptedSpokes: checks.reduce((sum, { acceptedSpokes }) => sum + acceptedSpokes, 0),
    findings: checks.flatMap(({ findings }) => findings),
  };
}

export async function carryOut(fleet: Fleet, asked: Act, seal: string): Promise<Outcome> {
  const intent = await intentOf(fleet, asked);
  if (sealOf(intent) !== seal) throw new CannotAct("The fleet has changed since this was shown. Nothing was done.");
  const { message } = await control(fleet, intent.request);
  const held = heldByPause(intent.outlook.moves);
  return held
    ? { message: `${message}. ${held.message}`, next: { action: "resume", target: held.resume } }
    : { message };
}
