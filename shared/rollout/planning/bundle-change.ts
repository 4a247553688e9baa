import type { Policy } from "../../api/bundle-policy.ts";
import type { SafetySettings } from "../../api/policy-edit.ts";
import { hashJson } from "../../json/hash.ts";
import { type BundleState, type Stall, type Withheld, withAbsence } from "../../model/bundle-state.ts";
import { withRecord } from "../releases/assignments.ts";
import { withEntry } from "../releases/entries.ts";
import { withRotationBegun } from "../releases/operations.ts";
import { withoutPromotion, withWavesOfPolicy } from "../releases/promotions.ts";
import { type NewRevision, withRevision } from "../releases/revisions.ts";
import { activeRollback } from "../releases/rollback.ts";
import { wavesOf } from "../releases/waves.ts";
import { outageWarnings } from "./host-outages.ts";
import { withdrawalWarnings } from "./withdrawn-versions.ts";

const MAX_WARNINGS = 5;
const MAX_WAITING_COMMITS = 20;

/** Which Bundle on the hub the state now follows, and the versions of its inputs. */
export type HubVersion = Pick<
  BundleState,
  | "uid"
  | "generation"
  | "firstRevision"
  | "inputVersions"
  | "labels"
  | "followed"
  | "remotes"
  | "commits"
  | "receivers"
  | "comeback"
>;

export type ContentChange =
  /** The content is what was last seen. */
  | { kind: "None" }
  | { kind: "Withheld"; withheld: Withheld }
  /** It is new, but gives every spoke what the newest revision does. */
  | { kind: "Equivalent"; hash: string }
  | { kind: "Revision"; revision: NewRevision; mayDropObjects: boolean; keptIds?: string[] };

/** What the planner found on the hub, as data that can be applied to whichever state the row has at commit time. */
export type BundleChange =
  /** The Bundle is gone, and its objects stay on the spokes. */
  | { kind: "Forget"; uid?: string; atMs: number }
  /** The Bundle is being deleted, and its objects are to go with it. */
  | { kind: "Delete"; generation: number; isPaused: boolean; safetySettings: SafetySettings }
  /** The content makes no revision. If the policy is invalid too, only `safetySettings`, such as a pause, take effect. */
  | {
      kind: "Stall";
      hub: HubVersion;
      stall: Stall;
      policy?: Policy;
      safetySettings: SafetySettings;
      rotatedMs?: number;
    }
  /** The Bundle has come back with something that a person has to look at first. */
  | { kind: "Hold"; hub: HubVersion; withheld: Withheld; safetySettings: SafetySettings }
  | { kind: "Accept"; hub: HubVersion; policy: Policy; warnings: string[]; content: ContentChange; rotatedMs?: number };

export function applyChange(bundle: BundleState, change: BundleChange): BundleState {
  const next = withChange(bundle, change);
  return { ...next, waitingCommits: (next.stall ?? next.withheld) ? commitsWaiting(bundle, next) : undefined };
}

/** A dependant that one of these commits has changed too must not go ahead once a later commit has mended this Bundle. */
function commitsWaiting(before: BundleState, next: BundleState): string[] | undefined {
  const ownInputs = ({ generation, inputVersions, remotes = [] }: BundleState): string =>
    hashJson({
      generation,
      inputVersions,
      files: remotes.map(({ download }) => download?.key ?? download?.used?.digest ?? null),
    });
  // A branch moves with every commit, and most of those leave this Bundle alone.
  const seen = new Set(before.commits.map(({ commit }) => commit));
  const commits = ownInputs(before) === ownInputs(next) ? [] : next.commits;
  const arrived = commits.map(({ commit }) => commit).filter((commit) => !seen.has(commit));
  const waiting = [...(before.waitingCommits ?? []), ...arrived];
  return waiting.length > 0 ? waiting.slice(0, MAX_WAITING_COMMITS) : undefined;
}

function withChange(bundle: BundleState, change: BundleChange): BundleState {
  switch (change.kind) {
    case "Forget": {
      const absent = { ...withAbsence(bundle, change.atMs), uid: change.uid ?? bundle.uid };
      return bundle.lifecycle === "Live" || bundle.awaitsSiblings ? withDrop(absent) : absent;
    }
    case "Delete": {
      const { generation, isPaused, safetySettings } = change;
      const policy = bundle.policy && { ...bundle.policy, ...safetySettings, paused: isPaused };
      return { ...withDrop(bundle), lifecycle: "Deleting", generation, stall: undefined, withheld: undefined, policy };
    }
    case "Stall": {
      const synced = withHubVersion(bundle, change.hub, change.rotatedMs);
      const next = change.policy
        ? withPolicy(synced, change.policy)
        : withSafetySettings(synced, change.safetySettings);
      return { ...next, stall: change.stall };
    }
    case "Hold":
      return {
        ...withSafetySettings(withHubVersion(bundle, change.hub), change.safetySettings),
        withheld: change.withheld,
      };
    case "Accept": {
      const { hub, policy, warnings, content, rotatedMs } = change;
      const startsAnew = hub.firstRevision > bundle.firstRevision;
      const synced = withHubVersion(startsAnew ? withoutReleases(bundle) : bundle, hub, rotatedMs);
      return withContent({ ...withPolicy(synced, policy), warnings: warnings.slice(0, MAX_WARNINGS) }, content);
    }
  }
}

function withHubVersion(before: BundleState, hub: HubVersion, rotatedMs?: number): BundleState {
  const bundle: BundleState = {
    ...before,
    ...hub,
    lifecycle: "Live",
    goneMs: undefined,
    stall: undefined,
    withheld: undefined,
  };
  if (hub.followed?.key === before.followed?.key) return bundle;
  const rotated = { ...bundle, lastSerial: before.lastSerial + 1 };
  return rotatedMs === undefined ? rotated : withRotationBegun(rotated, rotatedMs);
}

/** A Bundle that comes back with new content has passed no wave with it, and does not inherit the earlier Bundle's releases. */
function withoutReleases(bundle: BundleState): BundleState {
  const cleared = wavesOf(bundle).reduce(
    (rest, wave) => withRecord(withoutPromotion(rest, wave, "Superseded"), wave, { released: undefined }),
    bundle,
  );
  return { ...cleared, formerClusters: [], pin: undefined };
}

function withPolicy(bundle: BundleState, policy: Policy): BundleState {
  const before = bundle.policy;
  const mayLeaveSpokes = before !== undefined && hashJson(before.spokeSelector) !== hashJson(policy.spokeSelector);
  return withWavesOfPolicy(mayLeaveSpokes || mayDeleteFromSpokes(before, policy) ? withDrop(bundle) : bundle, policy);
}

export function withSafetySettings(bundle: BundleState, safetySettings: SafetySettings): BundleState {
  return { ...bundle, policy: bundle.policy && { ...bundle.policy, ...safetySettings } };
}

/** The Bundle may no longer want some objects: its own, or those that another has left for it to take. */
const withDrop = (bundle: BundleState): BundleState => ({
  ...bundle,
  drops: bundle.drops + 1,
  awaitsSiblings: true,
});

export function mayDeleteFromSpokes(before: Policy | undefined, after: Policy): boolean {
  const leaving = ({ spokeSelector, deletionPolicy }: Policy): string => hashJson([spokeSelector, deletionPolicy]);
  return before !== undefined && after.deletionPolicy === "Delete" && leaving(before) !== leaving(after);
}

function withContent(bundle: BundleState, content: ContentChange): BundleState {
  if (content.kind === "None") return bundle;
  if (content.kind === "Withheld") return { ...bundle, withheld: content.withheld };
  if (content.kind === "Equivalent") {
    return { ...bundle, hubContentHash: content.hash, isDormant: content.hash !== bundle.history[0]?.hash };
  }
  const { revision, mayDropObjects, keptIds = bundle.keptIds } = content;
  const base = mayDropObjects ? withDrop(bundle) : bundle;
  const revised = withRevision(
    { ...base, hubContentHash: revision.hash, isDormant: false, keptIds },
    { ...revision, carriedCommits: bundle.waitingCommits },
  );
  return withEntry(revised, {
    kind: "Revision",
    atMs: revision.atMs,
    revision: revision.number,
    message: describeRevision(revision),
  });
}

function describeRevision({ number, cause, changes }: NewRevision): string {
  const { count = 0, created = [], changed = [], removed = [] } = changes ?? {};
  const named = Object.entries({ created, changed, removed }).flatMap(([verb, ids]) =>
    ids.map((id) => `${verb} ${id}`),
  );
  const more = count > named.length ? [`${count - named.length} more`] : [];
  return `Revision ${number}: ${cause}${count > 0 ? ` (${[...named, ...more].join(", ")})` : ""}`;
}

/** Whether planning the same inputs may give another result once the Spokes have changed. */
export function dependsOnFleet({ lifecycle, isDormant, stall, comeback }: BundleState): boolean {
  if (lifecycle === "Gone") return false;
  return (isDormant && !comeback) || stall?.reason === "RenderFailed";
}

/** Whether the two states differ in anything that a reconcile reads. */
export function isRealChange(before: BundleState, after: BundleState): boolean {
  const reconciledPart = (bundle: BundleState): string => {
    const { lifecycle, uid, lastRevision, firstRevision, policy, stall, warnings, followed, labels } = bundle;
    return hashJson([
      { lifecycle, uid, lastRevision, firstRevision, policy, stall, warnings, followed, labels },
      { ...activeRollback(bundle) },
      bundle.receivers ?? [],
      withdrawalWarnings(bundle.remotes),
      outageWarnings(bundle.remotes),
      { comeback: bundle.comeback, withheld: bundle.withheld && { ...bundle.withheld, fingerprint: "" } },
    ]);
  };
  return reconciledPart(before) !== reconciledPart(after);
}
