import type { Directive, Job } from "../../api/directive.ts";
import type { HubName } from "../../api/names.ts";
import { SECOND_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import { setFinalizer } from "../../kubernetes/hub.ts";
import type { BundleState, ExecutionState } from "../../model/bundle-state.ts";
import { ROUND_FORMAT, type Round } from "../../model/round.ts";
import { withPendingStatus } from "../../report/bundle-status.ts";
import { findNotices } from "../../report/notices.ts";
import { type BundleView, readBundleView } from "../../report/view.ts";
import type { Decision } from "../../rollout/decide.ts";
import { batchRanges, executionLiveness, type NextStep, nextStep } from "../../rollout/next-step.ts";
import { planHash } from "../../rollout/revisions.ts";
import type { Snapshot } from "../../rollout/snapshot.ts";
import { findTransition, type Transition } from "../../rollout/transitions.ts";
import type { RowHandle } from "../../store/row-handle.ts";
import { startSender, withFindings } from "../outbox.ts";
import type { Ports } from "../ports.ts";
import { publishBundleStatus } from "../publish.ts";
import { reconcileEffort } from "../render-effort.ts";
import { storeRound } from "../round.ts";
import { bucketKeysInUse, cleanUpDeliveries, collectGarbage, nextCleanUpMs } from "./clean-up.ts";

import { readAlarms } from "./read-alarms.ts";

const MAX_SNAPSHOTS = 12;
/** After this many, requeues that keep coming no longer restart the step. An execution looks again a second later. */
const MAX_RESTARTS_FOR_REQUEUES = 3;

export interface ReconcileResult {
  /** What the calling execution is to do next. Absent if it is to end. */
  directive?: Directive;
  /** Absent if the Bundle was left to another execution. */
  snapshot?: Snapshot;
  hasStatusChanged?: boolean;
}

/**
 * One pass of a Bundle's reconcile loop: take a snapshot, decide, and commit the decision by compare-and-set.
 * An execution passes its own name as `caller`. For any other caller, an execution is started if there is work or a wait.
 */
export async function reconcileOnce(ports: Ports, name: HubName, caller?: string): Promise<ReconcileResult> {
  const row = ports.store.bundle(name);
  const effort = reconcileEffort(ports, caller !== undefined);
  for (let snapshots = 0; snapshots < MAX_SNAPSHOTS; snapshots++) {
    const bundle = await row.read();
    if (!bundle || (caller ? bundle.execution?.name !== caller : await hasWorkingExecution(ports, bundle))) return {};
    if (!caller && hasOpenRound(bundle)) {
      await dismissExecution(ports, row, bundle);
      continue;
    }
    const view = await readBundleView(
      ports.store,
      caller ? await readAlarms(ports, bundle) : bundle,
      ports.now,
      effort,
    );
    if (await cleanUpDeliveries(ports, view.snapshot)) continue;
    const transition = findTransition(view.snapshot, view.decision);
    if (transition) {
      await commitTransition(ports, row, view, transition);
      continue;
    }
    const defersRequeues = snapshots >= MAX_RESTARTS_FOR_REQUEUES && (await row.read())?.requeues !== bundle.requeues;
    const result = await commitDecision(ports, row, view, caller ? bundle.execution : undefined, defersRequeues);
    if (result) return result;
  }
  throw new Error(`the Bundle ${name.namespace}/${name.name} kept changing`);
}

export async function isExecutionAlive(ports: Ports, execution: ExecutionState): Promise<boolean> {
  const liveness = executionLiveness(execution, ports.now());
  return liveness === "Alive" || (liveness === "Unknown" && (await ports.executions.isRunning(execution.name)));
}

/** An execution that only waits or retries, or acts on an old plan hash, is replaced, so that a fix starts at once. */
async function hasWorkingExecution(ports: Ports, bundle: BundleState): Promise<boolean> {
  const { execution } = bundle;
  return (
    execution?.activity === "working" &&
    execution.planHash === planHash(bundle) &&
    (await isExecutionAlive(ports, execution))
  );
}

/** Whether a worker may still begin on a spoke. Even a dead execution's may: it can have been started late. */
function hasOpenRound(bundle: BundleState): boolean {
  const { execution } = bundle;
  return execution !== undefined && execution.activity !== "waiting" && execution.planHash === planHash(bundle);
}

/**
 * Comes before the successor's snapshot, so that each old worker either has its lease in that snapshot, or finds its work
 * superseded. Otherwise a turn could be given twice. If this function dies next, `dueMs` has the sweep go on.
 */
async function dismissExecution(ports: Ports, row: RowHandle<BundleState>, { version }: BundleState): Promise<void> {
  await row.update((current) =>
    current?.version === version
      ? { ...current, version: version + 1, execution: undefined, dueMs: ports.now() }
      : undefined,
  );
}

/**
 * Compare-and-set on `version`, of the new state together with the notices of what it changes. With `failIfRequeued`, a
 * requeue since the read also fails the write. Returns undefined if it fails, and otherwise what is left to do.
 */
async function commit(
  ports: Ports,
  row: RowHandle<BundleState>,
  view: BundleView,
  after: BundleState,
  { failIfRequeued }: { failIfRequeued: boolean },
): Promise<{ sendNotices(): Promise<void> } | undefined> {
  const [before, findings] = [view.snapshot.bundle, findNotices(view, after)];
  let unattended: BundleState | undefined;
  const isCommitted = await row.update((current) => {
    if (current?.version !== before.version || (failIfRequeued && current.requeues !== before.requeues))
      return undefined;
    const outbox = withFindings(ports, after, current.outbox, findings);
    const next = { ...after, version: before.version + 1, requeues: current.requeues, outbox };
    unattended = outbox?.sender?.id === current.outbox?.sender?.id ? undefined : next;
    return next;
  });
  return isCommitted ? { sendNotices: async () => unattended && startSender(ports, unattended) } : undefined;
}

async function commitTransition(
  ports: Ports,
  row: RowHandle<BundleState>,
  view: BundleView,
  { reason, bundle }: Transition,
): Promise<void> {
  const { bundle: before, nowMs } = view.snapshot;
  const after = reason === "RollBack" || reason === "FinishDeletion" ? withPendingStatus(bundle, nowMs) : bundle;
  // If this function dies before its next pass, `dueMs` has the sweep make it.
  const committed = await commit(ports, row, view, { ...after, dueMs: nowMs }, { failIfRequeued: false });
  await committed?.sendNotices();
  if (committed && reason === "FinishDeletion") await setFinalizer(ports.hub, before, false);
}

/** Returns undefined if the Bundle's row has changed since the snapshot. */
async function commitDecision(
  ports: Ports,
  row: RowHandle<BundleState>,
  view: BundleView,
  caller: ExecutionState | undefined,
  defersRequeues: boolean,
): Promise<ReconcileResult | undefined> {
  const { snapshot, decision, status } = view;
  const { bundle: before, nowMs } = snapshot;
  const dueMs = defersRequeues ? nowMs : earlier(decision.dueMs, nextCleanUpMs(snapshot));
  const step = nextStep(snapshot, { ...decision, dueMs }, caller, ports.nonce());
  const directive = await buildDirective(ports, snapshot, decision, step);
  const startsExecution = step.next !== "end" && step.isNew;
  const keysInUse = step.next === "work" ? undefined : bucketKeysInUse(decision.bundle, snapshot);
  const after: BundleState = {
    ...decision.bundle,
    status,
    execution: step.execution,
    executionCount: before.executionCount + Number(startsExecution),
    dueMs: step.next === "end" ? step.dueMs : undefined,
    handledRequeues: before.requeues,
    reconciledMs: nowMs,
    collectedHash: keysInUse?.hash ?? before.collectedHash,
  };
  // Whoever requeued the Bundle during the snapshot left the work to us, so we may not end or wait without a new snapshot.
  const committed = await commit(ports, row, view, after, { failIfRequeued: step.next !== "work" && !defersRequeues });
  if (!committed) return undefined;
  logStep(ports, snapshot, decision, step);
  if (directive && startsExecution) await ports.executions.start("rollout", directive);
  const replaced = !caller && before.execution?.name !== step.execution?.name ? before.execution : undefined;
  // It would end by itself after its wait, but a soak can last for a day.
  if (replaced?.activity === "waiting") await ports.executions.stop(replaced.name);
  const hasStatusChanged = hashJson(status) !== hashJson(before.status);
  if (hasStatusChanged) await publishBundleStatus(ports, row);
  await committed.sendNotices();
  if (keysInUse && keysInUse.hash !== before.collectedHash) await collectGarbage(ports, after, keysInUse);
  return { directive: startsExecution ? undefined : directive, snapshot, hasStatusChanged };
}

function earlier(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || b === undefined ? (a ?? b) : Math.min(a, b);
}

async function buildDirective(
  ports: Ports,
  { health }: Snapshot,
  { bundle, work }: Decision,
  step: NextStep,
): Promise<Directive | undefined> {
  if (step.next === "end") return undefined;
  const job: Job = { namespace: bundle.namespace, bundle: bundle.name, run: step.execution.name };
  if (step.next === "wait") return { next: "wait", job, seconds: step.seconds };
  const round: Round = {
    planHash: step.execution.planHash,
    isHealthChecked: health !== undefined,
    sizeBytes: bundle.history[0]?.sizeBytes ?? 0,
    items: work,
  };
  return { next: "work", job, batches: await storeRound(ports, job, ROUND_FORMAT, round, batchRanges(work.length)) };
}

function logStep(ports: Ports, snapshot: Snapshot, { bundle, work }: Decision, step: NextStep): void {
  const [newest] = bundle.history;
  if (newest?.outcome === "Succeeded" && snapshot.bundle.history[0]?.outcome !== "Succeeded") {
    ports.count("SecondsToConverge", (snapshot.nowMs - newest.atMs) / SECOND_MS);
  }
  if (step.next === "work" && step.isNew) {
    ports.count("DroppedAtGate3", snapshot.selected.filter(({ state }) => state === "ready").length);
  }
  const fields = {
    namespace: bundle.namespace,
    bundle: bundle.name,
    revision: newest?.number,
    run: step.execution?.name,
  };
  ports.log("info", "stepped", { ...fields, next: step.next, spokes: work.length });
}
