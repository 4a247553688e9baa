import type { BundleStatus } from "../api/bundle.ts";
import type { Backend } from "../content/backend.ts";
import { readingOnly } from "../content/spoke-hashes.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { type Decision, decide } from "../rollout/decide.ts";
import type { Snapshot } from "../rollout/snapshot.ts";
import { loadRows } from "../snapshot/load-rows.ts";
import { renderHashes } from "../snapshot/render-hashes.ts";
import { buildBundleStatus } from "./bundle-status.ts";
import { type Shown, show } from "./shown.ts";

/** Where a Bundle stands, in words. A reconcile publishes its status and the commands print it, so they cannot disagree. */
export interface BundleView extends Shown {
  status: BundleStatus;
}

export function describeDecision(snapshot: Snapshot, decision: Decision): BundleView {
  const shown = show(snapshot, decision);
  return { ...shown, status: buildBundleStatus(shown) };
}

/** For commands that only read: what a reconcile would find and decide now. It starts no render. */
export async function readBundleView(backend: Backend, bundle: BundleState, now: () => number): Promise<BundleView> {
  const rows = await loadRows(backend.store, bundle);
  const snapshot = await renderHashes(backend, rows, now(), readingOnly(now));
  return describeDecision(snapshot, decide(snapshot));
}
