import type { HubName } from "../api/names.ts";
import type { SetKind } from "../api/sets.ts";
import type { Format } from "../model/format.ts";
import { BUNDLE_SET_FORMAT, type BundleSetState, SPOKE_SET_FORMAT, type SpokeSetState } from "../model/sets.ts";
import { setPartition } from "./keys.ts";
import type { RecordRows } from "./record.ts";
import { decodeRow, RowHandle } from "./row-handle.ts";
import type { Table } from "./storage.ts";

interface States {
  BundleSet: BundleSetState;
  SpokeSet: SpokeSetState;
}

const FORMATS: { [Kind in SetKind]: Format<States[Kind]> } = {
  BundleSet: BUNDLE_SET_FORMAT,
  SpokeSet: SPOKE_SET_FORMAT,
};

/** The rows of BundleSets and SpokeSets. */
export class SetRows {
  readonly #table: Table;
  readonly #record: RecordRows;

  constructor(table: Table, record: RecordRows) {
    this.#record = record;
    this.#table = table;
  }

  row<Kind extends SetKind>(kind: Kind, { namespace, name }: HubName): RowHandle<States[Kind]> {
    return new RowHandle(
      this.#table,
      { partition: setPartition(kind, namespace), sort: name },
      FORMATS[kind],
      this.#record.hooks(namespace),
    );
  }

  async all<Kind extends SetKind>(kind: Kind, namespace: string): Promise<States[Kind][]> {
    return (await this.#table.query(setPartition(kind, namespace))).map((row) => decodeRow(FORMATS[kind], row));
  }
}
