import type { Directive } from "../../api/directive.ts";
import type { HubName } from "../../api/names.ts";
import { SECOND_MS } from "../../api/units.ts";
import { hashJson } from "../../json/hash.ts";
import { qualifiedName } from "../../model/marks.ts";
import { describeDecision } from "../../report/view.ts";
import { type Decision, decide } from "../../rollout/decide.ts";
import type { NextAction } from "../../rollout/next-action.ts";
import type { Snapshot } from "../../rollout/snapshot.ts";
import { isAdmitted } from "../../rollout/spokes/assess.ts";
import { findTransition } from "../../rollout/transitions.ts";
import { loadRows } from "../../snapshot/load-rows.ts";
import { renderHashes } from "../../snapshot/render-hashes.ts";
import type { Ports } from "../ports.ts";
import { publishBundleStatus } from "../publish.ts";
import { reconcileBudget } from "../render-budget.ts";
import { cleanUpDeliveries } from "./clean-up.ts";
import { commitDecision, commitTransition } from "./commit.ts";
import { directExecution, dismissExecution, hasOpenRound, isLeftToAnother } from "./execution.ts";
import { collectGarbage } from "./garbage.ts";
import { readAlarms } from "./read-alarms.ts";

const MAX_PASSES = 12;
/** After this many passes, requeues that keep coming no longer restart the reconcile. An execution looks again a second later. */
const MAX_RESTARTS_FOR_REQUEUES = 3;

export interface ReconcileResult {
  /** What the calling execution is to do next. Absent if it is to end. */
  directive?: Directive;
  /** Absent if the Bundle was left to another execution. */
  snapshot?: Snapshot;
  hasStatusChanged?: boolean;
}

/**
 * Reconciles one Bundle: load, render, decide, commit, publish. It starts over if the row has changed in between.
 * An execution passes its own name as `caller`. For any other caller, an execution is started if there is work or a wait.
 */
export async function reconcileOnce(ports: Ports, name: HubName, caller?: string): Promise<ReconcileResult> {
  const row = ports.store.bundle(name);
  const budget = reconcileBudget(ports, caller !== undefined);
  await ports.store.upgrade(name.namespace, ports.now());

  for (let passes = 0; passes < MAX_PASSES; passes++) {
    const bundle = await row.read();
    if (!bundle || (await isLeftToAnother(ports, bundle, caller))) return {};
    // The execution is about to be replaced. Its workers could still begin on a spoke, so its round is called off first.
    if (!caller && hasOpenRound(bundle)) {
      await dismissExecution(ports, row, bundle);
      continue;
    }

    // Load. Only an execution reads the alarms, and what they say is committed with its decision.
    const rows = await loadRows(ports.store, caller ? await readAlarms(ports, bundle) : bundle);

    // Render.
    const snapshot = await renderHashes(ports, rows, ports.now(), budget);

    // Decide.
    const decision = decide(snapshot);
    const view = describeDecision(snapshot, decision);

    // Commit. A transition is an edit to the row that outdates the snapshot, as an automatic rollback does. It is committed alone.
    if (await cleanUpDeliveries(ports, snapshot, decision)) continue;
    const transition = findTransition(snapshot, decision);
    if (transition) {
      await commitTransition(ports, row, view, transition);
      continue;
    }
    const defersRequeues = passes >= MAX_RESTARTS_FOR_REQUEUES && (await row.read())?.requeues !== bundle.requeues;
    const committed = await commitDecision(ports, row, view, {
      caller: caller ? bundle.execution : undefined,
      defersRequeues,
    });
    if (!committed) continue;

    // Publish.
    const directive = await directExecution(ports, committed, caller !== undefined);
    const hasStatusChanged = hashJson(view.status) !== hashJson(bundle.status);
    if (hasStatusChanged) await publishBundleStatus(ports, row);
    await committed.sendNotices();
    await collectGarbage(ports, committed);
    logDecision(ports, snapshot, decision, committed.action);
    return { directive, snapshot, hasStatusChanged };
  }
  throw new Error(`the Bundle ${qualifiedName(name)} kept changing`);
}

function logDecision(ports: Ports, snapshot: Snapshot, { bundle, selected, work }: Decision, action: NextAction): void {
  const { namespace, name, history } = bundle;
  const [newest] = history;
  if (newest?.outcome === "Succeeded" && snapshot.bundle.history[0]?.outcome !== "Succeeded") {
    ports.count("SecondsToConverge", (snapshot.nowMs - newest.atMs) / SECOND_MS);
  }
  if (action.next === "work" && action.isNew) {
    ports.count(
      "DroppedAtGate3",
      selected.filter((spoke) => isAdmitted(spoke) && spoke.progress.state === "ready").length,
    );
  }
  const run = action.execution?.name;
  ports.log("info", "stepped", {
    namespace,
    bundle: name,
    revision: newest?.number,
    run,
    next: action.next,
    spokes: work.length,
  });
}
