import type { HubName } from "../api/names.ts";
import { BUNDLE_SET_FORMAT, type BundleSetState } from "../model/sets.ts";
import { bundleSetKey, bundleSetPartition } from "./keys.ts";
import { decodeRow, RowHandle } from "./row-handle.ts";
import type { Table } from "./storage.ts";

/** The rows of BundleSets. */
export class SetRows {
  readonly #table: Table;

  constructor(table: Table) {
    this.#table = table;
  }

  bundleSet(name: HubName): RowHandle<BundleSetState> {
    return new RowHandle(this.#table, bundleSetKey(name), BUNDLE_SET_FORMAT);
  }

  async bundleSets(namespace: string): Promise<BundleSetState[]> {
    return (await this.#table.query(bundleSetPartition(namespace))).map((row) => decodeRow(BUNDLE_SET_FORMAT, row));
  }
}
