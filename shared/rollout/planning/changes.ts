import { valueAt } from "../../json/pointer.ts";
import { groupKind } from "../../manifest/identity.ts";
import { type ForeignAnnotations, readPruneChoice } from "../../manifest/roles.ts";
import type { Changes } from "../../model/revision.ts";
import type { RenderedObject } from "../../render/renderer.ts";

const SHOWN = 5;
const MAX_KEPT_IDS = 200;
const SCALABLE = new Set(["Deployment.apps", "StatefulSet.apps", "ReplicaSet.apps", "ReplicationController"]);

export function changesBetween(before: RenderedObject[], after: RenderedObject[]): Changes {
  const hashes = new Map(before.map(({ id, hash }) => [id, hash]));
  const kept = new Set(after.map(({ id }) => id));
  const created = after.filter(({ id }) => !hashes.has(id));
  const changed = after.filter(({ id, hash }) => (hashes.get(id) ?? hash) !== hash);
  const removed = before.filter(({ id }) => !kept.has(id));
  const first = (objects: RenderedObject[]): string[] => objects.slice(0, SHOWN).map(({ id }) => id);
  const count = created.length + changed.length + removed.length;
  return { count, created: first(created), changed: first(changed), removed: first(removed) };
}

const hasReplicas = ({ manifest }: RenderedObject): boolean =>
  (valueAt(manifest, ["spec", "replicas"]) ?? null) !== null;

/** A workload that gets one pod unless someone else has scaled it. */
export function lacksReplicas(object: RenderedObject): boolean {
  return SCALABLE.has(groupKind(object.ref)) && !hasReplicas(object) && !object.ignoredPaths.includes("/spec/replicas");
}

/** The API server resets a field when its only manager stops sending it. For `replicas` that means one pod. */
export function replicaWarnings(before: RenderedObject[], after: RenderedObject[]): string[] {
  const scaled = new Set(before.filter(hasReplicas).map(({ id }) => id));
  return after
    .filter((object) => scaled.has(object.id) && lacksReplicas(object))
    .map(
      ({ origin, id }) =>
        `${origin}: ${id} no longer sets spec.replicas, so it drops to 1. To keep its scale, add /spec/replicas to ignoreFields.`,
    );
}

/** Adds to `earlier` the objects that leave the sources with `hashgate.dev/prune: "false"`, and drops those that return. */
export function nextKeptIds(
  earlier: string[],
  before: RenderedObject[],
  after: RenderedObject[],
  foreign: ForeignAnnotations,
): string[] {
  const present = new Set(after.map(({ id }) => id));
  const marked = before
    .filter(({ manifest }) => readPruneChoice(valueAt(manifest, ["metadata", "annotations"]), foreign) === "false")
    .map(({ id }) => id);
  return [...new Set([...earlier, ...marked])].filter((id) => !present.has(id)).slice(-MAX_KEPT_IDS);
}
