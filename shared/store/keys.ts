import { hash } from "node:crypto";
import type { HubName } from "../api/names.ts";
import type { SetKind } from "../api/sets.ts";
import type { RowKey } from "./storage.ts";

// Every key of the table and the bucket. Stored data is found through these, so they never change.

/** A partition takes 1,000 writes a second, so rows that exist once per spoke are spread over several. */
const SPOKE_SHARDS = 2;
const DELIVERY_SHARDS = 4;

const shardFor = (spoke: string, shards: number): number => hash("sha256", spoke, "buffer").readUInt8(0) % shards;
const each = (shards: number, partition: (shard: number) => string): string[] =>
  Array.from({ length: shards }, (_, shard) => partition(shard));

const spokePartition = (namespace: string, shard: number): string => `spokes#${namespace}#${shard}`;
const deliveryPartition = ({ namespace, name }: HubName, shard: number): string =>
  `deliveries#${namespace}#${name}#${shard}`;

export const bundlePartition = (namespace: string): string => `bundles#${namespace}`;
export const spokePartitions = (namespace: string): string[] =>
  each(SPOKE_SHARDS, (shard) => spokePartition(namespace, shard));
export const deliveryPartitions = (bundle: HubName): string[] =>
  each(DELIVERY_SHARDS, (shard) => deliveryPartition(bundle, shard));

export const bundleKey = ({ namespace, name }: HubName): RowKey => ({
  partition: bundlePartition(namespace),
  sort: name,
});
export const isBundleKey = ({ partition }: RowKey): boolean => partition.startsWith(bundlePartition(""));

export const readBundleKey = ({ partition, sort }: RowKey): HubName => ({
  namespace: partition.slice(bundlePartition("").length),
  name: sort,
});

export const formerPauseKey = ({ namespace, name }: HubName): RowKey => ({
  partition: `former-pauses#${namespace}`,
  sort: name,
});

export const directoryPartition = (namespace: string): string => `directory#${namespace}`;
export const directoryKey = ({ namespace, name }: HubName): RowKey => ({
  partition: directoryPartition(namespace),
  sort: name,
});
export const claimantsKey = (namespace: string, slot: string): RowKey => ({
  partition: `claims#${namespace}`,
  sort: slot,
});
export const unindexedPartition = (namespace: string): string => `unindexed#${namespace}`;
export const endpointKey = ({ namespace, name }: HubName): RowKey => ({
  partition: `endpoints#${namespace}`,
  sort: name,
});
export const spokeKey = ({ namespace, name }: HubName): RowKey => ({
  partition: spokePartition(namespace, shardFor(name, SPOKE_SHARDS)),
  sort: name,
});
export const deliveryKey = (bundle: HubName, spoke: string): RowKey => ({
  partition: deliveryPartition(bundle, shardFor(spoke, DELIVERY_SHARDS)),
  sort: spoke,
});
export const holdsKey = (namespace: string): RowKey => ({ partition: `pause#${namespace}`, sort: "all" });
export const clusterKey = (namespace: string, clusterUID: string): RowKey => ({
  partition: `clusters#${namespace}`,
  sort: clusterUID,
});
export const grantsKey = (namespace: string): RowKey => ({ partition: `grants#${namespace}`, sort: "all" });
export const setPartition = (kind: SetKind, namespace: string): string =>
  `sets#${namespace}#${kind === "BundleSet" ? "bundles" : "spokes"}`;
export const spokeOutboxPartition = (namespace: string): string => `outboxes#${namespace}`;
export const requestCountsKey = ({ namespace, name }: HubName): RowKey => ({
  partition: `requests#${namespace}`,
  sort: name,
});
export const recordPartition = (namespace: string): string => `record#${namespace}`;
export const agentKey = ({ namespace, name }: HubName): RowKey => ({ partition: `agents#${namespace}`, sort: name });
export const FORWARDER_KEY: RowKey = { partition: "forwarder", sort: "heartbeat" };

export const bundlePrefix = ({ namespace, name }: HubName): string => `bundles/${namespace}/${name}/`;

export type BlobKind = "revisions" | "inventories" | "values" | "files" | "renders" | "hashes";

/** Holds the revision number, or for values their serial, so that a key which garbage collection has deleted is never written again. */
export const blobKey = (bundle: HubName, kind: BlobKind, revision: number, contentHash: string): string =>
  `${bundlePrefix(bundle)}${kind}/${revision}-${contentHash.replace(":", "-")}`;

/** The hash that `blobKey` was given. */
export const contentHashIn = (key: string): string => key.replace(/^.*\/\d+-/, "").replace("-", ":");

export function readBlobKey(key: string): { bundle: HubName; kind: string; revision: number } {
  const [, namespace = "", name = "", kind = "", file = ""] = key.split("/");
  return { bundle: { namespace, name }, kind, revision: Number.parseInt(file, 10) };
}

/** It belongs to no revision, and so has the number 0. */
export const privateValuesKey = (bundle: HubName, spoke: string): string => `${bundlePrefix(bundle)}private/0-${spoke}`;

/** The folder of a spoke's own renders. They belong to no revision either. */
export const ownRendersFolder = (bundle: HubName, spoke: string): string => `${bundlePrefix(bundle)}own/0-${spoke}`;
export const ownReleasesKey = (bundle: HubName, spoke: string): string => `${ownRendersFolder(bundle, spoke)}/releases`;
export const ownRenderKey = (bundle: HubName, spoke: string, release: string, slot: number): string =>
  `${ownRendersFolder(bundle, spoke)}/${encodeURIComponent(release)}-${slot}`;

/** Holds the time where other keys have a revision, so that garbage collection can tell a write that is under way. */
export const rowBodyKey = (bundle: HubName, nowMs: number, stamp: string): string =>
  `${bundlePrefix(bundle)}rows/${nowMs}-${stamp}`;

export const apisKey = (namespace: string, listHash: string): string =>
  `apis/${namespace}/${listHash.replace(":", "-")}`;

export const formerSpokeKey = (namespace: string, spokeHash: string): string => `spokes/${namespace}/${spokeHash}`;

export const definitionsKey = ({ namespace, name }: HubName): string => `definitions/${namespace}/${name}`;

export const credentialsPrefix = (namespace: string): string => `credentials/${namespace}/`;

export const credentialsKey = ({ namespace, name }: HubName, nowMs: number, nonce: string): string =>
  `${credentialsPrefix(namespace)}${name}/${nowMs}-${nonce}`;

/** 0 for a key of format 1, which has no time in it. */
export const credentialsStoredMs = (key: string): number => Number(/\/(\d+)-\w+$/.exec(key)?.[1] ?? 0);

export const roundKey = (namespace: string, nonce: string): string => `scratch/rounds/${namespace}/${nonce}`;
export const auditKey = (id: string, part: string): string => `scratch/audits/${id}/${part}`;

/** It names an execution too, which has room for 80 characters. No namespace's ids begin as another's do. */
export function auditId(namespace: string, nonce: string): string {
  const short =
    namespace.length > 50 ? `${namespace.slice(0, 30)}X${hash("sha256", namespace).slice(0, 20)}` : namespace;
  return `audit-${short}_${nonce}`;
}

/** All that one namespace's commands read, as IAM patterns. Its kubeconfigs are not among it. */
export function readableKeys(namespace: string): { partitions: string[]; objects: string[]; listed: string[] } {
  const audits = `scratch/audits/${auditId(namespace, "*")}`;
  return {
    partitions: [
      bundlePartition(namespace),
      directoryPartition(namespace),
      `spokes#${namespace}#*`,
      `deliveries#${namespace}#*`,
      `sets#${namespace}#*`,
      holdsKey(namespace).partition,
      recordPartition(namespace),
    ],
    objects: [`bundles/${namespace}/*`, `apis/${namespace}/*`, formerSpokeKey(namespace, "*"), audits],
    listed: [`bundles/${namespace}/*`, formerSpokeKey(namespace, "*"), audits],
  };
}

/** All that the relay function reads, and of that what it writes, as IAM patterns. */
export const RELAY_PARTITIONS = { read: ["spokes#*", "agents#*"], written: ["agents#*"] };
