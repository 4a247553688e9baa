import type { Wave } from "../api/bundle-policy.ts";
import { hashJson } from "../json/hash.ts";
import type { BundleState } from "../model/bundle-state.ts";
import { type Assignment, type Revision, type RevisionRef, serialOf } from "../model/revision.ts";

/** The higher revision or, of two assignments of one revision, the later. */
export function laterRevision(a: Assignment | undefined, b: Assignment | undefined): Assignment | undefined {
  return a && (!b || (a.number - b.number || serialOf(a) - serialOf(b)) >= 0) ? a : b;
}

export const lastSerial = (bundle: BundleState): number => Math.max(bundle.lastSerial ?? 0, bundle.lastRevision);

/** Changes with a new assignment, rotation or policy, or a deletion. Workers drop what was handed out under another hash. */
export function planHash(bundle: BundleState): string {
  const { lifecycle, lastRevision, policy } = bundle;
  const serial = lastSerial(bundle) > lastRevision ? [lastSerial(bundle)] : [];
  return hashJson([lifecycle, lastRevision, policy ?? null, ...serial]);
}

export function findRevision({ history }: BundleState, revision: number): Revision | undefined {
  return history.find(({ number }) => number === revision);
}

/** Whether the revision may enter the wave only after an approval that it does not have yet. */
export function awaitsApproval({ approvals, bringsBack = [] }: Revision, wave: Wave): boolean {
  const isGated = wave.approval || bringsBack.some((each) => each.wave === wave.name);
  return isGated && !approvals.some((approval) => approval.subject === "Wave" && approval.wave === wave.name);
}

/** How a list of contents names this one. */
export const contentId = ({ hash }: Pick<RevisionRef, "hash">): string => hash.slice(-8);

/** The number that `hashgate approve` knows withheld content by. A rollback may have taken the one that was planned. */
export function withheldRevision({ withheld, lastRevision }: BundleState): number | undefined {
  const needsApproval = withheld && withheld.reason !== "Pinned" && !withheld.approval;
  return needsApproval ? Math.max(withheld.revision, lastRevision + 1) : undefined;
}

/** Whether someone has allowed this revision to prune more than `maxPrune`. */
export function isPruneApproved(bundle: BundleState, revision: number): boolean {
  return findRevision(bundle, revision)?.approvals.some(({ subject }) => subject === "Prune") ?? false;
}

export function withRevisionEdited(
  bundle: BundleState,
  revision: number | undefined,
  edit: (entry: Revision) => Partial<Revision>,
): BundleState {
  const history = bundle.history.map((entry) => (entry.number === revision ? { ...entry, ...edit(entry) } : entry));
  return { ...bundle, history };
}

/** Sets the outcome of the newest revision. */
export function withOutcome(bundle: BundleState, outcome: Revision["outcome"]): BundleState {
  return withRevisionEdited(bundle, bundle.history[0]?.number, () => ({ outcome }));
}

export type NewRevision = Omit<Revision, "outcome">;

export function withRevision(bundle: BundleState, revision: NewRevision): BundleState {
  const { history } = bundle.history[0]?.outcome === "InProgress" ? withOutcome(bundle, "Superseded") : bundle;
  const serial = lastSerial(bundle) >= revision.number ? lastSerial(bundle) + 1 : undefined;
  const added: Revision = { ...revision, serial, outcome: "InProgress" };
  return {
    ...bundle,
    lastRevision: revision.number,
    lastSerial: serial,
    history: [added, ...history],
    soak: undefined,
  };
}
