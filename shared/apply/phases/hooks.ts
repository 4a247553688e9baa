import { PRUNE_ANNOTATION } from "../../api/names.ts";
import { withValue } from "../../json/pointer.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import { objectId } from "../../manifest/identity.ts";
import { readRole } from "../../manifest/roles.ts";
import { isIgnored, isOwnedBy, markedOwner, qualifiedName } from "../../model/marks.ts";
import { NOT_KNOWN } from "../../model/sent.ts";
import { comparePositions } from "../../model/sequence.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { ObjectError } from "../attempt/errors.ts";
import { newEntry } from "../attempt/inventory.ts";
import { inStages } from "../attempt/order.ts";
import type { Waiting } from "../attempt/request.ts";
import { sendObject } from "../objects/send-object.ts";
import { cleanUp, hasCleanUp } from "./hook-clean-up.ts";
import {
  findRunningHooks,
  hookHealth,
  hookState,
  isStartedHook,
  type LiveHook,
  markOn,
  mayDelete,
  readHook,
  runMark,
  runPrefix,
  TTL,
  withRunMark,
  workOnHook,
} from "./live-hook.ts";
import { isPassive } from "./passive-hooks.ts";
import { describeStep, type Hook, hooksToRun, type Step } from "./steps.ts";

/** Runs a step's hooks in the order of their kinds. It sets a wait or an error unless they have all succeeded. */
export async function runHooks(attempt: Attempt, step: Step, begin: () => Promise<boolean>): Promise<void> {
  const { sequence: before } = attempt;
  const hooks = before && !before.isFinished ? hooksToRun(step, before) : [];
  const behind = before?.step ? comparePositions(before.step, step) : -1;
  if (hooks.length === 0 || behind > 0 || (behind === 0 && before?.step?.haveHooksPassed) || !(await begin())) return;
  if (isStillFailed(attempt)) return;
  const byName = hooks.toSorted((a, b) => (a.object.ref.name < b.object.ref.name ? -1 : 1));
  for (const stage of inStages(byName, ({ object }) => object.ref)) {
    for (const hook of stage) {
      await workOnHook(attempt, hook, () => advanceHook(attempt, step, hook));
      if (attempt.errors.length > 0 || (attempt.wait && hook.isOfHelm)) return;
    }
    if (attempt.wait) return;
  }
  const { sequence } = attempt;
  if (sequence?.step) attempt.sequence = { ...sequence, step: { ...sequence.step, haveHooksPassed: true } };
}

function isStillFailed(attempt: Attempt): boolean {
  const { sequence, options } = attempt;
  if (!sequence?.failure) return false;
  if (options.backfillId && options.backfillId !== sequence.failure.backfillId) {
    attempt.sequence = { ...sequence, failure: undefined, retries: sequence.retries + 1 };
    return false;
  }
  attempt.errors.push({ kind: "Persistent", reason: "HookFailed", message: sequence.failure.message });
  return true;
}

/** Starts the hook unless it has been started for this change, and then acts on its state. */
async function advanceHook(attempt: Attempt, step: Step, hook: Hook): Promise<void> {
  const { sequence } = attempt;
  const found = await readHook(attempt, hook);
  if (!sequence || !found) return;
  if (found.live && isIgnored(found.live.metadata)) {
    // An ignored hook does not run, so an earlier start must not count as a run of this change.
    const entry = attempt.inventory.get(found.id);
    if (entry) attempt.inventory.set(found.id, { ...entry, isPending: undefined });
    return;
  }
  const mark = runMark(sequence, step.moment);
  const isOfThisChange = markOn(found.live).startsWith(runPrefix(sequence, step.moment));
  const isToRetry =
    found.live && markOn(found.live) !== mark && hookState(attempt, found.address, found.live) === "Failed";
  const live = isOfThisChange && !isToRetry ? found.live : await recreateHook(attempt, found, mark);
  const started = attempt.inventory.get(found.id);
  if (live && started) attempt.inventory.set(found.id, { ...started, sentIndex: undefined });
  const state = live ? hookState(attempt, found.address, live) : "Running";
  if (state === "Succeeded") return;
  const name = describeStep(step);
  const health = live && (await hookHealth(attempt, found.address));
  if (state === "Running") {
    const message = `${name}: ${health?.message || `${found.id} ${live ? "is running" : "is being replaced"}`}`;
    const wait: Waiting = {
      reason: "AwaitingHook",
      step: `${name} ${mark}`,
      message,
      isFailed: health?.state === "Failed",
    };
    if (!attempt.wait || wait.isFailed) attempt.wait = wait;
    return;
  }
  const otherWay = sequence.hooks === "Delete" ? "Set deletionPolicy: Orphan to leave the objects" : "Push a fix";
  const remedy = `${otherWay}, or run it again with \`hashgate backfill ${attempt.bundle.name}\``;
  const message = `${name}: ${health?.message || `${found.id} failed`}. ${remedy}`;
  attempt.sequence = { ...sequence, failure: { message, backfillId: attempt.options.backfillId } };
  attempt.errors.push({ kind: "Persistent", reason: "HookFailed", message });
  if (hasCleanUp(hook, "Failed") && !attempt.mayHaveLateWrite) {
    await attempt.saveProgress();
    await cleanUp(attempt, { ...found, live }, "Failed");
  }
}

/** Returns undefined while the object of an earlier run is still being deleted. */
async function recreateHook(attempt: Attempt, found: LiveHook, mark: string): Promise<LiveObject | undefined> {
  const { cluster, inventory } = attempt;
  const { hook, id, address, live } = found;
  if (live) await requireReplaceable(attempt, live);
  if (live && !(await mayDelete(attempt, found, live.metadata))) {
    const message = `recreating this hook would destroy data. Make it an ordinary object, or allow that with ${PRUNE_ANNOTATION}: "true"`;
    throw new ObjectError("Persistent", "Immutable", message);
  }
  const earlier = inventory.get(id);
  inventory.set(id, {
    ...newEntry(address, "Hook"),
    hash: earlier?.state === "Hook" ? earlier.hash : undefined,
    namedBy: earlier?.namedBy,
    isPending: true,
    // Until the new object has been seen, the spoke may have the old one, the new one or neither.
    sentIndex: NOT_KNOWN,
  });
  const { sequence } = attempt;
  if (sequence?.step) attempt.sequence = { ...sequence, step: { ...sequence.step, sinceMs: attempt.clock.now() } };
  await attempt.saveProgress();
  if (live && !live.metadata.deletionTimestamp) await attempt.write(() => cluster.remove(address, live.metadata));
  if (live && (await cluster.read(address, true))) return undefined;
  // The TTL is set only after the outcome is recorded. Otherwise the Job could be deleted before we read its status.
  const manifest = withValue(withRunMark(hook.object, mark), TTL, undefined);
  const item = { id, address, wanted: { ...hook.object, manifest }, live: undefined, entry: undefined };
  const written = await sendObject(attempt, item, live ? "recreated" : "created");
  if (isPassive(hook)) inventory.set(id, { ...written, namedBy: earlier?.namedBy });
  return cluster.read(address);
}

/** A hook left by Helm or Argo CD is replaced, as they would do. Any other object needs `adopt: Always`. */
async function requireReplaceable({ bundle, options, claims }: Attempt, live: LiveObject): Promise<void> {
  const owner = markedOwner(live.metadata);
  if (isOwnedBy(live.metadata, bundle)) return;
  if (owner && (await claims.of(owner))) {
    throw new ObjectError(
      "Persistent",
      "Conflict",
      `it belongs to the Bundle ${qualifiedName(owner)}. Rename the hook.`,
    );
  }
  const wasHook = readRole(live, "Honor", "the live object").kind === "Hook";
  if (options.adopt === "Always" || (wasHook && options.adopt !== "Never")) return;
  throw new ObjectError(
    "Persistent",
    "NotAdopted",
    "it exists already. To have the hook replace it, set spec.adopt: Always",
  );
}

/**
 * At the end of a change, records the hash of each hook that ran, so that editing only a hook counts as a change. Any
 * other hook keeps the hash that it last ran with, and stays pending while it is running.
 */
export async function recordHooks(attempt: Attempt, hooks: Hook[]): Promise<void> {
  const { sequence } = attempt;
  for (const { object, triggers } of hooks) {
    const [entry] = attempt.entriesOf([object]);
    const isStarted = entry !== undefined && isStartedHook(entry);
    const hasRun = isStarted && !sequence?.isFinished && triggers.some(({ on }) => on === sequence?.hooks);
    const isRunning = isStarted && !hasRun && (await findRunningHooks(attempt, [entry])).length > 0;
    const isPending = isRunning || (attempt.mayHaveLateWrite && entry?.isPending) || undefined;
    const earlierHash = entry?.state === "Hook" ? entry.hash : undefined;
    // An abandoned run has replaced the object that the earlier hash describes.
    const isAbandoned = !hasRun && (isStarted || entry?.sentIndex === NOT_KNOWN);
    const ref = entry ?? (await attempt.cluster.discovery.locate(object.ref)) ?? object.ref;
    attempt.inventory.set(objectId(ref), {
      ...newEntry(ref, "Hook"),
      hash: hasRun ? object.hash : earlierHash,
      isPending,
      sentIndex: isAbandoned ? NOT_KNOWN : undefined,
    });
  }
}
