import { type PendingApproval, pendingApproval } from "../rollout/pending-approval.ts";
import { findBundle, readReport, type Scope, type Subject } from "./answers.ts";
import {
  type BundleReport,
  type OperationReport,
  operationReport,
  type RevisionReport,
  revisionReport,
  type SpokeReport,
} from "./bundle-report.ts";
import { heldRevision } from "./held-revision.ts";
import { type Stage, stagesOf } from "./stages.ts";

export interface BoardDelivery extends SpokeReport {
  /** The revision whose manifests it was given. */
  heldRevision?: number;
}

/** A Bundle's report, with its pipeline and what each spoke holds. */
export interface Board extends BundleReport {
  deliveries: BoardDelivery[];
  stages: Stage[];
  history: RevisionReport[];
  operations: OperationReport[];
  approval?: PendingApproval;
}

export async function readBoard(scope: Scope, { name }: Subject): Promise<Board> {
  const { view, report } = await readReport(scope, await findBundle(scope, name));
  const { bundle } = view.snapshot;
  const held = new Map(view.everyone.map((progress) => [progress.spoke.name, heldRevision(progress)]));
  return {
    ...report,
    deliveries: report.deliveries.map((delivery) => ({ ...delivery, heldRevision: held.get(delivery.name) })),
    stages: stagesOf(view),
    history: bundle.history.map(revisionReport),
    operations: bundle.operations.map(operationReport),
    approval: pendingApproval(view.decision),
  };
}
