import type { Policy } from "../api/bundle-policy.ts";
import { hashJson } from "../json/hash.ts";
import { type BundleState, type Stall, tombstone } from "../model/bundle-state.ts";
import { stableWhenWavesAreAdded } from "./releases.ts";
import { lastSerial, type NewRevision, withRevision } from "./revisions.ts";
import { activeRollback } from "./rollback.ts";
import { withdrawalWarnings } from "./withdrawn-versions.ts";

const MAX_WARNINGS = 5;

/** Which Bundle on the hub the state now follows, and the versions of its inputs. */
export type HubVersion = Pick<
  BundleState,
  "uid" | "generation" | "firstRevision" | "inputVersions" | "labels" | "followed" | "remotes" | "receivers"
>;

export type ContentChange =
  /** The content is what was last seen, or the Bundle is pinned. */
  | { kind: "None" }
  /** It is new, but gives every spoke what the newest revision does. */
  | { kind: "Equivalent"; hash: string }
  | { kind: "Revision"; revision: NewRevision; mayDropObjects: boolean; keptIds?: string[] };

/** What the planner found on the hub, as data that can be applied to whichever state the row has at commit time. */
export type BundleChange =
  /** The Bundle is gone, and its objects stay on the spokes. */
  | { kind: "Forget"; uid?: string }
  /** The Bundle is being deleted, and its objects are to go with it. */
  | { kind: "Delete"; generation: number; isPaused: boolean }
  | { kind: "Stall"; hub: HubVersion; stall: Stall; isPaused: boolean }
  | { kind: "Accept"; hub: HubVersion; policy: Policy; warnings: string[]; content: ContentChange };

export function applyChange(stored: BundleState, change: BundleChange): BundleState {
  const isRotation = "hub" in change && change.hub.followed?.key !== stored.followed?.key;
  const bundle = isRotation ? { ...stored, lastSerial: lastSerial(stored) + 1 } : stored;
  const withPaused = (paused: boolean): Policy | undefined => bundle.policy && { ...bundle.policy, paused };
  switch (change.kind) {
    case "Forget":
      return { ...tombstone(bundle), uid: change.uid ?? bundle.uid };
    case "Delete": {
      const { generation, isPaused } = change;
      return { ...withDrop(bundle), lifecycle: "Deleting", generation, stall: undefined, policy: withPaused(isPaused) };
    }
    case "Stall": {
      // Of a broken Bundle's policy only a pause takes effect. A new selector, say, might be part of the same mistake.
      const policy = withPaused(bundle.policy?.paused || change.isPaused);
      return { ...bundle, ...change.hub, lifecycle: "Live", stall: change.stall, policy };
    }
    case "Accept": {
      const { hub, policy, warnings, content } = change;
      const stable = policy.rollout ? stableWhenWavesAreAdded(bundle) : bundle.stable;
      const accepted = { ...hub, policy, stable, stall: undefined, warnings: warnings.slice(0, MAX_WARNINGS) };
      const mayDrop = content.kind === "Revision" ? content.mayDropObjects : false;
      const base = mayDrop || mayDeleteFromSpokes(bundle.policy, policy) ? withDrop(bundle) : bundle;
      return withContent({ ...base, ...accepted, lifecycle: "Live" }, content);
    }
  }
}

const withDrop = (bundle: BundleState): BundleState => ({
  ...bundle,
  drops: (bundle.drops ?? 0) + 1,
  awaitsSiblings: true,
});

function mayDeleteFromSpokes(before: Policy | undefined, after: Policy): boolean {
  const leaving = ({ spokeSelector, deletionPolicy }: Policy): string => hashJson([spokeSelector, deletionPolicy]);
  return before !== undefined && after.deletionPolicy === "Delete" && leaving(before) !== leaving(after);
}

function withContent(bundle: BundleState, content: ContentChange): BundleState {
  if (content.kind === "None") return bundle;
  if (content.kind === "Equivalent") {
    return { ...bundle, hubContentHash: content.hash, isDormant: content.hash !== bundle.history[0]?.hash };
  }
  const { revision, keptIds = bundle.keptIds } = content;
  return withRevision({ ...bundle, hubContentHash: revision.hash, isDormant: false, keptIds }, revision);
}

/** Whether planning the same inputs may end otherwise once the Spokes have changed. */
export function dependsOnFleet({ isDormant, stall }: BundleState): boolean {
  return isDormant || stall?.reason === "RenderFailed" || stall?.reason === "RandomFields";
}

/** Whether the two states differ in anything that a reconcile reads. */
export function isRealChange(before: BundleState, after: BundleState): boolean {
  const reconciledPart = (bundle: BundleState): string => {
    const { lifecycle, uid, lastRevision, firstRevision, policy, stall, warnings, followed, labels = {} } = bundle;
    return hashJson([
      { lifecycle, uid, lastRevision, firstRevision, policy, stall, warnings, followed, labels },
      { ...activeRollback(bundle) },
      bundle.receivers ?? [],
      withdrawalWarnings(bundle.remotes),
    ]);
  };
  return reconciledPart(before) !== reconciledPart(after);
}
