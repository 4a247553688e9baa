import type { BundleState } from "../../model/bundle-state.ts";
import type { Releases } from "../../model/releases.ts";
import type { Revision, RevisionRef } from "../../model/revision.ts";
import type { Wave } from "./waves.ts";

export function findRevision({ history }: Releases, revision: number): Revision | undefined {
  return history.find(({ number }) => number === revision);
}

/** Whether the revision may enter the wave only after an approval that it does not have yet. */
export function awaitsApproval({ approvals, bringsBack = [] }: Revision, wave: Wave): boolean {
  const needsOne = wave.approval || bringsBack.some((each) => each.wave === wave.name);
  return needsOne && !approvals.some((approval) => approval.subject === "Wave" && approval.wave === wave.name);
}

/** Whether someone has let this revision pass the wave without a spoke in it. */
export function isEmptyWaveApproved(bundle: Releases, { number }: RevisionRef, wave: Wave): boolean {
  const approvals = findRevision(bundle, number)?.approvals ?? [];
  return approvals.some((approval) => approval.subject === "EmptyWave" && approval.wave === wave.name);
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

export type NewRevision = Omit<Revision, "serial" | "outcome" | "passed">;

export function withRevision(bundle: BundleState, revision: NewRevision): BundleState {
  // After a lost table the numbers go on from the bucket's. Its keys hold serials too, which must not be used again.
  const serial = Math.max(bundle.lastSerial + 1, revision.number);
  const earlier = bundle.history.map(
    (entry, index): Revision =>
      index === 0 && entry.outcome === "InProgress" ? { ...entry, outcome: "Superseded" } : entry,
  );
  const added: Revision = { ...revision, serial, outcome: "InProgress", passed: [] };
  return { ...bundle, lastRevision: revision.number, lastSerial: serial, history: [added, ...earlier] };
}

export function hasPassed({ passed }: Revision, wave: Wave): boolean {
  return passed === "All" || passed.includes(wave.name);
}

/** The last revision that has passed every wave. A wave that is added to the Bundle starts with it. */
export function stableRevision({ history, firstRevision }: BundleState): Revision | undefined {
  return history.find(({ number, passed }) => passed === "All" && number >= firstRevision);
}
