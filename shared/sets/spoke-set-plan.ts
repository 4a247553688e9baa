import * as z from "zod";
import { objectName } from "../api/common.ts";
import {
  API_VERSION,
  FOUND_AT_ANNOTATION,
  type HubName,
  INSTANCE_ANNOTATION,
  MANAGED_KEYS_ANNOTATION,
  SPOKE_SET_LABEL,
} from "../api/names.ts";
import type { Labels } from "../api/selector.ts";
import type { SetProblem, SpokeSetSpec } from "../api/sets.ts";
import { hashJson } from "../json/hash.ts";
import { getField, type JsonObject } from "../json/json.ts";
import type { LiveObject } from "../kubernetes/resources.ts";
import type { HeldDeletions } from "../model/sets.ts";
import { judgeDeletions } from "./deletions.ts";
import type { FoundCluster, Listing } from "./discovery/found.ts";

// What a SpokeSet has to write to the hub.

export type UsableCluster = Extract<FoundCluster, { state: "Usable" }>;

export interface SpokeSetFacts {
  set: HubName;
  spec: SpokeSetSpec;
  listing: Listing;
  /** All of the namespace's Spokes, by name. */
  onHub: Map<string, LiveObject>;
  heldDeletions?: HeldDeletions;
}

export interface SpokeSetPlan {
  /** `object` is absent if the Spoke is as it should be. */
  wanted: { cluster: UsableCluster; object?: JsonObject }[];
  toDelete: LiveObject[];
  /** Its Spokes that are neither wanted nor to be deleted. */
  kept: string[];
  problems: SetProblem[];
  warnings: string[];
  heldDeletions?: HeldDeletions;
}

export const spokeSetOf = ({ metadata }: LiveObject): string | undefined => metadata.labels?.[SPOKE_SET_LABEL];

/** The Secret that has the copy of a cluster's credentials. */
export const copyNameFor = (spoke: string): string => `${spoke}-discovered-kubeconfig`;

const LABEL_VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;
const LABEL_KEY = /^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

export function invalidLabel(labels: Labels): string | undefined {
  const [key, value] =
    Object.entries(labels).find(([name, text]) => !LABEL_KEY.test(name) || !LABEL_VALUE.test(text)) ?? [];
  return key === undefined ? undefined : `${key}=${value} is not a valid label`;
}

const managedKeysSchema = z.object({ labels: z.array(z.string()), values: z.array(z.string()) });

function managedKeysOf(live: LiveObject | undefined): z.infer<typeof managedKeysSchema> {
  try {
    return managedKeysSchema.parse(JSON.parse(live?.metadata.annotations?.[MANAGED_KEYS_ANNOTATION] ?? ""));
  } catch {
    return { labels: [], values: [] };
  }
}

const without = <T>(map: Record<string, T>, keys: string[]): Record<string, T> =>
  Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));

/** Undefined if the hub has it so already. Labels, values and a pause that people have added stay. */
function spokeObject(
  { set, spec }: SpokeSetFacts,
  cluster: UsableCluster,
  live: LiveObject | undefined,
): JsonObject | undefined {
  const { name, access } = cluster;
  const own = { labels: { ...cluster.labels, ...spec.labels }, values: { ...spec.values, ...cluster.values } };
  const before = managedKeysOf(live);
  const labels = { ...without(live?.metadata.labels ?? {}, before.labels), ...own.labels, [SPOKE_SET_LABEL]: set.name };
  const values = { ...without((getField(live?.spec, "values") ?? {}) as JsonObject, before.values), ...own.values };
  const annotations = {
    ...live?.metadata.annotations,
    [FOUND_AT_ANNOTATION]: cluster.foundAt,
    [INSTANCE_ANNOTATION]: cluster.instance,
    [MANAGED_KEYS_ANNOTATION]: JSON.stringify({
      labels: Object.keys(own.labels).sort(),
      values: Object.keys(own.values).sort(),
    }),
  };
  const wanted = {
    ...("eks" in access ? access : { kubeconfig: { secretName: copyNameFor(name) } }),
    ...(Object.keys(values).length > 0 && { values }),
    ...(getField(live?.spec, "paused") !== undefined && { paused: getField(live?.spec, "paused") }),
  } as JsonObject;
  const { managedFields: _managedFields, ...metadata } = live?.metadata ?? {};
  const isSame =
    live &&
    hashJson([live.metadata.labels, live.metadata.annotations, live.spec]) === hashJson([labels, annotations, wanted]);
  if (isSame) return undefined;
  return {
    apiVersion: API_VERSION,
    kind: "Spoke",
    metadata: { ...metadata, name, namespace: set.namespace, labels, annotations },
    spec: wanted,
  };
}

const foundAtOf = (live: LiveObject | undefined): string | undefined =>
  live?.metadata.annotations?.[FOUND_AT_ANNOTATION];

/** Why the cluster gets no Spoke of this name, or why its Spoke is left as it is. */
function whyUnusable(
  { set, listing }: SpokeSetFacts,
  cluster: FoundCluster,
  holder: FoundCluster,
  live: LiveObject | undefined,
): string | undefined {
  if (cluster.state === "Unusable") return cluster.why;
  if (!objectName.safeParse(copyNameFor(cluster.name)).success) return "no Spoke can be named after it";
  if (live && spokeSetOf(live) !== set.name)
    return `the name ${cluster.name} is taken by a Spoke that this set did not make`;
  if (cluster !== holder) return `the name ${cluster.name} is taken by ${holder.foundAt}`;
  // The cluster that has the name may be in the part that could not be listed.
  if (live && listing.failures.length > 0 && foundAtOf(live) !== cluster.foundAt)
    return `the name ${cluster.name} is taken by ${foundAtOf(live)}`;
  return cluster.state === "Usable" ? invalidLabel(cluster.labels) : undefined;
}

export function planSpokeSet(facts: SpokeSetFacts): SpokeSetPlan {
  const { set, listing, onHub } = facts;
  const plan: SpokeSetPlan = {
    wanted: [],
    toDelete: [],
    kept: [],
    problems: [...listing.failures],
    warnings: [...listing.warnings],
  };
  const present = listing.clusters
    .filter(({ state }) => state !== "Deleting")
    .sort((a, b) => (a.foundAt < b.foundAt ? -1 : 1));
  for (const [name, rivals] of Map.groupBy(present, (cluster) => cluster.name)) {
    const live = onHub.get(name);
    const holder = (rivals.find(({ foundAt }) => foundAt === foundAtOf(live)) ?? rivals[0]) as FoundCluster;
    for (const cluster of rivals) {
      const why = whyUnusable(facts, cluster, holder, live);
      if (why) plan.problems.push({ subject: cluster.foundAt, message: `${cluster.foundAt}: ${why}` });
      else if (cluster.state === "Waiting") plan.warnings.push(`${cluster.foundAt} is waited for: ${cluster.why}`);
      else if (cluster.state === "Usable") plan.wanted.push({ cluster, object: spokeObject(facts, cluster, live) });
    }
  }

  // A cluster that cannot be used any more keeps its Spoke. One that is being made again is not the Spoke's cluster.
  const wanted = new Set(plan.wanted.map(({ cluster }) => cluster.name));
  const byPlace = new Map(present.map((cluster) => [cluster.foundAt, cluster]));
  const isGone = (live: LiveObject): boolean => {
    const cluster = byPlace.get(foundAtOf(live) ?? "");
    if (cluster?.name !== live.metadata.name) return true;
    return cluster.state === "Waiting" && cluster.instance !== live.metadata.annotations?.[INSTANCE_ANNOTATION];
  };
  const owned = [...onHub.values()].filter((live) => spokeSetOf(live) === set.name && !live.metadata.deletionTimestamp);
  const others = owned.filter(({ metadata }) => !wanted.has(metadata.name));
  const gone = listing.failures.length > 0 ? [] : others.filter(isGone).map(({ metadata }) => `Spoke/${metadata.name}`);
  const places = new Set(listing.clusters.map(({ foundAt }) => foundAt));
  const { allowed, held } = judgeDeletions(
    gone,
    {
      total: owned.length,
      isEmptied: gone.length === owned.length && !owned.some((live) => places.has(foundAtOf(live) ?? "")),
    },
    facts.heldDeletions,
  );
  for (const live of others) {
    if (allowed.has(`Spoke/${live.metadata.name}`)) plan.toDelete.push(live);
    else plan.kept.push(live.metadata.name);
  }
  return { ...plan, heldDeletions: listing.failures.length > 0 ? facts.heldDeletions : held };
}
