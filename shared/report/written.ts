import pMap from "p-map";
import { type Backend, loadRenderable } from "../content/backend.ts";
import { previewRenderer, type RenderView } from "../content/previewing.ts";
import { objectId } from "../manifest/identity.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { appliedHash, currentInventory, type Delivery } from "../model/delivery.ts";
import { type InventoryEntry, isOnSpoke } from "../model/inventory.ts";
import type { RevisionRef } from "../model/revision.ts";
import { NOT_KNOWN, type Sent } from "../model/sent.ts";
import { type SpokeState, spokeHash } from "../model/spoke.ts";
import type { RenderedObject } from "../render/object.ts";
import type { Rendering } from "../render/renderer.ts";
import { targetRevision } from "../rollout/releases/assignments.ts";
import { isSelected } from "../rollout/releases/waves.ts";
import { unlessMissing } from "../store/blobs.ts";

// What has been written to a spoke, object by object, as opposed to what it is to have. No spoke is asked: the manifests
// are rendered again from what the workers recorded, and count only if they have the recorded hash.

/** One spoke's manifests, and the revision that they are from. */
export interface Manifests extends Rendering {
  revision: number;
}

export interface Version {
  object: RenderedObject;
  revision: number;
}

export interface WrittenObject {
  id: string;
  entry: InventoryEntry;
  /** Absent if it has not been written, or its manifest can no longer be rendered. */
  written?: Version;
  /** Later versions that may have been written too, because a write got no response. */
  maybeWritten: Version[];
  /** Another Bundle may have taken it over since a worker last looked. */
  mayHaveMoved: boolean;
}

export interface Written {
  objects: WrittenObject[];
  /** The manifests that were sent last, whether or not all of them were written. Absent if they are not known. */
  lastSent?: Manifests;
  isComplete: boolean;
}

/** Undefined if the revision is missing from the bucket, or does not render for the spoke. */
async function render(
  { store, renders }: Backend,
  spoke: SpokeState,
  revision: RevisionRef,
  followedKey: string | undefined,
  view: RenderView,
): Promise<Manifests | undefined> {
  const renderable = await unlessMissing(loadRenderable(store, revision, followedKey));
  const rendering = renderable && (await previewRenderer(renders, renderable, view)(spoke));
  return rendering && !rendering.error ? { ...rendering, revision: revision.number } : undefined;
}

/** What the spoke is to have now. Undefined if the Bundle does not select it, or has released nothing to its wave. */
export async function readWanted(
  backend: Backend,
  bundle: BundleState,
  spoke: SpokeState,
  delivery: Delivery | undefined,
): Promise<Manifests | undefined> {
  const target = isSelected(bundle, spoke.labels) ? targetRevision(bundle, spoke, delivery?.admitted) : undefined;
  return target && render(backend, spoke, target, bundle.followed?.key, "Own");
}

async function renderSent(
  backend: Backend,
  spoke: SpokeState,
  sent: Sent,
  view: RenderView,
): Promise<Manifests | undefined> {
  const isEdited = sent.spokeHash !== spokeHash(spoke);
  const former = isEdited ? await unlessMissing(backend.store.formerSpoke(spoke, sent.spokeHash)) : undefined;
  const manifests = await render(backend, former ?? spoke, sent.revision, sent.followedKey, view);
  return manifests?.hash.endsWith(sent.hash) ? manifests : undefined;
}

/** By the ids that their inventory entries may have. */
export function byInventoryId(objects: RenderedObject[]): Map<string, RenderedObject> {
  const withoutNamespace = objects.map(
    (object) => [objectId({ ...object.ref, namespace: undefined }), object] as const,
  );
  return new Map([...withoutNamespace, ...objects.map((object) => [object.id, object] as const)]);
}

/** Manifests that equal `wanted` count as being from its revision, since a revision that changes nothing is not sent. */
export async function readWritten(
  backend: Backend,
  spoke: SpokeState,
  delivery: Delivery | undefined,
  wanted: Manifests | undefined,
  view: RenderView = "Own",
): Promise<Written | undefined> {
  const inventory = currentInventory(spoke, delivery);
  if (!inventory) return undefined;
  const sent = await pMap(inventory.sent, (each) =>
    wanted?.hash.endsWith(each.hash) ? wanted : renderSent(backend, spoke, each, view),
  );
  const objectsById = sent.map((manifests) => byInventoryId(manifests?.objects ?? []));

  function versionAt(index: number, id: string): Version | undefined {
    const [object, revision] = [objectsById[index]?.get(id), sent[index]?.revision];
    return object && revision !== undefined ? { object, revision } : undefined;
  }

  const objects = (await backend.store.inventory(inventory.key)).map((entry): WrittenObject => {
    const id = objectId(entry);
    const hasNeverRun = entry.state === "Hook" && entry.hash === undefined && !entry.isPending;
    const index = isOnSpoke(entry) && !hasNeverRun ? (entry.sentIndex ?? 0) : NOT_KNOWN;
    const later = entry.isPending ? inventory.sent.slice(0, index === NOT_KNOWN ? undefined : index) : [];
    const maybeWritten = later.flatMap(({ outcome }, at) => (outcome === "Unknown" ? (versionAt(at, id) ?? []) : []));
    const mayHaveMoved = delivery?.recheck?.isHandover === true;
    return { id, entry, written: versionAt(index, id), maybeWritten, mayHaveMoved };
  });
  return { objects, lastSent: sent[0], isComplete: inventory.sent[0]?.outcome === "Complete" };
}

/** Whether the spoke has the written version for certain, as far as the last delivery and the last audit saw. */
export function isCertain({ entry, written, maybeWritten, mayHaveMoved }: WrittenObject): boolean {
  const mayBeGone = mayHaveMoved || (entry.state === "Leaving" && entry.isPending);
  return written !== undefined && maybeWritten.length === 0 && !entry.drift && entry.state !== "Ignored" && !mayBeGone;
}

/** It is on the spoke, and nobody can say any more what it was given. */
export function isUnknown({ entry, written }: WrittenObject): boolean {
  return !written && (entry.state === "Applied" || entry.state === "Leaving" || entry.state === "Deferred");
}

/** The wanted objects that the spoke lacks, or has in another version. */
export function unwrittenObjects(
  wanted: Manifests | undefined,
  written: Written | undefined,
  delivery: Delivery | undefined,
): RenderedObject[] {
  if (!wanted || (written && wanted.hash === appliedHash(delivery))) return [];
  const hashes = new Map(asLastGiven(written).map(({ id, hash }) => [id, hash]));
  return wanted.objects.filter(({ id, hash }) => hashes.get(id) !== hash);
}

/**
 * The objects that the next change starts from. One that is never updated in place, such as a hook or an ignored object,
 * counts as it was last sent. Otherwise an edit to it would show as waiting for ever.
 */
export function asLastGiven(written: Written | undefined): RenderedObject[] {
  const lastSent = byInventoryId(written?.lastSent?.objects ?? []);
  const given = (written?.objects ?? []).flatMap(({ id, entry: { state }, written: version }) => {
    if (state === "Kept" || state === "Creating") return [];
    const isUpdated = state === "Applied" || state === "Shared" || state === "Leaving" || state === "Deferred";
    return (isUpdated ? version?.object : lastSent.get(id)) ?? [];
  });
  // Objects that no delivery writes, such as Helm's test hooks, have no entry.
  const recorded = new Set(written?.objects.map(({ id }) => lastSent.get(id)));
  const leftOut = written?.isComplete
    ? (written.lastSent?.objects ?? []).filter((object) => !recorded.has(object))
    : [];
  return [...given, ...leftOut];
}
