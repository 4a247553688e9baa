import type { BundleState } from "../model/bundle-state.ts";
import type { CommitRef } from "../model/commits.ts";
import { type PendingApproval, pendingApproval } from "../rollout/pending-approval.ts";
import { scopedRollbacks } from "../rollout/releases/assignments.ts";
import { activeRollback } from "../rollout/releases/rollback.ts";
import { findBundle, readReport, type Scope, type Subject } from "./answers.ts";
import {
  type BundleReport,
  isoTime,
  type OperationReport,
  operationReport,
  type RevisionReport,
  revisionReport,
} from "./bundle-report.ts";
import { type Stage, stagesOf } from "./stages.ts";

/** What `status` needs to say which change a stall or a rollback is about. */
interface Trouble {
  /** Only while the hub's content cannot be used: the commits at which that was read. */
  stalledAt?: CommitRef[];
  /** The latest that is in force. */
  rollback?: { from: number; to: number; at?: string; cause?: string };
  isPinned: boolean;
}

/** A Bundle's report, with its pipeline and its history. */
export interface Board extends BundleReport {
  stages: Stage[];
  history: RevisionReport[];
  operations: OperationReport[];
  approval?: PendingApproval;
  trouble: Trouble;
}

function troubleOf(bundle: BundleState): Trouble {
  const {
    stall,
    commits,
    pin,
    history: [newest],
    operations,
  } = bundle;
  const known = { stalledAt: stall && commits, isPinned: pin !== undefined };
  const [scoped] = scopedRollbacks(bundle).sort((a, b) => b.revision.serial - a.revision.serial);
  const ofFleet = activeRollback(bundle);
  if (ofFleet && newest && newest.serial > (scoped?.revision.serial ?? 0))
    return {
      ...known,
      rollback: { from: newest.number - 1, to: ofFleet.to, at: isoTime(newest.atMs), cause: newest.cause },
    };
  if (!scoped) return known;
  const made = operations.find(
    ({ kind, wave, spoke }) => kind === "Rollback" && (spoke ?? wave) === (scoped.spoke ?? scoped.wave),
  );
  return {
    ...known,
    rollback: { from: scoped.from, to: scoped.revision.number, at: made && isoTime(made.atMs), cause: made?.cause },
  };
}

export async function readBoard(scope: Scope, { name }: Subject): Promise<Board> {
  const { view, report } = await readReport(scope, await findBundle(scope, name));
  const { bundle } = view.snapshot;
  return {
    ...report,
    stages: stagesOf(view),
    history: bundle.history.map(revisionReport),
    operations: bundle.operations.map(operationReport),
    approval: pendingApproval(view.decision),
    trouble: troubleOf(bundle),
  };
}
