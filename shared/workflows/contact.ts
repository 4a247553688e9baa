import { userName } from "../api/spoke-grant.ts";
import { hashJson } from "../json/hash.ts";
import { AccessRefused, NoResponseError, SignInThrottled } from "../kubernetes/api.ts";
import { Cluster } from "../kubernetes/cluster.ts";
import { ApiStatusError } from "../kubernetes/resources.ts";
import type { EndpointRecord } from "../model/small-records.ts";
import { type AccessError, grantOf, type SpokeState } from "../model/spoke.ts";
import { buildSpokeStatus } from "../report/spoke-status.ts";
import { errorForTeam } from "../rollout/planning/offers.ts";
import type { RowHandle } from "../store/row-handle.ts";
import { confirmGrant } from "./granted-spokes.ts";
import type { Ports } from "./ports.ts";
import { publishSpokeStatus } from "./publish.ts";
import { loadAccess } from "./spoke-access.ts";

export interface Connection {
  cluster: Cluster;
  clusterUID: string;
}

export type ContactResult = Connection | { error: AccessError };

/**
 * Connects to a spoke, records in its row how that went, does the work and closes the connection.
 * @throws SignInThrottled, which is not recorded
 */
export async function withCluster<T>(
  ports: Ports,
  spoke: SpokeState,
  work: (result: ContactResult) => Promise<T>,
  { isProbe = false } = {},
): Promise<T> {
  if (spoke.conflict) return work({ error: { reason: "AccessRefused", message: spoke.conflict } });
  return grantOf(spoke) ? withGrantedCluster(ports, spoke, work) : withOwnCluster(ports, spoke, work, isProbe);
}

/** The owner's credentials identify the cluster, and the contact is the owner's. The work is done as the team's account. */
async function withGrantedCluster<T>(
  ports: Ports,
  row: SpokeState,
  work: (result: ContactResult) => Promise<T>,
): Promise<T> {
  const granted = await confirmGrant(ports, row);
  if (!granted || granted.spoke.conflict) {
    return work({ error: { reason: "AccessRefused", message: granted?.spoke.conflict ?? "it is no longer granted" } });
  }
  const { spoke, offer } = granted;
  const asTeam = async (result: ContactResult): Promise<ContactResult> => {
    if ("error" in result || result.clusterUID !== spoke.clusterUID || spoke.contact?.error) {
      await confirmGrant(ports, spoke);
    }
    if ("error" in result) return { error: errorForTeam(result.error, offer.spoke.namespace) };
    const duplicate = await registerCluster(ports, spoke, result.clusterUID);
    if (duplicate) return { error: duplicateError(duplicate) };
    return { ...result, cluster: result.cluster.as(userName(offer.grant.serviceAccount)) };
  };
  return withOwnCluster(ports, offer.spoke, async (result) => work(await asTeam(result)), false);
}

async function withOwnCluster<T>(
  ports: Ports,
  spoke: SpokeState,
  work: (result: ContactResult) => Promise<T>,
  isProbe: boolean,
): Promise<T> {
  // Each function would otherwise ask EKS where the cluster is, and be throttled.
  const endpointRow = "eks" in spoke.access ? ports.store.endpoint(spoke) : undefined;
  const result = await openCluster(ports, spoke, await endpointRow?.read());
  try {
    if (endpointRow) await recordEndpoint(endpointRow, spoke, result);
    await recordContact(ports, spoke, result, isProbe);
    return await work(result);
  } finally {
    if ("cluster" in result) await result.cluster.close();
  }
}

/** Makes one request, to learn whether the spoke responds and which cluster it is. Returns its new state. */
export async function probe(ports: Ports, spoke: SpokeState): Promise<SpokeState | undefined> {
  try {
    return await withCluster(ports, spoke, () => ports.store.spoke(spoke).read(), { isProbe: true });
  } catch (error) {
    if (!(error instanceof SignInThrottled)) throw error;
    ports.log("warn", "a spoke was not probed", { spoke: spoke.name, error: error.message });
    return spoke;
  }
}

/** A failed contact clears it, so a cluster that has moved is looked up afresh. */
async function recordEndpoint(
  row: RowHandle<EndpointRecord>,
  { accessHash }: SpokeState,
  result: ContactResult,
): Promise<void> {
  const endpoint = "error" in result ? undefined : result.cluster.endpoint;
  const next = endpoint ? { ...endpoint, accessHash } : null;
  await row.update((current) => (hashJson(current ?? null) === hashJson(next) ? undefined : next));
}

async function openCluster(ports: Ports, spoke: SpokeState, known: EndpointRecord | undefined): Promise<ContactResult> {
  const { access } = spoke;
  if ("error" in access) return access;
  const signIn = await loadAccess(ports, spoke, known);
  let cluster: Cluster | undefined;
  try {
    cluster = new Cluster(await ports.connect(spoke.namespace, signIn));
    const clusterUID = await cluster.identify();
    const duplicate = clusterUID === spoke.clusterUID ? undefined : await registerCluster(ports, spoke, clusterUID);
    if (!duplicate) return { cluster, clusterUID };
    await cluster.close();
    return { error: duplicateError(duplicate) };
  } catch (error) {
    await cluster?.close();
    return { error: toAccessError(error) };
  }
}

function duplicateError(other: string): AccessError {
  return { reason: "DuplicateCluster", message: `it is the same cluster as the Spoke ${other}. Delete one of them.` };
}

function toAccessError(error: unknown): AccessError {
  if (error instanceof NoResponseError) return { reason: "Unreachable", message: error.message };
  if (error instanceof AccessRefused) return { reason: "AccessRefused", message: error.message };
  if (!(error instanceof ApiStatusError)) throw error;
  if (error.code === 401) return { reason: "Unauthorized", message: "the cluster does not accept the credentials" };
  if (error.code === 403)
    return { reason: "Forbidden", message: "the credentials may not read the namespace kube-system" };
  return { reason: "Unreachable", message: error.message };
}

/**
 * Records that this Spoke stands for the cluster. If another Spoke of the namespace already does, returns its name:
 * two Spokes for one cluster would undo each other's work.
 */
async function registerCluster({ store }: Ports, spoke: SpokeState, clusterUID: string): Promise<string | undefined> {
  const { namespace, name, endpointHash } = spoke;
  const row = store.cluster(namespace, clusterUID);
  for (;;) {
    const record = await row.read();
    if (record?.spoke === name) return undefined;
    const holder = record && (await store.spoke({ namespace, name: record.spoke }).read());
    const isHeld =
      holder && (holder.clusterUID ? holder.clusterUID === clusterUID : holder.endpointHash === record.endpointHash);
    if (isHeld) return holder.name;
    if (await row.updateIfUnchanged({ spoke: name, endpointHash })) return undefined;
  }
}

/** Writes the row only if the result is new. A probe also records its time, so that the sweep takes spokes in turn. */
async function recordContact(ports: Ports, spoke: SpokeState, result: ContactResult, isProbe: boolean): Promise<void> {
  const error = "error" in result ? result.error : undefined;
  const isRecorded = ({ contact, clusterUID }: SpokeState): boolean =>
    contact !== undefined &&
    contact.error?.reason === error?.reason &&
    ("error" in result || clusterUID === result.clusterUID);
  if (isRecorded(spoke) && !isProbe) return;
  const row = ports.store.spoke(spoke);
  const nowMs = ports.now();
  await row.update((current) => {
    if (current?.accessHash !== spoke.accessHash) return undefined;
    const { contact } = current;
    if (contact && isRecorded(current)) {
      return isProbe ? { ...current, contact: { ...contact, triedMs: nowMs } } : undefined;
    }
    const sinceMs = contact && !contact.error === !error ? contact.sinceMs : nowMs;
    return {
      ...current,
      clusterUID: "error" in result ? current.clusterUID : result.clusterUID,
      capabilities: "error" in result || result.clusterUID === current.clusterUID ? current.capabilities : undefined,
      broughtApis: "error" in result || result.clusterUID === current.clusterUID ? current.broughtApis : undefined,
      contact: { error, sinceMs, triedMs: nowMs },
      // Bundles assume that a new spoke responds, so its first response needs no requeue.
      requeueToken: contact || error ? ports.nonce() : current.requeueToken,
    };
  });
  if (
    row.last &&
    hashJson(buildSpokeStatus(row.last, ports.now())) !== hashJson(buildSpokeStatus(spoke, ports.now()))
  ) {
    await publishSpokeStatus(ports, row);
  }
}
