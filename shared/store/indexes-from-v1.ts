import pMap from "p-map";
import type { BundleState } from "../model/bundle-state.ts";
import { CLAIMANTS_FORMAT } from "../model/small-records.ts";
import type { ClaimIndex } from "./claim-index.ts";
import type { Directory } from "./directory.ts";
import { claimantsKey } from "./keys.ts";
import { RowHandle } from "./row-handle.ts";
import type { Table } from "./storage.ts";

interface Indexed {
  bundles(namespace: string): Promise<BundleState[]>;
  directory: Directory;
  claimIndex: ClaimIndex;
}

/**
 * A table of format 1 has neither a directory nor a claim index. This announces each of a namespace's Bundles to both,
 * and then leaves a mark. Writers may go on meanwhile, since announcing only ever adds.
 */
export async function buildIndexes(table: Table, store: Indexed, namespace: string): Promise<void> {
  const mark = new RowHandle(table, claimantsKey(namespace, "complete"), CLAIMANTS_FORMAT);
  if (await mark.read()) return;
  const announce = async (bundle: BundleState): Promise<void> => {
    await store.directory.announce(undefined, bundle);
    await store.claimIndex.announce(undefined, bundle);
  };
  await pMap(await store.bundles(namespace), announce, { concurrency: 4 });
  await mark.update((current) => (current ? undefined : []));
}
