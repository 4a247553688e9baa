import { BUNDLE_STATE_FORMAT, type BundleState, unreadableBundle } from "../model/bundle-state.ts";
import { UnreadableRecord } from "../model/format.ts";
import { readBundleKey } from "./keys.ts";
import { decodeRow } from "./row-handle.ts";
import type { Row } from "./storage.ts";

/** For lists of Bundles, in which one row that cannot be decoded must not hide the others. */
export function decodeListedBundle(row: Row): BundleState {
  try {
    return decodeRow(BUNDLE_STATE_FORMAT, row);
  } catch (error) {
    if (!(error instanceof UnreadableRecord)) throw error;
    return unreadableBundle(readBundleKey(row.key), error.message.slice(0, 500).replace(/\.$/, ""));
  }
}
