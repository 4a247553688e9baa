import type { Directive, Job } from "../../api/directive.ts";
import { earliest } from "../../api/units.ts";
import { setFinalizer } from "../../kubernetes/hub.ts";
import { type BundleState, type ExecutionState, isGone } from "../../model/bundle-state.ts";
import { unsentPart } from "../../model/outbox.ts";
import { ROUND_FORMAT, type Round } from "../../model/round.ts";
import { withPendingStatus } from "../../report/bundle-status.ts";
import { findNotices } from "../../report/notices.ts";
import type { BundleView } from "../../report/view.ts";
import type { Decision } from "../../rollout/decide.ts";
import { batchRanges, type NextAction, nextAction } from "../../rollout/next-action.ts";
import type { Transition } from "../../rollout/transitions.ts";
import type { RowHandle } from "../../store/row-handle.ts";
import { startSender, withFindings } from "../outbox.ts";
import type { Ports } from "../ports.ts";
import { storeRound } from "../round.ts";
import { nextCleanUpMs } from "./clean-up.ts";
import { bucketKeysInUse, type KeysInUse } from "./garbage.ts";

/** A decision that is in the Bundle's row. Nothing of it has been carried out yet. */
export interface Committed {
  before: BundleState;
  after: BundleState;
  action: NextAction;
  directive?: Directive;
  /** Absent while workers may be adding to the bucket. */
  keysInUse?: KeysInUse;
  sendNotices(): Promise<void>;
}

/**
 * Compare-and-set on `version`, of the new state together with the notices of what it changes. With `failIfRequeued`, a
 * requeue since the read also fails the write. Returns undefined if it fails.
 */
async function commit(
  ports: Ports,
  row: RowHandle<BundleState>,
  view: BundleView,
  after: BundleState,
  { failIfRequeued }: { failIfRequeued: boolean },
): Promise<Pick<Committed, "sendNotices"> | undefined> {
  const before = view.snapshot.bundle;
  const findings = findNotices(view, after);
  let needsSender = false;
  const isCommitted = await row.update((current) => {
    if (current?.version !== before.version || (failIfRequeued && current.requeues !== before.requeues))
      return undefined;
    const outbox = isGone(after)
      ? unsentPart(current.outbox)
      : withFindings(ports, after.receivers ?? [], current.outbox, findings);
    needsSender = outbox.sender?.id !== current.outbox.sender?.id;
    return { ...after, requeues: current.requeues, outbox };
  });
  const written = row.last;
  if (!isCommitted || !written) return undefined;
  return { sendNotices: async () => (needsSender ? startSender(ports, "Bundle", written) : undefined) };
}

export async function commitTransition(
  ports: Ports,
  row: RowHandle<BundleState>,
  view: BundleView,
  { reason, bundle }: Transition,
): Promise<void> {
  const { bundle: before, nowMs } = view.snapshot;
  const after = reason === "WatchBundles" ? bundle : withPendingStatus(bundle, nowMs);
  // If this function dies before its next pass, `dueMs` has the sweep make it.
  const committed = await commit(ports, row, view, { ...after, dueMs: nowMs }, { failIfRequeued: false });
  await committed?.sendNotices();
  if (committed && reason === "FinishDeletion") await setFinalizer(ports.hub, before, false);
}

/** Returns undefined if the Bundle's row has changed since the snapshot. */
export async function commitDecision(
  ports: Ports,
  row: RowHandle<BundleState>,
  view: BundleView,
  { caller, defersRequeues }: { caller?: ExecutionState; defersRequeues: boolean },
): Promise<Committed | undefined> {
  const { snapshot, decision, status } = view;
  const { bundle: before, nowMs } = snapshot;
  const dueMs = defersRequeues ? nowMs : earliest([decision.dueMs, nextCleanUpMs(snapshot, decision)]);
  const action = nextAction(snapshot, { ...decision, dueMs }, caller, ports.nonce());
  const directive = await storeDirective(ports, decision, action);
  const keysInUse = action.next === "work" ? undefined : bucketKeysInUse(decision.bundle, snapshot);
  const after: BundleState = {
    ...decision.bundle,
    status,
    execution: action.execution,
    dueMs: earliest([action.next === "end" ? action.dueMs : undefined, decision.sweepMs]),
    handledRequeues: before.requeues,
    reconciledMs: nowMs,
    collectedHash: keysInUse?.hash ?? before.collectedHash,
  };
  // A requeue during the snapshot relies on this reconcile to notice it, so ending or waiting needs a new snapshot.
  const committed = await commit(ports, row, view, after, {
    failIfRequeued: action.next !== "work" && !defersRequeues,
  });
  return committed && { ...committed, before, after, action, directive, keysInUse };
}

/** The work goes to the bucket before the commit, so that an execution never points to a round that is not there. */
async function storeDirective(ports: Ports, decision: Decision, action: NextAction): Promise<Directive | undefined> {
  if (action.next === "end") return undefined;
  const { bundle, work } = decision;
  const job: Job = { namespace: bundle.namespace, bundle: bundle.name, run: action.execution.name };
  if (action.next === "wait") return { next: "wait", job, seconds: action.seconds };
  const round: Round = {
    planId: bundle.planId,
    sizeBytes: bundle.history[0]?.sizeBytes ?? 0,
    items: work,
  };
  return { next: "work", job, batches: await storeRound(ports, job, ROUND_FORMAT, round, batchRanges(work.length)) };
}
