import type { SetKind, SetProblem } from "../api/sets.ts";
import { firstNames } from "../api/some-names.ts";
import { type BundleState, isGone } from "../model/bundle-state.ts";
import type { SetReason } from "../model/reasons.ts";
import { type BundleSetState, memberBundles, type SetState, type SpokeSetState } from "../model/sets.ts";
import { outageWarnings } from "../rollout/planning/host-outages.ts";
import type { Scope } from "./answers.ts";
import { unsentWarnings } from "./conditions.ts";
import { BEING_PLANNED, type Headline, statusHeadline } from "./headline.ts";
import { type Findings, withNextCommand } from "./notices.ts";

// The words for where a set stands.

export interface SetHeadline extends Omit<Headline, "reason"> {
  reason: SetReason;
  /** The Bundle that the message is about. */
  waitingFor?: string;
}

/** What `status -o json` prints of a set. */
export interface SetReport extends SetHeadline {
  kind: SetKind;
  name: string;
  namespace: string;
  /** The newest commit that a BundleSet has applied, whether or not it changed anything. */
  commit?: string;
  /** The names of the Bundles or Spokes that it has made. */
  members: string[];
  problems: SetProblem[];
  /** What `approve` would delete. */
  awaitingDeletion: string[];
  warnings: string[];
}

const WORST_FIRST = ["Stalled", "Reconciling", "Held", "Ready"];

export const isWorse = (a: string, b: string): boolean => WORST_FIRST.indexOf(a) < WORST_FIRST.indexOf(b);

const addressOf = (kind: SetKind, { name }: SetState): string => `${kind.toLowerCase()}/${name}`;

/** What is wrong with the set itself, or waits for a person. */
export function ownHeadline(kind: SetKind, set: SetState): SetHeadline | undefined {
  const { stall, problems, problemCount, heldDeletions } = set;
  const held = heldDeletions?.approval ? [] : (heldDeletions?.names ?? []);
  const waiting = `deleting ${firstNames(held)} waits for \`hashgate approve ${addressOf(kind, set)}\``;
  const others = [problemCount > 1 ? ` (and ${problemCount - 1} more)` : "", held.length > 0 ? `; ${waiting}` : ""];
  if (stall) return { state: "Stalled", ...stall };
  if (problems[0]) return { state: "Stalled", reason: "Incomplete", message: problems[0].message + others.join("") };
  return held.length > 0 ? { state: "Held", reason: "AwaitingApproval", message: waiting } : undefined;
}

/** It names one Bundle and gives no counts, so that it stays true until that Bundle changes or a worse one appears. */
export function memberHeadline(name: string, { state, reason }: Headline): SetHeadline {
  return { state, reason: "BundleNotReady", message: `the Bundle ${name} is ${state} (${reason})`, waitingFor: name };
}

/** A BundleSet is Ready only when all of its Bundles are. */
export function bundleSetHeadline(set: BundleSetState, bundles: BundleState[]): SetHeadline {
  const own = ownHeadline("BundleSet", set);
  if (own) return own;
  if (set.writer) return { state: "Reconciling", reason: "Progressing", message: "its Bundles are being written" };
  return worstMember(memberBundles(set), bundles);
}

export function worstMember(members: ReturnType<typeof memberBundles>, bundles: BundleState[]): SetHeadline {
  const rows = new Map(bundles.map((bundle) => [bundle.name, bundle]));
  const headlines = members.map(({ name, generation }) => {
    const row = rows.get(name);
    const isPlanned = row && !isGone(row) && (row.status.observedGeneration ?? 0) >= generation;
    return memberHeadline(name, isPlanned ? statusHeadline(row.status) : BEING_PLANNED);
  });
  const ready: SetHeadline = {
    state: "Ready",
    reason: "UpToDate",
    message: `${headlines.length} of ${headlines.length} Bundles are ready`,
  };
  // Bundles are planned in the order of their names, so the last one tends to be waited for longest.
  return headlines.reduceRight((worst, each) => (isWorse(each.state, worst.state) ? each : worst), ready);
}

export function bundleSetReport(set: BundleSetState, bundles: BundleState[]): SetReport {
  const { name, namespace, problems, warnings, heldDeletions, remote } = set;
  return {
    ...{ kind: "BundleSet", name, namespace, problems },
    ...bundleSetHeadline(set, bundles),
    commit: set.applied?.commit,
    members: memberBundles(set).map((member) => member.name),
    awaitingDeletion: heldDeletions?.names ?? [],
    warnings: [...outageWarnings(remote && [remote]), ...unsentWarnings(set), ...warnings].slice(0, 10),
  };
}

/** Ready says that the Spokes match the clusters that were listed. Whether each answers is in its own status. */
export function spokeSetReport(set: SpokeSetState): SetReport {
  const { name, namespace, problems, warnings, heldDeletions, spokes, writer } = set;
  const atRest: SetHeadline =
    spokes.length > 0
      ? {
          state: "Ready",
          reason: "UpToDate",
          message: `it has a Spoke for each cluster that can be used: ${firstNames(spokes)}`,
        }
      : { state: "Held", reason: "NoSpokes", message: "it has found no cluster that can be used" };
  const writing: SetHeadline = { state: "Reconciling", reason: "Progressing", message: "its Spokes are being written" };
  return {
    ...{ kind: "SpokeSet", name, namespace, problems, members: spokes },
    ...(ownHeadline("SpokeSet", set) ?? (writer ? writing : atRest)),
    awaitingDeletion: heldDeletions?.names ?? [],
    warnings: [...unsentWarnings(set), ...warnings].slice(0, 10),
  };
}

export async function readSets({ store, namespace }: Pick<Scope, "store" | "namespace">): Promise<SetReport[]> {
  const [bundleSets, spokeSets] = await Promise.all([
    store.sets.all("BundleSet", namespace),
    store.sets.all("SpokeSet", namespace),
  ]);
  const bundles = bundleSets.length > 0 ? await store.bundles(namespace) : [];
  return [...bundleSets.map((set) => bundleSetReport(set, bundles)), ...spokeSets.map(spokeSetReport)];
}

/** A set reports only its own troubles. Its Bundles report theirs. */
export function setNotices(kind: SetKind, set: SetState): Omit<Findings, "statuses"> {
  const own = ownHeadline(kind, set);
  const subject = { namespace: set.namespace, name: addressOf(kind, set) };
  const known = set.outbox.ongoing;
  if (!own) {
    const message = withNextCommand(subject, "It is no longer stalled", "status");
    return {
      serial: 0,
      ongoing: [],
      found: known.some((key) => key.startsWith("Stalled")) ? [{ reason: "Recovered", message }] : [],
    };
  }
  const reason = own.state === "Stalled" ? "Stalled" : "AwaitingApproval";
  const key = `${reason} ${own.reason}`;
  const message = withNextCommand(subject, own.message, "status");
  return { serial: 0, ongoing: [key], found: known.includes(key) ? [] : [{ reason, message }] };
}
