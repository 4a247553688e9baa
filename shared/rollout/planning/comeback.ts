import type { BundleStatus } from "../../api/bundle.ts";
import type { Policy } from "../../api/bundle-policy.ts";
import { SECOND_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import { type BundleState, type Doubt, isGone } from "../../model/bundle-state.ts";
import { contentId } from "../releases/revisions.ts";
import { mayDeleteFromSpokes } from "./bundle-change.ts";

// A Bundle comes back when it is created again, when the hub is restored from a backup, and when its row was lost.
// In each case the hub may have older content than the spokes, so anything doubtful waits for an approval.

/** What the planner sees of a Bundle on the hub, before it has read the content. */
export interface Sighting {
  uid: string;
  generation: number;
  inputVersions: Record<string, string>;
  /** Undefined if it has none, or one that hashgate cannot have written. */
  status?: BundleStatus;
}

/** Lambda's clocks differ by far less. */
const CLOCK_SKEW_MS = SECOND_MS;

/** A rollback, pin or pause that the status on the hub shows, and that was published after the row was last reconciled. */
export function findLostIntervention(stored: BundleState, status: BundleStatus | undefined): string | undefined {
  if (stored.comeback?.doubt) return undefined;
  const isRowNew = stored.uid === "";
  const knownUntilMs = isRowNew ? 0 : stored.reconciledMs + CLOCK_SKEW_MS;
  const lost = status?.interventions?.find(({ since }) => Date.parse(since) > knownUntilMs);
  if (lost) return lost.message;
  return isRowNew && status?.conditions?.some(({ reason }) => reason === "RolledBack") ? "a rollback" : undefined;
}

/** A version is the start of a UID and a resourceVersion, which only a restore of etcd takes back. */
function hasGoneBack(known: string | undefined, seen: string): boolean {
  const [knownUid, knownVersion] = known?.split(".") ?? [];
  const [seenUid, seenVersion] = seen.split(".");
  return knownUid === seenUid && Number(seenVersion) < Number(knownVersion);
}

function findDoubt(stored: BundleState, sighting: Sighting): Doubt | undefined {
  const lost = findLostIntervention(stored, sighting.status);
  if (lost) return { about: "Table", message: `the table has lost what its status showed (${lost})` };
  const message = findSignOfBackup(stored, sighting);
  return message === undefined ? undefined : { about: "Hub", message };
}

function findSignOfBackup(
  stored: BundleState,
  { uid, generation, inputVersions, status }: Sighting,
): string | undefined {
  if (stored.history.length === 0) return undefined;
  if (uid === stored.uid && generation < stored.generation) {
    return `its generation went back from ${stored.generation} to ${generation}`;
  }
  const older = Object.entries(inputVersions).find(([name, seen]) => hasGoneBack(stored.inputVersions[name], seen));
  if (older) return `${older[0]} went back to an earlier version`;
  const isFromBackup = uid !== stored.uid && (status?.revision ?? stored.lastRevision) < stored.lastRevision;
  return isFromBackup ? `it came back with the status of revision ${status?.revision}` : undefined;
}

/** Undefined for an ordinary edit, and for a Bundle that nothing is known of. */
export function findComeback(stored: BundleState, sighting: Sighting): BundleState["comeback"] {
  if (stored.lifecycle === "Deleting") return undefined;
  const doubt = stored.comeback?.doubt ?? findDoubt(stored, sighting);
  const isAnother = stored.history.length > 0 && (isGone(stored) || sighting.uid !== stored.uid);
  return doubt || isAnother || stored.comeback ? { doubt } : undefined;
}

export type ComebackVerdict =
  /** It is the Bundle that left, and carries on with its revisions, rollbacks and pin. */
  | { action: "Resume" }
  /** Its content makes a first revision, which prunes nothing of what was delivered before. */
  | { action: "StartAnew" }
  | { action: "Hold"; why: string };

export interface ComebackFacts {
  doubt?: Doubt;
  contentHash: string;
  policy: Policy;
  /** The followed sources whose values are not those that the spokes were last given. */
  changedSources: string[];
  isApproved: boolean;
}

const policyHash = (policy: Policy | undefined): string => hashJson({ ...policy, paused: false });

export function judgeComeback(stored: BundleState, facts: ComebackFacts): ComebackVerdict {
  const { doubt, contentHash, policy, changedSources, isApproved } = facts;
  const { history, hubContentHash, pin, trimmedContents } = stored;
  const hasSameContent = history.length > 0 && (pin !== undefined || contentHash === hubContentHash);
  if (isApproved) return { action: pin && history.length > 0 ? "Resume" : "StartAnew" };

  const isAsItLeft = hasSameContent && changedSources.length === 0 && policyHash(policy) === policyHash(stored.policy);
  // If the table was restored, agreement between the hub and the table proves nothing.
  if (doubt && (!isAsItLeft || doubt.about === "Table")) return { action: "Hold", why: doubt.message };

  if (hasSameContent) {
    if (changedSources.length > 0)
      return { action: "Hold", why: `it came back with other values in ${changedSources.join(", ")}` };
    if (!mayDeleteFromSpokes(stored.policy, policy)) return { action: "Resume" };
    const wouldUndoRollback = pin || contentHash !== history[0]?.hash;
    return wouldUndoRollback
      ? { action: "Hold", why: "it came back with a selector or a deletionPolicy that may delete from spokes" }
      : { action: "StartAnew" };
  }

  if (contentHash === history[0]?.hash) return { action: "StartAnew" };
  const earlier = history.find(({ hash }) => hash === contentHash);
  if (earlier) return { action: "Hold", why: `it came back with the content of revision ${earlier.number}` };
  return trimmedContents.includes(contentId({ hash: contentHash }))
    ? { action: "Hold", why: "it came back with the content of an earlier revision" }
    : { action: "StartAnew" };
}
