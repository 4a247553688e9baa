import { objectId } from "../../manifest/identity.ts";
import { type Moment, readDeleteRole } from "../../manifest/roles.ts";
import { comparePositions } from "../../model/sequence.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { isNamespaceOrCrd, possibleIds } from "../attempt/order.ts";
import type { ApplyRequest } from "../attempt/request.ts";
import { awaitEarlierHooks } from "./earlier-hooks.ts";
import { runHooks } from "./hooks.ts";
import type { Hook, Step } from "./steps.ts";

// The hooks that run before and after a Bundle's objects are deleted. What they leave is pruned like anything else.

export function deleteHookSteps({ lastObjects = [], options }: ApplyRequest): Step[] {
  const steps = new Map<string, Step>();
  for (const object of options.prune ? lastObjects : []) {
    const role = readDeleteRole(object.manifest, options.foreignAnnotations, object.origin);
    if (!role) continue;
    const hook: Hook = { ...role, object };
    for (const { moment } of role.triggers) {
      const key = `${moment} ${role.phase}`;
      const step = steps.get(key) ?? { moment, phase: role.phase, objects: [], hooks: [], waitsForHealth: false };
      steps.set(key, { ...step, hooks: [...step.hooks, hook] });
    }
  }
  return [...steps.values()].sort(comparePositions);
}

/**
 * Decides once whether the hooks run. They do not if another Bundle takes the objects over, since they would clean up
 * after something that stays.
 */
export async function startRemoval(attempt: Attempt, { hash }: ApplyRequest): Promise<void> {
  if (attempt.sequence?.hooks === "Delete") return;
  const own = [...attempt.inventory.values()].filter((entry) => entry.state === "Applied" && !isNamespaceOrCrd(entry));
  const claims = own.length > 0 ? await attempt.claims.others(own) : [];
  const undecided = claims.find(({ whyUnknown }) => whyUnknown);
  if (undecided || !attempt.claims.areCurrent) {
    const why = undecided
      ? `the Bundle ${undecided.bundle.name} ${undecided.whyUnknown}`
      : "other edits have not been planned";
    attempt.wait = {
      reason: "AwaitingRemoval",
      step: "claims",
      message: `the delete hooks wait while ${why}`,
      isFailed: false,
    };
    return;
  }
  await awaitEarlierHooks(attempt);
  if (attempt.isStopped) return;
  const claimed = possibleIds(claims.flatMap(({ refs }) => refs));
  const isSkipped = own.length === 0 || own.some((entry) => claimed.has(objectId(entry)));
  attempt.sequence = { id: attempt.clock.now().toString(36), hash, hooks: "Delete", retries: 0, isFinished: isSkipped };
}

export async function runDeleteHooks(attempt: Attempt, steps: Step[], moment: Moment): Promise<void> {
  for (const step of steps.filter((each) => each.moment === moment)) {
    const begin = async (): Promise<boolean> => {
      const { sequence, clock } = attempt;
      if (sequence && (!sequence.step || comparePositions(step, sequence.step) > 0))
        attempt.sequence = {
          ...sequence,
          step: { moment, phase: step.phase, sinceMs: clock.now(), haveHooksPassed: false },
        };
      return true;
    };
    if (!attempt.isStopped) await runHooks(attempt, step, begin);
  }
}
