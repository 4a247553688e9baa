import { OWNER_LABEL } from "../../api/names.ts";
import { byKind, type Cluster } from "../../kubernetes/cluster.ts";
import type { Address } from "../../kubernetes/discovery.ts";
import { ApiStatusError, type LiveObject, type Metadata } from "../../kubernetes/resources.ts";
import { type ObjectRef, objectId } from "../../manifest/identity.ts";
import type { InventoryEntry } from "../../model/inventory.ts";

/** A spoke's objects, read once for all its Bundles. Each map is by object id. */
export interface Observation {
  cluster: Cluster;
  addresses: Map<string, Address>;
  live: Map<string, Metadata>;
  /** Those whose health is to be judged. */
  whole: Map<string, LiveObject>;
  /** Why an object could not be read. */
  errors: Map<string, string>;
}

/** The API server's refusal of one request leaves only part of the audit unverified. Any other error ends it, and is thrown again. */
export function describeReadError(error: unknown): string {
  if (!(error instanceof ApiStatusError)) throw error;
  return error.message;
}

/** Makes one list for each kind, whichever Bundles its objects belong to. It is of metadata alone unless the kind is among `forHealth`. */
export async function observeObjects(
  cluster: Cluster,
  { forDrift, forHealth }: { forDrift: InventoryEntry[]; forHealth: InventoryEntry[] },
): Promise<Observation> {
  const observation: Observation = {
    cluster,
    addresses: new Map(),
    live: new Map(),
    whole: new Map(),
    errors: new Map(),
  };
  const { addresses, live, whole, errors } = observation;
  const entries = [...new Set([...forDrift, ...forHealth])];
  const wholeIds = new Set(forHealth.map(objectId));
  const noteErrors = (refs: ObjectRef[], work: Promise<void>): Promise<void> =>
    work.catch((error: unknown) => {
      for (const ref of refs) errors.set(objectId(ref), describeReadError(error));
    });
  const locate = async (entry: InventoryEntry): Promise<void> => {
    const address = await cluster.discovery.locateAtAnyVersion(entry);
    if (address) addresses.set(objectId(address), address);
  };
  const optional = new Set(entries.filter(({ mayBeAbsent }) => mayBeAbsent).map(objectId));
  const observeKind = async (kind: Address[]): Promise<void> => {
    const isMetadataOnly = !kind.some((address) => wholeIds.has(objectId(address)));
    const marked = await cluster.list(kind, { labelSelector: OWNER_LABEL, isMetadataOnly });
    for (const [id, object] of marked) {
      live.set(id, object.metadata);
      if (wholeIds.has(id)) whole.set(id, object);
    }
    const missing = kind.filter((address) => !marked.has(objectId(address)) && !optional.has(objectId(address)));
    for (const [id, metadata] of await cluster.observe(missing, undefined)) live.set(id, metadata);
  };
  await Promise.all(entries.map((entry) => noteErrors([entry], locate(entry))));
  await Promise.all(byKind([...addresses.values()]).map((kind) => noteErrors(kind, observeKind(kind))));
  return observation;
}
