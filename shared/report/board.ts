import type { CommitRef } from "../model/commits.ts";
import { type PendingApproval, pendingApproval } from "../rollout/pending-approval.ts";
import { findBundle, readReport, type Scope, type Subject } from "./answers.ts";
import {
  type BundleReport,
  type OperationReport,
  operationReport,
  type RevisionReport,
  revisionReport,
} from "./bundle-report.ts";
import { type Stage, stagesOf } from "./stages.ts";

/** A Bundle's report, with its pipeline and its history. */
export interface Board extends BundleReport {
  stages: Stage[];
  history: RevisionReport[];
  operations: OperationReport[];
  approval?: PendingApproval;
  /** The hub's content is broken, and has made no revision. */
  isInputStalled: boolean;
  hubCommits: CommitRef[];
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
    isInputStalled: bundle.stall !== undefined,
    hubCommits: bundle.commits,
  };
}
