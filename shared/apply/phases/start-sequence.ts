import { HASH_ANNOTATION } from "../../api/names.ts";
import { byKind } from "../../kubernetes/cluster.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import { ApiStatusError, type Metadata } from "../../kubernetes/resources.ts";
import { objectId } from "../../manifest/identity.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import { ownerSelector } from "../../model/marks.ts";
import type { Sequence } from "../../model/sequence.ts";
import type { RenderedObject } from "../../render/object.ts";
import { type Attempt, inParallel } from "../attempt/attempt.ts";
import { objectError } from "../attempt/errors.ts";
import { isNamespaceOrCrd, possibleIds } from "../attempt/order.ts";
import { isWorkload } from "../attempt/references.ts";
import { isTransient } from "../attempt/rejection.ts";
import type { ApplyRequest } from "../attempt/request.ts";
import { isIfServed, removesItself, type Verdict, verdictFor } from "../attempt/verdict.ts";
import { applyBody } from "../fields/body.ts";
import { dryRunChanges } from "../fields/differences.ts";
import { isRecovery } from "../objects/apply-objects.ts";
import { dryRunApply } from "../objects/rewrite.ts";
import { adopt } from "../objects/take-over.ts";
import { awaitEarlierHooks } from "./earlier-hooks.ts";
import { findUnfinishedAfterHook } from "./live-hook.ts";
import { restorePrunedHooks } from "./passive-hooks.ts";
import type { Steps } from "./steps.ts";

/** Verdicts that do not say whether the object matches its manifest. */
const HIDES_HASH = new Set<Verdict["reason"]>([
  "HashUnknown",
  "MarksLost",
  "NowSecret",
  "NoLongerIgnored",
  "OwnedByOther",
]);

interface Observed {
  wanted: RenderedObject;
  /** Absent if the cluster does not serve the kind. */
  address?: Address;
  live?: Metadata;
  entry?: InventoryEntry;
}

/** Begins the sequence of a change, and decides once which of its hooks run. */
export async function startSequence(attempt: Attempt, request: ApplyRequest, plan: Steps): Promise<void> {
  const hooks = await chooseHooks(attempt, request, plan);
  if (!attempt.isStopped && hooks !== "None" && plan.hooks.length > 0) await awaitEarlierHooks(attempt);
  if (attempt.isStopped) return;
  if (request.cause === "Rollback" && hooks === "None") await restorePrunedHooks(attempt, plan.hooks);
  const nowMs = attempt.clock.now();
  const isRecordLost = hooks === "None" && !attempt.sequence && attempt.inventory.size === 0;
  const unfinished = isRecordLost ? await findUnfinishedAfterHook(attempt, plan.hooks) : undefined;
  attempt.sequence = { id: nowMs.toString(36), hash: request.hash, hooks, retries: 0, isFinished: false };
  if (!unfinished) return;
  // The objects are up to date, but that change did not finish, so resume it at the hook that the annotation names.
  const { hook, id, retries } = unfinished;
  const step = {
    sourcePhase: hook.sourcePhase,
    moment: "after",
    phase: hook.phase,
    sinceMs: nowMs,
    haveHooksPassed: false,
  } as const;
  const isUpgrade = hook.triggers.some(({ moment, on }) => moment === "after" && on === "Upgrade");
  attempt.sequence = { ...attempt.sequence, id, retries, step, hooks: isUpgrade ? "Upgrade" : "Install" };
}

async function chooseHooks(
  attempt: Attempt,
  { cause, objects }: ApplyRequest,
  plan: Steps,
): Promise<Sequence["hooks"]> {
  const unfinished = attempt.sequence?.isFinished === false ? attempt.sequence : undefined;
  if (unfinished?.hooks === "Install") return "Install";
  const entries = [...attempt.inventory.values()];
  if (cause !== "Change" || (plan.hooks.length === 0 && entries.length > 0)) return "None";
  // The previous change wrote objects, and its after-hooks have not passed.
  if (unfinished?.hooks === "Upgrade" && unfinished.step && unfinished.step.moment !== "before") return "Upgrade";

  const ordinary = await readLiveState(
    attempt,
    plan.steps.flatMap((step) => step.objects),
  );
  const hooks = await readLiveState(
    attempt,
    plan.hooks.map(({ object }) => object),
  );
  if (attempt.isStopped) return "None";
  attempt.isRecovery = isRecovery(attempt, ordinary);
  const isFirst = !attempt.sequence && !entries.some(({ state }) => state === "Applied");
  const lasting = ordinary.filter(({ wanted }) => !removesItself(wanted));
  if (isFirst && isAbsent(lasting.length > 0 ? lasting : hooks)) return "Install";

  const ownIds = possibleIds(objects.map(({ ref }) => ref));
  const prunes =
    attempt.options.prune && entries.some((entry) => entry.state === "Applied" && !ownIds.has(objectId(entry)));
  const isHookEdited = ({ wanted, live, entry }: Observed): boolean => {
    const before = entry?.state === "Hook" ? entry.hash : (live?.annotations?.[HASH_ANNOTATION] ?? entry?.hash);
    return before !== wanted.hash && (!isFirst || (lasting.length === 0 && before !== undefined));
  };
  const upgradeHooks = hooks.filter((_, index) => plan.hooks[index]?.triggers.some(({ on }) => on === "Upgrade"));
  return (await isAnyChanged(attempt, ordinary)) || prunes || upgradeHooks.some(isHookEdited) ? "Upgrade" : "None";
}

/** Whether this is a first install. A workload that exists means an upgrade, but a Namespace or Secret does not. */
function isAbsent(seen: Observed[]): boolean {
  const workloads = seen.filter(({ wanted }) => isWorkload(wanted.ref));
  const contents = seen.filter(({ wanted }) => !isNamespaceOrCrd(wanted.ref));
  const decisive = [workloads, contents, seen].find((some) => some.length > 0) ?? [];
  return decisive.every(({ live }) => !live);
}

async function readLiveState(attempt: Attempt, objects: RenderedObject[]): Promise<Observed[]> {
  const { cluster, inventory, bundle } = attempt;
  try {
    const addresses = await Promise.all(objects.map(({ ref }) => cluster.discovery.locate(ref)));
    const live = new Map<string, Metadata>();
    await inParallel(byKind(addresses.filter((address) => address !== undefined)), async (kind) => {
      const selector = kind.some((address) => inventory.has(objectId(address))) ? ownerSelector(bundle) : undefined;
      for (const [id, metadata] of await cluster.observe(kind, selector)) live.set(id, metadata);
    });
    return objects.map((wanted, index) => {
      const address = addresses[index];
      const id = address ? objectId(address) : wanted.id;
      return { wanted, address, live: live.get(id), entry: inventory.get(id) };
    });
  } catch (error) {
    attempt.errors.push(objectError("what is on the cluster", error));
    return [];
  }
}

/** Whether an apply would change more than our labels and annotations. A refused adoption stops the attempt. */
async function isAnyChanged(attempt: Attempt, ordinary: Observed[]): Promise<boolean> {
  const facts = { ...attempt.verdictFacts, isForced: false };
  let isChanged = false;
  for (const { wanted, address, live, entry } of ordinary) {
    // A correction or a restart that is due would hide whether the hash has changed.
    const plain = entry && { ...entry, isCorrectionDue: undefined, restartToken: undefined };
    const { reason } = verdictFor(wanted, live, plain, facts);
    // A manually deleted object is recreated, but that does not count as a change to the Bundle.
    const isNew = reason === "Missing" && (entry?.state !== "Applied" || removesItself(wanted));
    isChanged ||= reason === "HashChanged" || (isNew && (address !== undefined || !isIfServed(wanted)));
    const isUnknown = reason === "Unowned" || (!isChanged && HIDES_HASH.has(reason));
    if (!isUnknown || !address || !live || !(await differs(attempt, wanted, address, entry))) continue;
    isChanged = true;
    if (reason !== "Unowned" || attempt.options.adopt === "Always") continue;
    // A migration must not run for an upgrade that is then refused.
    await adopt(attempt, { id: objectId(address), wanted, address, live, entry }).catch((error: unknown) =>
      attempt.errors.push(objectError(wanted.id, error, wanted)),
    );
  }
  return isChanged;
}

async function differs(
  { cluster, bundle }: Attempt,
  wanted: RenderedObject,
  address: Address,
  entry: InventoryEntry | undefined,
): Promise<boolean> {
  const whole = await cluster.read(address);
  if (!whole) return true;
  try {
    const dryRun = await dryRunApply(cluster, address, applyBody(bundle, wanted, address, whole, entry), whole);
    return dryRunChanges(dryRun, whole, "withoutMarks").length > 0;
  } catch (error) {
    if (error instanceof ApiStatusError && !isTransient(error)) return true;
    throw error;
  }
}
