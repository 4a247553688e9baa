import pMap from "p-map";
import { objectId } from "../manifest/identity.ts";
import type { KubeApi } from "./api.ts";
import { type Address, collectionPath, objectPath } from "./discovery.ts";
import { hasStatus, type ListOptions, type LiveObject, listPages, read } from "./resources.ts";

// Finds some objects of one kind, on a cluster that may have very many others, with RBAC that may be narrow.

/** Past this many, one list is cheaper than a read of each. */
const MAX_SINGLE_READS = 2;
/** One read costs about as much as this many items of a list. */
const ITEMS_PER_READ = 10;
const PARALLEL_REQUESTS = 8;

/** By object id. */
export type Found = Map<string, LiveObject>;

/** Searches all the addresses with one list. If a list across namespaces is forbidden, it lists each namespace. */
async function searchCollections(
  addresses: Address[],
  search: (path: string, addresses: Address[]) => Promise<Found>,
): Promise<Found> {
  const [first] = addresses;
  if (!first) return new Map();
  const byNamespace = [...Map.groupBy(addresses, ({ namespace }) => namespace).values()];
  if (byNamespace.length === 1) return search(collectionPath(first), addresses);
  try {
    return await search(collectionPath({ ...first, namespace: undefined }), addresses);
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    const parts = await pMap(byNamespace, (some) => searchCollections(some, search), {
      concurrency: PARALLEL_REQUESTS,
    });
    return new Map(parts.flatMap((part) => [...part]));
  }
}

/** Adds the wanted items of a page to `found`, so that at most one page of other objects is in memory. */
function collect(found: Found, addresses: Address[], items: LiveObject[] | null): void {
  const key = ({ namespace = "", name }: { namespace?: string; name: string }): string => `${namespace}/${name}`;
  const listed = new Map(items?.map((item) => [key(item.metadata), item]));
  for (const address of addresses) {
    const live = listed.get(key(address));
    if (live) found.set(objectId(address), live);
  }
}

export function findByList(api: KubeApi, kind: Address[], options: ListOptions): Promise<Found> {
  return searchCollections(kind, async (path, addresses) => {
    const found: Found = new Map();
    for await (const { items } of listPages(api, path, options)) collect(found, addresses, items);
    return found;
  });
}

async function readEach(api: KubeApi, addresses: Address[]): Promise<Found> {
  const found: Found = new Map();
  const readOne = async (address: Address): Promise<void> => {
    const live = await read(api, objectPath(address), true);
    if (live) found.set(objectId(address), live);
  };
  await pMap(addresses, readOne, { concurrency: PARALLEL_REQUESTS });
  return found;
}

/** Reads the metadata of objects that no label selects. It stops listing once getting the rest by name is cheaper. */
export function findByName(api: KubeApi, kind: Address[]): Promise<Found> {
  if (kind.length <= MAX_SINGLE_READS) return readEach(api, kind);
  return searchCollections(kind, async (path, addresses) => {
    const found: Found = new Map();
    for await (const { items, metadata } of listPages(api, path, { isMetadataOnly: true })) {
      collect(found, addresses, items);
      const missing = addresses.filter((address) => !found.has(objectId(address)));
      const remaining = metadata.continue ? (metadata.remainingItemCount ?? Number.POSITIVE_INFINITY) : 0;
      if (remaining > missing.length * ITEMS_PER_READ) return new Map([...found, ...(await readEach(api, missing))]);
    }
    return found;
  });
}
