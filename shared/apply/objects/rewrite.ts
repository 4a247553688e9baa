import { canonicalJson } from "../../json/hash.ts";
import { getField, isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { type Path, toPointer } from "../../json/pointer.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import type { RenderedObject } from "../../render/object.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { hasRepeatedKeys, hasVersionMismatch } from "../attempt/rejection.ts";
import { withPreconditions } from "../fields/body.ts";
import { shownPointers } from "../fields/differences.ts";
import { hasUnsettledFields, withFieldsSettled, withOneVersion } from "../fields/managed-fields.ts";
import { mergedWith } from "../fields/merge.ts";

// Writes an object with a plain create or merge patch, where server-side apply cannot make it match its manifest.

/** One write to one object. */
export interface Edit {
  attempt: Attempt;
  wanted: RenderedObject;
  address: Address;
  /** Without preconditions. */
  body: JsonObject;
  /** Called as soon as the object has changed, with the fields that were cleared to allow the write. */
  noteWrite(cleared: string[]): void;
}

/** The object cannot be updated in place to match its manifest. The message says why. */
export class ImmutableError extends Error {
  readonly live: LiveObject["metadata"];

  constructor(cause: string, live: LiveObject["metadata"]) {
    super(cause);
    this.live = live;
  }
}

/** An RFC 7386 patch. */
function difference(from: Json | undefined, to: Json): Json {
  if (!isJsonObject(from) || !isJsonObject(to)) return to;
  const changed = Object.keys({ ...from, ...to }).filter(
    (key) => canonicalJson(getField(from, key)) !== canonicalJson(getField(to, key)),
  );
  return Object.fromEntries(changed.map((key) => [key, difference(getField(from, key), getField(to, key) ?? null)]));
}

const patchTo = (live: LiveObject, target: JsonObject): JsonObject => difference(live, target) as JsonObject;

/** The dry run has no preconditions, or a controller's status updates could keep restarting a series of them. */
export function dryRunPatch({ attempt, address }: Edit, live: LiveObject, target: JsonObject): Promise<LiveObject> {
  return attempt.cluster.mergePatch(address, patchTo(live, target), { isDryRun: true });
}

/** The object that the apply would have produced without `refusal`, minus the leftover fields at `cleared`. */
export function targetOf(live: LiveObject, body: JsonObject, refusal: unknown, cleared: Path[]): JsonObject {
  const pointers = new Set(cleared.map(toPointer));
  const base = hasVersionMismatch(refusal) ? withOneVersion(live) : live;
  return mergedWith(base, body, ({ path }) => !pointers.has(toPointer(path)));
}

/** Removes our `Update` entry from `managedFields`. While it exists, no apply can remove the fields that it owns. */
export async function settleFields(
  { attempt, address }: Pick<Edit, "attempt" | "address">,
  live: LiveObject["metadata"],
  mode: "inherit" | "release",
): Promise<LiveObject> {
  const fields = withFieldsSettled(live, address.apiVersion, mode);
  return attempt.write(() => attempt.cluster.setManagedFields(address, live, fields));
}

/** Writes `target` with one patch, so that controllers see one change. The later requests only fix field ownership. */
export async function rewrite(edit: Edit, live: LiveObject, target: JsonObject, cleared: Path[]): Promise<LiveObject> {
  const { attempt, address, body, wanted } = edit;
  const patch = withPreconditions(patchTo(live, target), live.metadata);
  const patched = await attempt.write(() => attempt.cluster.mergePatch(address, patch));
  edit.noteWrite(shownPointers(live, cleared, wanted));
  const applied = await attempt
    .write(() => attempt.cluster.apply(address, withPreconditions(body, patched.metadata), { isWhole: true }))
    .catch((error: unknown) => {
      if (!hasRepeatedKeys(error)) throw error;
    });
  const written = applied ?? patched;
  return hasUnsettledFields(written.metadata)
    ? settleFields(edit, written.metadata, applied ? "release" : "inherit")
    : written;
}

export async function createPlainly(edit: Edit): Promise<LiveObject> {
  const { attempt, address, body } = edit;
  const { metadata } = await attempt.write(() => attempt.cluster.create(address, body));
  edit.noteWrite([]);
  return settleFields(edit, metadata, "inherit");
}

/** A dry run of the apply. It falls back to a merge patch if server-side apply cannot parse the body or the object. */
export async function dryRunApply(
  cluster: Cluster,
  address: Address,
  body: JsonObject,
  live: LiveObject,
): Promise<LiveObject> {
  try {
    return await cluster.apply(address, body, { isDryRun: true });
  } catch (error) {
    if (!hasRepeatedKeys(error) && !hasVersionMismatch(error)) throw error;
    const patch = withPreconditions(patchTo(live, targetOf(live, body, error, [])), live.metadata);
    const result = await cluster.mergePatch(address, patch, { isDryRun: true });
    const managedFields = withFieldsSettled(result.metadata, address.apiVersion, "inherit");
    return { ...result, metadata: { ...result.metadata, managedFields } };
  }
}

/** Given paths whose clearing makes the edit pass, finds by bisection a minimal subset that still does. */
export async function fewestThatWork(paths: Path[], works: (cleared: Path[]) => Promise<boolean>): Promise<Path[]> {
  let cleared = paths;
  const putBack = async (group: Path[]): Promise<void> => {
    const rest = cleared.filter((path) => !group.includes(path));
    if (await works(rest)) cleared = rest;
    else if (group.length > 1) {
      await putBack(group.slice(0, group.length >> 1));
      await putBack(group.slice(group.length >> 1));
    }
  };
  if (paths.length > 0) await putBack(paths);
  return cleared;
}
