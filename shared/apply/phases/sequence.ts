import { ManifestError } from "../../manifest/error.ts";
import { objectId } from "../../manifest/identity.ts";
import { comparePositions, type Sequence } from "../../model/sequence.ts";
import type { RenderedObject } from "../../render/object.ts";
import type { Attempt } from "../attempt/attempt.ts";
import type { ApplyRequest } from "../attempt/request.ts";
import { applyObjects } from "../objects/apply-objects.ts";
import { DeliveryObjects } from "../objects/delivery-objects.ts";
import { awaitEarlierHooks, startedHooks } from "./earlier-hooks.ts";
import { cleanUpHooks } from "./hook-clean-up.ts";
import { recordHooks, runHooks } from "./hooks.ts";
import { isPassive, PassiveHooks } from "./passive-hooks.ts";
import { startSequence } from "./start-sequence.ts";
import { describeStep, planSteps, type Step, type Steps } from "./steps.ts";

/** Goes through a delivery's steps in order, from where it has got to, until one has to wait or fails. */
export async function runSequence(attempt: Attempt, request: ApplyRequest): Promise<void> {
  const plan = readSteps(attempt, request.objects);
  if (!plan) return;
  const overtaken = attempt.sequence?.hash === request.hash ? undefined : attempt.sequence;
  // A rollback does not wait. The hook stays recorded as started, for the next change that runs hooks.
  if (overtaken && isRunningHooks(overtaken) && request.cause !== "Rollback") await awaitEarlierHooks(attempt);
  if (attempt.isStopped) return;
  const isSingleVisit = plan.steps.length <= 1 && plan.hooks.length === 0 && startedHooks(attempt).length === 0;
  if (isSingleVisit) attempt.sequence = undefined;
  else if (attempt.sequence?.hash !== request.hash) await startSequence(attempt, request, plan);
  if (attempt.isStopped) return;
  // An object that is now left out stays on the cluster, and is no longer ours to prune.
  for (const entry of attempt.entriesOf(plan.leftOut)) attempt.inventory.delete(objectId(entry));
  if (attempt.options.isForced && !isSingleVisit) markAllDue(attempt);

  const delivery = new DeliveryObjects(
    plan.steps.flatMap(({ objects }) => objects),
    plan.hooks.filter(isPassive).map(({ object }) => object),
  );
  const passiveHooks = new PassiveHooks(attempt, plan, request.cause);
  for (const [index, step] of plan.steps.entries()) {
    const begin = (): Promise<boolean> => beginStep(attempt, step, plan.steps.slice(0, index));
    const apply = (objects: RenderedObject[]): Promise<void> =>
      applyObjects(attempt, { phase: step.phase, sourcePhase: step.sourcePhase, objects, delivery, begin });
    await apply([...step.objects, ...(await passiveHooks.untriggeredAt(step))]);
    if (!attempt.isStopped) await runHooks(attempt, step, begin);
    const made = attempt.isStopped ? [] : await passiveHooks.madeAt(step);
    if (made.length > 0) await apply(made);
    const next = plan.steps[index + 1];
    const isMomentOver = next?.moment !== step.moment || next.sourcePhase !== step.sourcePhase;
    const ownHooks = plan.hooks.filter(({ sourcePhase }) => sourcePhase === step.sourcePhase);
    if (!attempt.isStopped && isMomentOver) await cleanUpHooks(attempt, ownHooks, step.moment);
    if (attempt.isStopped) return;
  }
  await recordHooks(
    attempt,
    plan.hooks.filter((hook) => !passiveHooks.wasApplied(hook)),
  );
  if (attempt.sequence) attempt.sequence = { ...attempt.sequence, isFinished: true };
}

function readSteps({ options, errors }: Attempt, objects: RenderedObject[]): Steps | undefined {
  try {
    return planSteps(objects, options.hasRoles ? options.foreignAnnotations : undefined);
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    errors.push({ kind: "Persistent", reason: "RenderFailed", message: error.message });
    return undefined;
  }
}

/** A forced attempt may stop at a phase that has to wait. The later ones are still to be sent. */
function markAllDue({ inventory }: Attempt): void {
  for (const [id, entry] of inventory) {
    if (entry.state === "Applied")
      inventory.set(id, { ...entry, isCorrectionDue: true, additions: { toRemove: "All" } });
  }
}

/** Called just before a step's first write, so that a step with nothing to write does not wait. */
async function beginStep(attempt: Attempt, step: Step, earlier: Step[]): Promise<boolean> {
  const { sequence, clock } = attempt;
  if (!sequence || (!sequence.isFinished && sequence.step && comparePositions(step, sequence.step) <= 0)) return true;
  const awaited = earlier.filter(({ sourcePhase }) => step.waitsForHealth || sourcePhase !== step.sourcePhase);
  const { state, message } = await attempt.health(attempt.entriesOf(awaited.flatMap(({ objects }) => objects)));
  if (state !== "Healthy") {
    const name = describeStep(step);
    const text = `${name} cannot begin: ${message}`;
    attempt.wait = { reason: "AwaitingPhase", step: `before ${name}`, message: text, isFailed: state === "Failed" };
    return false;
  }
  const { sourcePhase, moment, phase } = step;
  const begun = { sourcePhase, moment, phase, sinceMs: clock.now(), haveHooksPassed: false };
  if (!sequence.isFinished) attempt.sequence = { ...sequence, step: begun };
  return true;
}

function isRunningHooks({ hooks, step, isFinished }: Sequence): boolean {
  return hooks !== "None" && !isFinished && step !== undefined && !step.haveHooksPassed;
}
