import { valueAt } from "../../json/pointer.ts";
import type { Moment } from "../../manifest/roles.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { removesItself } from "../attempt/verdict.ts";
import { sendObject } from "../objects/send-object.ts";
import { type LiveHook, markOn, mayDelete, readHook, runPrefix, TTL, withRunMark, workOnHook } from "./live-hook.ts";
import type { Hook } from "./steps.ts";

export const hasCleanUp = ({ deleteOn, object }: Hook, outcome: "Succeeded" | "Failed"): boolean =>
  deleteOn.includes(outcome) || removesItself(object);

/** Follows the delete policy, or sets a Job's ttlSecondsAfterFinished. Record the outcome before calling this. */
export async function cleanUp(attempt: Attempt, found: LiveHook, outcome: "Succeeded" | "Failed"): Promise<void> {
  const { hook, id, address, live } = found;
  if (!live || live.metadata.deletionTimestamp) return;
  if (hook.deleteOn.includes(outcome)) {
    if (!(await mayDelete(attempt, found, live.metadata))) return;
    await attempt.write(() => attempt.cluster.remove(address, live.metadata));
    attempt.writes.push({ id, action: "deleted" });
  } else if (valueAt(live, TTL) === undefined) {
    const wanted = { ...hook.object, manifest: withRunMark(hook.object, markOn(live)) };
    await sendObject(attempt, { id, address, wanted, live: live.metadata, entry: undefined }, "configured", live);
  }
}

/** Cleans up only once all hooks of the moment have run, because a later Job may need an earlier ServiceAccount. */
export async function cleanUpHooks(attempt: Attempt, hooks: Hook[], moment: Moment): Promise<void> {
  const { sequence } = attempt;
  // An unanswered create could still land and bring a deleted hook back. The spoke is visited again after that risk
  // ends.
  if (!sequence || attempt.mayHaveLateWrite) return;
  const isDue = (hook: Hook): boolean =>
    hasCleanUp(hook, "Succeeded") &&
    hook.triggers.some((trigger) => trigger.moment === moment) &&
    attempt.entriesOf([hook.object]).some(({ isPending }) => isPending);
  const due = hooks.filter(isDue);
  if (due.length > 0) await attempt.saveProgress();
  for (const hook of due) {
    await workOnHook(attempt, hook, async () => {
      const found = await readHook(attempt, hook);
      if (found && markOn(found.live).startsWith(runPrefix(sequence, moment)))
        await cleanUp(attempt, found, "Succeeded");
    });
  }
}
