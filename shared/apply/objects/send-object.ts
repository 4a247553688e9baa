import { ON_IMMUTABLE_CHANGE_ANNOTATION, PRUNE_ANNOTATION } from "../../api/names.ts";
import { valueAt } from "../../json/pointer.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import { hasStatus, type LiveObject, type Metadata } from "../../kubernetes/resources.ts";
import { mayBeCustom } from "../../manifest/identity.ts";
import { manifestAnnotation } from "../../manifest/objects.ts";
import { isReplacedByArgo } from "../../manifest/roles.ts";
import type { Write } from "../../model/delivery.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import type { RenderedObject } from "../../render/object.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { ObjectError, StaleReadError } from "../attempt/errors.ts";
import { writtenEntry } from "../attempt/inventory.ts";
import { hasRepeatedKeys, hasVersionMismatch, isAboutFields } from "../attempt/rejection.ts";
import { removesItself } from "../attempt/verdict.ts";
import { addedDrift } from "../drift.ts";
import { findAdditions } from "../fields/additions.ts";
import { applyBody, dependsOnLiveObject, withPreconditions } from "../fields/body.ts";
import { droppedFields, fieldsToRecord } from "../fields/dropped-fields.ts";
import { hasUnsettledFields, isOurs, ourFields } from "../fields/managed-fields.ts";
import { withNextVersion } from "../fields/versions.ts";
import { planRecreation } from "./data.ts";
import { isUsedByOthers } from "./in-use.ts";
import { removeKeptValues } from "./kept-values.ts";
import { deliverRefused } from "./refused-edit.ts";
import { mayHaveAdditionsToRemove, removeAdditions } from "./remove-additions.ts";
import { createPlainly, type Edit, ImmutableError, settleFields } from "./rewrite.ts";

/** One wanted object on one cluster. */
export interface Item {
  id: string;
  wanted: RenderedObject;
  address: Address;
  live: Metadata | undefined;
  /** Its inventory entry before this attempt. */
  entry: InventoryEntry | undefined;
  /** True for a hook that runs no pod, such as a Secret. Any change may recreate it, so that needs no annotation. */
  isHook?: boolean;
}

export type ExistingItem = Item & { live: Metadata };

export async function readWhole({ cluster }: Attempt, { address, live }: ExistingItem): Promise<LiveObject> {
  const whole = await cluster.read(address);
  if (whole?.metadata.resourceVersion !== live.resourceVersion) throw new StaleReadError();
  return whole;
}

export function terminatingError(): ObjectError {
  return new ObjectError("Transient", "Terminating", "it is being deleted, and will be recreated once it is gone");
}

/** Records one write per object, however many requests it takes. With `isResumed`, it extends an earlier record. */
function writeNoter({ writes }: Attempt, id: string, action: Write["action"], isResumed: boolean): Edit["noteWrite"] {
  let write = isResumed ? writes.findLast((earlier) => earlier.id === id) : undefined;
  return (cleared) => {
    if (!write) {
      write = { id, action };
      writes.push(write);
    }
    if (cleared.length > 0) write.cleared = [...(write.cleared ?? []), ...cleared];
  };
}

/** Brings the object to what the manifest says. `known` is the whole live object, if the caller has read it. */
export async function sendObject(
  attempt: Attempt,
  item: Item,
  action: Write["action"],
  known?: LiveObject,
): Promise<InventoryEntry> {
  const { id, wanted, address, entry } = item;
  const settled =
    item.live && hasUnsettledFields(item.live)
      ? await settleFields({ attempt, address }, item.live, "inherit")
      : undefined;
  const live = settled?.metadata ?? item.live;
  const removesAdditions = mayHaveAdditionsToRemove(attempt, wanted, live, entry);
  const needsWhole = removesAdditions || dependsOnLiveObject(wanted);
  const whole = settled ?? known ?? (live && needsWhole ? await readWhole(attempt, { ...item, live }) : undefined);
  const noteWrite = writeNoter(attempt, id, action, Boolean(live && (settled || entry?.droppedFields)));
  const body = withNextVersion(applyBody(attempt.bundle, wanted, address, whole, entry), { wanted, live, entry });
  const edit = { attempt, wanted, address, noteWrite, body };
  const dropped = droppedFields(attempt.bundle, { ...item, live });
  const pending = attempt.inventory.get(id);
  if (pending && dropped) attempt.inventory.set(id, { ...pending, droppedFields: dropped });
  const lastVersion = live?.managedFields?.find(isOurs)?.apiVersion ?? address.apiVersion;
  const hasMoved = lastVersion !== address.apiVersion && !mayBeCustom(address.apiVersion);
  try {
    const isWhole = dropped !== undefined || hasMoved || entry?.drift !== undefined;
    const cleaned = removesAdditions && whole ? await removeAdditions(edit, whole, entry) : undefined;
    const applied = cleaned ?? (await apply(edit, { ...item, live }, whole, isWhole));
    return entryAfterWrite(edit, entry, await removeKeptValues(edit, applied, dropped ?? [], hasMoved));
  } catch (error) {
    if (!(error instanceof ImmutableError)) throw error;
    return recreate(attempt, { ...item, live: error.live }, error.message);
  }
}

/** `written` is the whole object if it had drifted, and may be its metadata alone otherwise. */
function entryAfterWrite(
  { attempt, wanted, address, body }: Edit,
  before: InventoryEntry | undefined,
  written: LiveObject,
): InventoryEntry {
  const { metadata } = written;
  const isWatched = attempt.options.health.enabled || attempt.sequence !== undefined;
  return {
    ...writtenEntry(address, wanted, before, metadata, attempt.clock.now()),
    appliedFields: fieldsToRecord(body, metadata, attempt.inventory.size),
    needsOutcome: (removesItself(wanted) && isWatched) || undefined,
    // An apply puts edited fields right, and leaves what was added.
    drift: before?.drift && addedDrift(written, findAdditions(written, wanted, ourFields(metadata)), wanted),
  };
}

/** One server-side apply, and more only if the server refuses that. */
async function apply(edit: Edit, item: Item, whole: LiveObject | undefined, isWhole: boolean): Promise<LiveObject> {
  const { attempt, wanted, address, body } = edit;
  const { live, entry } = item;
  try {
    const send = (): Promise<LiveObject> => attempt.cluster.apply(address, withPreconditions(body, live), { isWhole });
    const applied = await attempt.write(send);
    edit.noteWrite([]);
    return applied;
  } catch (error) {
    if (!live && hasRepeatedKeys(error)) return createPlainly(edit);
    if (!live || !(isAboutFields(error) || hasRepeatedKeys(error) || hasVersionMismatch(error))) throw error;
    if (error.status.details?.causes?.some(({ field }) => field === "metadata.uid")) throw new StaleReadError();
    const existing = {
      metadata: live,
      read: async () => whole ?? readWhole(attempt, { ...item, live }),
      bodyAsNew: applyBody(attempt.bundle, wanted, address, undefined, entry),
    };
    return deliverRefused(edit, existing, error);
  }
}

async function recreate(attempt: Attempt, item: ExistingItem, cause: string): Promise<InventoryEntry> {
  const { wanted, address, live, entry } = item;
  const annotation = (key: string): unknown => manifestAnnotation(wanted.manifest, key) ?? live.annotations?.[key];
  const { needsOptIn, propagation } = await planRecreation(attempt, address, live, wanted.manifest);
  const isReplaced = isReplacedByArgo(
    valueAt(wanted.manifest, ["metadata", "annotations"]),
    attempt.options.foreignAnnotations,
  );
  const mayRecreate = item.isHook || isReplaced || annotation(ON_IMMUTABLE_CHANGE_ANNOTATION) === "recreate";
  if (!mayRecreate || (needsOptIn && annotation(PRUNE_ANNOTATION) !== "true")) {
    const annotations = [
      ...(item.isHook ? [] : [`${ON_IMMUTABLE_CHANGE_ANNOTATION}: recreate`]),
      ...(needsOptIn ? [`${PRUNE_ANNOTATION}: "true"`] : []),
    ];
    const remedy = `To have it deleted and recreated, annotate it with ${annotations.join(" and ")}`;
    throw new ObjectError("Persistent", "Immutable", `${cause}. ${remedy}`);
  }
  if (await isUsedByOthers(attempt, address)) {
    const message = `${cause}. It is not recreated, because that would delete the objects of another Bundle`;
    throw new ObjectError("Persistent", "Immutable", message);
  }
  // The server validates a new object before it finds the name taken, so a 409 means that the object is valid.
  await attempt.cluster
    .createAsDryRun(address, applyBody(attempt.bundle, wanted, address, undefined, entry))
    .catch((error: unknown) => {
      const isOnlyTaken =
        hasStatus(error, 409) || (hasStatus(error, 422) && /already allocated/.test(error.status.message ?? ""));
      if (!isOnlyTaken) throw error;
    });
  await attempt.write(() => attempt.cluster.remove(address, live, propagation));
  if (await attempt.cluster.read(address, true)) throw terminatingError();
  return sendObject(attempt, { ...item, live: undefined }, "recreated");
}
