import type { JsonObject } from "../../json/json.ts";
import { withValue } from "../../json/pointer.ts";
import { hasStatus } from "../../kubernetes/resources.ts";
import type { InventoryEntry } from "../../model/inventory.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { ObjectError, StaleReadError } from "../attempt/errors.ts";
import { newEntry, oldAdditionsOf, unchangedEntry } from "../attempt/inventory.ts";
import { isCreatedOnce, type Verdict, verdictFor } from "../attempt/verdict.ts";
import { applyBody } from "../fields/body.ts";
import { differences, dryRunChanges } from "../fields/differences.ts";
import { ourFields, ownedPart } from "../fields/managed-fields.ts";
import { versionOf } from "../fields/versions.ts";
import { dryRunApply } from "./rewrite.ts";
import { type ExistingItem, type Item, readWhole, sendObject, terminatingError } from "./send-object.ts";
import { adopt, claimFromOwner, takeOver } from "./take-over.ts";

const MAX_CONFLICTS = 5;

/** Writes one object. Each write is conditional on the version that was read, and after a 409 the object is judged again. */
export async function writeObject(attempt: Attempt, item: Item): Promise<InventoryEntry> {
  let { live, entry } = item;
  for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
    try {
      return await actOnVerdict(attempt, { ...item, live, entry });
    } catch (error) {
      if (!(error instanceof StaleReadError || hasStatus(error, 409))) throw error;
      live = (await attempt.cluster.read(item.address, true))?.metadata;
      // The conflict may have come after the apply succeeded, so the dropped fields still need to be checked.
      const pending = attempt.inventory.get(item.id);
      if (pending?.droppedFields) entry = { ...(entry ?? pending), droppedFields: pending.droppedFields };
    }
  }
  throw new ObjectError("Transient", "Contended", "it changed each time that it was about to be written");
}

export function entryAfterSkip({ wanted, address, live, entry }: Item, { reason }: Verdict): InventoryEntry {
  if (reason === "Ignored") return { ...newEntry(address, "Ignored"), mayBeAbsent: isCreatedOnce(wanted) || undefined };
  const unchanged = unchangedEntry(address, wanted, reason === "SameHash" ? entry : undefined);
  // A secret object was skipped on the inventory's word, so its live version has not been confirmed.
  const version = live && !wanted.isSecret ? versionOf(live) : unchanged.version;
  return { ...unchanged, version, needsOutcome: entry?.needsOutcome };
}

async function actOnVerdict(attempt: Attempt, item: Item): Promise<InventoryEntry> {
  const { wanted, live, entry } = item;
  const verdict = verdictFor(wanted, live, entry, attempt.verdictFacts);
  if (verdict.action === "skip") return entryAfterSkip(item, verdict);
  if (!live) return sendObject(attempt, item, "created");
  const existing = { ...item, live };
  switch (verdict.action) {
    case "wait":
      throw terminatingError();
    case "compare":
      return sendIfDifferent(attempt, existing);
    case "claim":
      return claimFromOwner(attempt, existing, verdict.owner);
    case "adopt":
      return verdict.reason === "MarksLost" ? takeOver(attempt, existing, "inherit") : adopt(attempt, existing);
    case "apply":
      return ourFields(live) ? sendObject(attempt, item, "configured") : takeOver(attempt, existing, "inherit");
  }
}

function withoutIdentity(object: JsonObject): JsonObject {
  const paths = [["apiVersion"], ["kind"], ["metadata", "name"], ["metadata", "namespace"]];
  return paths.reduce((rest, path) => withValue(rest, path, undefined), object);
}

/** For an object with no known hash. A dry run is made only if a plain comparison finds a difference. */
async function sendIfDifferent(attempt: Attempt, item: ExistingItem): Promise<InventoryEntry> {
  const { wanted, address, live, entry } = item;
  const whole = await readWhole(attempt, item);
  const body = applyBody(attempt.bundle, wanted, address, whole, entry);
  const isSame =
    differences(withoutIdentity(body), ownedPart(whole, ourFields(live) ?? { ".": {} })).length === 0 ||
    dryRunChanges(await dryRunApply(attempt.cluster, address, body, whole), whole, "withMarks").length === 0;
  if (!isSame) return sendObject(attempt, item, "configured", whole);
  const { needsOutcome } = entry ?? {};
  return {
    ...unchangedEntry(address, wanted, undefined),
    version: versionOf(live),
    additions: oldAdditionsOf(entry),
    needsOutcome,
  };
}
