import { hashJson } from "../json/hash.ts";
import { BUNDLE_STATE_FORMAT, type BundleState, newBundleState, unreadableBundle } from "../model/bundle-state.ts";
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

/** A write that changes only these does not fail a reconcile that is under way, which carries them over. */
const UNVERSIONED: string[] = ["requeues", "outbox"] satisfies (keyof BundleState)[];

/** Every write to a Bundle's row goes through here, so that no writer has to keep `version` and `planId` itself. */
export function withVersion(stored: BundleState | undefined, next: BundleState): BundleState {
  const last = stored ?? newBundleState(next);
  const fields = Object.keys({ ...last, ...next }) as (keyof BundleState)[];
  if (stored && fields.every((field) => UNVERSIONED.includes(field) || last[field] === next[field])) return next;
  const planOf = ({ lifecycle, lastSerial, policy }: BundleState): string =>
    hashJson({ lifecycle, lastSerial, policy });
  const planId = planOf(last) === planOf(next) ? last.planId : hashJson([last.planId, planOf(next)]);
  return { ...next, version: last.version + 1, planId };
}
