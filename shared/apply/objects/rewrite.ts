import { canonicalJson } from "../../json/hash.ts";
import { getField, isJsonObject, type Json, type JsonObject } from "../../json/json.ts";
import { type Path, toPointer } from "../../json/pointer.ts";
import type { Cluster } from "../../kubernetes/cluster.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import type { LiveObject } from "../../kubernetes/resources.ts";
import type { RenderedObject } from "../../render/object.ts";
import type { Attempt } from "../attempt/attempt.ts";
import { hasRepeatedKeys, hasVersionTrouble } from "../attempt/rejection.ts";
import { withPreconditions } from "../fields/body.ts";
import { shownPointers } from "../fields/differences.ts";
import { hasUnsettledFields, withFieldsSettled, withOneVersion } from "../fields/managed-fields.ts";
import { mergedWith } from "../fields/merge.ts";

// Writing an object by a plain create or patch, where server-side apply cannot bring it to what the manifest says.

/** One body on its way to one object. */
export interface Edit {
  attempt: Attempt;
  wanted: RenderedObject;
  address: Address;
  /** Without preconditions. */
  body: JsonObject;
  /** Called as soon as the object has changed, with what was taken off it to make way. */
  noteWrite(cleared: string[]): void;
}

/** No change in place gives the object what the manifest says. The message says why. */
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

/** A dry run. It has no preconditions, or a controller's status updates could keep a series of them from ending. */
export function rehearse({ attempt, address }: Edit, live: LiveObject, target: JsonObject): Promise<LiveObject> {
  return attempt.cluster.mergePatch(address, patchTo(live, target), { isDryRun: true });
}

/** What the apply would have made of the object had it not met `refusal`, less the leftovers at `cleared`. */
export function targetOf(live: LiveObject, body: JsonObject, refusal: unknown, cleared: Path[]): JsonObject {
  const pointers = new Set(cleared.map(toPointer));
  const base = hasVersionTrouble(refusal) ? withOneVersion(live) : live;
  return mergedWith(base, body, ({ path }) => !pointers.has(toPointer(path)));
}

/** The server records a plain write apart from our applies. Until that is undone, no apply could remove its fields. */
export async function settleFields(
  { attempt, address }: Pick<Edit, "attempt" | "address">,
  live: LiveObject["metadata"],
  mode: "inherit" | "release",
): Promise<LiveObject> {
  const fields = withFieldsSettled(live, address.apiVersion, mode);
  return attempt.write(() => attempt.cluster.setManagedFields(address, live, fields));
}

/** Writes `target` in one step, so that a controller sees one change. What follows only puts the ownership in order. */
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

/** A dry run of the apply, or of what takes its place for a body or an object that no apply can read. */
export async function dryRunApply(
  cluster: Cluster,
  address: Address,
  body: JsonObject,
  live: LiveObject,
): Promise<LiveObject> {
  try {
    return await cluster.apply(address, body, { isDryRun: true });
  } catch (error) {
    if (!hasRepeatedKeys(error) && !hasVersionTrouble(error)) throw error;
    const patch = withPreconditions(patchTo(live, targetOf(live, body, error, [])), live.metadata);
    const result = await cluster.mergePatch(address, patch, { isDryRun: true });
    const managedFields = withFieldsSettled(result.metadata, address.apiVersion, "inherit");
    return { ...result, metadata: { ...result.metadata, managedFields } };
  }
}

/** Of paths whose clearing works, as few as still do. Each half that can stay is put back at once. */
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
