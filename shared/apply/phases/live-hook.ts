import { HASH_ANNOTATION, HOOK_RUN_ANNOTATION, PRUNE_ANNOTATION } from "../../api/names.ts";
import { durationMs } from "../../api/units.ts";
import { judgeHealth } from "../../health/rules.ts";
import { getField, type JsonObject } from "../../json/json.ts";
import { valueAt, withValue } from "../../json/pointer.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import { hasStatus, type LiveObject, type Metadata } from "../../kubernetes/resources.ts";
import { groupKind, type ObjectRef, objectId } from "../../manifest/identity.ts";
import { manifestAnnotation } from "../../manifest/objects.ts";
import type { Moment } from "../../manifest/roles.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { isOwnedBy } from "../../model/marks.ts";
import type { Sequence } from "../../model/sequence.ts";
import type { RenderedObject } from "../../render/object.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { kindNotServed, ObjectError, StaleReadError } from "../attempt/errors.ts";
import { newEntry } from "../attempt/inventory.ts";
import { isIfServed } from "../attempt/verdict.ts";
import { containsData } from "../objects/data.ts";
import type { Hook } from "./steps.ts";

// A hook is annotated with the change and the moment that it was created for. That annotation, not the inventory, says
// whether it has started, so a crash just before or after the create cannot make it run twice.

type HookState = "Running" | "Succeeded" | "Failed";

/** A hook on one cluster. */
export interface LiveHook {
  hook: Hook;
  id: string;
  address: Address;
  live: LiveObject | undefined;
}

export const TTL = ["spec", "ttlSecondsAfterFinished"];

export const runPrefix = ({ id }: Sequence, moment: Moment): string => `${id}-${moment}-`;
export const runMark = (sequence: Sequence, moment: Moment): string => runPrefix(sequence, moment) + sequence.retries;
export const markOn = (live: LiveObject | undefined): string => live?.metadata.annotations?.[HOOK_RUN_ANNOTATION] ?? "";

export function hookState({ options }: Attempt, ref: ObjectRef, live: LiveObject): HookState {
  const conditions = valueAt(live, ["status", "conditions"]);
  const has = (type: string): boolean =>
    Array.isArray(conditions) &&
    conditions.some((each) => getField(each, "type") === type && getField(each, "status") === "True");
  if (groupKind(ref) === "Job.batch") {
    if (has("Complete")) return "Succeeded";
    return has("Failed") ? "Failed" : "Running";
  }
  const phase = valueAt(live, ["status", "phase"]);
  if (groupKind(ref) === "Pod") return phase === "Succeeded" || phase === "Failed" ? phase : "Running";
  const states = { Healthy: "Succeeded", Failed: "Failed", Progressing: "Running" } as const;
  return states[judgeHealth(ref, live, options.health.checks).state];
}

/** The health check explains why a hook is stuck, such as an image that cannot be pulled. */
export const hookHealth = (attempt: Attempt, ref: ObjectRef): ReturnType<Attempt["health"]> =>
  attempt.health([newEntry(ref, "Applied")]);

export async function readHook({ cluster }: Attempt, hook: Hook): Promise<LiveHook | undefined> {
  const address = await cluster.discovery.locate(hook.object.ref);
  if (!address && isIfServed(hook.object)) return undefined;
  if (!address) throw kindNotServed(hook.object.ref);
  return { hook, id: objectId(address), address, live: await cluster.read(address) };
}

export const withRunMark = ({ manifest }: RenderedObject, mark: string): JsonObject =>
  withValue(manifest, ["metadata", "annotations", HOOK_RUN_ANNOTATION], mark);

/** Whether the hook was created by a change that has not seen it finish. */
export const isStartedHook = ({ state, isPending }: InventoryEntry): boolean => state === "Hook" && isPending === true;

/** The hooks worth waiting for: not one that cannot start, nor one that has run for longer than `health.timeout`. */
export async function findRunningHooks<T extends ObjectRef>(attempt: Attempt, started: T[]): Promise<T[]> {
  const { cluster, clock, options } = attempt;
  const running: T[] = [];
  for (const ref of started) {
    const address = await cluster.discovery.locate(ref);
    const live = address && (await cluster.read(address));
    if (!live || live.metadata.deletionTimestamp || hookState(attempt, ref, live) !== "Running") continue;
    const ageMs = clock.now() - Date.parse(String(valueAt(live, ["metadata", "creationTimestamp"])));
    const isOverdue = ageMs >= durationMs(options.health.timeout);
    if (!isOverdue && (await hookHealth(attempt, ref)).state !== "Failed") running.push(ref);
  }
  return running;
}

/** Deleting a hook needs the same opt-in as any other deletion, if that would destroy data. */
export async function mayDelete(attempt: Attempt, { hook, address }: LiveHook, live: Metadata): Promise<boolean> {
  const choice = manifestAnnotation(hook.object.manifest, PRUNE_ANNOTATION) ?? live.annotations?.[PRUNE_ANNOTATION];
  return choice === "true" || !(await containsData(attempt, address, live));
}

/** Records what goes wrong as an error of that hook. */
export function workOnHook(attempt: Attempt, { object }: Hook, work: () => Promise<void>): Promise<void> {
  return work().catch((error: unknown) => {
    const isContended = error instanceof StaleReadError || hasStatus(error, 409);
    attempt.fail(
      object,
      isContended ? new ObjectError("Transient", "Contended", "it changed while it was written") : error,
    );
  });
}

/** After the table is lost, finds an after-hook that is still running or has failed, and reads its run annotation. */
export async function findUnfinishedAfterHook(
  attempt: Attempt,
  hooks: Hook[],
): Promise<{ hook: Hook; id: string; retries: number } | undefined> {
  for (const hook of hooks) {
    const { ref, hash } = hook.object;
    const address = await attempt.cluster.discovery.locate(ref);
    const live = address && (await attempt.cluster.read(address));
    const [id, moment, retries] = markOn(live).split("-");
    if (!live || !id || moment !== "after" || !isOwnedBy(live.metadata, attempt.bundle)) continue;
    const isAsWanted = (live.metadata.annotations?.[HASH_ANNOTATION] ?? hash) === hash;
    if (isAsWanted && hookState(attempt, ref, live) !== "Succeeded") return { hook, id, retries: Number(retries) || 0 };
  }
  return undefined;
}
